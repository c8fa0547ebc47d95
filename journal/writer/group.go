package writer

import (
	"context"

	"github.com/jackc/pgx/v5"

	"github.com/waybill-go/waybill/journal/internal/sqlbuild"
)

// NoteGroup records that the integration has started under a consumer group. It tries once.
func (w *Writer) NoteGroup(ctx context.Context, group string) error {
	if w.db.Features().ContractOnly() {
		return nil
	}
	return w.db.Batch(ctx, func(b *pgx.Batch) {
		b.Queue(`
			INSERT INTO waybill_integration AS t (integration, consumer_groups) VALUES ($1, ARRAY[$2::text])
			ON CONFLICT (integration) DO UPDATE SET consumer_groups = t.consumer_groups || $2::text
			WHERE $2 <> ALL (t.consumer_groups)`, w.config.Integration, group)
	})
}

// KnowsGroup reports whether [Writer.NoteGroup] has recorded the group. It tries once.
func (w *Writer) KnowsGroup(ctx context.Context, group string) (known bool, err error) {
	if w.db.Features().ContractOnly() {
		return false, nil
	}
	err = w.db.Batch(ctx, func(b *pgx.Batch) {
		sqlbuild.ScanRow(b.Queue(`SELECT $2 = ANY(consumer_groups) FROM waybill_integration WHERE integration = $1`,
			w.config.Integration, group), &known)
	})
	return known, err
}
