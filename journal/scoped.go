package journal

import (
	"context"
	"slices"

	"github.com/jackc/pgx/v5"

	"github.com/waybill-go/waybill/contract"
)

// pruneLock is the advisory lock that a prune holds from its last judgement to its commit.
const pruneLock = `hashtextextended('prune', 'waybill_message'::regclass::oid::bigint)`

// ConfirmScoped must follow [Writer.Admit] before the entries run. It fails only
// when ctx ends, and does nothing unless an entry has a scoped id.
//
// A message finds its scoped id again only while the other integration's rows are
// there. A prune spares those once it sees the scoped claim, but one that was
// under way has not seen it. So this waits for such a prune, and admits anew
// what it has freed.
func (w *Writer) ConfirmScoped(ctx context.Context, entries []*Entry) error {
	var scoped []*Entry
	var ids, taken []string
	for _, e := range entries {
		if e.ID != e.Envelope.MessageID {
			scoped, ids = append(scoped, e), append(ids, e.Envelope.MessageID)
		}
	}
	if len(scoped) == 0 || !w.db.OwnTables() {
		return nil
	}
	err := w.persist(ctx, StageAdmit, nil, func() error {
		return w.db.keyedBatch(ctx, func(b *pgx.Batch) {
			const foreign = ` WHERE message_id = ANY($1) AND integration <> $2`
			b.Queue(`SELECT pg_advisory_xact_lock_shared(` + pruneLock + `)`)
			scanRow(b.Queue(`SELECT ARRAY(SELECT message_id FROM waybill_message`+foreign+
				` UNION SELECT message_id FROM bip_message_log`+foreign+`)`, ids, w.config.Integration), &taken)
		})
	})
	if err != nil {
		return err
	}
	slices.Sort(taken)
	return w.admitAnew(ctx, slices.DeleteFunc(scoped, func(e *Entry) bool {
		_, found := slices.BinarySearch(taken, e.Envelope.MessageID)
		return found
	}))
}

// admitAnew admits scoped entries under their own ids, and drops the claims that
// this leaves unused. An id whose owner is only hidden from us is scoped again.
func (w *Writer) admitAnew(ctx context.Context, entries []*Entry) error {
	if len(entries) == 0 {
		return nil
	}
	for _, e := range entries {
		e.ID, e.Known = e.Envelope.MessageID, nil
	}
	if err := w.Admit(ctx, entries); err != nil {
		return err
	}
	var unused []string
	for _, e := range entries {
		if e.ID == e.Envelope.MessageID {
			unused = append(unused, contract.ScopedID(w.config.Integration, e.ID))
		}
	}
	return w.persist(ctx, StageAdmit, nil, func() error {
		return w.db.keyedBatch(ctx, func(b *pgx.Batch) {
			b.Queue(`DELETE FROM waybill_message m WHERE message_id = ANY($1)
				AND NOT EXISTS (SELECT FROM bip_message_log l WHERE l.message_id = m.message_id)`, unused)
		})
	})
}
