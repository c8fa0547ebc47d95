// Package confluent checks package registry's bytes, both ways, against the serializers of
// Confluent's Python client. The test has the interop build tag, and runs with `make interop-registry`.
package confluent
