package query

import (
	"context"

	"github.com/jackc/pgx/v5"

	"github.com/waybill-go/waybill/api"
	"github.com/waybill-go/waybill/journal"
	"github.com/waybill-go/waybill/journal/internal/sqlbuild"
	"github.com/waybill-go/waybill/journal/model"
)

// ReadOvertaken returns, in the order given, those of the messages whose key has
// a newer message that is completed. It reads each key once, however many of its
// messages are given.
func ReadOvertaken(ctx context.Context, db *journal.DB, integration string, ids []model.ID) (all []api.Overtaken, err error) {
	err = db.LongTransaction(ctx, func(ctx context.Context, tx pgx.Tx) error {
		all, err = readOvertaken(ctx, tx, integration, ids)
		return err
	})
	return all, err
}

func readOvertaken(ctx context.Context, tx pgx.Tx, integration string, ids []model.ID) ([]api.Overtaken, error) {
	var b pgx.Batch
	var found sqlbuild.OvertakenMessages
	found.Read(&b, integration, ids)
	err := tx.SendBatch(ctx, &b).Close()
	return found, err
}
