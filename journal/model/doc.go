// Package model has the journal's data types: a message's [Entry], what is [Known]
// of its id, and its [Outcome]. It does no I/O and links no Postgres driver, so code
// that only runs handlers can import it.
//
// It is public only for the runtime's sake, and carries no promise: any release
// may change it.
package model
