package e2e_test

import (
	"context"
	"errors"
	"net/http"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/waybill-go/waybill/adapter"
	"github.com/waybill-go/waybill/api"
	"github.com/waybill-go/waybill/contract"
	"github.com/waybill-go/waybill/internal/testkit/testenv"
)

// waitInMemory waits until a search finds the message, which has no journal row.
func (o *observed) waitInMemory(id string) {
	o.w.t.Helper()
	o.w.eventually(id+" to be found in memory", func() bool {
		found := ask[api.MessagePage](o, "messages?q="+id, "").Messages
		return len(found) == 1 && found[0].InMemory && found[0].State == api.StateWaiting
	})
	require.Empty(o.w.t, o.w.logRow(id).Status)
}

func (o *observed) requireSkipped(id string) {
	t := o.w.t
	t.Helper()
	m := ask[api.MessageDetail](o, "messages/"+id, "")
	require.Equal(t, api.StateSkipped, m.State)
	require.Equal(t, "Skipped by an operator: it hangs", m.Error)
	require.False(t, m.InMemory)
	var actions []string
	for _, event := range m.Timeline {
		if event.Action != nil {
			actions = append(actions, event.Action.Action)
		}
	}
	require.Equal(t, []string{"interrupt", "skip"}, actions)
}

const skipBody = `{"reason": "it hangs"}`

func TestAMessageInMemoryIsFoundAndSkipped(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		configure func(*adapter.Config)
		handler   func(context.Context) error
	}{
		"it is running": {handler: func(ctx context.Context) error {
			<-ctx.Done()
			return nil // which must not count as a success
		}},
		"it waits for its next try": {
			configure: func(c *adapter.Config) { c.ParkAfter = 2 * time.Hour },
			handler:   func(context.Context) error { return adapter.RetryAfter(time.Hour, errDown) },
		},
		"with capture off": {
			configure: func(c *adapter.Config) { c.ParkAfter, c.PayloadMode = 2*time.Hour, "metadata-only" },
			handler:   func(context.Context) error { return adapter.RetryAfter(time.Hour, errDown) },
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, layout{})
			if c.configure != nil {
				c.configure(&w.config)
			}
			var seen calls
			handler := seen.of(func(ctx context.Context, m *adapter.Message) error {
				if m.ID == "order" {
					return c.handler(ctx)
				}
				return nil
			})
			r := w.start(handler)
			w.produce(record("k", "before"), record("k", "order"), record("k", "behind"))
			w.waitCalls(&seen, "order", 1)
			w.waitStatus("before", 1, contract.StatusCompleted)
			r.waitInMemory("order")
			require.Equal(t, &api.Position{Topic: w.input, Offset: 1}, ask[api.MessageDetail](&r.observed, "messages/order", "").Position)
			var paged []string
			for cursor := ""; cursor != "" || paged == nil; {
				page := ask[api.MessagePage](&r.observed, "messages?key=k&limit=2&cursor="+cursor, "")
				for _, m := range page.Messages {
					paged = append(paged, m.MessageID)
				}
				cursor = page.NextCursor
			}
			require.Equal(t, []string{"behind", "order", "before"}, paged)
			require.Empty(t, ask[api.MessagePage](&r.observed, "messages?key=k&state=failed", "").Messages)

			r.operate("messages/order/skip", skipBody)
			r.operate("messages/order/skip", skipBody)
			r.requireSkipped("order")
			w.waitStatus("behind", 1, contract.StatusCompleted)
			w.waitCaughtUp()
			w.waitNothingParked()
			require.Equal(t, []string{"before", "order", "behind"}, seen.ids())
			require.Zero(t, w.kafka.Count(w.dlq))
		})
	}
}

