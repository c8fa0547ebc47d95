package journal

import (
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/waybill-go/waybill/contract"
)

// history gathers what the store holds on one id.
type history struct {
	Known
	owner     string
	logged    bool           // it has a log row that we can see
	waitingAt int32          // the attempt that Waiting belongs to
	resends   []resendRecord // audit rows
	position  contract.Position
}

type resendRecord struct {
	attempt     int32
	topic       string
	redo        []string
	requestedAt time.Time
	open        bool // REQUESTED or PUBLISHED
	superseded  bool
	settled     bool // it has steps to redo, and its attempt is COMPLETED or DLQ
}

type histories map[string]*history

// recall reads the history of the entries' ids, and returns those entries whose
// id belongs to another integration. Entries that were not polled have their claim.
func (w *Writer) recall(ctx context.Context, entries []*Entry, polled bool) (foreign []*Entry, err error) {
	all := histories{}
	var resent []string
	for _, e := range entries {
		all[e.ID] = &history{}
		if e.Envelope.Replay {
			resent = append(resent, e.ID)
		}
	}
	ids := slices.Collect(maps.Keys(all))
	err = w.db.keyedBatch(ctx, func(b *pgx.Batch) {
		if w.db.OwnTables() && polled {
			all.readClaims(b, ids)
		}
		all.readLog(b, ids, w.config.Integration)
		if w.config.Needs.Ledger {
			all.readSteps(b, ids, w.db.OwnTables())
		}
		if len(resent) > 0 && w.db.OwnTables() {
			all.readWaiting(b, resent)
		}
	})
	if err == nil && len(resent) > 0 {
		err = w.db.keyedBatch(ctx, func(b *pgx.Batch) { all.readResends(b, resent, w.config.Integration) })
		if class, _ := Classify(err); class == ClassPrivilege { // STP-8: no redo, and no stall
			err = nil
		}
	}
	if err == nil && polled {
		err = w.findHiddenOwners(ctx, all)
	}
	if err != nil {
		return nil, err
	}
	var moved []*Entry
	for _, e := range entries {
		h := all[e.ID]
		if h.owner != "" && h.owner != w.config.Integration {
			e.Known, foreign = nil, append(foreign, e)
			continue
		}
		e.Known = h.knownTo(e)
		// A resend by another adapter has lost the key that the claim still has.
		if polled && w.db.OwnTables() && !e.Envelope.Replay && h.position != e.Record.Position {
			moved = append(moved, e)
		}
	}
	if len(moved) > 0 {
		err = w.refreshOrigins(ctx, moved)
	}
	return foreign, err
}

func (h *history) knownTo(e *Entry) *Known {
	known := h.Known
	for _, r := range h.resends {
		if !e.Envelope.Replay || r.attempt != e.Envelope.Attempt || r.topic != e.Record.Topic {
			continue
		}
		redo := r.open && !r.settled && slices.Equal(r.redo, e.Envelope.RedoSteps)
		// A row that says FAILED counts too: its record has arrived after all.
		if redo || r.superseded || known.Resend == nil {
			known.Resend = &AuditedResend{RequestedAt: r.requestedAt, Redo: redo, Superseded: r.superseded}
		}
	}
	if known.Resend == nil || h.waitingAt >= e.Envelope.Attempt {
		known.Waiting = nil
	}
	return &known
}

func (all histories) readClaims(b *pgx.Batch, ids []string) {
	var id, owner string
	var at contract.Position
	var erased bool
	scanRows(b.Queue(`
		SELECT message_id, integration, topic, kafka_partition, kafka_offset, erased_at IS NOT NULL
		FROM waybill_message WHERE message_id = ANY($1)`, ids),
		func() {
			h := all[id]
			h.claimed, h.owner, h.position, h.PayloadDeleted = true, owner, at, erased
		},
		&id, &owner, &at.Topic, &at.Partition, &at.Offset, &erased)
}

