//go:build debezium

package debezium

import (
	"encoding/json"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strconv"
	"testing"

	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/waybill-go/waybill/internal/localstack/pgserver"
	"github.com/waybill-go/waybill/internal/testkit/apachekafka"
	"github.com/waybill-go/waybill/internal/testkit/testenv"
	"github.com/waybill-go/waybill/registry"
	"github.com/waybill-go/waybill/registry/registrytest"
)

// The encodings, each of which has a connector of its own.
const (
	wrapped = "wrapped" // JSON with Connect's schema and payload
	bare    = "bare"    // JSON with no schema
	avro    = "avro"
)

var (
	encodings = []string{wrapped, bare, avro}
	tables    = []string{"public.orders", "public.kinds", "public.large"}
)

// feed is a database whose changes Debezium publishes in every encoding.
type feed struct {
	source   *pgxpool.Pool
	kafka    *testenv.Broker
	registry *registrytest.Fake
	name     string
}

// startFeed returns when the snapshots have read each table of testdata/source.sql, and testdata/changes.sql has run.
func startFeed(t *testing.T) *feed {
	server, err := pgserver.Start(t.Context(), pgserver.Config{Fast: true, Settings: map[string]string{"wal_level": "logical"}})
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, server.Close()) })
	f := &feed{kafka: testenv.Kafka(t), registry: registrytest.Start(t), name: testenv.Name("shop")}
	f.source, err = pgxpool.New(t.Context(), server.URL("postgres"))
	require.NoError(t, err)
	t.Cleanup(f.source.Close)
	f.run(t, "source.sql")

	var connectors []map[string]string
	for _, encoding := range encodings {
		for _, name := range tables {
			f.kafka.CreateTopic(f.topic(encoding, name), 1)
		}
		f.kafka.CreateTopic(f.topic(encoding, "transaction"), 1)
		f.kafka.CreateTopic(f.heartbeats(encoding), 1)
		connectors = append(connectors, f.connector(t, encoding, server))
	}
	dir := t.TempDir()
	worker, err := apachekafka.StartConnect(t.Context(), dir, f.kafka.Bootstrap(), connectors...)
	require.NoError(t, err)
	t.Cleanup(func() {
		assert.NoError(t, worker.Abort())
		if t.Failed() {
			log, _ := os.ReadFile(filepath.Join(dir, "connect.log"))
			t.Logf("Connect's log:\n%s", log)
		}
	})
	for _, encoding := range encodings {
		for _, table := range tables {
			f.kafka.Read(f.topic(encoding, table), 1)
		}
	}
	f.run(t, "changes.sql")
	return f
}

func (f *feed) run(t *testing.T, file string) {
	script, err := os.ReadFile(filepath.Join("testdata", file))
	require.NoError(t, err)
	_, err = f.source.Exec(t.Context(), string(script))
	require.NoError(t, err)
}

func (f *feed) prefix(encoding string) string { return f.name + "_" + encoding }

func (f *feed) topic(encoding, name string) string { return f.prefix(encoding) + "." + name }

func (f *feed) heartbeats(encoding string) string {
	return "__debezium-heartbeat." + f.prefix(encoding)
}

// connector leaves the encoding of columns at Debezium's defaults.
func (f *feed) connector(t *testing.T, encoding string, server *pgserver.Server) map[string]string {
	properties := map[string]string{
		"name":              encoding,
		"connector.class":   "io.debezium.connector.postgresql.PostgresConnector",
		"plugin.name":       "pgoutput",
		"slot.name":         encoding,
		"topic.prefix":      f.prefix(encoding),
		"database.hostname": "127.0.0.1",
		"database.port":     strconv.Itoa(server.Port()),
		"database.user":     pgserver.User,
		"database.password": server.Password(),
		"database.dbname":   "postgres",

		"skipped.operations":              "none", // truncates too
		"provide.transaction.metadata":    "true",
		"heartbeat.interval.ms":           "1000",
		"openlineage.integration.enabled": "false",
	}
	const jsonConverter = "org.apache.kafka.connect.json.JsonConverter"
	converter := map[string]string{"": jsonConverter}
	switch encoding {
	case wrapped:
		converter[".replace.null.with.default"] = "false"
	case bare:
		converter[".schemas.enable"] = "false"
	case avro:
		properties["schema.name.adjustment.mode"] = "avro"
		maps.Copy(converter, map[string]string{
			"":                                      "io.apicurio.registry.utils.converter.AvroConverter",
			".apicurio.registry.url":                f.serveApicurio(t),
			".apicurio.registry.auto-register":      "true",
			".apicurio.registry.as-confluent":       "true",
			".apicurio.registry.headers.enabled":    "false",
			".apicurio.registry.dereference-schema": "true",
		})
	}
	for suffix, value := range converter {
		properties["key.converter"+suffix] = value
		properties["value.converter"+suffix] = value
	}
	return properties
}

// serveApicurio answers the one call of Apicurio's own API that its converter
// makes, and registers the schema in the feed's Confluent-compatible registry.
func (f *feed) serveApicurio(t *testing.T) string {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		schema, err := io.ReadAll(r.Body)
		assert.NoError(t, err)
		subject := r.Header.Get("X-Registry-ArtifactId")
		id := f.registry.Register(t, subject, registry.Schema{Type: registry.Avro, Text: string(schema)})
		w.Header().Set("Content-Type", "application/json")
		assert.NoError(t, json.NewEncoder(w).Encode(struct {
			ID        string `json:"id"`
			Version   string `json:"version"`
			GlobalID  int    `json:"globalId"`
			ContentID int    `json:"contentId"`
		}{subject, strconv.Itoa(id), id, id}))
	}))
	t.Cleanup(server.Close)
	return server.URL + "/apis/registry/v2"
}
