// Package interop tests Waybill beside a consumer built on librdkafka, the client
// of the .NET adapter, in one group and on one set of tables.
//
// That consumer, testdata/member.py, is ours: it stands in for the .NET adapter
// and follows the contract's rules as we have them. The tests have the interop
// build tag, and run with `make interop`.
package interop
