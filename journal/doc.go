// Package journal connects to the message store, checks its tables and classifies
// its failures. The packages below it hold all of the runtime's SQL, and know
// neither Kafka nor HTTP:
//
//   - model has the types that they share with the runtime, and no SQL.
//   - writer journals what an integration consumes.
//   - recovery makes operators' changes.
//   - query answers operators' questions.
//   - counts keeps the totals and failure groups.
//   - retention erases, expires and prunes.
//
// A [DB] is the store, and a [Change] is a transaction on one integration.
// [DB.Features] says what the store can do beyond the contract.
//
// Every transaction brings its own settings, and statements are prepared only on
// a direct connection, so the store may sit behind PgBouncer in transaction
// mode.
//
// It is public only for the runtime's sake, and carries no promise: any release
// may change it.
package journal
