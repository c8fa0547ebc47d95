// Package debezium tests change events against Debezium's Postgres connector on
// Kafka Connect. Run it with `make test-debezium`, which needs Java and Maven.
package debezium
