package debezium

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/waybill-go/waybill/format"
)

// The headers that Debezium puts on the records of a primary key's update.
const (
	headerNewKey = "__debezium.newkey"
	headerOldKey = "__debezium.oldkey"
)

var operations = map[string]Op{"r": Read, "c": Create, "u": Update, "d": Delete, "t": Truncate, "m": Metadata}

var errNoEnvelope = errors.New(`it is not a Debezium change event, which has "op" and "source"; ` +
	"a row that ExtractNewRecordState has unwrapped needs a route with a plain type")

// DecodeRecord implements [format.RecordDecoder]. A typed route calls it.
func (c *Change[Row]) DecodeRecord(ctx context.Context, record format.Record) error {
	headers := record.Value.Headers
	*c = Change[Row]{KeyChanged: headers.Get(headerNewKey) != nil || headers.Get(headerOldKey) != nil}
	envelope, err := readDocument(ctx, record.ValueFormat, record.Value)
	if err != nil {
		return err
	}
	c.Op, err = operation(envelope)
	if err != nil || c.Op == Metadata {
		return err
	}
	c.Key, err = decodeKey[Row](ctx, record)
	if err != nil || c.Op == Tombstone {
		return err
	}
	c.Source, err = decodeSource(envelope.members["source"])
	if err != nil || c.Op == Truncate {
		return err
	}
	return c.decodeRows(envelope, record.Key.Bytes != nil)
}

func operation(envelope object) (Op, error) {
	switch {
	case envelope.isNull:
		return Tombstone, nil
	case envelope.has("op", "source"):
		var code string
		if json.Unmarshal(envelope.members["op"], &code) != nil || operations[code] == "" {
			return "", errors.New(`the field "op" is none of r, c, u, d, t and m`)
		}
		return operations[code], nil
	case len(envelope.members) == 1 && envelope.has("ts_ms"), // a heartbeat
		envelope.has("status", "id", "event_count", "data_collections"), // a transaction's start or end
		envelope.has("source", "ddl", "tableChanges"):                   // a schema change
		return Metadata, nil
	}
	return "", errNoEnvelope
}

func decodeSource(raw json.RawMessage) (Source, error) {
	var source struct {
		Connector, Name, DB, Schema, Table string
		Millis                             int64 `json:"ts_ms"`
		Micros                             int64 `json:"ts_us"`
		LSN                                int64
	}
	if err := format.UnmarshalJSON(raw, &source); err != nil {
		return Source{}, fmt.Errorf(`in "source", %w`, err)
	}
	var made time.Time
	switch {
	case source.Micros != 0:
		made = time.UnixMicro(source.Micros).UTC()
	case source.Millis != 0:
		made = time.UnixMilli(source.Millis).UTC()
	}
	return Source{
		Connector: source.Connector, Name: source.Name, Database: source.DB, Schema: source.Schema, Table: source.Table,
		Time: made, LSN: source.LSN,
	}, nil
}

func (c *Change[Row]) decodeRows(envelope object, hasKey bool) error {
	before, err := envelope.row("before")
	if err != nil {
		return err
	}
	after, err := envelope.row("after")
	if err != nil {
		return err
	}
	_, full := any(new(Row)).(interface{ hasFullIdentity() })
	whole := !before.isNull && len(before.members) >= len(after.members)
	// Postgres logs a delete from a table that has no key only with the whole row.
	if c.Op == Delete && c.Source.Connector == "postgresql" && hasKey && !full {
		whole = false
	}
	switch {
	case c.Op != Update && c.Op != Delete:
	case whole:
		c.Before, err = decodeRow[Row](before)
	case full:
		err = errors.New(`the field "before" lacks the row: the type embeds FullIdentity, so the table needs REPLICA IDENTITY FULL`)
	}
	if err != nil || c.Op == Delete {
		return err
	}
	if after.isNull {
		return errors.New(`the field "after" is null`)
	}
	c.After, err = decodeRow[Row](after)
	if row, ok := any(c.After).(interface{ Validate() error }); ok && err == nil {
		return row.Validate()
	}
	return err
}
