// Package writer journals what an integration consumes.
//
// A [Writer] admits polled records in batches, and writes outcomes and steps by
// group commit, taking whatever has accumulated the moment a connection is free.
// A [Lease] is the ownership of one partition, with the messages that wait in it.
//
// The outcomes of a partition become durable in the order they were submitted,
// except that a lane whose row another session has locked waits alone. The engine
// relies on that: a record is never journalled before an earlier one of its key.
//
// It is public only for the runtime's sake, and carries no promise: any release
// may change it.
package writer
