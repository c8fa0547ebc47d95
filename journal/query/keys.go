package query

import (
	"context"

	"github.com/jackc/pgx/v5"

	"github.com/waybill-go/waybill/contract"
	"github.com/waybill-go/waybill/journal"
	"github.com/waybill-go/waybill/journal/internal/sqlbuild"
	"github.com/waybill-go/waybill/journal/model"
)

// MaxKeySchemas is how many schemas of one integration [ReadKeySchemas] gives.
const MaxKeySchemas = 1000

// KeySamples are a few records whose keys have one schema. They have only a topic, a key and headers.
type KeySamples []contract.Record

// ReadKeySchemas returns samples of each schema that the integrations' keys were written with.
// all is false if an integration has more than [MaxKeySchemas].
func ReadKeySchemas(ctx context.Context, db *journal.DB, integrations []string) (schemas []KeySamples, all bool, err error) {
	var r contract.Record
	var n int
	var schema []byte
	places := map[string]int{}
	all = true
	err = db.KeyedBatch(ctx, func(b *pgx.Batch) {
		b.Queue(sqlbuild.InIndexOrder)
		sqlbuild.ScanRows(b.Queue(keySamplesSQL, integrations, MaxKeySchemas+1), func() {
			all = all && n <= MaxKeySchemas
			place, known := places[string(schema)]
			if !known {
				place = len(schemas)
				places[string(schema)] = place
				schemas = append(schemas, nil)
			}
			schemas[place] = append(schemas[place], r)
		}, &n, &schema, &r.Topic, &r.Key, (*sqlbuild.StoredHeaders)(&r.Headers))
	})
	return schemas, all, err
}

// MessageOf names a message of an integration, by its journal id or its producer's.
type MessageOf struct{ Integration, ID string }

// ReadKeyHeaders returns the headers of those of the messages that name their key's schema in a header.
func ReadKeyHeaders(ctx context.Context, db *journal.DB, messages []MessageOf) (map[MessageOf]contract.Headers, error) {
	ids := make([]model.ID, 0, 2*len(messages))
	for _, m := range messages {
		ids = append(ids, model.ID(m.ID), model.ScopedID(m.Integration, m.ID))
	}
	found := map[MessageOf]contract.Headers{}
	var integration, journalID, producersID string
	var headers sqlbuild.StoredHeaders
	err := db.KeyedBatch(ctx, func(b *pgx.Batch) {
		sqlbuild.ScanRows(b.Queue(`
			SELECT integration, message_id, coalesce(original_id, message_id), headers FROM waybill_message
			WHERE message_id = ANY($1) AND position('__key_schema_id'::bytea IN headers || '') > 0`, ids), func() {
			found[MessageOf{integration, journalID}] = contract.Headers(headers)
			found[MessageOf{integration, producersID}] = contract.Headers(headers)
		}, &integration, &journalID, &producersID, &headers)
	})
	return found, err
}
