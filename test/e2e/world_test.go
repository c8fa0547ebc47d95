package e2e_test

import (
	"strconv"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/waybill-go/waybill/adapter"
	"github.com/waybill-go/waybill/api"
	"github.com/waybill-go/waybill/contract"
	"github.com/waybill-go/waybill/internal/kafka/topicname"
	"github.com/waybill-go/waybill/internal/testkit/testenv"
	"github.com/waybill-go/waybill/migrations"
)

const adminToken = "e2e-admin-token"

// layout is what a world is made of. The zero value has all tables, one
// partition, and the broker that testenv gives.
type layout struct {
	contractOnly bool
	partitions   int
	// foreign gives the input topic a name that is not the integration's.
	foreign bool
	// input and dlq are topic settings, each "name=value".
	input, dlq []string
	// kafka is a broker that the test started itself.
	kafka *testenv.Broker
}

// world is one integration's surroundings.
type world struct {
	t *testing.T
	// db is the database as its owner, and role as a running adapter.
	db, role *testenv.DB
	kafka    *testenv.Broker
	// name is the integration and its group; input and dlq are its topics.
	name, input, dlq string
	// config is what the next replica starts with. It differs from the defaults
	// in short retries. The brake is on.
	config adapter.Config
}

// newWorld also marks the test as parallel.
func newWorld(t *testing.T, l layout) *world {
	t.Helper()
	t.Parallel()
	return buildWorld(t, l)
}

func buildWorld(t *testing.T, l layout) *world {
	t.Helper()
	w := &world{t: t, db: testenv.Migrated(t, migrations.Options{ContractOnly: l.contractOnly}), kafka: l.kafka}
	w.role = w.db.Restricted(t)
	if w.kafka == nil {
		w.kafka = testenv.Kafka(t)
	}
	w.dlq = w.kafka.Topic(1, l.dlq...)
	return w.neighbour(l)
}

// neighbour returns another integration with an input topic of its own, on the
// same database, broker and DLQ.
func (w *world) neighbour(l layout) *world {
	w.t.Helper()
	n := *w
	n.name = testenv.Name("e2e-")
	if n.input = topicname.Input(n.name); l.foreign {
		n.input = testenv.Name("theirs-")
	}
	w.kafka.CreateTopic(n.input, max(1, l.partitions), l.input...)
	n.config = adapter.Config{
		Name: n.name, InputTopic: n.input, DLQTopic: n.dlq, HTTPAddr: "off",
		Kafka:            adapter.KafkaConfig{BootstrapServers: w.kafka.Addrs},
		Postgres:         adapter.PostgresConfig{ConnectionString: adapter.Secret(w.role.URL)},
		RetryDelayMillis: new(int64(10)),
	}
	n.config.Admin.Token = adminToken
	return &n
}

// sessionTimeout is the least that brokers allow by default. Child processes
// have it, so that the group soon gets over a dead one.
const sessionTimeout = 6 * time.Second

func (w *world) migrate(options migrations.Options) {
	w.t.Helper()
	config, err := pgx.ParseConfig(w.db.URL)
	require.NoError(w.t, err)
	require.NoError(w.t, migrations.Up(w.t.Context(), config, options))
}

// onBothStores runs a test with Waybill's tables and, under `make test-kafka`, with the contract's alone.
func onBothStores(t *testing.T, l layout, test func(t *testing.T, w *world)) {
	t.Helper()
	t.Parallel()
	for name, contractOnly := range stores {
		t.Run(name, func(t *testing.T) {
			l := l
			l.contractOnly = contractOnly
			test(t, newWorld(t, l))
		})
	}
}

// onBothWays runs a test on a topic that takes resends, and on one where they go
// through the journal. Nothing but the test may write to the second.
func onBothWays(t *testing.T, l layout, test func(t *testing.T, w *world)) {
	t.Helper()
	t.Parallel()
	for way, foreign := range map[api.Way]bool{api.ThroughKafka: false, api.ThroughJournal: true} {
		t.Run("through "+string(way), func(t *testing.T) {
			l := l
			l.foreign = foreign
			w := newWorld(t, l)
			test(t, w)
			if foreign {
				w.requireNoResendInTopic()
			}
		})
	}
}

