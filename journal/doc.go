// Package journal holds all of the runtime's SQL. It knows neither Kafka nor
// HTTP.
//
// A [DB] is the store. A [Writer] journals for one integration: it admits
// polled records in batches, and writes outcomes and steps by group commit,
// taking whatever has accumulated the moment a connection is free. A [Lease] is
// the ownership of one partition, with the messages that wait in it.
//
// The outcomes of a partition become durable in the order they were submitted.
// The engine relies on that: a record is never journalled before an earlier one
// of its key.
//
// Every transaction brings its own settings, and statements are prepared only on
// a direct connection, so the store may sit behind PgBouncer in transaction
// mode.
package journal
