package journal

import (
	"context"
	"errors"
	"slices"

	"github.com/jackc/pgx/v5"
)

// hiddenOwner stands for an integration whose rows we may not read. No real one
// has a NUL in its name.
const hiddenOwner = "\x00"

var errUndoProbe = errors.New("the probe is rolled back")

// findHiddenOwners looks into ids that have delivered steps but no log row. The
// steps are usually ours, from before a crash. Under row-level security (DB-3)
// they can be another integration's, and skipping them would lose our own calls.
func (w *Writer) findHiddenOwners(ctx context.Context, all histories) error {
	var ids []string
	for id, h := range all {
		if !h.logged && (h.Steps != nil || h.StepsByKey) && (h.owner == "" || h.owner == w.config.Integration) {
			ids = append(ids, id)
		}
	}
	if len(ids) == 0 {
		return nil
	}
	var confined bool
	err := w.db.batch(ctx, func(b *pgx.Batch) { scanRow(b.Queue(`SELECT row_security_active('bip_message_log')`), &confined) })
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

// probeHidden tries to insert the ids, and rolls back. Only a hidden row leaves
// its id out of sight after that.
func (w *Writer) probeHidden(ctx context.Context, ids []string) (hidden []string, err error) {
	err = w.db.transaction(ctx, func(ctx context.Context, tx pgx.Tx) error {
		_, err := tx.Exec(ctx, `
			INSERT INTO bip_message_log (message_id, integration, schema_version, status, occurred_at, last_attempt)
			SELECT unnest($1::text[]), $2, 1, 'RECEIVED', now(), 1 ON CONFLICT DO NOTHING`, ids, w.config.Integration)
		if err != nil {
			return err
		}
		rows, _ := tx.Query(ctx, `SELECT unnest($1::text[]) EXCEPT SELECT message_id FROM bip_message_log WHERE message_id = ANY($1)`, ids)
		if hidden, err = pgx.CollectRows(rows, pgx.RowTo[string]); err != nil {
			return err
		}
		return errUndoProbe
	})
	switch half := len(ids) / 2; {
	case errors.Is(err, errUndoProbe):
		return hidden, nil
	case !isCollision(err) || serverError(err).Code == "42501": // a policy that refuses our own row says nothing of the id
		return nil, err
	case half == 0: // the recovery triggers refused it (DB-7)
		return ids, nil
	default:
		first, firstErr := w.probeHidden(ctx, ids[:half])
		second, secondErr := w.probeHidden(ctx, ids[half:])
		return append(first, second...), errors.Join(firstErr, secondErr)
	}
}