func (w *world) way() api.Way {
	if w.input == topicname.Input(w.name) {
		return api.ThroughKafka
	}
	return api.ThroughJournal
}

func (w *world) requireNoResendInTopic() {
	w.t.Helper()
	starts, err := w.kafka.Admin.ListStartOffsets(w.t.Context(), w.input)
	require.NoError(w.t, err)
	count := w.kafka.Count(w.input)
	starts.Each(func(start kadm.ListedOffset) { count -= start.Offset })
	for _, r := range w.kafka.Read(w.input, int(count)) {
		require.Nil(w.t, headersOf(r).Get(contract.HeaderReplay), "the record at offset %d is a resend", r.Offset)
	}
}

// record has the id as its message id and its value. An empty key is a null
// one. headers are pairs of name and value.
func record(key, id string, headers ...string) *kgo.Record {
	r := &kgo.Record{Value: []byte(id), Headers: []kgo.RecordHeader{{Key: contract.HeaderMessageID, Value: []byte(id)}}}
	if key != "" {
		r.Key = []byte(key)
	}
	for i := 0; i < len(headers); i += 2 {
		r.Headers = append(r.Headers, kgo.RecordHeader{Key: headers[i], Value: []byte(headers[i+1])})
	}
	return r
}

// series returns records with the ids m0, m1, … and the keys k0, k1, … in turn.
func series(count, keys int) []*kgo.Record {
	records := make([]*kgo.Record, count)
	for i := range records {
		records[i] = record("k"+strconv.Itoa(i%keys), "m"+strconv.Itoa(i))
	}
	return records
}

func headersOf(r *kgo.Record) (headers contract.Headers) {
	for _, h := range r.Headers {
		headers = append(headers, contract.Header(h))
	}
	return headers
}

func (w *world) produce(records ...*kgo.Record) {
	w.t.Helper()
	w.kafka.Produce(w.input, records...)
}

func (w *world) produceTo(partition int32, records ...*kgo.Record) {
	w.t.Helper()
	w.kafka.ProduceTo(w.input, partition, records...)
}

// committed returns the group's offset in a partition, or 0 if it has none.
func (w *world) committed(partition int32) int64 {
	w.t.Helper()
	return w.kafka.Committed(w.name, w.input)[partition]
}

func (w *world) waitCaughtUp() {
	w.t.Helper()
	w.kafka.WaitCaughtUp(w.name, w.input)
}

// waitMembers waits until the group is stable with that many members.
func (w *world) waitMembers(count int) {
	w.t.Helper()
	w.eventually("a group of "+strconv.Itoa(count), func() bool {
		groups, err := w.kafka.Admin.DescribeGroups(w.t.Context(), w.name)
		group := groups[w.name]
		return err == nil && len(group.Members) == count && (count == 0 || group.State == "Stable")
	})
}

// deadLetters waits for that many records in the DLQ, and fails if there are more.
func (w *world) deadLetters(count int) []*kgo.Record {
	w.t.Helper()
	records := w.kafka.Read(w.dlq, count)
	require.EqualValues(w.t, count, w.kafka.Count(w.dlq), "records in the DLQ")
	return records
}

func (w *world) eventually(what string, condition func() bool) {
	w.t.Helper()
	testenv.Eventually(w.t, what, condition)
}

// throughout fails unless the condition holds for the whole time. It is for
// things that must not happen, where there is no event to wait for.
func (w *world) throughout(period time.Duration, what string, condition func() bool) {
	w.t.Helper()
	for end := time.Now().Add(period); time.Now().Before(end); time.Sleep(5 * testenv.Tick) {
		require.True(w.t, condition(), what)
	}
}
