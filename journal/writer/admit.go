package writer

import (
	"context"
	"errors"

	"github.com/jackc/pgx/v5"

	"github.com/waybill-go/waybill/contract"
	"github.com/waybill-go/waybill/journal"
	"github.com/waybill-go/waybill/journal/internal/sqlbuild"
	"github.com/waybill-go/waybill/journal/model"
)

var errForeignID = errors.New("another integration has journalled this message id: give each integration " +
	"its own ids, or run `waybill migrate` so that both can keep a history")

// Admission is the result of [Writer.Admit].
type Admission struct {
	// Entries has one entry for each incoming record, in their order.
	Entries []model.Entry
	// ResendWaits means that the inbox had a single resend for the integration when ids
	// were claimed. That may have been asked for before these records were produced.
	ResendWaits bool
}

// Admit claims the records' ids for the integration and returns what the store
// knows of them, so that a step needs no read of its own. A record whose id is
// another integration's, or is known with another payload, gets an id of its own.
// One whose claim is locked is left for [Writer.AdmitLocked].
// A batch of new ids takes one round trip. It fails only when ctx ends.
func (w *Writer) Admit(ctx context.Context, incoming []model.Incoming) (Admission, error) {
	if len(incoming) == 0 {
		return Admission{}, nil
	}
	result := Admission{Entries: make([]model.Entry, len(incoming))}
	for i := range incoming {
		result.Entries[i] = model.Entry{Incoming: incoming[i], ID: model.ID(incoming[i].Envelope.MessageID)}
	}
	entries := pointersTo(result.Entries)
	if err := w.admit(ctx, entries, &result); err != nil {
		return Admission{}, err
	}
	if err := w.confirmScoped(ctx, entries, &result); err != nil {
		return Admission{}, err
	}
	for i, e := range entries {
		if e.Locked != nil {
			*e = model.Entry{Incoming: incoming[i], ID: e.ID, Locked: e.Locked}
		}
	}
	return result, nil
}

// AdmitLocked waits for the claim of an entry that [Writer.Admit] found locked, and
// returns the entry as admitted. It fails only when ctx ends.
func (w *Writer) AdmitLocked(ctx context.Context, e model.Entry) (model.Entry, error) {
	for e.Locked != nil {
		if err := w.awaitRow(ctx, e.ID, e.Locked); err != nil {
			return e, err
		}
		admission, err := w.Admit(ctx, []model.Incoming{e.Incoming})
		if err != nil {
			return e, err
		}
		e = admission.Entries[0]
	}
	return e, nil
}

// Now returns the store's time, as a ReceivedAt. It fails only when ctx ends.
func (w *Writer) Now(ctx context.Context) (now string, err error) {
	err = w.persist(ctx, StageAdmit, func(error) bool { return false }, func() error {
		return w.db.KeyedBatch(ctx, func(b *pgx.Batch) {
			sqlbuild.ScanRows(b.Queue(`SELECT to_json(now()) #>> '{}'`), func() {}, &now)
		})
	})
	return now, err
}

// Redate sets the date of each entry's claim to its ReceivedAt. It passes over a claim that is
// locked, and fails only when ctx ends.
func (w *Writer) Redate(ctx context.Context, entries []*model.Entry) error {
	return w.persist(ctx, StageAdmit, func(error) bool { return false }, func() error {
		return w.db.KeyedBatch(ctx, func(b *pgx.Batch) {
			for _, e := range entries {
				b.Queue(`UPDATE waybill_message SET received_at = $2::text::timestamptz WHERE message_id =
					(SELECT message_id FROM waybill_message WHERE message_id = $1 FOR NO KEY UPDATE SKIP LOCKED)`, e.ID, e.ReceivedAt)
			}
		})
	})
}

// Knows returns those of the ids that have a claim, a row or a delivered step. It fails only when ctx ends.
func (w *Writer) Knows(ctx context.Context, ids []model.ID) (map[model.ID]bool, error) {
	entries := make([]model.Entry, len(ids))
	for i, id := range ids {
		entries[i].ID = id
	}
	wanted := pointersTo(entries)
	known := map[model.ID]bool{}
	err := w.persist(ctx, StageAdmit, func(error) bool { return false }, func() error {
		all, err := w.loadHistory(ctx, wanted, wanted)
		for id, h := range all {
			if h.Claimed || h.logged || len(h.Steps) > 0 {
				known[id] = true
			}
		}
		return err
	})
	return known, err
}

func pointersTo(entries []model.Entry) []*model.Entry {
	pointers := make([]*model.Entry, len(entries))
	for i := range entries {
		pointers[i] = &entries[i]
	}
	return pointers
}

