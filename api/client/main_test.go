package client_test

import (
	"context"
	"errors"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/waybill-go/waybill/adapter"
	"github.com/waybill-go/waybill/api"
	"github.com/waybill-go/waybill/api/client"
	"github.com/waybill-go/waybill/internal/config/setting"
	"github.com/waybill-go/waybill/internal/testkit/testenv"
	"github.com/waybill-go/waybill/migrations"
)

func TestMain(m *testing.M) { testenv.Main(m) }

const token = "root-0123456789abcdef"

// orders is a running integration of that name, with a client of its API.
type orders struct {
	*client.Client
	t   *testing.T
	url string
	// mended ends the failures of payloads that start with "timeout".
	mended atomic.Bool
	// handled has the payload of each message that completed, and requested each method and path.
	handled, requested sync.Map
}

func (o *orders) handle(_ context.Context, m *adapter.Message) error {
	switch payload := string(m.Payload); {
	case payload == "job":
		return adapter.Handoff(adapter.Job{Reason: "export"})
	case payload == "bad" || strings.HasPrefix(payload, "timeout") && !o.mended.Load():
		return adapter.Permanent(errors.New(payload))
	default:
		o.handled.Store(m.ID, payload)
		return nil
	}
}

func (o *orders) RoundTrip(r *http.Request) (*http.Response, error) {
	o.requested.Store(r.Method+" "+r.URL.EscapedPath(), true)
	return http.DefaultTransport.RoundTrip(r)
}

func start(t *testing.T) *orders {
	o, kafka, db := &orders{t: t}, testenv.Kafka(t), testenv.Migrated(t, migrations.Options{})
	topic := kafka.Topic(1)
	var config adapter.Config
	require.NoError(t, setting.Parse(&config, []string{
		"APP_NAME=orders", "APP_KAFKA_DLQ_TOPIC=" + kafka.Topic(1), "KAFKA_BOOTSTRAP_SERVERS=" + kafka.Bootstrap(),
		"APP_KAFKA_INPUT_TOPIC=" + topic, "WAYBILL_GROUP_ID=" + topic, "BASIS_MESSAGE_STORE_REPLAY_INPUT_TOPIC_PATTERN=" + topic,
		"POSTGRES_CONNECTION_STRING=" + db.Restricted(t).URL, "WAYBILL_HTTP_ADDR=off", "WAYBILL_ADMIN_TOKEN=" + token,
	}))
	a, err := adapter.New(config, adapter.HandlerFunc(o.handle), adapter.WithLogger(slog.New(slog.DiscardHandler)))
	require.NoError(t, err)
	var running sync.WaitGroup
	running.Go(func() { assert.NoError(t, a.Run(t.Context())) })
	t.Cleanup(running.Wait)
	server := httptest.NewServer(a.Handler())
	t.Cleanup(server.Close)
	o.url = server.URL
	o.Client, err = client.New(server.URL+"/admin/", token+"\r\n", client.WithTransport(o))
	require.NoError(t, err)
	testenv.Eventually(t, "a replica", func() bool {
		i, err := o.Integration(t.Context(), "orders")
		return err == nil && len(i.Replicas) > 0
	})
	return o
}

// send publishes a message with its id as its key, and waits until it is in the state.
func (o *orders) send(id, payload string, state api.State) {
	o.t.Helper()
	_, err := o.Publish(o.t.Context(), "orders", api.PublishRequest{ID: id, Key: id, PayloadText: &payload}, api.Requester{})
	require.NoError(o.t, err)
	o.await(id, state)
}

func (o *orders) await(id string, state api.State) {
	o.t.Helper()
	testenv.Eventually(o.t, id+" to be "+string(state), func() bool {
		page, err := o.Search(o.t.Context(), "", api.Filter{MessageID: id, State: state}, api.Page{})
		return err == nil && len(page.Messages) == 1
	})
}

func (o *orders) awaitFailed(count int64) {
	o.t.Helper()
	testenv.Eventually(o.t, "the failures to be counted", func() bool {
		i, err := o.Integration(o.t.Context(), "orders")
		return err == nil && i.Counts.Failed == count
	})
}

// answer is what a call returned.
type answer[T any] struct {
	value T
	err   error
}

func call[T any](value T, err error) answer[T] { return answer[T]{value, err} }

func (a answer[T]) ok(t *testing.T) T {
	t.Helper()
	require.NoError(t, a.err)
	return a.value
}

func (a answer[T]) failure(t *testing.T) *client.Error {
	t.Helper()
	var failure *client.Error
	require.ErrorAs(t, a.err, &failure)
	return failure
}
