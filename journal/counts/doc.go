// Package counts keeps each integration's totals, failure groups and charts, so that
// reading them takes no pass over the log.
//
// The counts are in waybill_tally, waybill_failure, waybill_group and waybill_series.
// No trigger feeds them, since the contract's tables are not ours to change. They
// learn of a change in one of four ways:
//
//   - The runtime and operators' changes note ids in waybill_changed, in the
//     transaction that changes them. A new id that completes is not noted.
//   - New log rows are followed by occurred_at, whoever wrote them.
//   - Resends that another adapter will process are watched until it has.
//   - [Check] compares them with the whole log, which finds the rest.
//
// It is public only for the runtime's sake, and carries no promise: any release
// may change it.
package counts
