//go:build debezium

package debezium

import (
	"context"
	"encoding/json"
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/waybill-go/waybill/adapter"
	"github.com/waybill-go/waybill/contract"
	"github.com/waybill-go/waybill/debezium"
	"github.com/waybill-go/waybill/examples/mirror"
	"github.com/waybill-go/waybill/format"
	"github.com/waybill-go/waybill/internal/testkit/testenv"
	"github.com/waybill-go/waybill/migrations"
)

func TestMain(m *testing.M) { testenv.Main(m) }

func TestDebezium(t *testing.T) {
	f := startFeed(t)
	for _, encoding := range encodings {
		for name, test := range map[string]func(*testing.T, *feed, string){
			"operations": testOperations, "columns": testColumns, "large values": testLargeValues, "metadata": testMetadata, "mirror": testMirror,
		} {
			t.Run(encoding+"/"+name, func(t *testing.T) { test(t, f, encoding) })
		}
	}
}

// read decodes a topic's first records.
func read[Row any](t *testing.T, f *feed, topic string, count int) ([]debezium.Change[Row], []error) {
	registry := f.registry.Client(t)
	changes, errs := make([]debezium.Change[Row], count), make([]error, count)
	for i, record := range testenv.KafkaAt(t, f.kafka.Addrs...).Read(topic, count)[:count] {
		var headers contract.Headers
		for _, header := range record.Headers {
			headers = append(headers, contract.Header{Key: header.Key, Value: header.Value})
		}
		key := format.Data{Topic: topic, IsKey: true, Bytes: record.Key, Headers: headers}
		value := format.Data{Topic: topic, Bytes: record.Value, Headers: headers}
		errs[i] = changes[i].DecodeRecord(t.Context(), format.Record{
			Key: key, Value: value, KeyFormat: format.Of(registry, key), ValueFormat: format.Of(registry, value),
		})
	}
	return changes, errs
}

const orderRecords = 12

func testOperations(t *testing.T, f *feed, encoding string) {
	type seen struct {
		op         debezium.Op
		id         int64
		keyChanged bool
	}
	changes, errs := read[mirror.Order](t, f, f.topic(encoding, "public.orders"), orderRecords)
	var got []seen
	for i, c := range changes {
		require.NoError(t, errs[i])
		assert.Nil(t, c.Before, "Postgres has logged only the key")
		got = append(got, seen{c.Op, c.Key.ID, c.KeyChanged})
	}
	assert.Equal(t, []seen{
		{debezium.Read, 1, false}, {debezium.Read, 2, false}, {debezium.Read, 3, false}, {debezium.Read, 4, false},
		{debezium.Update, 1, false}, {debezium.Update, 2, false}, {debezium.Delete, 3, false}, {debezium.Tombstone, 3, false},
		{debezium.Delete, 4, true}, {debezium.Tombstone, 4, true}, {debezium.Create, 40, true}, {debezium.Create, 5, false},
	}, got)

	source := changes[4].Source
	assert.WithinDuration(t, time.Now(), source.Time, time.Hour)
	assert.Less(t, source.LSN, changes[5].Source.LSN)
	source.Time, source.LSN = time.Time{}, 0
	assert.Equal(t, debezium.Source{Connector: "postgresql", Name: f.prefix(encoding), Database: "postgres", Schema: "public", Table: "orders"}, source)
}

// kinds has no tags, so the schema must say everything.
type kinds struct {
	debezium.FullIdentity
	ID                       string
	Price, Ratio             *json.Number
	Prices                   []*string
	Day, Milli, Micro, Zoned *time.Time
	Days                     []string
	Opens, Closes, Lasts     *time.Duration
	Document                 json.RawMessage
	Blob                     []byte
	Big                      *int64
	Real                     *float64
	Flag                     *bool
}

type taggedKinds struct {
	debezium.FullIdentity
	ID       string
	Price    *json.Number `debezium:"scale=4"`
	Ratio    *json.Number `debezium:"scale=0"`
	Prices   []*string    `debezium:"scale=2"`
	Day      *time.Time   `debezium:"date"`
	Milli    *time.Time   `debezium:"millis"`
	Micro    *time.Time   `debezium:"micros"`
	Zoned    *time.Time
	Days     []string        `debezium:"date"`
	Opens    *time.Duration  `debezium:"millis"`
	Closes   *time.Duration  `debezium:"micros"`
	Lasts    *time.Duration  `debezium:"micros"`
	Document json.RawMessage `debezium:"json"`
	Blob     []byte
	Big      *int64
	Real     *float64
	Flag     *bool
}

func testColumns(t *testing.T, f *feed, encoding string) {
	topic := f.topic(encoding, "public.kinds")
	if encoding == bare {
		_, errs := read[kinds](t, f, topic, 1)
		assert.ErrorContains(t, errs[0], `the column "after.price": no schema gives its scale`)
		checkKinds(t, f, topic, func(row taggedKinds) kinds { return kinds(row) })
	} else {
		checkKinds(t, f, topic, func(row kinds) kinds { return row })
	}

	// The column is NULL. Only the wrapped feed has replace.null.with.default=false.
	changes, errs := read[struct{ Fallback *string }](t, f, topic, 1)
	require.NoError(t, errs[0])
	assert.Equal(t, encoding == wrapped, changes[0].After.Fallback == nil)
}

