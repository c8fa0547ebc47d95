package retention

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/waybill-go/waybill/api"
	"github.com/waybill-go/waybill/internal/backoff"
	"github.com/waybill-go/waybill/journal"
	"github.com/waybill-go/waybill/journal/counts"
	"github.com/waybill-go/waybill/journal/internal/sqlbuild"
	"github.com/waybill-go/waybill/journal/model"
	"github.com/waybill-go/waybill/journal/query"
	"github.com/waybill-go/waybill/journal/recovery"
)

// Erasable is a message that an erasure is about, with where Kafka has it.
type Erasable struct {
	ID                    model.ID
	Waiting, DeadLettered bool
	// Input is nil for another adapter's message.
	Input        *api.Position
	ResendTopics []string
	// External means that its payload is in an object store (PAY-7).
	External bool
}

// FindErasable returns the messages that the selection's one id or key names.
// It includes those that were admitted, and are not journalled yet, and those whose
// log row another integration has taken over.
func FindErasable(ctx context.Context, db *journal.DB, s query.Selection) (all []Erasable, err error) {
	const own = ` WHERE message_id = c.message_id AND integration || '' = ANY(@integrations)`
	found := s.Lookups()[0]
	err = db.LongTransaction(ctx, func(tx pgx.Tx) error {
		rows, _ := tx.Query(ctx, `
			SELECT c.message_id,
				EXISTS (SELECT FROM waybill_waiting w WHERE w.message_id = c.message_id AND `+sqlbuild.OwnsWaiting("ANY(@integrations)")+` OFFSET 0),
				coalesce(a.dead_lettered, false),
				CASE WHEN m.kafka_offset >= 0 THEN jsonb_build_object('topic', m.topic, 'partition', m.kafka_partition, 'offset', m.kafka_offset) END,
				coalesce(r.topics, '{}'), coalesce(a.external, false)
			FROM (SELECT DISTINCT message_id FROM (`+found.Query+`) found) c
			LEFT JOIN LATERAL (SELECT * FROM waybill_message`+own+` OFFSET 0) m ON true
			CROSS JOIN LATERAL (
				SELECT c.message_id, max(integration) AS integration, max(correlation_id) AS correlation_id
				FROM bip_message_log WHERE message_id = c.message_id) l
			CROSS JOIN LATERAL (
				SELECT bool_or(status = 'DLQ') AS dead_lettered, bool_or(payload_storage = 's3_object') AS external
				FROM bip_message_attempt`+own+`) a
			CROSS JOIN LATERAL (
				SELECT array_agg(DISTINCT target_topic) AS topics FROM `+sqlbuild.ResendRows(true)+own+` AND a.through_journal IS NOT TRUE) r
			WHERE (l.integration = ANY(@integrations) OR num_nonnulls(m.message_id, a.dead_lettered, r.topics) > 0) AND `+found.Condition+`
			ORDER BY c.message_id COLLATE "C"`, s.Args()) // CollectRows returns its error
		all, err = pgx.CollectRows(rows, pgx.RowToStructByPos[Erasable])
		return err
	})
	return all, err
}

const (
	these = ` WHERE message_id = ANY($1) AND integration || '' = $2`
	// erasedRow is what log and attempt rows lose. updated_at stays, since nothing was processed.
	erasedRow = `correlation_id = NULL, error = NULL, payload_bytes = NULL, payload_storage = 'metadata_only', payload_expires_at = NULL,
		payload_deleted_at = coalesce(payload_deleted_at, now()), replayable = false, replay_disabled_reason = '` + sqlbuild.ReasonDeleted + `'`
)