func (all histories) readLog(b *pgx.Batch, ids []string, integration string) {
	var id, owner string
	var last int32
	var completed, deleted bool
	var first *time.Time
	scanRows(b.Queue(`
		SELECT message_id, integration, last_attempt, status = 'COMPLETED', payload_deleted_at IS NOT NULL,
			CASE WHEN last_attempt = 1 AND updated_at = occurred_at THEN occurred_at -- written once, with its one attempt
			ELSE (SELECT min(occurred_at) FILTER (WHERE a.integration = $2) FROM bip_message_attempt a
				WHERE a.message_id = l.message_id) END
		FROM bip_message_log l WHERE message_id = ANY($1)`, ids, integration),
		func() {
			h := all[id]
			h.logged = true
			h.owner, h.lastAttempt, h.PayloadDeleted = owner, last, h.PayloadDeleted || deleted
			if completed {
				h.CompletedAttempt = last
			}
			if first != nil {
				h.FirstReceipt = *first
			}
		}, &id, &owner, &last, &completed, &deleted, &first)
}

func (all histories) readSteps(b *pgx.Batch, ids []string, withResults bool) {
	var id, stepID string
	var step DeliveredStep
	scanRows(b.Queue(`
		SELECT s.message_id, substr(s.idempotency_key, length(s.message_id) + 2), `+deliveredStepColumns(withResults)+`
		FROM bip_step_outcome s
		WHERE s.message_id = ANY($1) AND s.status || '' = 'DELIVERED' AND starts_with(s.idempotency_key, s.message_id || ':')`, ids),
		func() {
			if all[id].Steps == nil {
				all[id].Steps = map[string]DeliveredStep{}
			}
			all[id].Steps[stepID] = step
		}, &id, &stepID, &step.At, &step.TargetRef, &step.Result)

	// Camel files a step under the part of the id before its first colon (STP-15).
	byPrefix := map[string][]*history{}
	for id, h := range all {
		if prefix, _, found := strings.Cut(id, ":"); found {
			byPrefix[prefix] = append(byPrefix[prefix], h)
		}
	}
	if len(byPrefix) > 0 {
		scanRows(b.Queue(`
			SELECT prefix FROM unnest($1::text[]) prefix,
				LATERAL (SELECT FROM bip_step_outcome WHERE message_id = prefix LIMIT 1) found`,
			slices.Collect(maps.Keys(byPrefix))),
			func() {
				for _, h := range byPrefix[id] {
					h.StepsByKey = true
				}
			}, &id)
	}
}

func (all histories) readWaiting(b *pgx.Batch, ids []string) {
	var id string
	var attempt int32
	var slot Slot
	scanRows(b.Queue(`
		SELECT message_id, attempt, partition_id, lane, seq FROM waybill_waiting
		WHERE message_id = ANY($1) AND state <> 'queued'`, ids),
		func() { all[id].Waiting, all[id].waitingAt = new(slot), attempt },
		&id, &attempt, &slot.PartitionID, &slot.Lane, &slot.Seq)
}

func (all histories) readResends(b *pgx.Batch, ids []string, integration string) {
	var id string
	var r resendRecord
	scanRows(b.Queue(`
		SELECT message_id, replay_attempt, target_topic, requested_at,
			ARRAY(SELECT coalesce(step, '') FROM jsonb_array_elements_text(
				CASE jsonb_typeof(redo_steps) WHEN 'array' THEN redo_steps END) step),
			status <> 'FAILED', status = 'FAILED' AND error IS NOT DISTINCT FROM $3,
			redo_steps <> '[]' AND coalesce((SELECT a.status IN ('COMPLETED', 'DLQ') FROM bip_message_attempt a
				WHERE a.message_id = r.message_id AND a.attempt = r.replay_attempt), false)
		FROM bip_message_replay_audit r WHERE message_id = ANY($1) AND integration || '' = $2`,
		ids, integration, SupersededResend),
		func() { all[id].resends = append(all[id].resends, r) },
		&id, &r.attempt, &r.topic, &r.requestedAt, &r.redo, &r.open, &r.superseded, &r.settled)
}
