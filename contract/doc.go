// Package contract holds the vocabulary and the pure rules of the Basis
// message-store contract v1: headers, the envelope, statuses, the payload
// policy, the shape of dead-letter and resend records, and masking.
//
// It does no I/O. Comments cite rule ids such as HDR-2; docs/contract.md lists
// them.
package contract

// Major is the contract major that Waybill implements (CHK-1).
const Major = 1
