package retention

import (
	"context"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/waybill-go/waybill/journal"
	"github.com/waybill-go/waybill/journal/internal/sqlbuild"
	"github.com/waybill-go/waybill/journal/model"
)

// pruneRows is how many rows one of prune's transactions looks at.
const pruneRows = 500

// Fate is what a prune does with an old message: it removes it, or has a reason not to.
type Fate string

// The fates. A message gets the first reason that applies.
const (
	FateWaiting    Fate = "waiting"
	FateUnresolved Fate = "unresolved"
	FateInFlight   Fate = "resend-in-flight"
	FateErased     Fate = "erasure-marker"
	// FateShared means that another integration's history depends on the id.
	FateShared  Fate = "shared-id"
	FateRecent  Fate = "recently-changed"
	FateInKafka Fate = "still-in-kafka"
	FateRemoved Fate = "removed"
)

// LogStart is the first offset that a partition still has.
type LogStart struct {
	Topic     string `json:"topic"`
	Partition int32  `json:"kafka_partition"`
	Offset    int64  `json:"kafka_offset"`
}

// Pruning says which of an integration's messages may go.
type Pruning struct {
	Integration string
	// Before is the time after which a message must not have changed.
	Before time.Time
	// InKafkaSince and LogStarts say what Kafka may still deliver: any message that
	// changed after that time, and any whose record is not before its partition's start.
	InKafkaSince time.Time
	LogStarts    []LogStart
	DryRun       bool
}

// PruneCursor is a place in the walk over the old messages. The zero value is its start.
type PruneCursor struct {
	at time.Time
	id model.ID
	// Done means that the walk has ended.
	Done bool
}

// PruneMessages decides the fate of the next few messages, and removes those
// that may go from every table, in one transaction.
func PruneMessages(ctx context.Context, db *journal.DB, p Pruning, from PruneCursor) (fates map[Fate]int64, next PruneCursor, err error) {
	err = db.Change(ctx, p.Integration, func(c *journal.Change) error {
		var ids []model.ID
		fates, next = map[Fate]int64{}, from
		err := c.Batch(func(b *pgx.Batch) {
			sqlbuild.ScanRows(b.Queue(`
				SELECT occurred_at, message_id FROM bip_message_log
				WHERE integration = $1 AND occurred_at >= $2 AND occurred_at < $4 AND (occurred_at, message_id) > ($2, $3)
				ORDER BY 1, 2 LIMIT $5`, p.Integration, from.at, from.id, p.Before, pruneRows),
				func() { ids = append(ids, next.id) }, &next.at, &next.id)
		})
		next.Done = len(ids) < pruneRows
		if err != nil || len(ids) == 0 {
			return err
		}
		doomed, err := judge(c, p, ids, fates)
		if err != nil || p.DryRun || len(doomed) == 0 {
			return err
		}
		// What is locked cannot change, so the second judgement is the one that counts.
		if err := lockForRemoval(c, doomed); err != nil {
			return err
		}
		delete(fates, FateRemoved)
		if doomed, err = judge(c, p, doomed, fates); err != nil {
			return err
		}
		return remove(c, p, doomed)
	})
	return fates, next, err
}

