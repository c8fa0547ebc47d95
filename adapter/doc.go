// Package adapter runs a handler as a Kafka integration: it consumes the input
// topic with each key in order, retries, dead-letters, journals every message,
// attempt and step in Postgres, and lets operators resend.
//
// A whole integration is one call of [Main], which reads its [Config] from the
// environment:
//
//	func main() {
//		adapter.Main(adapter.HandlerFunc(func(ctx context.Context, m *adapter.Message) error {
//			return m.Post(ctx, "erp", erpURL, nil, m.Payload)
//		}))
//	}
//
// A handler may run more than once for a message, so side effects belong in
// steps: see [Message.Step]. Its error decides what happens next: see
// [Permanent], [RetryAfter], [Discard] and [Handoff]. A [Router] sends each event
// type to a typed handler, and package adaptertest runs a handler in memory.
package adapter
