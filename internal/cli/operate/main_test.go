package operate_test

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"log/slog"
	"net/http/httptest"
	"os/exec"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/spf13/cobra"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/waybill-go/waybill/adapter"
	"github.com/waybill-go/waybill/internal/cli/operate"
	"github.com/waybill-go/waybill/internal/config/setting"
	"github.com/waybill-go/waybill/internal/safetext"
	"github.com/waybill-go/waybill/internal/testkit/replaytest"
	"github.com/waybill-go/waybill/internal/testkit/testenv"
	"github.com/waybill-go/waybill/migrations"
)

func TestMain(m *testing.M) { testenv.Main(m) }

const rootToken, readerToken = "root-0123456789abcdef", "reader-0123456789abcdef"

// desk is an operator's shell, with a running integration "orders" at the other end.
type desk struct {
	t       *testing.T
	environ []string
	server  *httptest.Server
	kafka   *testenv.Broker
	topic   string
	stdin   io.Reader
	// mended ends the failures of payloads that start with "busy".
	mended atomic.Bool
	// booked has the idempotency key of each run of the step erp.
	booked chan string
}

// handle completes "ok", hands off "job", runs a step for "book", posts to a URL, and fails with any other payload as the error.
func (d *desk) handle(ctx context.Context, m *adapter.Message) error {
	m.Tag("customer", "of-"+string(m.Key))
	switch payload := string(m.Payload); {
	case payload == "ok" || d.mended.Load() && strings.HasPrefix(payload, "busy"):
		return nil
	case strings.HasPrefix(payload, "book"):
		err := m.Step(ctx, "erp", "https://erp.example", func(_ context.Context, step adapter.Step) error {
			d.booked <- step.IdempotencyKey
			return nil
		})
		if err == nil && strings.HasSuffix(payload, "fail") {
			return adapter.Permanent(errors.New(payload))
		}
		return err
	case strings.HasPrefix(payload, "http://127.0.0.1:"):
		return m.Post(ctx, "post", payload, nil, nil)
	case payload == "job":
		return adapter.Handoff(adapter.Job{Reason: "export"})
	default:
		return adapter.Permanent(errors.New(payload))
	}
}

func newDesk(t *testing.T) *desk { return newDeskOn(t, "bip.orders.in", migrations.Options{}) }

// newDeskOn reads a topic whose name starts with prefix. It is the integration's own if that starts with "bip.".
func newDeskOn(t *testing.T, prefix string, tables migrations.Options, env ...string) *desk {
	t.Parallel()
	topic := testenv.Name(prefix + "-")
	if strings.HasPrefix(topic, "bip.") {
		env = append(env, "BASIS_MESSAGE_STORE_REPLAY_INPUT_TOPIC_PATTERN="+topic)
	}
	d := &desk{t: t, kafka: testenv.Kafka(t), topic: topic, booked: make(chan string, 100), stdin: strings.NewReader("y\n")}
	d.kafka.CreateTopic(topic, 1)
	db := testenv.Migrated(t, tables)
	var config adapter.Config
	require.NoError(t, setting.Parse(&config, append([]string{
		"APP_NAME=orders", "APP_KAFKA_INPUT_TOPIC=" + d.topic, "APP_KAFKA_DLQ_TOPIC=" + d.kafka.Topic(1),
		"KAFKA_BOOTSTRAP_SERVERS=" + d.kafka.Bootstrap(), "POSTGRES_CONNECTION_STRING=" + db.Restricted(t).URL,
		"WAYBILL_GROUP_ID=" + d.topic, "WAYBILL_HTTP_ADDR=off",
		"WAYBILL_ADMIN_TOKEN=" + rootToken, "WAYBILL_ADMIN_TOKENS=viewer " + readerToken + " reader:orders",
	}, env...)))
	a, err := adapter.New(config, adapter.HandlerFunc(d.handle), adapter.WithLogger(slog.New(slog.DiscardHandler)))
	require.NoError(t, err)
	var running sync.WaitGroup
	running.Go(func() { assert.NoError(t, a.Run(t.Context())) })
	t.Cleanup(running.Wait)
	d.server = httptest.NewServer(a.Handler())
	t.Cleanup(d.server.Close)
	d.environ = []string{"WAYBILL_URL=" + d.server.URL, "WAYBILL_TOKEN=" + rootToken}
	return d
}

func (d *desk) produce(id, key, payload string) {
	record := replaytest.Record(id, key)
	record.Value = []byte(payload)
	d.kafka.Produce(d.topic, record)
}

// outcome is what a command did. Standard error includes its failure.
type outcome struct {
	status   int
	out, err string
}

func (d *desk) try(args ...string) outcome {
	var out, errs strings.Builder
	root := &cobra.Command{Use: "waybill", SilenceUsage: true, SilenceErrors: true}
	operate.AddTo(root, d.environ)
	root.SetArgs(args)
	root.SetIn(d.stdin)
	root.SetOut(&out)
	root.SetErr(&errs)
	ctx, cancel := context.WithTimeout(d.t.Context(), testenv.Patience)
	defer cancel()
	var status int
	var text string
	if err := root.ExecuteContext(ctx); err != nil {
		status, text = operate.Explain(err)
	}
	return outcome{status, out.String(), errs.String() + text}
}

// run expects a status, and output that has no token and cannot act on a terminal.
func (d *desk) run(status int, args ...string) outcome {
	d.t.Helper()
	o := d.try(args...)
	all := o.out + o.err
	d.t.Logf("$ waybill %q\n%s", args, all)
	require.Equal(d.t, status, o.status)
	assert.Equal(d.t, safetext.Block(all), all)
	assert.NotContains(d.t, all, "0123456789abcdef")
	return o
}

// until repeats a command until it prints what the pattern matches.
func (d *desk) until(pattern string, args ...string) outcome {
	d.t.Helper()
	testenv.Eventually(d.t, pattern, func() bool { return regexp.MustCompile(pattern).MatchString(d.try(args...).out) })
	return d.run(0, args...)
}

func decode[T any](d *desk, args ...string) (answer T) {
	d.t.Helper()
	require.NoError(d.t, json.Unmarshal([]byte(d.run(0, append(args, "--json")...).out), &answer))
	return answer
}

// pasted returns the arguments that a shell makes of the first suggestion of a command.
func (d *desk) pasted(o outcome, command string) []string {
	d.t.Helper()
	line := regexp.MustCompile(`waybill (` + command + ` .*)`).FindStringSubmatch(o.out + o.err)
	require.NotNil(d.t, line, "no suggestion of %s", command)
	words, err := exec.CommandContext(d.t.Context(), "bash", "-c", `printf '%s\0' `+line[1]).Output()
	require.NoError(d.t, err)
	return strings.Split(strings.TrimSuffix(string(words), "\x00"), "\x00")
}
