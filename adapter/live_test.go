//go:build !unit

package adapter_test

import (
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"
	"go.uber.org/goleak"

	"github.com/waybill-go/waybill/adapter"
	"github.com/waybill-go/waybill/contract"
	"github.com/waybill-go/waybill/internal/testkit/testenv"
	"github.com/waybill-go/waybill/migrations"
)

func TestMain(m *testing.M) { testenv.MainWithLeakCheck(m) }

// live is an adapter that runs on a broker and Postgres, for what adaptertest leaves out.
type live struct {
	t       *testing.T
	adapter *adapter.Adapter
	config  adapter.Config
	kafka   *testenv.Broker
	db      *testenv.DB
	stop    func()
}

func startLive(t *testing.T, handler adapter.Handler, opts ...adapter.Option) *live {
	l := newLive(t)
	l.start(handler, opts...)
	return l
}

func newLive(t *testing.T) *live {
	l := &live{t: t, kafka: testenv.Kafka(t), db: testenv.Migrated(t, migrations.Options{})}
	l.config = adapter.Config{
		Name: testenv.Name("live-"), InputTopic: l.kafka.Topic(1), DLQTopic: l.kafka.Topic(1), HTTPAddr: "off",
		Kafka: adapter.KafkaConfig{BootstrapServers: l.kafka.Addrs}, Postgres: adapter.PostgresConfig{ConnectionString: adapter.Secret(l.db.URL)},
	}
	l.config.Admin.Token = "a-token-for-the-tests"
	return l
}

func (l *live) start(handler adapter.Handler, opts ...adapter.Option) {
	t := l.t
	var err error
	l.adapter, err = adapter.New(l.config, handler, append(opts, adapter.WithLogger(slog.New(slog.DiscardHandler)))...)
	require.NoError(t, err)

	ctx, cancel := context.WithCancel(context.Background())
	ended := make(chan error, 1)
	go func() { ended <- l.adapter.Run(ctx) }()
	l.stop = sync.OnceFunc(func() {
		cancel()
		assert.NoError(t, <-ended)
	})
	t.Cleanup(l.stop)
	testenv.Eventually(t, "readiness", func() bool { return l.request(http.MethodGet, "/readyz").Code == http.StatusOK })
}

func (l *live) request(method, path string) *httptest.ResponseRecorder {
	request, response := httptest.NewRequest(method, path, nil), httptest.NewRecorder()
	request.Header.Set("Authorization", "Bearer "+l.config.Admin.Token.Reveal())
	l.adapter.Handler().ServeHTTP(response, request)
	return response
}

// send produces a record with its id as its key, and one more header.
func (l *live) send(id, header, value string) {
	l.kafka.Produce(l.config.InputTopic, &kgo.Record{Key: []byte(id), Value: []byte("{}"), Headers: []kgo.RecordHeader{
		{Key: contract.HeaderMessageID, Value: []byte(id)}, {Key: header, Value: []byte(value)},
	}})
}

func (l *live) waitFor(count int, status contract.Status) {
	testenv.Eventually(l.t, fmt.Sprint(count, " messages to be ", status), func() bool {
		var found int
		require.NoError(l.t, l.db.Pool.QueryRow(l.t.Context(), "SELECT count(*) FROM bip_message_log WHERE status = $1", status).Scan(&found))
		return found == count
	})
}

func TestObserverThatHangsHoldsUpNeitherMessagesNorTheStop(t *testing.T) {
	var calls atomic.Int32
	l := startLive(t, returning(nil), adapter.WithObserver(func(adapter.Event) {
		if calls.Add(1) == 1 {
			panic("first it panics")
		}
		<-t.Context().Done()
	}))
	for i := range 20 {
		l.send(fmt.Sprint("m-", i), "other", "")
	}
	l.waitFor(20, contract.StatusCompleted)
	testenv.Eventually(t, "the event after the panic", func() bool { return calls.Load() == 2 })
	l.stop()
}

func TestRouteAtItsConcurrencyLimitHoldsUpNoOther(t *testing.T) {
	var started atomic.Int32
	release := make(chan struct{})
	var router adapter.Router
	router.Add("mail", returning(nil))
	router.Add("sms", adapter.HandlerFunc(func(ctx context.Context, _ *adapter.Message) error {
		started.Add(1)
		select {
		case <-release:
		case <-ctx.Done():
		}
		return nil
	})).Concurrency = 2
	l := startLive(t, &router)
	for i := range 6 {
		l.send(fmt.Sprint("sms-", i), contract.HeaderEventType, "sms")
	}
	l.send("mail-1", contract.HeaderEventType, "mail")
	l.waitFor(1, contract.StatusCompleted)
	testenv.Eventually(t, "two text messages to start", func() bool { return started.Load() >= 2 })
	assert.EqualValues(t, 2, started.Load())
	close(release)
	l.waitFor(7, contract.StatusCompleted)
}

func TestHealthyButNotReadyOnceStopped(t *testing.T) {
	l := startLive(t, returning(nil))
	l.stop()
	assert.Equal(t, http.StatusOK, l.request(http.MethodGet, "/healthz").Code)
	ready := l.request(http.MethodGet, "/readyz")
	assert.Equal(t, http.StatusServiceUnavailable, ready.Code)
	assert.Equal(t, "not ready: the adapter is not running\n", ready.Body.String())
}

func TestRunLeavesOnlyTheHandlerThatIgnoresItsContext(t *testing.T) {
	started := make(chan struct{})
	l := newLive(t)
	l.config.DrainTimeout = 50 * time.Millisecond
	l.send("m-1", "other", "")
	before := goleak.IgnoreCurrent()
	l.start(adapter.HandlerFunc(func(context.Context, *adapter.Message) error {
		close(started)
		ignoreContext(t)
		return nil
	}))
	<-started
	l.stop()
	goleak.VerifyNone(t, before,
		goleak.IgnoreTopFunction("github.com/waybill-go/waybill/adapter_test.ignoreContext"),
		// The embedded broker runs in this process, and keeps a group once it has had a member.
		goleak.IgnoreAnyFunction("github.com/twmb/franz-go/pkg/kfake.(*group).manage"))
}

func ignoreContext(t *testing.T) { <-t.Context().Done() }