// judge counts the fates of the ids, and returns those to remove.
func judge(c *journal.Change, p Pruning, ids []model.ID, fates map[Fate]int64) (doomed []model.ID, _ error) {
	// own is a test of Waybill's tables, which fails where there are none.
	own := func(table, where string) string {
		if c.Features.ContractOnly() {
			return "false"
		}
		return fmt.Sprintf(`EXISTS (SELECT FROM %s WHERE %s OFFSET 0)`, table, where)
	}
	const same = `message_id = l.message_id`
	query := `
		WITH starts AS (SELECT * FROM jsonb_to_recordset($4::jsonb) AS s(topic text, kafka_partition int, kafka_offset bigint))
		SELECT message_id, CASE
			WHEN status = 'RECEIVED' OR ` + own("waybill_waiting", same) + ` THEN '` + string(FateWaiting) + `'
			WHEN status <> 'COMPLETED' AND NOT ` + own("waybill_mark", same+` AND attempt = l.last_attempt AND mark = 'skipped'`) + `
				THEN '` + string(FateUnresolved) + `'
			WHEN resends.in_flight THEN '` + string(FateInFlight) + `'
			WHEN payload_deleted_at IS NOT NULL OR ` + own("waybill_message", same+` AND erased_at IS NOT NULL`) + `
				THEN '` + string(FateErased) + `'
			WHEN attempts.shared OR ` + own("waybill_message", `original_id = l.message_id`) + ` THEN '` + string(FateShared) + `'
			WHEN changed_at >= $2 OR ` + own("waybill_action", same+` AND acted_at >= $2`) + ` THEN '` + string(FateRecent) + `'
			WHEN changed_at >= $3 OR ` + own("waybill_message m JOIN starts s USING (topic, kafka_partition)", same+` AND m.kafka_offset >= s.kafka_offset`) + `
				THEN '` + string(FateInKafka) + `'
			ELSE '` + string(FateRemoved) + `' END
		FROM bip_message_log l,
			LATERAL (SELECT max(requested_at) AS at, bool_or(status <> 'FAILED' AND replay_attempt > l.last_attempt) AS in_flight
				FROM bip_message_replay_audit WHERE ` + same + `) resends,
			LATERAL (SELECT max(occurred_at) AS at, bool_or(integration <> l.integration) AS shared
				FROM bip_message_attempt WHERE ` + same + `) attempts,
			LATERAL (SELECT max(updated_at) AS at FROM bip_step_outcome WHERE ` + same + `) steps,
			greatest(updated_at, occurred_at, resends.at, attempts.at, steps.at) AS changed_at
		WHERE message_id = ANY($1)`
	var id model.ID
	var fate Fate
	err := c.Batch(func(b *pgx.Batch) {
		sqlbuild.ScanRows(b.Queue(query, ids, p.Before, p.InKafkaSince, sqlbuild.JSONText(append([]LogStart{}, p.LogStarts...))), func() {
			if fates[fate]++; fate == FateRemoved {
				doomed = append(doomed, id)
			}
		}, &id, &fate)
	})
	return doomed, err
}

// lockForRemoval locks in the runtime's order, so that the two seldom deadlock.
func lockForRemoval(c *journal.Change, ids []model.ID) error {
	tables := []string{"bip_message_attempt", "bip_message_log"}
	if c.Features.Origins {
		tables = append([]string{"waybill_message"}, tables...)
	}
	return c.Batch(func(b *pgx.Batch) {
		for _, table := range tables {
			b.Queue(`SELECT FROM `+table+` WHERE message_id = ANY($1) ORDER BY message_id COLLATE "C" FOR UPDATE`, ids)
		}
		if c.Features.Origins { // no row stands for a scoped claim that is yet to be made
			b.Queue(`SELECT pg_advisory_xact_lock(` + sqlbuild.PruneLock + `)`)
		}
	})
}

// removeSteps goes by key as well as by id, and spares a row whose key could be
// that of a message that stays: Camel files the steps of "a:b" under "a" (STP-15).
const removeSteps = `
	DELETE FROM bip_step_outcome s WHERE idempotency_key = ANY(ARRAY(
			SELECT idempotency_key FROM bip_step_outcome WHERE message_id = ANY($1)
			UNION SELECT jsonb_path_query(steps_json, 'lax $[*].idempotencyKey') #>> '{}'
			FROM bip_message_attempt WHERE message_id = ANY($1)))
		AND updated_at < $2
		AND NOT EXISTS (
			SELECT FROM string_to_array(s.idempotency_key, ':') part, generate_series(1, cardinality(part) - 1) n,
				LATERAL (SELECT FROM bip_message_log WHERE message_id = array_to_string(part[1:n], ':') LIMIT 1) stays)`

func remove(c *journal.Change, p Pruning, ids []model.ID) error {
	return c.Batch(func(b *pgx.Batch) {
		from := func(tables ...string) {
			for _, table := range tables {
				b.Queue(`DELETE FROM `+table+` WHERE message_id = ANY($1)`, ids)
			}
		}
		from("bip_message_log")
		b.Queue(removeSteps, ids, p.Before)
		if !c.Features.ContractOnly() {
			b.Queue(`DELETE FROM waybill_correction WHERE replay_id = ANY(ARRAY(
				SELECT replay_id FROM bip_message_replay_audit WHERE message_id = ANY($1)))`, ids)
			from("waybill_message", "waybill_conflict", "waybill_step_result", "waybill_mark", "waybill_action")
			// The tally finds what is gone by comparing itself with the log.
			b.Queue(`UPDATE waybill_tally SET prunes = prunes + 1, checked_at = NULL, check_due_at = least(check_due_at, now() + '10 seconds')
				WHERE integration = $1`, p.Integration)
		}
		from("bip_message_attempt", "bip_message_replay_audit")
	})
}
