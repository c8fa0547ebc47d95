// Package retention removes from the journal: it erases messages on request, drops
// payloads that have expired, and prunes old messages.
//
// It is public only for the runtime's sake, and carries no promise: any release
// may change it.
package retention
