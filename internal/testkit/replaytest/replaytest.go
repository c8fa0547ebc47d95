// Package replaytest sets up journalled messages for tests of the operator's
// side. It writes them as the runtime does, with a [writer.Writer] under the
// restricted role, but runs no handler.
package replaytest

import (
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/waybill-go/waybill/contract"
	"github.com/waybill-go/waybill/internal/config/pgconf"
	"github.com/waybill-go/waybill/internal/config/setting"
	"github.com/waybill-go/waybill/internal/kafka/broker"
	"github.com/waybill-go/waybill/internal/kafka/fetch"
	"github.com/waybill-go/waybill/internal/kafka/inputs"
	"github.com/waybill-go/waybill/internal/kafka/kafkaconn"
	"github.com/waybill-go/waybill/internal/testkit/testenv"
	"github.com/waybill-go/waybill/journal"
	"github.com/waybill-go/waybill/journal/model"
	"github.com/waybill-go/waybill/journal/writer"
	"github.com/waybill-go/waybill/migrations"
	"github.com/waybill-go/waybill/replay"
)

// Partition is where every message is produced, whatever its key.
const Partition = 2

// Options change a [World]. The zero value has all tables and stores payloads.
type Options struct {
	ContractOnly bool
	CaptureOff   bool
}

// World is one integration with its database and input topic.
type World struct {
	Config  replay.Config
	Service *replay.Service
	Kafka   *testenv.Broker
	// Owner is the database as its superuser.
	Owner *testenv.DB
	// Lease is the ownership of [Partition].
	Lease *writer.Lease

	t      *testing.T
	url    string
	writer *writer.Writer
}

// New starts the integration "orders" on a new database.
func New(t *testing.T, options Options) *World {
	w := &World{t: t, Kafka: testenv.Kafka(t), Owner: testenv.Migrated(t, migrations.Options{ContractOnly: options.ContractOnly})}
	w.url = w.Owner.Restricted(t).URL

	client, err := broker.New(kafkaconn.Connection{Options: []kgo.Opt{kgo.SeedBrokers(w.Kafka.Addrs...)}}, nil)
	require.NoError(t, err)
	t.Cleanup(client.Close)
	w.Config = replay.Config{
		DB: w.Open(), Broker: client, Ledger: true, Inbox: true, Logger: slog.New(slog.NewTextHandler(t.Output(), nil)),
		Payloads: contract.PayloadPolicy{Mode: contract.StorageInline, MaxBytes: 1 << 20, Retention: time.Hour},
	}
	if options.CaptureOff {
		w.Config.Payloads.Mode = contract.StorageMetadataOnly
	}
	w.Check(w.Config.DB)
	return w.Neighbour("orders")
}

// Neighbour starts another integration in the same database.
func (w *World) Neighbour(integration string) *World {
	n := *w
	n.Config.Integration, n.Config.Topic = integration, w.Kafka.Topic(Partition+2)
	n.Config.Inputs = inputs.Of(n.Config.Topic)
	n.Service = replay.New(n.Config)
	n.writer = writer.New(n.Config.DB, writer.Config{
		Integration: integration, RouteID: integration, Payloads: n.Config.Payloads,
		Needs: journal.Needs{Ledger: true},
		Observe: func(call writer.Call) {
			if call.Err != nil {
				w.t.Error(call.Err)
			}
		},
	})
	w.t.Cleanup(n.writer.Close)
	topic, err := n.Config.Broker.Topic(w.t.Context(), n.Config.Topic)
	require.NoError(w.t, err)
	n.Lease, _, err = n.writer.Acquire(w.t.Context(), writer.Partition{Topic: n.Config.Topic, TopicID: topic.ID, Number: Partition, Ordering: "key"})
	require.NoError(w.t, err)
	return &n
}

// Directory has just the world's Service, as a replica's has.
func (w *World) Directory() *replay.Directory { return replay.DirectoryOf(w.Service) }

// Open returns another replica's connection to the store, not yet checked.
func (w *World) Open() *journal.DB {
	var settings pgconf.Settings
	require.NoError(w.t, setting.Parse(&settings, []string{"POSTGRES_CONNECTION_STRING=" + w.url}))
	config, err := settings.PoolConfig()
	require.NoError(w.t, err)
	db, err := journal.Open(config, journal.Options{})
	require.NoError(w.t, err)
	w.t.Cleanup(db.Close)
	return db
}

