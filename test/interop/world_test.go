//go:build interop

package interop

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/waybill-go/waybill/adapter"
	"github.com/waybill-go/waybill/contract"
	"github.com/waybill-go/waybill/internal/kafka/topicname"
	"github.com/waybill-go/waybill/internal/localstack"
	"github.com/waybill-go/waybill/internal/testkit/testenv"
	"github.com/waybill-go/waybill/migrations"
)

const (
	// python is Debian's, which sees python3-confluent-kafka and python3-psycopg2.
	python     = "/usr/bin/python3"
	adminToken = "the-interop-test-operator"
	partitions = 8
)

var steps = []string{"reserve", "charge"}

func TestMain(m *testing.M) { testenv.Main(m) }

// world is one integration, which either kind of member can serve.
type world struct {
	t                *testing.T
	name, topic, dlq string
	db               *testenv.DB
	kafka            *testenv.Broker
	target           *httptest.Server
	members          int

	mu sync.Mutex
	// calls are those that the target accepted, in order of arrival.
	calls []call
	// refused holds the idempotency keys that it turns down.
	refused map[string]bool
	latency time.Duration
}

type call struct{ member, key, payload string }

// onBothStores runs a test with and without Waybill's own tables.
func onBothStores(t *testing.T, test func(*testing.T, *world)) {
	require.NotEmpty(t, os.Getenv(testenv.KafkaVariable), "these tests need Apache Kafka: run make interop")
	for name, contractOnly := range map[string]bool{"all tables": false, "contract tables": true} {
		t.Run(name, func(t *testing.T) {
			w := &world{t: t, name: testenv.Name("swap-"), db: testenv.Database(t), kafka: testenv.Kafka(t), refused: map[string]bool{}}
			w.topic, w.dlq = topicname.Input(w.name), w.kafka.Topic(1)
			w.kafka.CreateTopic(w.topic, partitions)
			config, err := pgx.ParseConfig(w.db.URL)
			require.NoError(t, err)
			require.NoError(t, migrations.Up(t.Context(), config, migrations.Options{ContractOnly: contractOnly}))
			w.target = httptest.NewServer(w)
			t.Cleanup(w.target.Close)
			test(t, w)
		})
	}
}

// ServeHTTP is the target. The path names the calling member.
func (w *world) ServeHTTP(answer http.ResponseWriter, r *http.Request) {
	payload, err := io.ReadAll(r.Body)
	assert.NoError(w.t, err)
	c := call{r.URL.Path[1:], r.Header.Get("Idempotency-Key"), string(payload)}
	w.mu.Lock()
	if w.refused[c.key] {
		answer.WriteHeader(http.StatusUnprocessableEntity)
	} else {
		w.calls = append(w.calls, c)
	}
	w.mu.Unlock()
	if strings.HasPrefix(c.member, "waybill") {
		time.Sleep(w.latency)
	}
}

// member is a running consumer of either kind.
type member struct {
	name string
	// stop is graceful, and returns when the member has left the group.
	stop  func()
	admin http.Handler // Waybill only
}

func (w *world) newMember(kind string) (m *member, targetURL string) {
	w.members++
	m = &member{name: fmt.Sprint(kind, "-", w.members)}
	return m, w.target.URL + "/" + m.name
}

func (w *world) startLibrdkafka() *member {
	m, url := w.newMember("librdkafka")
	cmd := exec.Command(python, "testdata/member.py", w.kafka.Bootstrap(), w.db.URL, w.name, w.topic, w.dlq, url)
	cmd.Env = []string{} // no proxy settings
	logPath := filepath.Join(w.t.TempDir(), "member.log")
	process, err := localstack.StartProcess(cmd, logPath, syscall.SIGKILL)
	require.NoError(w.t, err)
	m.stop = sync.OnceFunc(func() {
		assert.NoError(w.t, process.Stop(syscall.SIGTERM))
		log, _ := os.ReadFile(logPath)
		assert.True(w.t, cmd.ProcessState.Success(), "%s ended with %s:\n%s", m.name, cmd.ProcessState, log)
	})
	w.t.Cleanup(m.stop)
	return m
}

func (w *world) startWaybill() *member {
	m, url := w.newMember("waybill")
	config := adapter.Config{Name: w.name, InputTopic: w.topic, DLQTopic: w.dlq, HTTPAddr: "off"}
	config.Kafka.BootstrapServers = w.kafka.Addrs
	config.Postgres.ConnectionString, config.Admin.Token = adapter.Secret(w.db.URL), adminToken
	a, err := adapter.New(config, adapter.HandlerFunc(func(ctx context.Context, message *adapter.Message) error {
		for _, step := range steps {
			if err := message.Post(ctx, step, url, nil, message.Payload); err != nil {
				return err
			}
		}
		return nil
	}), adapter.WithLogger(slog.New(slog.NewTextHandler(w.t.Output(), &slog.HandlerOptions{Level: slog.LevelWarn})).With("member", m.name)))
	require.NoError(w.t, err)
	ctx, cancel := context.WithCancel(context.Background())
	ended := make(chan error, 1)
	go func() { ended <- a.Run(ctx) }()
	m.admin, m.stop = a.Handler(), sync.OnceFunc(func() {
		cancel()
		assert.NoError(w.t, <-ended)
	})
	w.t.Cleanup(m.stop)
	return m
}

// record has its id as its value.
func record(key, id string) *kgo.Record {
	return &kgo.Record{Key: []byte(key), Value: []byte(id), Headers: []kgo.RecordHeader{{Key: contract.HeaderMessageID, Value: []byte(id)}}}
}

func (w *world) accepted() []call {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.calls[:len(w.calls):len(w.calls)]
}

func (w *world) refuse(key string, refused bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.refused[key] = refused
}

func (w *world) texts(query string, args ...any) []string {
	rows, _ := w.db.Pool.Query(w.t.Context(), query, args...)
	texts, err := pgx.CollectRows(rows, pgx.RowTo[string])
	require.NoError(w.t, err)
	return texts
}
