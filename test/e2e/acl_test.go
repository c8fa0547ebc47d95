//go:build kafka

package e2e_test

import (
	"context"
	"encoding/json"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/waybill-go/waybill/adapter"
	"github.com/waybill-go/waybill/api"
	"github.com/waybill-go/waybill/contract"
	"github.com/waybill-go/waybill/internal/console"
	"github.com/waybill-go/waybill/internal/kafka/topicname"
	"github.com/waybill-go/waybill/internal/testkit/apachekafka"
	"github.com/waybill-go/waybill/internal/testkit/testenv"
)

// The rights that these tests grant are those of "Rights" in docs/connections.md.
const integrationLogin, consoleLogin = "orders", "console"

func TestResendsUnderAnAuthorizerOnApacheKafka(t *testing.T) {
	t.Parallel()
	broker := startAuthorizer(t)

	t.Run("the Read right is removed and given back", func(t *testing.T) {
		w := newACLWorld(t, broker)
		w.consume("db.public."+w.name, []kadm.ACLOperation{kadm.OpRead, kadm.OpDescribe})
		r := w.start(succeed)
		w.feed(record("k", "before"))
		w.waitCaughtUp()
		read := kadm.NewACLs().Topics(w.input).ResourcePatternType(kadm.ACLPatternLiteral).
			Allow("User:CN=" + integrationLogin).AllowHosts("*").Operations(kadm.OpRead)
		_, err := w.kafka.Admin.DeleteACLs(t.Context(), read)
		require.NoError(t, err)
		require.Contains(t, r.waitNotReady("kafka_denied"), "TOPIC_AUTHORIZATION_FAILED")
		w.throughout(20*time.Second, "it stays so while the client backs off", func() bool {
			return r.metric(`waybill_reason{reason="kafka_denied"}`) == 1
		})

		w.allow(integrationLogin, kadm.NewACLs().Topics(w.input), kadm.OpRead)
		w.feed(record("k", "after"))
		w.waitCaughtUp()
		r.waitReady()
	})

	t.Run("a transaction is left open", func(t *testing.T) {
		w := newACLWorld(t, broker)
		w.allow(integrationLogin, kadm.NewACLs().Topics(w.input), kadm.OpRead)
		r := w.start(succeed)
		commit := w.openTransaction()
		w.feed(series(2000, 100)...)
		r.waitMetric(w.lagSeries(0), 2001)
		r.waitMetric(`waybill_reason{reason="open_transaction"}`, 1)
		commit()
		w.waitCaughtUp()
		r.waitMetric(`waybill_reason{reason="open_transaction"}`, 0)
		r.waitMetric(w.lagSeries(0), 0)
	})

	for from, operator := range map[string]func(*aclWorld, *replica) *observed{
		"a replica":   func(_ *aclWorld, r *replica) *observed { return &r.observed },
		"the console": func(w *aclWorld, _ *replica) *observed { return w.openConsole() },
	} {
		for name, c := range map[string]struct {
			onFailure, payloadMode string
			resend                 func(*aclWorld, *observed)
		}{
			"one message":              {resend: (*aclWorld).resendOne},
			"a corrected payload":      {resend: (*aclWorld).resendCorrected},
			"in bulk":                  {resend: (*aclWorld).resendInBulk},
			"a held key, not captured": {"hold-key", "metadata-only", (*aclWorld).resendHeld},
		} {
			t.Run("Read on a foreign topic/from "+from+"/"+name, func(t *testing.T) {
				w := newACLWorld(t, broker)
				w.consume("db.public."+w.name, []kadm.ACLOperation{kadm.OpRead}, "cleanup.policy=compact")
				w.requireWriteRefused()
				w.config.OnFailure, w.config.PayloadMode = c.onFailure, c.payloadMode
				c.resend(w, operator(w, w.start(w.post)))
				require.Equal(t, w.fed, w.kafka.Count(w.input), "records in the input topic")
			})
		}

		for name, c := range map[string]struct {
			rights  []kadm.ACLOperation
			through api.Way
			records int
		}{
			"with DescribeConfigs":    {[]kadm.ACLOperation{kadm.OpRead, kadm.OpWrite, kadm.OpDescribeConfigs}, api.ThroughKafka, 2},
			"without DescribeConfigs": {[]kadm.ACLOperation{kadm.OpRead, kadm.OpWrite}, api.ThroughJournal, 1},
		} {
			t.Run("Write on its own topic/from "+from+"/"+name, func(t *testing.T) {
				w := newACLWorld(t, broker)
				w.consume(topicname.Input(w.name), c.rights)
				o := operator(w, w.start(w.post))
				w.deadLetter(record("k", "order"))
				require.Equal(t, c.through, ask[api.ResendReceipt](o, "messages/order/resend", "{}").Through)
				w.waitStatus("order", 2, contract.StatusCompleted)
				require.Equal(t, []string{"order:erp order"}, w.taken())
				require.EqualValues(t, c.records, w.kafka.Count(w.input))
			})
		}
	}
}

