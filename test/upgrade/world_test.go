//go:build upgrade

package upgrade

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/waybill-go/waybill/contract"
	"github.com/waybill-go/waybill/internal/config/setting"
	"github.com/waybill-go/waybill/internal/payloadcrypt"
	"github.com/waybill-go/waybill/internal/testkit/testenv"
	"github.com/waybill-go/waybill/test/upgrade/script"
)

const partitions = 4

// setup is a way to configure an integration.
type setup struct {
	name                           string
	holdKey, captureOff, encrypted bool
	// foreign reads a topic that is not the integration's own.
	foreign bool
	// contractOnly starts on the contract's tables alone, and staysSo keeps to them.
	contractOnly, staysSo bool
}

// world is one integration, with its store, its topics and its target.
type world struct {
	setup
	t                       *testing.T
	integration, topic, dlq string
	kafka                   *testenv.Broker
	// db is the store as its owner sees it. Replicas use login, whose rights are
	// granted once, before any upgrade.
	db, login *testenv.DB
	keyList   setting.Secret
	keys      *payloadcrypt.Ring
	target    *target
	logs      string

	// messages are in the order of producing, so each one's index is its Number.
	messages []*message
}

func newWorld(t *testing.T, s setup, first version) *world {
	w := &world{setup: s, t: t, integration: testenv.Name("orders-"), kafka: testenv.Kafka(t), db: testenv.Database(t)}
	w.target, w.logs = startTarget(t), logFolder(t)
	w.topic, w.dlq = "bip."+w.integration+".in", w.kafka.Topic(1)
	if s.foreign {
		w.topic = "db.public." + w.integration
	}
	w.kafka.CreateTopic(w.topic, partitions)
	if s.encrypted {
		key, err := exec.Command(first.program("waybill"), "keygen").Output()
		require.NoError(t, err)
		w.keyList = setting.Secret(key)
		w.keys, err = payloadcrypt.Parse(w.keyList)
		require.NoError(t, err)
	}
	w.migrate(first, s.contractOnly)
	w.login = w.db.Restricted(t)
	return w
}

// logFolder is kept if the test fails.
func logFolder(t *testing.T) string {
	dir, err := os.MkdirTemp("", "waybill-upgrade-")
	require.NoError(t, err)
	t.Cleanup(func() {
		if t.Failed() {
			t.Logf("the replicas' logs are in %s", dir)
		} else {
			assert.NoError(t, os.RemoveAll(dir))
		}
	})
	return dir
}

func (w *world) migrate(v version, contractOnly bool) {
	w.t.Helper()
	cmd := exec.CommandContext(w.t.Context(), v.program("waybill"), "migrate", fmt.Sprint("--contract-only=", contractOnly))
	cmd.Env = []string{"POSTGRES_CONNECTION_STRING=" + w.db.URL}
	output, err := cmd.CombinedOutput()
	require.NoError(w.t, err, "waybill migrate of %s: %s", v.name, output)
}

// message is an order, and the record that carries it.
type message struct {
	script.Order
	key string
	// id is empty for a record without one.
	id      string
	headers []kgo.RecordHeader
}

// add makes the next message, which is still to be produced.
func (w *world) add(key string, fate script.Fate, changes ...func(*message)) *message {
	n := len(w.messages)
	m := &message{Order: script.Order{Number: n, Fate: fate, KeepsResult: !w.contractOnly}, key: key, id: "m-" + strconv.Itoa(n)}
	for _, change := range changes {
		change(m)
	}
	w.messages = append(w.messages, m)
	return m
}

func withoutID(m *message) { m.id = "" }

// withCredential makes a record wait by position.
func withCredential(m *message) {
	m.headers = append(m.headers, kgo.RecordHeader{Key: "authorization", Value: []byte("Bearer of-the-producer")})
}

func (m *message) payload() []byte {
	payload, _ := json.Marshal(m.Order) // it has only numbers and text
	return payload
}

func (m *message) record(value []byte) *kgo.Record {
	r := &kgo.Record{Key: []byte(m.key), Value: value, Headers: m.headers}
	if m.id != "" {
		r.Headers = append(r.Headers, kgo.RecordHeader{Key: contract.HeaderMessageID, Value: []byte(m.id)})
	}
	return r
}

// value returns a message's payload as it is produced. Today's code encrypts it, so
// the old version's reading it shows that the two have one format.
func (w *world) value(m *message) []byte {
	if w.encrypted {
		return w.keys.Seal(m.id, m.payload())
	}
	return m.payload()
}

// send adds a message and produces it.
func (w *world) send(key string, fate script.Fate, changes ...func(*message)) *message {
	w.t.Helper()
	m := w.add(key, fate, changes...)
	w.kafka.Produce(w.topic, m.record(w.value(m)))
	return m
}

// idOf returns a message's id. One that Waybill derives is known once a handler has seen it.
func (w *world) idOf(m *message) string {
	w.t.Helper()
	if m.id != "" {
		return m.id
	}
	return w.awaitCall(m, script.Start).MessageID
}

func (w *world) awaitCall(m *message, step script.Step) call {
	w.t.Helper()
	testenv.Eventually(w.t, fmt.Sprintf("the call %s of %+v", step, *m), func() bool { return len(w.target.callsOf(m, step)) > 0 })
	return w.target.callsOf(m, step)[0]
}

// await waits for a status in the contract's log, which every format has.
func (w *world) await(status contract.Status, messages ...*message) {
	w.t.Helper()
	for _, m := range messages {
		w.awaitID(status, w.idOf(m))
	}
}

func (w *world) awaitID(status contract.Status, id string) {
	w.t.Helper()
	testenv.Eventually(w.t, fmt.Sprintf("%s to be %s", id, status), func() bool {
		return w.count(`bip_message_log WHERE message_id = $1 AND status = $2`, id, string(status)) == 1
	})
}

func (w *world) count(from string, arguments ...any) (count int) {
	w.t.Helper()
	require.NoError(w.t, w.db.Pool.QueryRow(w.t.Context(), `SELECT count(*) FROM `+from, arguments...).Scan(&count))
	return count
}

// resendsInTopic counts the records of the input topic that the test did not produce.
func (w *world) resendsInTopic() int { return int(w.kafka.Count(w.topic)) - len(w.messages) }

// checkForeignTopic wants today's version to have written nothing to one.
func (w *world) checkForeignTopic(resentByOld int) {
	w.t.Helper()
	if w.foreign {
		assert.Equal(w.t, resentByOld, w.resendsInTopic(), "resends in a foreign topic, where only the old version writes")
	}
}
