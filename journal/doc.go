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
// # Where the SQL is
//
// A long static statement is a file in its package's sql folder, and lists its
// parameters. To try one in psql, put "PREPARE s AS" before it, and then run
// "EXPLAIN EXECUTE s(...)". Short statements are in the Go code. So are those whose
// text depends on a batch, a filter or the store's tables.
//
// # Idioms that fix a plan
//
// A journal can grow from nothing to millions of rows before Postgres analyses it,
// and one integration or one status can have nearly all of the rows. The planner's
// estimates are then far off, so the statements leave it little choice. Removing one
// of these idioms changes no result, but can turn a look-up into a scan of a table.
//
// OFFSET 0 stops the planner from merging a subquery into the query around it. An
// EXISTS or LATERAL subquery then stays one index look-up for each outer row, and
// does not become a join that reads the whole inner table.
//
// A column with the empty string appended matches no index, so the planner must use
// the index of another condition. This one finds its rows by message id, and does not
// read all of an integration's:
//
//	WHERE message_id = ANY($1) AND integration || '' = $2
//
// Adding zero to a number or a time does the same. So does wrapping a test in CASE.
//
// x = ANY(ARRAY(SELECT ...)) runs the subquery once, first, and looks its values up
// in the index on x. x IN (SELECT ...) would be planned as a join.
//
// enable_seqscan = off is set by [DB.KeyedBatch] and the other calls whose statements
// find all their rows by an index. Without it, the planner would scan a table that
// was empty when it was last analysed, and a prepared statement would keep that plan.
//
// # Idioms that order and refuse writes
//
// Postgres runs the parts of a WITH statement in no set order. This condition is
// always true, but cannot be evaluated until the part named fence has finished:
//
//	(SELECT count(*) FROM fence) >= 0
//
// A part that has it therefore runs after that one. This makes all writers lock rows
// in the same order: the partition, then attempts, then the log.
//
// The fence stops a partition's former owner from writing outcomes. It is an UPDATE
// of waybill_partition.write_serial, to a CASE that has no ELSE. If the lease is out
// of date, the CASE gives NULL, the column's NOT NULL constraint fails, and Postgres
// undoes the whole statement. The violation is deliberate: a SQL statement cannot raise an
// error, and checking first would cost a round trip. The writer recognises SQLSTATE
// 23502 with that column's name. The upserts of log and attempt rows do the same with
// the column integration, to refuse a row that another integration has.
//
// # Words
//
// A claim is an id's row in waybill_message, which makes the id one integration's. The
// ledger is bip_step_outcome. A lease is the ownership of one partition. A hold is a held
// key, and its lane names the queue of the messages that are parked behind it. Two tables
// keep older names: waybill_tally has the counts, and waybill_mark has dispositions. A
// code such as DB-4 names a rule of the contract.
//
// # Stability
//
// The package is public only for the runtime's sake, and carries no promise: any release
// may change it.
package journal