func (w *aclWorld) resendOne(o *observed) {
	w.deadLetter(record("k", "order"))
	require.Equal(w.t, api.ThroughJournal, ask[api.ResendReceipt](o, "messages/order/resend", "{}").Through)
	w.waitStatus("order", 2, contract.StatusCompleted)
	require.Equal(w.t, []string{"order:erp order"}, w.taken())
}

func (w *aclWorld) resendCorrected(o *observed) {
	w.deadLetter(record("k", "order"))
	o.resend("order", `{"correctedPayload": "mended"}`)
	require.Equal(w.t, "mended", string(w.waitStatus("order", 2, contract.StatusCompleted).Payload))
	require.Equal(w.t, []string{"order:erp~attempt-2 mended"}, w.taken())
}

func (w *aclWorld) resendInBulk(o *observed) {
	w.deadLetter(record("a", "a1"), record("b", "b1"), record("a", "a2"), record("b", "b2"), record("a", "a3"))
	const request = `{"action": "resend"}`
	require.Equal(w.t, api.ThroughJournal, ask[api.Preview](o, "I/jobs/preview", request).Through)
	job := ask[api.Job](o, "I/jobs", request)
	require.Equal(w.t, api.Progress{Total: 5, Published: 5, Completed: 5}, o.waitJobDone(job.ID))
	byKey := w.taken()
	slices.SortStableFunc(byKey, func(a, b string) int { return strings.Compare(a[:1], b[:1]) })
	require.Equal(w.t, []string{"a1:erp a1", "a2:erp a2", "a3:erp a3", "b1:erp b1", "b2:erp b2"}, byKey)
}

func (w *aclWorld) resendHeld(o *observed) {
	first, behind := record("k", "first"), record("k", "behind")
	first.Value, behind.Value = []byte("private-1"), []byte("private-2")
	w.deadLetter(first)
	w.feed(behind)
	w.waitStatus("behind", 1, contract.StatusReceived)
	require.Empty(w.t, w.taken(), "the key is held")

	o.resend("first", "")
	w.waitCount(contract.StatusCompleted, 2)
	require.Equal(w.t, []string{"first:erp private-1", "behind:erp private-2"}, w.taken())
	w.waitNothingParked()
	w.requireNotStored("private-")
}

// aclWorld is an integration that has only the rights that it is granted, and its HTTP target.
type aclWorld struct {
	*world
	broker    *apachekafka.Broker
	targetURL string
	// fed counts the records that the test wrote to the input topic.
	fed int64

	mu       sync.Mutex
	refusing bool
	requests []string
}

func newACLWorld(t *testing.T, broker *apachekafka.Broker) *aclWorld {
	t.Parallel()
	return buildACLWorld(t, broker)
}

func buildACLWorld(t *testing.T, broker *apachekafka.Broker) *aclWorld {
	w := &aclWorld{world: buildWorld(t, layout{foreign: true, kafka: testenv.KafkaAt(t, broker.Addr())}), broker: broker}
	w.config.Kafka = broker.CertificateLogin(t, integrationLogin)
	w.allow(integrationLogin, kadm.NewACLs().Groups(w.name), kadm.OpRead)
	w.allow(integrationLogin, kadm.NewACLs().Topics(w.dlq), kadm.OpWrite)
	w.allow(consoleLogin, kadm.NewACLs().Groups(w.name), kadm.OpDescribe)
	target := httptest.NewServer(http.HandlerFunc(w.serveTarget))
	t.Cleanup(target.Close)
	w.targetURL = target.URL
	return w
}