// erasures each take the ids as $1 and the integration as $2. A waiting message
// keeps its place, and is read from Kafka when its turn comes.
var erasures = []string{
	// The ledger goes before the attempts, whose steps say whose its rows are.
	`UPDATE bip_step_outcome SET endpoint_uri = NULL, target_ref = NULL, error = NULL WHERE idempotency_key = ANY(ARRAY(` + sqlbuild.LedgerKeys + `))`,
	`UPDATE bip_message_attempt SET ` + erasedRow + `, steps_json = '[]'` + these,
	`UPDATE bip_message_log SET ` + erasedRow + these,
	// A resend that has yet to leave the store does not run, since its payload goes.
	`WITH queued AS (DELETE FROM waybill_inbox WHERE message_id = ANY($1) AND integration = $2 RETURNING message_id, attempt)
		UPDATE bip_message_replay_audit r SET status = 'FAILED', error = '` + model.NotRun + `the message was erased.'` + these + `
			AND ((message_id, replay_attempt) IN (TABLE queued) AND status = 'PUBLISHED' OR status = 'REQUESTED' AND EXISTS (
				SELECT FROM waybill_action a WHERE (a.message_id, a.replay_id) = (r.message_id, r.replay_id) AND through_journal))`,
	`UPDATE bip_message_replay_audit SET reason = NULL, error = CASE WHEN ` + sqlbuild.IsWithdrawal + ` THEN error END` + these,
	`UPDATE waybill_waiting w SET by_position = true, record_key = NULL, headers = NULL, record_value = NULL, reason = NULL,
		steps_json = '[]', verdict = CASE WHEN verdict IS NOT NULL THEN 'The outside job failed.' END
		WHERE message_id = ANY($1) AND ` + sqlbuild.OwnsWaiting("$2"),
	`UPDATE waybill_mark SET reason = NULL` + these,
	`UPDATE waybill_action SET reason = NULL, payload_sha256 = NULL, lost_headers = NULL` + sqlbuild.ActionsOn + ` AND action NOT IN ('erase', 'denied')`,
	`DELETE FROM waybill_step_result t WHERE message_id = ANY($1) AND NOT ` + sqlbuild.ClaimedByAnother("t.message_id", "$2"),
	`DELETE FROM waybill_correction t WHERE message_id = ANY($1)
		AND NOT EXISTS (SELECT FROM bip_message_replay_audit r WHERE r.replay_id = t.replay_id AND r.integration <> $2 OFFSET 0)`,
}

// markErased claims no id that another integration has.
const markErased = `
	INSERT INTO waybill_message AS t (message_id, integration, topic, kafka_partition, kafka_offset, value_is_null, erased_at)
	SELECT id, $2::text, '', -1, -1, false, now() FROM unnest($1::text[]) id
	WHERE coalesce((SELECT integration FROM waybill_message WHERE message_id = id),
		(SELECT integration FROM bip_message_log WHERE message_id = id), $2::text) = $2::text ORDER BY id COLLATE "C"
	ON CONFLICT (message_id) DO UPDATE SET record_key = NULL, key_hash = NULL, headers = NULL, withheld_headers = NULL, fingerprint = NULL,
		erased_at = coalesce(t.erased_at, now())
	WHERE t.integration = EXCLUDED.integration`

// extensionErasures are for the columns that Camel 0.4 adds (TBL-8), each with
// the table and a column by which it is recognised.
var extensionErasures = []struct{ table, column, statement string }{
	{"bip_message_attempt", "payload_ref", `UPDATE bip_message_attempt SET payload_sha256 = NULL` + these},
	{"bip_message_log", "payload_ref", `UPDATE bip_message_log SET payload_sha256 = NULL` + these},
	{"bip_step_outcome", "checkpoint_body_bytes", `
		UPDATE bip_step_outcome SET checkpoint_body_bytes = NULL, checkpoint_body_sha256 = NULL, checkpoint_storage = NULL,
			checkpoint_headers_json = '{}', checkpoint_properties_json = '{}' WHERE idempotency_key = ANY(ARRAY(` + sqlbuild.LedgerKeys + `))`},
}

// Erase removes the content of the integration's messages from every table, and
// marks them so that the runtime stores none again. Rows that another integration
// has under the same ids stay as they are.
func Erase(c *journal.Change, ids []model.ID) error {
	if _, err := recovery.LockWithQueues(c, ids); err != nil {
		return err
	}
	var columns []string
	err := c.Batch(func(b *pgx.Batch) {
		sqlbuild.ScanRow(b.Queue(`
			SELECT array_agg(name || '.' || attname) FROM unnest('{bip_message_log,bip_message_attempt,bip_step_outcome}'::text[]) name
			JOIN pg_attribute ON attrelid = to_regclass(name)`), &columns)
	})
	if err != nil {
		return err
	}
	err = c.Batch(func(b *pgx.Batch) {
		b.Queue(eraseFromJobs, ids, c.Integration)
		b.Queue(markErased, ids, c.Integration)
		for _, e := range extensionErasures {
			if slices.Contains(columns, e.table+"."+e.column) {
				b.Queue(e.statement, ids, c.Integration)
			}
		}
		for _, statement := range erasures {
			b.Queue(statement, ids, c.Integration)
		}
		b.Queue(`UPDATE waybill_replica SET status = status - 'stalls' - 'brakeCause' WHERE integration = $1`, c.Integration)
		// A group's cause comes from error texts, so this waits for the tally.
		b.Queue(`SELECT FROM waybill_tally WHERE integration = $1 FOR UPDATE`, c.Integration)
	})
	if err != nil {
		return err
	}
	return counts.Recount(c, ids)
}

