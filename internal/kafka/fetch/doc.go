// Package fetch keeps fetched records compressed until they are wanted.
//
// Kafka limits a fetch by its compressed size, and franz-go decompresses all of a fetch as
// it arrives. A few megabytes can thus become gigabytes. Its limit on a batch does not
// help: it stops the partition, and does not bound the sum of many batches.
//
// So the client is given a [Decompressor] that decompresses nothing. It turns each
// compressed batch into one placeholder record, which carries the batch. The client still
// checks the CRC, drops aborted transactions and keeps the position. A [Queue] takes what
// the client returns, and decompresses one record at a time.
package fetch
