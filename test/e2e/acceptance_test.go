//go:build acceptance

package e2e_test

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/waybill-go/waybill/contract"
	"github.com/waybill-go/waybill/internal/localstack/pgserver"
	"github.com/waybill-go/waybill/internal/testkit/apachekafka"
	"github.com/waybill-go/waybill/internal/testkit/testenv"
)

const (
	orderCount      = 100_000
	orderKeys       = 997 // a prime, so that refusals fall on every key
	orderBytes      = 256
	orderPartitions = 6
	refuseEvery     = 100
)

// orderTarget refuses one order in a hundred until it is mended. An order's
// body starts with its number.
type orderTarget struct {
	t      *testing.T
	mu     sync.Mutex
	mended bool
	first  time.Time
	byKey  [orderKeys][]int
}

func orderNumber(t *testing.T, body string) int {
	text, _, _ := strings.Cut(body, " ")
	number, err := strconv.Atoi(text)
	assert.NoError(t, err)
	return number
}

func (o *orderTarget) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, err := io.ReadAll(r.Body)
	assert.NoError(o.t, err)
	number := orderNumber(o.t, string(body))
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.first.IsZero() {
		o.first = time.Now()
	}
	o.byKey[number%orderKeys] = append(o.byKey[number%orderKeys], number)
	if number%refuseEvery == 0 && !o.mended {
		w.WriteHeader(http.StatusUnprocessableEntity)
	}
}

// mend first checks that each order came once, and each key in order.
func (o *orderTarget) mend() (firstCall time.Time) {
	o.mu.Lock()
	defer o.mu.Unlock()
	calls := 0
	for key, numbers := range o.byKey {
		require.IsIncreasing(o.t, numbers, "key %d", key)
		calls += len(numbers)
	}
	require.Equal(o.t, orderCount, calls)
	o.mended = true
	return o.first
}

// output runs a program to its end.
func output(t *testing.T, cmd *exec.Cmd) string {
	t.Helper()
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	stdout, err := cmd.Output()
	require.NoError(t, err, "%s: %s%s", cmd.Path, stdout, &stderr)
	return string(stdout)
}

// durableWorld has an Apache Kafka and a Postgres of its own, the latter with
// its default settings and provisioned by the binary.
func durableWorld(t *testing.T, waybill string) *world {
	t.Helper()
	postgres, err := pgserver.Start(t.Context(), pgserver.Config{})
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, postgres.Close()) })
	broker, err := apachekafka.Start(t.Context(), apachekafka.Config{})
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, broker.Close()) })

	db := &testenv.DB{Name: "postgres", URL: postgres.URL("postgres")}
	db.Pool, err = pgxpool.New(t.Context(), db.URL)
	require.NoError(t, err)
	t.Cleanup(db.Pool.Close)
	migrate := exec.Command(waybill, "migrate")
	migrate.Env = []string{"POSTGRES_CONNECTION_STRING=" + db.URL}
	output(t, migrate)

	w := &world{t: t, db: db, role: db.Restricted(t), kafka: testenv.KafkaAt(t, broker.Addr())}
	w.dlq = w.kafka.Topic(1)
	return w.neighbour(layout{partitions: orderPartitions})
}

func (w *world) produceOrders() {
	var lines bytes.Buffer
	for number := range orderCount {
		fmt.Fprintf(&lines, "customer-%d:%-*d\n", number%orderKeys, orderBytes, number)
	}
	kcat := exec.Command("kcat", "-P", "-b", w.kafka.Bootstrap(), "-t", w.input, "-K:", "-X", "enable.idempotence=true")
	kcat.Stdin = &lines
	output(w.t, kcat)
	require.EqualValues(w.t, orderCount, w.kafka.Count(w.input))
}

// waitWhileProgressing waits for a lag of zero, for as long as the lag falls.
func (w *world) waitWhileProgressing() {
	for lag := w.kafka.Lag(w.name, w.input); lag > 0; {
		before := lag
		w.eventually("the lag to fall", func() bool {
			time.Sleep(5 * testenv.Tick) // asking more often would take from the run
			lag = w.kafka.Lag(w.name, w.input)
			return lag < before
		})
	}
}

// refusedOrders reads the DLQ, and returns each order's message id by its number.
func (w *world) refusedOrders() map[int]string {
	ids := map[int]string{}
	for line := range strings.Lines(output(w.t, exec.Command("kcat", "-C", "-e", "-b", w.kafka.Bootstrap(), "-t", w.dlq, "-f", `%k:%s\n`))) {
		id, body, _ := strings.Cut(line, ":")
		number := orderNumber(w.t, body)
		require.Zero(w.t, number%refuseEvery, "order %d was not refused", number)
		require.Empty(w.t, ids[number], "order %d is in the DLQ twice", number)
		ids[number] = id
	}
	return ids
}

func TestAcceptance(t *testing.T) {
	const refused = orderCount / refuseEvery
	waybill := filepath.Join(t.TempDir(), "waybill")
	output(t, exec.Command("go", "build", "-o", waybill, "../../cmd/waybill"))
	w := durableWorld(t, waybill)
	w.produceOrders()
	target := &orderTarget{t: t}
	server := httptest.NewServer(target)
	t.Cleanup(server.Close)

	run := exec.Command(waybill, "run")
	run.Env = append(w.platformEnv(), "WAYBILL_TARGET_URL="+server.URL, "WAYBILL_ADMIN_TOKEN="+adminToken)
	p := w.runCommand(run)
	p.connect()
	w.waitWhileProgressing()
	end := time.Now()
	took := end.Sub(target.mend())
	require.Equal(t, orderCount-refused, w.count(contract.StatusCompleted))
	require.Equal(t, refused, w.count(contract.StatusDLQ))
	ids := w.refusedOrders()
	require.Len(t, ids, refused)

	id := ids[refuseEvery]
	output(t, exec.Command("curl", "--silent", "--show-error", "--fail-with-body", "--noproxy", "*",
		"--header", "Authorization: Bearer "+adminToken, "--data", `{"reason": "the target is mended"}`,
		p.url+"/admin/messages/"+id+"/resend"))
	require.Equal(t, refuseEvery, orderNumber(t, string(w.waitStatus(id, 2, contract.StatusCompleted).Payload)))
	w.waitCaughtUp()
	p.signal(syscall.SIGTERM)
	require.Zero(t, p.exitCode())

	t.Logf("%d records of %d bytes, from the first call to a lag of zero: %.1f s, %.0f records/s",
		orderCount, orderBytes, took.Seconds(), orderCount/took.Seconds())
}
