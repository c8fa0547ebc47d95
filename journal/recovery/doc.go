// Package recovery writes what operators do: resends, skips, settled handoffs,
// pauses, bulk jobs and sign-outs, with the audit. Package replay decides what to write.
//
// A function that takes a [journal.Change] is part of that transaction. One that
// takes a [journal.DB] makes its own.
//
// It is public only for the runtime's sake, and carries no promise: any release
// may change it.
package recovery
