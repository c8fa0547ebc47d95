// Package shoppb has generated Protobuf messages for tests and the benchmark. After a change to
// shop.proto, run protoc --go_out=paths=source_relative:. shop.proto in this directory.
package shoppb

import _ "embed"

// Source is the text of shop.proto.
//
//go:embed shop.proto
var Source string
