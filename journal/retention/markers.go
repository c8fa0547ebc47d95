package retention

import (
	"context"
	"fmt"

	"github.com/jackc/pgx/v5"

	"github.com/waybill-go/waybill/journal"
	"github.com/waybill-go/waybill/journal/internal/sqlbuild"
	"github.com/waybill-go/waybill/journal/model"
)

const (
	inLedger = `EXISTS (SELECT FROM bip_step_outcome s
		WHERE s.idempotency_key = l.message_id || ':' || m.step_id AND s.status || '' = 'DELIVERED' OFFSET 0)`
	unclaimed = `NOT EXISTS (SELECT FROM waybill_message c
		WHERE c.message_id = ANY(ARRAY[m.id, m.scoped_id]) AND c.integration || '' = $1 OFFSET 0)`
)

// SpentMarkers returns those of an integration's markers without which no step would run again.
//
// Without a ledger, that is so only once the message has been pruned. Without claims, a
// message that has been pruned looks like one that is yet to be journalled, and its marker stays.
func SpentMarkers(ctx context.Context, db *journal.DB, integration string, ledger bool, markers []model.MarkerRef) (spent []model.MarkerRef, _ error) {
	var ids, scoped, steps []string
	var attempts []int32
	for _, m := range markers {
		ids = append(ids, m.MessageID)
		scoped = append(scoped, string(model.ScopedID(integration, m.MessageID)))
		steps = append(steps, m.StepID)
		attempts = append(attempts, m.Attempt)
	}
	recorded, pruned := "false", "false"
	if ledger {
		recorded = inLedger
	}
	if db.Features().Origins {
		pruned = unclaimed
	}
	var place int
	err := db.KeyedBatch(ctx, func(b *pgx.Batch) {
		sqlbuild.ScanRows(b.Queue(fmt.Sprintf(spentMarkersSQL, recorded, pruned), integration, ids, scoped, steps, attempts),
			func() { spent = append(spent, markers[place-1]) }, &place)
	})
	return spent, err
}
