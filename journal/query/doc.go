// Package query answers operators' questions: searches, timelines, held keys,
// previews of bulk jobs, the audit and the overview. Its one write is the heartbeat,
// from which it tells which replicas are running.
//
// It is public only for the runtime's sake, and carries no promise: any release
// may change it.
package query
