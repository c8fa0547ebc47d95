package api

import "encoding/json"

// PublishRequest is a new message for an integration. It has exactly one of the three payloads.
type PublishRequest struct {
	ID            string            `json:"id,omitempty" doc:"The message id. The default is a new UUID; give your own so that a repeated request repeats no step."`
	Type          string            `json:"type,omitempty" doc:"The event type."`
	Topic         string            `json:"topic,omitempty" doc:"One of the integration's inputs. The default is its own."`
	Key           string            `json:"key,omitempty" doc:"Messages with one key run in order."`
	CorrelationID string            `json:"correlationId,omitempty" doc:"The default is the key, or else the id."`
	ContentType   string            `json:"contentType,omitempty" doc:"The default is application/json, text/plain or application/octet-stream, as the payload is given."`
	SourceSystem  string            `json:"sourceSystem,omitempty" doc:"The default is admin-api."`
	SchemaVersion int32             `json:"schemaVersion,omitempty" doc:"The default is 1."`
	Headers       map[string]string `json:"headers,omitempty" doc:"Further record headers, up to 1,000. No name may start with x-bip- or x-waybill-."`

	Subject    string `json:"subject,omitempty" doc:"Encode the payload, which is JSON, with the latest schema of this subject in the registry."`
	KeySubject string `json:"keySubject,omitempty" doc:"Encode the key, which is JSON, with the latest schema of this subject."`

	Payload       json.RawMessage `json:"payload,omitempty" doc:"Any JSON value, published as it is written here."`
	PayloadText   *string         `json:"payloadText,omitempty" doc:"Text, published as UTF-8."`
	PayloadBase64 []byte          `json:"payloadBase64,omitempty" doc:"Any bytes."`
}

// PublishReceipt says that the broker has acknowledged a message, not that it was processed.
type PublishReceipt struct {
	Status      string   `json:"status" enum:"PUBLISHED"`
	MessageID   string   `json:"messageId"`
	Integration string   `json:"integration"`
	Topic       string   `json:"topic"`
	Sealed      bool     `json:"sealed" doc:"Whether the payload went out encrypted."`
	Through     Way      `json:"through" enum:"kafka,journal" doc:"With journal, it was a correction, and nothing was written to the topic."`
	Attempt     int32    `json:"attempt" doc:"Above 1 for a correction."`
	LostHeaders []string `json:"lostHeaders,omitempty" doc:"Credential-like headers that a correction goes without."`
}
