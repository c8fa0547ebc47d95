package sqlbuild

import (
	_ "embed"

	"github.com/jackc/pgx/v5"

	"github.com/waybill-go/waybill/api"
	"github.com/waybill-go/waybill/journal/model"
)

//go:embed sql/overtaken.sql
var overtakenSQL string

// OvertakenMessages collects the messages whose key has a newer one that is completed.
type OvertakenMessages []api.Overtaken

// Read queues the query. The ids are all of one integration.
func (all *OvertakenMessages) Read(b *pgx.Batch, integration string, ids []model.ID) {
	var o api.Overtaken
	var key []byte
	b.Queue(InIndexOrder)
	ScanRows(b.Queue(overtakenSQL, integration, ids),
		func() {
			o.Key = api.KeyOf(key)
			*all = append(*all, o)
		}, &o.MessageID, &key, &o.NewerID)
}