// consume creates the input topic, and gives both logins the rights on it.
func (w *aclWorld) consume(topic string, rights []kadm.ACLOperation, configs ...string) {
	w.kafka.CreateTopic(topic, 2, configs...)
	w.input, w.config.InputTopic, w.config.ResendTopicPattern = topic, topic, ""
	for _, login := range []string{integrationLogin, consoleLogin} {
		w.allow(login, kadm.NewACLs().Topics(topic), rights...)
	}
}

func (w *aclWorld) allow(login string, resource *kadm.ACLBuilder, rights ...kadm.ACLOperation) {
	w.t.Helper()
	w.broker.Allow(w.t, "CN="+login, resource, rights...)
}

// requireWriteRefused shows that the authorizer is in force.
func (w *aclWorld) requireWriteRefused() {
	options, err := w.config.Kafka.Options()
	require.NoError(w.t, err)
	client, err := kgo.NewClient(append(options, kgo.DefaultProduceTopic(w.input))...)
	require.NoError(w.t, err)
	defer client.Close()
	require.ErrorIs(w.t, client.ProduceSync(w.t.Context(), record("k", "refused")).FirstErr(), kerr.TopicAuthorizationFailed)
}

// openConsole runs a console, which consumes nothing, and waits until it knows of a replica.
func (w *aclWorld) openConsole() *observed {
	settings := console.Settings{
		Kafka: w.broker.CertificateLogin(w.t, consoleLogin), Postgres: w.config.Postgres, Admin: w.config.Admin,
		HTTPAddr: "127.0.0.1:0", SessionKey: "a session key of enough characters",
	}
	require.NoError(w.t, settings.Validate())
	o := &observed{w: w.world}
	server, err := console.New(settings, slog.New(slog.NewJSONHandler(o.openLog(), nil)))
	require.NoError(w.t, err)
	stopped := make(chan error, 1)
	go func() { stopped <- server.Run(w.t.Context()) }()
	w.t.Cleanup(func() { assert.NoError(w.t, await(w.world, "the console to stop", stopped)) })

	var line struct{ Addr string }
	require.NoError(w.t, json.Unmarshal([]byte(o.waitLog("serving the console")), &line))
	o.url = "http://" + line.Addr
	o.waitReady()
	w.eventually("the console to know of a replica", func() bool {
		var i api.Integration
		_, answer := o.get("/admin/integrations/" + w.name)
		return json.Unmarshal([]byte(answer), &i) == nil && len(i.Replicas) > 0
	})
	return o
}

func (w *aclWorld) feed(records ...*kgo.Record) {
	w.produce(records...)
	w.fed += int64(len(records))
}

// deadLetter has the target refuse the records, and take what comes after.
func (w *aclWorld) deadLetter(records ...*kgo.Record) {
	w.setRefusing(true)
	defer w.setRefusing(false)
	w.feed(records...)
	w.waitCount(contract.StatusDLQ, len(records))
	w.deadLetters(len(records))
}

func (w *aclWorld) post(ctx context.Context, m *adapter.Message) error {
	return m.Post(ctx, "erp", w.targetURL, nil, m.Payload)
}

func (w *aclWorld) serveTarget(response http.ResponseWriter, request *http.Request) {
	body, err := io.ReadAll(request.Body)
	assert.NoError(w.t, err)
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.refusing {
		response.WriteHeader(http.StatusUnprocessableEntity)
		return
	}
	w.requests = append(w.requests, request.Header.Get("Idempotency-Key")+" "+string(body))
}

func (w *aclWorld) setRefusing(refusing bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.refusing = refusing
}

// taken lists the idempotency key and the body of each request that the target accepted.
func (w *aclWorld) taken() []string {
	w.mu.Lock()
	defer w.mu.Unlock()
	return slices.Clone(w.requests)
}