func TestSkippingAHandlerThatNeverReturnsFreesItsKeyAndItsWorker(t *testing.T) {
	w := newWorld(t, layout{})
	w.config.Concurrency, w.config.HandlerTimeout = 1, time.Hour
	var seen, erp, mail calls
	g := w.newGate()
	r := w.start(seen.of(func(ctx context.Context, m *adapter.Message) error {
		_ = inStep("erp", erp.of(func(context.Context, *adapter.Message) error {
			if m.ID == "order" {
				<-g.opened
			}
			return nil
		}))(ctx, m)
		return inStep("mail", mail.of(succeed))(context.WithoutCancel(ctx), m)
	}))
	w.produce(record("k", "order"), record("k", "behind"), record("other", "other"))
	w.waitCalls(&erp, "order", 1)
	r.waitInMemory("order")

	r.operate("messages/order/skip", skipBody)
	r.requireSkipped("order")
	w.waitCount(contract.StatusCompleted, 2)
	w.waitCaughtUp()

	r.resend("order", "")
	w.throughout(2*time.Second, "the resend does not run beside the first handler", func() bool { return seen.count("order") == 1 })
	require.Equal(t, contract.StatusFailed, w.logRow("order").Status)
	g.open()
	require.Equal(t, []string{"erp SKIPPED", "mail DELIVERED"}, w.waitStatus("order", 2, contract.StatusCompleted).steps(),
		"the call that ended late is in the ledger")
	require.Equal(t, contract.StatusFailed, w.attempts("order")[0].Status)
	require.Equal(t, 1, mail.count("order"), "the first handler started no further step")
}

func TestABrakedMessageIsFoundAndSkipped(t *testing.T) {
	w := newWorld(t, layout{})
	var back atomic.Bool
	var delivered calls
	r := w.start(inStep("erp", func(ctx context.Context, m *adapter.Message) error {
		if !back.Load() {
			return errors.New("connection refused")
		}
		return delivered.of(succeed)(ctx, m)
	}))
	w.produce(series(50, 50)...)
	var named string
	w.eventually("health to name a braked message that is in memory", func() bool {
		i := ask[api.Integration](&r.observed, "I", "")
		if i.Health != api.HealthBraked {
			return false
		}
		named = i.Reasons[0].MessageID
		status, _ := r.get("/admin/messages/" + named)
		return status == http.StatusOK && w.logRow(named).Status == ""
	})

	r.operate("messages/"+named+"/skip", skipBody)
	back.Store(true)
	w.waitCaughtUp()
	r.requireSkipped(named)
	require.Zero(t, delivered.count(named))
}

func TestAStuckResendIsSkipped(t *testing.T) {
	w := newWorld(t, layout{})
	w.config.HandlerTimeout = 50 * time.Millisecond
	g := w.newGate()
	r := w.start(func(ctx context.Context, m *adapter.Message) error {
		if m.ID == "order" && m.Attempt == 2 {
			<-g.opened
		}
		return refusing("order")(ctx, m)
	})
	w.produce(record("k", "order"))
	w.waitStatus("order", 1, contract.StatusDLQ)
	r.resend("order", "")
	w.produce(record("k", "behind"))
	w.eventually("its page to say that it is stuck", func() bool { return ask[api.MessageDetail](&r.observed, "messages/order", "").Stall != nil })

	r.operate("messages/order/skip", skipBody)
	r.requireSkipped("order")
	w.waitStatus("order", 2, contract.StatusFailed)
	w.waitStatus("behind", 1, contract.StatusCompleted)
}

func TestADeadLetterThatTheDLQRefusesIsSkipped(t *testing.T) {
	w := newWorld(t, layout{})
	w.config.DLQTopic = testenv.Name("missing-")
	r := w.start(refusing("order"))
	w.produce(record("k", "order"), record("k", "behind"))
	r.waitNotReady("dlq_unavailable")
	r.waitInMemory("order")

	w.eventually("the skip", func() bool { // it is let go only between two tries of the DLQ
		status, _ := r.act("order", "skip", skipBody)
		return status == http.StatusOK
	})
	w.waitStatus("order", 1, contract.StatusFailed)
	w.waitStatus("behind", 1, contract.StatusCompleted)
	r.waitReady()
}

func TestASkipOutOfTurnIsRefusedAndChangesNothing(t *testing.T) {
	w := newWorld(t, layout{})
	g := w.newGate()
	r := w.start(g.holding("first"))
	w.produce(record("k", "first"), record("k", "second"))
	r.waitInMemory("second")

	status, answer := r.act("second", "skip", "")
	require.Equal(t, http.StatusConflict, status)
	require.Contains(t, answer, "skip that one first")
	g.open()
	w.waitCount(contract.StatusCompleted, 2)
	require.Zero(t, r.metric(`waybill_messages_total{outcome="interrupted"}`))
}
