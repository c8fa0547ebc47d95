package e2e_test

import (
	"context"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/waybill-go/waybill/adapter"
	"github.com/waybill-go/waybill/contract"
)

// pickyTarget answers the messages whose id starts with "bad" with a status, and takes the others.
type pickyTarget struct {
	url               string
	status            atomic.Int64
	refused, accepted atomic.Int64
}

func (w *world) newPickyTarget(status int) *pickyTarget {
	g := &pickyTarget{}
	g.status.Store(int64(status))
	server := httptest.NewServer(http.HandlerFunc(func(response http.ResponseWriter, request *http.Request) {
		status := int(g.status.Load())
		if status == http.StatusOK || !strings.HasPrefix(request.Header.Get(contract.HeaderMessageID), "bad") {
			g.accepted.Add(1)
			return
		}
		g.refused.Add(1)
		response.WriteHeader(status)
	}))
	w.t.Cleanup(server.Close)
	g.url = server.URL
	return g
}

func (g *pickyTarget) post(ctx context.Context, m *adapter.Message) error {
	return m.Post(ctx, "erp", g.url+"/orders/"+m.ID, nil, m.Payload)
}

// named makes records whose ids and keys start with the prefix.
func named(prefix string, count, keys int) (records []*kgo.Record) {
	for i := range count {
		records = append(records, record(prefix+strconv.Itoa(i%keys), prefix+strconv.Itoa(i)))
	}
	return records
}

func TestGoodRecordsPassARunOfBadOnes(t *testing.T) {
	t.Parallel()
	for _, status := range []int{http.StatusNotFound, http.StatusInternalServerError, http.StatusServiceUnavailable} {
		t.Run(strconv.Itoa(status), func(t *testing.T) {
			w := newWorld(t, layout{})
			const bad = 200
			g := w.newPickyTarget(status)
			w.start(g.post)
			w.produce(named("bad", bad, bad)...)
			good := int64(0)
			w.eventually("the bad ones are dead-lettered", func() bool {
				good++
				w.produce(record("good", "good"+strconv.FormatInt(good, 10)))
				w.eventually("the good one arrives", func() bool { return g.accepted.Load() == good })
				return w.count(contract.StatusDLQ) == bad
			})
			require.LessOrEqual(t, g.refused.Load(), int64(6*bad), "three tries each, and a few probes")
		})
	}
}

func TestAnOutageOnFewKeysCostsFewMessages(t *testing.T) {
	t.Parallel()
	for status, most := range map[int]int64{http.StatusInternalServerError: 9, http.StatusProxyAuthRequired: 4} {
		t.Run(strconv.Itoa(status), func(t *testing.T) {
			w := newWorld(t, layout{})
			g := w.newPickyTarget(status)
			r := w.start(g.post)
			w.produce(named("bad", 100, 2)...)
			r.waitMetric("waybill_brake_engaged", 1)
			before := g.refused.Load()
			w.eventually("probes have outlasted their tries", func() bool { return g.refused.Load() >= before+8 })
			g.status.Store(http.StatusOK)
			w.waitCaughtUp()
			require.LessOrEqual(t, w.kafka.Count(w.dlq), most)
			require.EqualValues(t, 100-w.count(contract.StatusDLQ), g.accepted.Load())
		})
	}
}

// Far more is bound for the failing target than fits the buffer, and it comes first in the topic.
func TestOnlyWhatIsBoundForAFailingTargetWaits(t *testing.T) {
	t.Parallel()
	isBad := func(key []byte) bool { return strings.HasPrefix(string(key), "bad") }
	for name, c := range map[string]struct {
		byTenant bool
		keys     int
	}{"two targets": {false, 20}, "tenants": {true, 20}, "a key that is always the probe": {true, 1}} {
		t.Run(name, func(t *testing.T) {
			byTenant := c.byTenant
			w := newWorld(t, layout{})
			w.config.BufferRecords, w.config.RetryDelayMillis = 200, new(int64(1000))
			down, up := w.newPickyTarget(http.StatusTooManyRequests), w.newPickyTarget(http.StatusOK)
			var options []adapter.Option
			if byTenant {
				up = down
				options = append(options, adapter.WithTenants(func(r *contract.Record) string { return string(r.Key[:3]) }))
			}
			var delivered calls
			r := w.start(func(ctx context.Context, m *adapter.Message) error {
				if !isBad(m.Key) {
					return up.post(ctx, m)
				}
				err := down.post(ctx, m)
				if err == nil {
					delivered.note(m)
				}
				return err
			}, options...)
			bad := named("bad", 600, c.keys)
			w.produce(bad[:40]...)
			r.waitMetric("waybill_brake_engaged", 1)
			if !byTenant { // which shows that not every message needs the failing target
				w.produce(record("good", "first"))
				w.waitStatus("first", 1, contract.StatusCompleted)
			}
			w.produce(bad[40:]...)
			w.produce(named("good", 50, 50)...)
			w.eventually("the good ones arrive", func() bool { return up.accepted.Load() >= 50 })

			down.status.Store(http.StatusOK)
			lost := w.count(contract.StatusDLQ)
			require.LessOrEqual(t, lost, 4)
			w.eventually("the others arrive", func() bool { return len(delivered.all()) == len(bad)-lost })
			requireEachOnceInKeyOrder(t, bad[lost:], &delivered)
		})
	}
}

func TestAHandlersOwnRetryAfterEngagesNoBrake(t *testing.T) {
	w := newWorld(t, layout{})
	r := w.start(func(_ context.Context, m *adapter.Message) error {
		if m.Try == 1 {
			return adapter.RetryAfter(time.Second, errDown)
		}
		return nil
	})
	w.produce(series(100, 100)...)
	w.waitCount(contract.StatusCompleted, 100)
	require.NotContains(t, r.log(), "brake")
}

func TestAHandlerCannotTakeTheBrakeForAnAnswer(t *testing.T) {
	w := newWorld(t, layout{})
	w.config.RetryDelayMillis = new(int64(1000))
	g := w.newPickyTarget(http.StatusServiceUnavailable)
	var c calls
	r := w.start(c.of(func(ctx context.Context, m *adapter.Message) error {
		err := g.post(ctx, m)
		if strings.HasPrefix(m.ID, "bad-strict") && err != nil && !strings.Contains(err.Error(), "503") {
			return adapter.Permanent(err)
		}
		return err
	}))
	w.produce(named("bad", 20, 20)...)
	r.waitMetric("waybill_brake_engaged", 1)
	w.produce(named("bad-strict", 20, 20)...)
	w.waitCalls(&c, "bad-strict19", 1)
	g.status.Store(http.StatusOK)
	w.waitCount(contract.StatusCompleted, 40)
}
