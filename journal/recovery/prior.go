package recovery

import (
	"context"

	"github.com/jackc/pgx/v5"

	"github.com/waybill-go/waybill/contract"
	"github.com/waybill-go/waybill/journal"
	"github.com/waybill-go/waybill/journal/internal/sqlbuild"
	"github.com/waybill-go/waybill/journal/model"
)

// Prior is what is known under the id of a record that is about to be published.
type Prior struct {
	// JournalID is empty if the integration has neither journalled nor admitted the id.
	JournalID model.ID
	// Logged is false while it is only admitted.
	Logged, Erased bool
	// Corrected means that an operator has resent it with a payload.
	Corrected bool
	// Payload is that of the first attempt, or nil if it is not stored.
	Payload []byte
	// Digest is that of the latest audited publish of the id, if any.
	Digest string
}

// ReadPrior looks a producer's id up for the integration.
func ReadPrior(ctx context.Context, db *journal.DB, integration, id string) (p Prior, err error) {
	err = db.KeyedBatch(ctx, func(b *pgx.Batch) {
		sqlbuild.ScanRow(b.Queue(readPriorSQL, integration, id, contract.ScopedID(integration, id)),
			&p.JournalID, &p.Logged, &p.Erased, &p.Corrected, &p.Payload, &p.Digest)
	})
	return p, err
}
