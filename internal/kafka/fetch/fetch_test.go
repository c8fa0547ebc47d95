package fetch_test

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"runtime"
	"slices"
	"testing"

	"github.com/klauspost/compress/s2"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"pgregory.net/rapid"

	"github.com/waybill-go/waybill/internal/kafka/fetch"
	"github.com/waybill-go/waybill/internal/testkit/seeded"
)

// codec is a way in which producers compress a batch.
type codec struct {
	name     string
	number   kgo.CompressionCodecType
	compress func([]byte) []byte
}

func franz(name string, number kgo.CompressionCodecType, option kgo.CompressionCodec) codec {
	compressor, _ := kgo.DefaultCompressor(option)
	return codec{name, number, func(data []byte) []byte {
		compressed, _ := compressor.Compress(new(bytes.Buffer), data)
		return compressed
	}}
}

var (
	plain  = codec{"none", kgo.CodecNone, bytes.Clone}
	gzip   = franz("gzip", kgo.CodecGzip, kgo.GzipCompression())
	codecs = []codec{
		plain, gzip, franz("snappy", kgo.CodecSnappy, kgo.SnappyCompression()),
		franz("lz4", kgo.CodecLz4, kgo.Lz4Compression()), franz("zstd", kgo.CodecZstd, kgo.ZstdCompression()),
		{"Java's snappy", kgo.CodecSnappy, func(data []byte) []byte {
			framed := []byte("\x82SNAPPY\x00\x00\x00\x00\x01\x00\x00\x00\x01")
			for block := range slices.Chunk(data, 32<<10) {
				framed = kbin.AppendBytes(framed, s2.EncodeSnappy(nil, block))
			}
			return framed
		}},
	}
)

// encode adds the records to a batch, and fills in what follows from them.
func encode(batch kmsg.RecordBatch, c codec, records ...kmsg.Record) []byte {
	var data []byte
	for _, r := range records {
		data = kbin.AppendVarintBytes(data, r.AppendTo(nil)[1:]) // without its length of 0
	}
	batch.Magic, batch.NumRecords, batch.Records = 2, int32(len(records)), c.compress(data)
	batch.Attributes |= int16(c.number)
	batch.Length = int32(49 + len(batch.Records))
	encoded := batch.AppendTo(nil)
	binary.BigEndian.PutUint32(encoded[17:], crc32.Checksum(encoded[21:], crc32.MakeTable(crc32.Castagnoli)))
	return encoded
}

// process does what the client does with a response that has the log's bytes.
func process(log []byte, from int64, d kgo.Decompressor, aborted ...kmsg.FetchResponseTopicPartitionAbortedTransaction) (kgo.FetchPartition, int64) {
	sent := kmsg.FetchResponse{Version: 4, Topics: []kmsg.FetchResponseTopic{{
		Topic: "t", Partitions: []kmsg.FetchResponseTopicPartition{{RecordBatches: log, AbortedTransactions: aborted}},
	}}}
	received := kmsg.FetchResponse{Version: sent.Version}
	if err := received.ReadFrom(sent.AppendTo(nil)); err != nil {
		panic(err)
	}
	options := kgo.ProcessFetchPartitionOpts{Topic: "t", Offset: from, KeepControlRecords: true, IsolationLevel: kgo.ReadCommitted()}
	return kgo.ProcessFetchPartition(options, &received.Topics[0].Partitions[0], d, nil)
}

func TestQueueGivesWhatTheClientWould(t *testing.T) {
	const logAppendTime, transactional, abortedProducer = 0b1000, 0b10000, 7
	field := rapid.OneOf(rapid.Just([]byte(nil)), rapid.SliceOfN(rapid.Byte(), 0, 9), rapid.Just(bytes.Repeat([]byte("large"), 9000)))
	seeded.Check(t, func(t *rapid.T) {
		var log []byte
		var next int64
		for range rapid.IntRange(1, 4).Draw(t, "batches") {
			batch := kmsg.RecordBatch{FirstOffset: next, FirstTimestamp: 5000, MaxTimestamp: 9000, ProducerID: abortedProducer}
			batch.Attributes = rapid.SampledFrom([]int16{0, 0, logAppendTime, transactional}).Draw(t, "attributes")
			var records []kmsg.Record
			for range rapid.IntRange(1, 5).Draw(t, "records") {
				r := kmsg.Record{Key: field.Draw(t, "key"), Value: field.Draw(t, "value"), TimestampDelta64: rapid.Int64Range(-99, 99).Draw(t, "time")}
				for range rapid.IntRange(0, 2).Draw(t, "headers") {
					r.Headers = append(r.Headers, kmsg.Header{Key: string(field.Draw(t, "name")), Value: field.Draw(t, "header")})
				}
				next += rapid.Int64Range(0, 1).Draw(t, "compacted before")
				r.OffsetDelta = int32(next - batch.FirstOffset)
				records = append(records, r)
				next++
			}
			next += rapid.Int64Range(0, 2).Draw(t, "compacted at the end")
			batch.LastOffsetDelta = int32(next - 1 - batch.FirstOffset)
			log = append(log, encode(batch, codecs[rapid.IntRange(0, len(codecs)-1).Draw(t, "codec")], records...)...)
		}
		from := rapid.Int64Range(0, next-1).Draw(t, "from")
		aborted := kmsg.FetchResponseTopicPartitionAbortedTransaction{ProducerID: abortedProducer}

		want, wantEnd := process(log, from, kgo.DefaultDecompressor(), aborted)
		fetched, end := process(log, from, fetch.Decompressor{}, aborted)
		require.NoError(t, fetched.Err)
		require.Equal(t, wantEnd, end)
		queue := fetch.NewQueue(fetched, nil)
		queue.StartAt(from)
		for _, r := range want.Records {
			got, found, err := queue.Next()
			require.NoError(t, err)
			require.True(t, found)
			require.Equal(t, fetch.Copy(r), got.Record)
			if rapid.Bool().Draw(t, "release") {
				queue.Release()
			}
		}
		_, found, err := queue.Next()
		require.NoError(t, err)
		require.False(t, found)
		require.Zero(t, queue.Bytes())
	})
}

