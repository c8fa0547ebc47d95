package kafkaconn

import (
	"hash/crc32"
	"hash/fnv"

	"github.com/twmb/franz-go/pkg/kgo"
)

// VarCompression is the variable to name when a broker refuses a codec.
const VarCompression = "BASIS_MESSAGE_STORE_KAFKA_COMPRESSION_TYPE"

// Compression is a codec for what is published. The zero value leaves the choice to Waybill.
type Compression string

// NoCompression is for brokers that take no codec.
const NoCompression Compression = "none"

var compressions = []Compression{"snappy", NoCompression, "gzip", "lz4", "zstd"}

// Codec returns the codec that was chosen, or else usual.
func (c Compression) Codec(usual kgo.CompressionCodec) kgo.CompressionCodec {
	switch c {
	case NoCompression:
		return kgo.NoCompression()
	case "snappy":
		return kgo.SnappyCompression()
	case "gzip":
		return kgo.GzipCompression()
	case "lz4":
		return kgo.Lz4Compression()
	case "zstd":
		return kgo.ZstdCompression()
	}
	return usual
}

// Partitioner names the hash by which a key chooses its partition. The zero value is murmur2.
type Partitioner string

var partitioners = []Partitioner{"murmur2", "crc32", "fnv1a"}

// Hasher returns what [kgo.StickyKeyPartitioner] takes, which is nil for the Java client's murmur2.
func (p Partitioner) Hasher() kgo.PartitionerHasher {
	switch p {
	case "crc32": // librdkafka's consistent_random
		return func(key []byte, partitions int) int { return int(crc32.ChecksumIEEE(key) % uint32(partitions)) }
	case "fnv1a": // Sarama's default, and librdkafka's fnv1a_random
		return kgo.SaramaCompatHasher(func(key []byte) uint32 {
			hash := fnv.New32a()
			hash.Write(key)
			return hash.Sum32()
		})
	}
	return nil
}
