package writer

import (
	"context"
	"errors"
	"slices"

	"github.com/jackc/pgx/v5"

	"github.com/waybill-go/waybill/journal"
	"github.com/waybill-go/waybill/journal/internal/sqlbuild"
	"github.com/waybill-go/waybill/journal/model"
)

// confirmScoped must follow admit before the entries run. It fails only
// when ctx ends, and does nothing unless an entry has a scoped id.
//
// A message finds its scoped id again only while the other integration's rows are
// there. A prune spares those once it sees the scoped claim, but one that was
// under way has not seen it. So this waits for such a prune, and admits the entries
// again whose producer's id it has freed.
func (w *Writer) confirmScoped(ctx context.Context, entries []*model.Entry, result *Admission) error {
	var scoped []*model.Entry
	var ids, taken []string
	for _, e := range entries {
		if e.Scoped() && e.Locked == nil {
			scoped = append(scoped, e)
			ids = append(ids, e.Envelope.MessageID)
		}
	}
	if len(scoped) == 0 || !w.db.Features().Origins {
		return nil
	}
	err := w.persist(ctx, StageAdmit, nil, func() error {
		return w.db.KeyedBatch(ctx, func(b *pgx.Batch) {
			const foreign = ` WHERE message_id = ANY($1) AND integration <> $2`
			b.Queue(`SELECT pg_advisory_xact_lock_shared(` + sqlbuild.PruneLock + `)`)
			sqlbuild.ScanRow(b.Queue(`SELECT ARRAY(SELECT message_id FROM waybill_message`+foreign+
				` UNION SELECT message_id FROM bip_message_log`+foreign+`)`, ids, w.config.Integration), &taken)
		})
	})
	if err != nil {
		return err
	}
	slices.Sort(taken)
	return w.admitAnew(ctx, slices.DeleteFunc(scoped, func(e *model.Entry) bool {
		_, found := slices.BinarySearch(taken, e.Envelope.MessageID)
		return found
	}), result)
}

// admitAnew admits scoped entries under their own ids, and drops the claims that
// this leaves unused. An id whose owner is only hidden from us is scoped again.
func (w *Writer) admitAnew(ctx context.Context, entries []*model.Entry, result *Admission) error {
	if len(entries) == 0 {
		return nil
	}
	for _, e := range entries {
		e.ID = model.ID(e.Envelope.MessageID)
		e.Known = nil
	}
	if err := w.admit(ctx, entries, result); err != nil {
		return err
	}
	var unused []model.ID
	for _, e := range entries {
		if !e.Scoped() && e.Locked == nil {
			unused = append(unused, model.ScopedID(w.config.Integration, string(e.ID)))
		}
	}
	return w.persist(ctx, StageAdmit, nil, func() error {
		return w.db.KeyedBatch(ctx, func(b *pgx.Batch) {
			b.Queue(`DELETE FROM waybill_message m WHERE message_id = ANY($1)
				AND NOT EXISTS (SELECT FROM bip_message_log l WHERE l.message_id = m.message_id)`, unused)
		})
	})
}

// hiddenOwner is the name for an integration whose rows we may not read. No real one
// has a NUL in its name.
const hiddenOwner = "\x00"

var errUndoProbe = errors.New("the probe is rolled back")

// findHiddenOwners checks the ids that have delivered steps but no log row. The
// steps are usually ours, from before a crash. Under row-level security (DB-3)
// they can be another integration's, and skipping them would lose our own calls.
func (w *Writer) findHiddenOwners(ctx context.Context, all histories) error {
	var ids []model.ID
	for id, h := range all {
		if !h.logged && (h.Steps != nil || h.StepsByKey) && (h.owner == "" || h.owner == w.config.Integration) {
			ids = append(ids, id)
		}
	}
	if len(ids) == 0 {
		return nil
	}
	var confined bool
	err := w.db.Batch(ctx, func(b *pgx.Batch) {
		sqlbuild.ScanRow(b.Queue(`SELECT row_security_active('bip_message_log')`), &confined)
	})
	if err != nil || !confined {
		return err
	}
	slices.Sort(ids) // the order in which all writers lock
	hidden, err := w.probeHidden(ctx, ids)
	for _, id := range hidden {
		all[id].owner = hiddenOwner
	}
	return err
}

// probeHidden tries to insert the ids, and rolls back. An id that cannot be read
// after its insert has a row that row-level security hides.
func (w *Writer) probeHidden(ctx context.Context, ids []model.ID) (hidden []model.ID, err error) {
	err = w.db.Transaction(ctx, func(ctx context.Context, tx pgx.Tx) error {
		_, err := tx.Exec(ctx, `
			INSERT INTO bip_message_log (message_id, integration, schema_version, status, occurred_at, last_attempt)
			SELECT unnest($1::text[]), $2, 1, 'RECEIVED', now(), 1 ON CONFLICT DO NOTHING`, ids, w.config.Integration)
		if err != nil {
			return err
		}
		rows, _ := tx.Query(ctx, `SELECT unnest($1::text[]) EXCEPT SELECT message_id FROM bip_message_log WHERE message_id = ANY($1)`, ids)
		hidden, err = pgx.CollectRows(rows, pgx.RowTo[model.ID])
		if err != nil {
			return err
		}
		return errUndoProbe
	})
	switch half := len(ids) / 2; {
	case errors.Is(err, errUndoProbe):
		return hidden, nil
	case !isCollision(err) || journal.ServerError(err).Code == "42501": // a policy that refuses our own row says nothing of the id
		return nil, err
	case half == 0: // the recovery triggers refused it (DB-7)
		return ids, nil
	default:
		first, firstErr := w.probeHidden(ctx, ids[:half])
		second, secondErr := w.probeHidden(ctx, ids[half:])
		return append(first, second...), errors.Join(firstErr, secondErr)
	}
}