func allocated(work func()) uint64 {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	work()
	runtime.ReadMemStats(&after)
	return after.TotalAlloc - before.TotalAlloc
}

func TestOneRecordOfALargeBatchTakesLittleMemory(t *testing.T) {
	const count, size = 50_000, 500
	records := make([]kmsg.Record, count)
	value := make([]byte, size)
	for i := range records {
		records[i] = kmsg.Record{OffsetDelta: int32(i), Value: value}
	}
	for _, c := range codecs {
		if c.name == plain.name || c.name == "snappy" { // a bare block is decoded whole
			continue
		}
		log := encode(kmsg.RecordBatch{LastOffsetDelta: count - 1}, c, records...)
		used := allocated(func() {
			fetched, _ := process(log, count-1, fetch.Decompressor{})
			queue := fetch.NewQueue(fetched, nil)
			queue.StartAt(count - 1)
			got, _, err := queue.Next()
			require.NoError(t, err)
			require.EqualValues(t, count-1, got.Offset)
		})
		require.Less(t, used, uint64(count*size/4), c.name)
	}
}

func TestNothingIsReadBehindACorruptBatch(t *testing.T) {
	for _, c := range codecs[1:] {
		cut := codec{c.name, c.number, func(data []byte) []byte { return c.compress(data[:len(data)-3]) }}
		record := kmsg.Record{Value: []byte("value")}
		log := slices.Concat(encode(kmsg.RecordBatch{}, cut, record), encode(kmsg.RecordBatch{FirstOffset: 1}, plain, record))
		fetched, _ := process(log, 0, fetch.Decompressor{})
		queue := fetch.NewQueue(fetched, nil)
		for range 2 {
			_, found, err := queue.Next()
			require.ErrorContains(t, err, "t/0@0", c.name)
			require.False(t, found)
		}
	}
}

func TestReadingStartsAtTheLogsStart(t *testing.T) {
	fetched, _ := process(encode(kmsg.RecordBatch{LastOffsetDelta: 1}, gzip, kmsg.Record{}, kmsg.Record{OffsetDelta: 1}), 1, fetch.Decompressor{})
	fetched.LogStartOffset = 1
	got, _, err := fetch.NewQueue(fetched, nil).Next()
	require.NoError(t, err)
	require.EqualValues(t, 1, got.Offset)
}

func TestMessageSetsAreRead(t *testing.T) {
	message := func(attributes int8, value []byte) []byte {
		encoded := (&kmsg.MessageV1{Magic: 1, Attributes: attributes, Value: value}).AppendTo(nil)
		binary.BigEndian.PutUint32(encoded[8:], uint32(len(encoded)-12))
		binary.BigEndian.PutUint32(encoded[12:], crc32.ChecksumIEEE(encoded[16:]))
		return encoded
	}
	fetched, _ := process(message(int8(kgo.CodecGzip), gzip.compress(message(0, []byte("old")))), 0, fetch.Decompressor{})
	got, _, err := fetch.NewQueue(fetched, nil).Next()
	require.NoError(t, err)
	require.Equal(t, "old", string(got.Value))
}

// BenchmarkRead compares the queue with the client's own decompression, for a fetch of 1,000 records.
func BenchmarkRead(b *testing.B) {
	for _, c := range codecs {
		for _, perBatch := range []int{1, 100} {
			var log []byte
			for first := 0; first < 1000; first += perBatch {
				records := make([]kmsg.Record, perBatch)
				for i := range records {
					records[i] = kmsg.Record{OffsetDelta: int32(i), Value: bytes.Repeat([]byte{byte(i), 'a', 'b', 'c'}, 64)}
				}
				log = append(log, encode(kmsg.RecordBatch{FirstOffset: int64(first), LastOffsetDelta: int32(perBatch - 1)}, c, records...)...)
			}
			whole := kgo.DefaultDecompressor()
			b.Run(fmt.Sprintf("%s/%d/client", c.name, perBatch), func(b *testing.B) {
				for b.Loop() {
					fetched, _ := process(log, 0, whole)
					for _, r := range fetched.Records {
						fetch.Copy(r)
					}
				}
			})
			b.Run(fmt.Sprintf("%s/%d/queue", c.name, perBatch), func(b *testing.B) {
				for b.Loop() {
					fetched, _ := process(log, 0, fetch.Decompressor{})
					for queue := fetch.NewQueue(fetched, nil); !queue.Empty(); {
						if _, _, err := queue.Next(); err != nil {
							b.Fatal(err)
						}
					}
				}
			})
		}
	}
}