// admit sets the entries' ids and histories in place, so they must not be the caller's own.
func (w *Writer) admit(ctx context.Context, entries []*model.Entry, result *Admission) error {
	taken := takenIDs{}
	// A rejected batch is halved, and a rejected record gets a generated id. If Postgres
	// rejects that id too, the record is not at fault, so it is retried as in an outage.
	callerHandles := func(err error) bool {
		return isRowLocked(err) || isRecordData(err) && (len(entries) > 1 || entries[0].Refusal == nil)
	}
	err := w.persist(ctx, StageAdmit, callerHandles, func() error {
		clear(taken)
		seen, err := w.admitClaimedResends(ctx, entries, taken)
		if err == nil && len(seen) > 0 {
			seen, err = w.claim(ctx, seen, result)
		}
		if err == nil && len(seen) > 0 {
			err = w.admitSeen(ctx, seen, taken)
		}
		return err
	})
	switch half := len(entries) / 2; {
	case (isRecordData(err) || isRowLocked(err)) && half > 0:
		return errors.Join(w.admit(ctx, entries[:half], result), w.admit(ctx, entries[half:], result))
	case isRowLocked(err):
		entries[0].Locked = err
		return nil
	case isRecordData(err):
		e := entries[0]
		e.Refusal = &model.UnstorableError{SQLState: journal.ServerError(err).Code, Record: e.Record.Position}
		e.Envelope.MessageID = contract.PositionID(w.config.Integration, e.Record.Position)
		e.ID = model.ID(e.Envelope.MessageID)
		e.EventType = ""
		return w.admit(ctx, entries, result)
	case err != nil || len(taken) == 0:
		return err
	}
	again := filter(entries, func(e *model.Entry) bool { return taken[e] != 0 })
	for _, e := range again {
		if taken[e] == byAnotherPayload {
			w.becomeConflict(e)
			continue
		}
		e.ID = model.ScopedID(w.config.Integration, string(e.ID))
		e.Known = nil
		if !w.db.Features().Origins && e.Refusal == nil {
			e.Refusal = errForeignID
		}
	}
	return w.admit(ctx, again, result)
}

// takenIDs has the entries that cannot keep their id, and what has taken it.
type takenIDs map[*model.Entry]taker

type taker int

const (
	byAnotherIntegration taker = iota + 1
	byAnotherPayload
)

// becomeConflict gives an id of its own to an entry whose id is known with another payload.
func (w *Writer) becomeConflict(e *model.Entry) {
	e.Conflict = &model.Conflict{ReusedID: e.Envelope.MessageID, FirstID: e.ID, FirstCompleted: e.Known.CompletedAttempt}
	e.Envelope.MessageID = contract.ConflictID(w.config.Integration, e.Envelope.MessageID, &e.Record)
	e.ID = model.ID(e.Envelope.MessageID)
	e.Known = nil
	e.FirstInMemory = model.Digest{}
}

// admitClaimedResends admits the resends that have their claim, as nearly all do, and
// returns the other entries.
func (w *Writer) admitClaimedResends(ctx context.Context, entries []*model.Entry, taken takenIDs) ([]*model.Entry, error) {
	resent := filter(entries, func(e *model.Entry) bool { return e.Envelope.Replay })
	if len(resent) == 0 || !w.db.Features().Origins {
		return entries, nil
	}
	err := w.admitSeen(ctx, resent, taken)
	return filter(entries, func(e *model.Entry) bool {
		return !e.Envelope.Replay || taken[e] == 0 && (e.Known == nil || !e.Known.Claimed)
	}), err
}

// admitSeen reads the history of entries whose id the store may have seen, and adds those
// that cannot keep it to taken. It updates the claims of the others to their new records.
func (w *Writer) admitSeen(ctx context.Context, entries []*model.Entry, taken takenIDs) error {
	all, err := w.loadHistory(ctx, entries, entries)
	if err == nil {
		err = w.findHiddenOwners(ctx, all)
	}
	if err != nil {
		return err
	}
	var ours []*model.Entry
	for _, e := range entries {
		if h := all[e.ID]; h.owner != "" && h.owner != w.config.Integration {
			e.Known = nil
			taken[e] = byAnotherIntegration
		} else {
			e.Known = h.knownTo(e)
			ours = append(ours, e)
		}
	}
	conflicts, err := w.findConflicts(ctx, ours, all)
	if err != nil {
		return err
	}
	var stale []*model.Entry
	for _, e := range ours {
		if conflicts[e] {
			taken[e] = byAnotherPayload
		} else if w.db.Features().Origins && w.claimIsStale(e, all[e.ID]) {
			e.Known.Claimed = true
			stale = append(stale, e)
		}
	}
	if len(stale) == 0 {
		return nil
	}
	return w.upsertClaims(ctx, stale)
}

// claimIsStale reports whether an id's claim must be rewritten from this entry's record,
// whose payload the log row is about to hold.
func (w *Writer) claimIsStale(e *model.Entry, h *history) bool {
	if e.Envelope.Replay { // another adapter's resend has lost the key that the claim still has
		return !h.Claimed && h.logged
	}
	return h.position != e.Record.Position || e.Digest.Readable && w.keyOf(h.fingerprint) == nil
}
