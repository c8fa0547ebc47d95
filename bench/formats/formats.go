// Package formats has the benchmark's order in each of the registry's formats.
package formats

import (
	"github.com/waybill-go/waybill/internal/testkit/shoppb"
	"github.com/waybill-go/waybill/registry"
)

// Order is the struct for Avro and JSON Schema.
type Order struct {
	Customer string `json:"customer" avro:"customer"`
	Lines    []struct {
		SKU      string `json:"sku" avro:"sku"`
		Name     string `json:"name" avro:"name"`
		Quantity int    `json:"quantity" avro:"quantity"`
		Cents    int    `json:"cents" avro:"cents"`
	} `json:"lines" avro:"lines"`
	Note string `json:"note" avro:"note"`
}

// The order's schemas. Each is named shop.Order.
var (
	Avro = registry.Schema{Type: registry.Avro, Text: `{"type": "record", "name": "shop.Order", "fields": [
		{"name": "customer", "type": "string"},
		{"name": "lines", "type": {"type": "array", "items": {"type": "record", "name": "Line", "fields": [
			{"name": "sku", "type": "string"}, {"name": "name", "type": "string"},
			{"name": "quantity", "type": "int"}, {"name": "cents", "type": "long"}]}}},
		{"name": "note", "type": "string"}]}`}

	Protobuf = registry.Schema{Type: registry.Protobuf, Text: shoppb.Source}

	JSONSchema = registry.Schema{Type: registry.JSONSchema, Text: `{"$schema": "http://json-schema.org/draft-07/schema#",
		"title": "shop.Order", "type": "object", "required": ["customer", "lines"], "properties": {
		"customer": {"type": "string"},
		"lines": {"type": "array", "items": {"type": "object", "required": ["sku"], "properties": {
			"sku": {"type": "string"}, "name": {"type": "string"},
			"quantity": {"type": "integer"}, "cents": {"type": "integer"}}}},
		"note": {"type": "string"}}}`}
)
