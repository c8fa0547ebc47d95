// Package e2e holds the tests that run whole integrations through the public
// API, against real Postgres and a Kafka broker: the embedded one under
// `make test`, Apache Kafka under `make test-kafka`.
//
// Each test makes a world (a database and its topics), starts replicas in it,
// and judges them by what a user can see: handler calls, journal rows, records,
// offsets, logs and HTTP. A replica runs in the test's process, or as a child
// process where the test needs signals.
package e2e
