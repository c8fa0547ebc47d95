package registry_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/waybill-go/waybill/registry"
	"github.com/waybill-go/waybill/registry/registrytest"
)

const orderSchema = `{"$id": "https://shop.example/schemas/order.json", "title": "shop.Order", "type": "object", "required": ["id"],
	"properties": {
		"id": {"type": "integer", "minimum": 1},
		"code": {"oneOf": [{"type": "null"}, {"type": "string", "pattern": "^(?!s3)\\w+$"}]},
		"placed": {"type": "string", "format": "date-time"},
		"lines": {"type": "array", "items": {"$ref": "../common/line.json#/definitions/line"}},
		"counts": {"type": "object", "additionalProperties": {"type": "integer"}}}}`

const orderDocument = `{"lines":[{"sku":"a","price":0.10}],"id":9007199254740993,"code":"ok","placed":"2026-03-01 10:00","counts":{"a":1},"legacy":1}`

func newJSONOrders(t *testing.T) subject {
	s := newSubject(t, registry.JSONSchema, `{}`)
	s.fake.Register(t, "line", registry.Schema{Type: registry.JSONSchema,
		Text: `{"definitions": {"line": {"properties": {"sku": {"type": "string", "maxLength": 3}, "price": {"type": "number"}}}}}`})
	s.id = s.fake.Register(t, "orders-value", registry.Schema{Type: registry.JSONSchema, Text: orderSchema,
		References: []registry.Reference{{Name: "../common/line.json", Subject: "line", Version: 1}}})
	return s
}

func TestJSONSchemaGoesIntoAStructAndBack(t *testing.T) {
	s := newJSONOrders(t)
	data := framed(s.id, []byte(orderDocument))
	type order struct {
		ID int64 `json:"id"`
	}
	require.Equal(t, order{9007199254740993}, decoded[order](s, data))
	name, err := s.client.TypeName(t.Context(), data)
	require.NoError(t, err)
	require.Equal(t, "shop.Order", name)

	again, err := s.client.Reencode(t.Context(), data, []byte(strings.ReplaceAll(s.json(data), ",", ",\n  ")))
	require.NoError(t, err)
	require.Equal(t, data.Bytes, again)

	encoded, err := s.encode(order{5})
	require.NoError(t, err)
	require.Equal(t, framed(s.id, []byte(`{"id":5}`)).Bytes, encoded.Bytes)
	_, err = s.encode(order{})
	requireBadData(t, err, `the field "id" breaks the schema's rule "minimum"`)
}

func TestJSONThatBreaksItsSchemaNamesTheField(t *testing.T) {
	s := newJSONOrders(t)
	original := framed(s.id, []byte(orderDocument))
	for _, c := range []struct{ old, edit, want string }{
		{`"id":9007199254740993,`, ``, `the field "id" is missing`},
		{`9007199254740993`, `"s3cr3t"`, `the field "id" is a JSON string, and must be of the type integer`},
		{`"sku":"a"`, `"sku":"s3cr3t"`, `the field "lines[0].sku" breaks the schema's rule "maxLength"`},
		{`"ok"`, `"s3cr3t"`, `the field "code" must match`},
		{`"a":1`, `"s3cr3t":true`, `the field "counts.*" is a JSON boolean`},
		{`9007199254740993`, `1e999999`, `a number with too many digits`},
		{`"legacy":1`, `"legacy":` + strings.Repeat("[", 100_000), `nested more than 100 levels deep`},
		{`"ok"`, "\"\xff\"", `it is not UTF-8 text`},
	} {
		edited := []byte(strings.Replace(orderDocument, c.old, c.edit, 1))
		requireBadData(t, s.client.Decode(t.Context(), framed(s.id, edited), new(any)), c.want)
		_, err := s.client.Reencode(t.Context(), original, edited)
		requireBadData(t, err, c.want)
	}
	require.Equal(t, `{"id":0}`, s.json(framed(s.id, []byte(`{"id":0}`))), "an operator must see it to correct it")

	_, err := s.client.Reencode(t.Context(), original, []byte(strings.Replace(orderDocument, "price", "prise", 1)))
	requireBadData(t, err, `the field "lines[0].prise" is not in the schema`)
}

func TestAMapsKeyThatFitsNoPatternIsNotQuoted(t *testing.T) {
	s := newSubject(t, registry.JSONSchema, `{"additionalProperties": false, "properties": {
		"balances": {"patternProperties": {"^[a-z]+@example$": {}}, "additionalProperties": false}}}`)
	err := s.client.Decode(t.Context(), framed(s.id, []byte(`{"balances":{"s3cr3t@example":1}}`)), new(any))
	requireBadData(t, err, `the field "balances.*" is not in the schema`)
	err = s.client.Decode(t.Context(), framed(s.id, []byte(`{"blances":{}}`)), new(any))
	requireBadData(t, err, `the field "blances" is not in the schema`)
}

func TestASchemaReadsNothingOutsideTheRegistry(t *testing.T) {
	elsewhere := registrytest.Start(t)
	t.Chdir(t.TempDir())
	require.NoError(t, os.WriteFile("local.json", []byte(`{}`), 0o600))
	require.NoError(t, os.WriteFile("local.proto", []byte(`syntax = "proto3";`), 0o600))
	path, err := filepath.Abs("local.json")
	require.NoError(t, err)
	for _, address := range []string{elsewhere.URL + "/subjects", "file://" + path, "local.json"} {
		for _, keyword := range []string{"$ref", "$schema"} {
			s := newSubject(t, registry.JSONSchema, fmt.Sprintf(`{%q: %q}`, keyword, address))
			requireBadData(t, s.client.Decode(t.Context(), framed(s.id, []byte(`{}`)), new(any)), "its schema 1 cannot be used")
		}
	}
	require.Zero(t, elsewhere.Requests())

	s := newSubject(t, registry.Protobuf, `syntax = "proto3"; import "local.proto"; message M {}`)
	requireBadData(t, s.client.Decode(t.Context(), framed(s.id, firstMessage), new(any)), `it imports "local.proto", and has no reference`)
}

func TestChoicesThatMultiplyWithDepthAreRefused(t *testing.T) {
	s := newSubject(t, registry.JSONSchema, `{"oneOf": [
		{"properties": {"of": {"$ref": "#"}}, "required": ["all"]}, {"properties": {"of": {"$ref": "#"}}, "required": ["any"]}]}`)
	decode := func(depth int) error {
		document := strings.Repeat(`{"all":1,"of":`, depth) + `{"any":1}` + strings.Repeat("}", depth)
		return s.client.Decode(t.Context(), framed(s.id, []byte(document)), new(any))
	}
	require.NoError(t, decode(8))
	requireBadData(t, decode(60), "nested too deeply to be checked")
}