func checkKinds[Row any](t *testing.T, f *feed, topic string, plain func(Row) kinds) {
	at := func(hour, minute, micros int) *time.Time {
		return new(time.Date(2026, 3, 1, hour, minute, 0, micros*1000, time.UTC))
	}
	want := kinds{
		ID: "7b1c0f0e-0000-4000-8000-000000000001", Price: new(json.Number("-12.5000")), Ratio: new(json.Number("3.14159265358979323846")),
		Prices: []*string{new("1.50"), nil, new("-2.00")}, Days: []string{"1969-12-31"},
		Day: at(0, 0, 0), Milli: at(9, 30, 123_000), Micro: at(9, 30, 123_456), Zoned: at(7, 30, 500_000),
		Opens: new(8*time.Hour + 250*time.Millisecond), Closes: new(17*time.Hour + 30*time.Minute + time.Microsecond), Lasts: new(26 * time.Hour),
		Document: json.RawMessage(`{"a": [1]}`), Blob: []byte{0, 255}, Big: new(int64(9007199254740993)), Real: new(0.1), Flag: new(true),
	}
	changes, errs := read[Row](t, f, topic, 7)
	for _, i := range []int{0, 1, 2, 3, 6} {
		require.NoError(t, errs[i], "record %d", i)
	}
	assert.Equal(t, want, plain(*changes[0].After), "the snapshot")
	assert.Equal(t, want, plain(*changes[1].Before), "before the update")
	want.Flag = new(false)
	assert.Equal(t, want, plain(*changes[1].After), "after the update")
	assert.Equal(t, want, plain(*changes[2].Before), "before the delete")
	assert.Equal(t, kinds{ID: want.ID}, plain(*changes[3].Key), "the tombstone")
	assert.ErrorContains(t, errs[4], `the column "after.day": it is infinite`)
	assert.ErrorContains(t, errs[5], `the column "after.micro": it is infinite`)
	assert.Equal(t, debezium.Truncate, changes[6].Op)
	assert.Equal(t, "kinds", changes[6].Source.Table)
}

func testLargeValues(t *testing.T, f *feed, encoding string) {
	topic := f.topic(encoding, "public.large")
	changes, errs := read[map[string]debezium.Toasted[any]](t, f, topic, 2)
	require.Equal(t, []error{nil, nil}, errs)
	for _, column := range []string{"words", "blob", "document", "texts", "numbers", "ids"} {
		assert.NotEmpty(t, (*changes[0].After)[column].Value, column)
		assert.True(t, (*changes[1].After)[column].Unavailable, column)
	}

	plain, errs := read[struct{ Words string }](t, f, topic, 2)
	require.NoError(t, errs[0])
	assert.Equal(t, strings.Repeat("w", 3000), plain[0].After.Words)
	assert.ErrorContains(t, errs[1], `the column "after.words": it is large and unchanged`)
}

func testMetadata(t *testing.T, f *feed, encoding string) {
	for _, topic := range []string{f.heartbeats(encoding), f.topic(encoding, "transaction")} {
		changes, errs := read[mirror.Order](t, f, topic, 2)
		require.Equal(t, []error{nil, nil}, errs)
		assert.Equal(t, []debezium.Change[mirror.Order]{{Op: debezium.Metadata}, {Op: debezium.Metadata}}, changes)
	}
}

func testMirror(t *testing.T, f *feed, encoding string) {
	journal, target := testenv.Migrated(t, migrations.Options{}), testenv.Database(t)
	_, err := target.Pool.Exec(t.Context(), mirror.Schema+migrations.MarkersSQL)
	require.NoError(t, err)
	config := adapter.Config{
		Name: testenv.Name("mirror-"), InputTopic: f.topic(encoding, "public.orders"), DLQTopic: f.kafka.Topic(1), HTTPAddr: "off",
		Kafka:    adapter.KafkaConfig{BootstrapServers: f.kafka.Addrs},
		Postgres: adapter.PostgresConfig{ConnectionString: adapter.Secret(journal.URL)},
	}
	a, err := adapter.New(config, mirror.Router(target.Pool), adapter.WithFormat(f.registry.Client(t)), adapter.WithLogger(slog.New(slog.DiscardHandler)))
	require.NoError(t, err)
	ctx, cancel := context.WithCancel(context.Background())
	ended := make(chan error, 1)
	go func() { ended <- a.Run(ctx) }()
	defer func() {
		cancel()
		assert.NoError(t, <-ended)
	}()

	testenv.Eventually(t, "every change to complete", func() bool {
		var completed int
		require.NoError(t, journal.Pool.QueryRow(t.Context(), `SELECT count(*) FROM bip_message_log WHERE status = 'COMPLETED'`).Scan(&completed))
		return completed == orderRecords
	})
	want := orders(t, f.source)
	require.Len(t, want, 4)
	assert.Equal(t, want, orders(t, target.Pool))
}

func orders(t *testing.T, pool *pgxpool.Pool) (rows []string) {
	require.NoError(t, pool.QueryRow(t.Context(), `SELECT array_agg(o::text ORDER BY id) FROM orders o`).Scan(&rows))
	return rows
}