// Check checks the store as an adapter does at startup.
func (w *World) Check(db *journal.DB) {
	_, err := db.Check(w.t.Context(), journal.Needs{Ledger: true})
	require.NoError(w.t, err)
}

// Record returns a record with that message id and key.
func Record(id, key string) *kgo.Record {
	return &kgo.Record{
		Key: []byte(key), Value: []byte("payload of " + id),
		Headers: []kgo.RecordHeader{{Key: contract.HeaderMessageID, Value: []byte(id)}},
	}
}

// Produce writes a record to the input topic, and admits it.
func (w *World) Produce(r *kgo.Record) *model.Entry {
	w.Kafka.ProduceTo(w.Config.Topic, Partition, r)
	return w.Admit(r)
}

// Admit takes in a record of the input topic.
func (w *World) Admit(r *kgo.Record) *model.Entry {
	e := model.Incoming{Record: fetch.Copy(r)}
	e.Record.TopicID = w.Lease.TopicID()
	var err error
	e.Envelope, err = contract.ReadEnvelope(w.Config.Integration, &e.Record)
	require.NoError(w.t, err)
	e.Digest = w.writer.DigestOf(e.Envelope.MessageID, e.Record.Value)
	admitted, err := w.writer.Admit(w.t.Context(), []model.Incoming{e})
	require.NoError(w.t, err)
	return &admitted.Entries[0]
}

// Write journals an outcome, and waits until it is durable.
func (w *World) Write(o *model.Outcome) {
	if o.Wait != nil {
		o.Wait.Seq = w.Lease.SeqOf(o.Record.Offset)
	}
	w.Lease.Submit(o, func(error) {}) // the barrier fails if this does
	require.NoError(w.t, w.Lease.Barrier(o.Lane).Wait())
}

// End journals the entry as COMPLETED or DLQ.
func (w *World) End(e *model.Entry, status contract.Status) {
	w.Write(&model.Outcome{Entry: e, Status: status})
}

// Fail produces a record and journals it as dead-lettered.
func (w *World) Fail(r *kgo.Record) { w.End(w.Produce(r), contract.StatusDLQ) }

// Park produces a record and has it wait in its key's queue. A retry or handoff
// is due in an hour.
func (w *World) Park(r *kgo.Record, state model.WaitState) {
	o := &model.Outcome{
		Entry: w.Produce(r), Status: contract.StatusReceived,
		Wait: &model.Wait{Lane: model.KeyLane(r.Key), State: state, Reason: "because"},
	}
	switch state {
	case model.WaitFailed:
		o.Status = contract.StatusDLQ
	case model.WaitRetrying, model.WaitSnoozed, model.WaitHandoff:
		o.Wait.Due = time.Hour
	case model.WaitQueued:
	}
	w.Write(o)
}

// Take returns the ids that the owner would now run for a key.
func (w *World) Take(key string) []string {
	page, err := w.Lease.Take(model.KeyLane([]byte(key)), 100, 1<<20)
	require.NoError(w.t, err)
	var ids []string
	for _, m := range page.Messages {
		ids = append(ids, string(m.ID))
	}
	return ids
}

// Published returns the record of a resend.
func (w *World) Published(messageID string, attempt int32) *kgo.Record {
	for _, r := range w.Kafka.Read(w.Config.Topic, int(w.Kafka.Count(w.Config.Topic))) {
		record := fetch.Copy(r)
		if e, _ := contract.ReadEnvelope("", &record); e.Replay && e.MessageID == messageID && e.Attempt == attempt {
			return r
		}
	}
	require.FailNow(w.t, "no such resend", "%q, attempt %d", messageID, attempt)
	return nil
}

// Exec runs a statement as the database's owner.
func (w *World) Exec(sql string, args ...any) {
	_, err := w.Owner.Pool.Exec(w.t.Context(), sql, args...)
	require.NoError(w.t, err)
}

// Rows returns each row of a query as its values joined by "|", with "-" for NULL.
func (w *World) Rows(sql string, args ...any) []string {
	rows, err := w.Owner.Pool.Query(w.t.Context(), sql, append([]any{pgx.QueryExecModeExec}, args...)...)
	require.NoError(w.t, err)
	lines, err := pgx.CollectRows(rows, func(row pgx.CollectableRow) (string, error) {
		var values []string
		for _, value := range row.RawValues() {
			if value == nil {
				value = []byte("-")
			}
			values = append(values, string(value))
		}
		return strings.Join(values, "|"), nil
	})
	require.NoError(w.t, err)
	return lines
}
