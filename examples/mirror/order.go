package mirror

import (
	_ "embed" // for Schema
	"encoding/json"
	"time"

	"github.com/waybill-go/waybill/debezium"
)

// Schema creates the copy.
//
//go:embed schema.sql
var Schema string

// Order is a row of the source table. The encodings in its tags are for a feed that has no schema.
type Order struct {
	ID       int64
	Status   string
	Total    json.Number `debezium:"scale=2"`
	Due      *time.Time  `debezium:"date"`
	PlacedAt time.Time   `debezium:"micros"`
	Note     debezium.Toasted[string]
	// Channel was added later, so older records lack it.
	Channel *string `debezium:"optional"`
}