// eraseFromJobs replaces a filter that names the messages' key or correlation id
// by one that matches nothing.
const eraseFromJobs = `
	WITH names AS (
		SELECT convert_to(correlation_id, 'UTF8') FROM bip_message_log` + these + ` UNION SELECT record_key FROM waybill_message` + these + `)
	UPDATE waybill_job SET request = jsonb_set(request, '{filter}', '{"group": "erased"}')
	WHERE integration = $2 AND EXISTS (
		SELECT FROM jsonb_each_text(request->'filter') f WHERE f.key IN ('q', 'key', 'keyBase64', 'correlationId')
			AND CASE f.key WHEN 'keyBase64' THEN decode(f.value, 'base64') ELSE convert_to(f.value, 'UTF8') END IN (TABLE names))`

// AwaitWrites returns once the writes that are under way have ended, whoever makes
// them. They may have begun too early to see an erasure. A statement locks its
// tables before it takes its view of them, so the locks show them all.
func AwaitWrites(ctx context.Context, db *journal.DB) error {
	const writers = `
		SELECT array_agg(DISTINCT virtualtransaction) FROM pg_locks
		WHERE mode = 'RowExclusiveLock' AND database = (SELECT oid FROM pg_database WHERE datname = current_database())
			AND relation = ANY('{bip_message_attempt,bip_step_outcome,waybill_message,waybill_partition,waybill_inbox}'::regclass[])
			AND ($1::text[] IS NULL OR virtualtransaction = ANY($1))`
	ctx, cancel := context.WithTimeoutCause(ctx, time.Minute, errWriteStuck)
	defer cancel()
	var open []string
	for {
		err := db.Batch(ctx, func(b *pgx.Batch) { sqlbuild.ScanRow(b.Queue(writers, open), &open) })
		if err != nil || open == nil {
			return cmp.Or(context.Cause(ctx), err)
		}
		if backoff.Sleep(ctx, 10*time.Millisecond) != nil {
			return context.Cause(ctx)
		}
	}
}

var errWriteStuck = errors.New("a transaction has been writing to the journal for a minute, and may store the content again")

// FindRestored returns erased messages that have content again, as after a
// redelivery to another adapter. Where an id's claim is another integration's,
// only the audit says that it was erased.
func FindRestored(ctx context.Context, db *journal.DB, integration string) (ids []model.ID, err error) {
	const restored = `t.message_id = m.message_id AND t.integration || '' = $1 AND num_nonnulls(t.correlation_id, t.error, t.payload_bytes) > 0`
	err = db.LongTransaction(ctx, func(tx pgx.Tx) error {
		return tx.QueryRow(ctx, `
			SELECT array_agg(message_id) FROM (
				SELECT message_id FROM waybill_message WHERE erased_at IS NOT NULL AND integration = $1
				UNION SELECT message_id FROM waybill_action e
				WHERE integration = $1 AND job_id IS NULL AND action = 'erase' AND `+sqlbuild.ClaimedByAnother("e.message_id", "$1")+`) m
			WHERE EXISTS (SELECT FROM bip_message_log t WHERE `+restored+` OFFSET 0)
				OR EXISTS (SELECT FROM bip_message_attempt t WHERE `+restored+` OFFSET 0)
				OR EXISTS (SELECT FROM waybill_message t WHERE t.message_id = m.message_id AND t.integration = $1
					AND num_nonnulls(fingerprint, withheld_headers) > 0 OFFSET 0)
				OR EXISTS (SELECT FROM bip_step_outcome s WHERE s.message_id = m.message_id AND num_nonnulls(target_ref, error) > 0
					AND `+sqlbuild.OwnsStep("m.message_id", "$1")+` OFFSET 0)
				OR EXISTS (SELECT FROM waybill_step_result t WHERE t.message_id = m.message_id OFFSET 0)
					AND NOT `+sqlbuild.ClaimedByAnother("m.message_id", "$1"),
			integration).Scan(&ids)
	})
	return ids, err
}
