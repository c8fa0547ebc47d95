// Package schemas embeds the JSON Schemas (draft 2020-12) of what an adapter
// reads and writes under the message-store contract v1.
//
// They are Waybill's reconstruction, not the platform's own files. Where the
// existing adapters disagree, a schema accepts both sides. Kafka headers are
// described as a JSON object that maps each lower-cased name to its last value.
//
// flow.schema.json is no part of the contract. It describes a flow's YAML to editors.
package schemas

import "embed"

// The names of the schemas in [FS].
const (
	Envelope       = "envelope.schema.json"
	Steps          = "steps.schema.json"
	DLQHeaders     = "dlq-headers.schema.json"
	ResendRequest  = "resend-request.schema.json"
	ResendResponse = "resend-response.schema.json"
)

// OpenAPI describes the operators' HTTP API. `make generate` writes it from the routes.
//
//go:embed openapi.json
var OpenAPI []byte

// FS holds the schemas. Each is whole in itself and refers to no other file.
//
//go:embed envelope.schema.json steps.schema.json dlq-headers.schema.json resend-*.schema.json
var FS embed.FS
