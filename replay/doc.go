// Package replay holds the operators' operations: finding messages and the causes
// of failures, resending and skipping, settling handoffs, pausing, draining and
// erasing. The HTTP API and the console share this one implementation.
//
// It is public for the runtime's sake. What the user docs do not show carries no
// promise, and may change in any release. Other programs use package api/client.
//
// A [Service] works on one integration. A [Directory] finds the Service for a name or
// a message, and answers the lists that span integrations. A Service records bulk
// jobs, and package replay/bulk runs them. Nothing here runs in the background:
// internal/runtime/duties does that.
//
// Every change names an [Actor], is audited in the transaction that makes it,
// and is logged. Replicas are serialised by row locks in Postgres, and no
// transaction stays open while Kafka is called. A refusal is an [*Error].
//
// # The files that a resend passes through
//
// Both ways begin alike:
//
//  1. admin/messages.go reads the HTTP request. A bulk job starts in bulk/resend.go instead.
//  2. resend.go checks the [Request], and calls the steps below in turn.
//  3. resend_route.go chooses the way to each topic: through Kafka, or through the journal.
//  4. resend_batch.go opens the transaction, and locks the message.
//  5. resend_plan.go refuses, recognises a repeat, or plans the next attempt. It takes the
//     topic from resend_topic.go, the original record from resend_source.go, and the new one
//     from resend_record.go.
//  6. journal/recovery/resend.go writes the audit row as REQUESTED, and the transaction commits.
//  7. resend_send.go sends the record, and marks the row PUBLISHED or FAILED.
//
// Through Kafka, step 7 publishes to the integration's topic:
//
//  1. internal/runtime/engine/poll.go reads the record like any other.
//  2. engine/admit.go admits it, and journal/writer/history.go finds its audit row.
//  3. engine/dispatch.go gives it its turn. If its earlier attempt is parked, engine/queue.go
//     gives it that attempt's place in the key's queue.
//  4. engine/run.go calls the handler, and engine/settle.go journals the new attempt.
//
// Through the journal, step 7 writes nothing to Kafka:
//
//  1. journal/recovery/inbox.go stores the record in the table waybill_inbox.
//  2. On the replica that owns the partition, engine/due.go notices it, and engine/inbox.go
//     reads it with journal/writer/inbox.go.
//  3. It goes on from engine/admit.go, as above. Its outcome removes it from the inbox.
//
// If a crash leaves the row REQUESTED, internal/runtime/duties/resends.go finds it, and
// resend_finish.go builds the record again and repeats step 7.
package replay
