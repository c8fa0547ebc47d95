package brake_test

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"strconv"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/waybill-go/waybill/contract"
	"github.com/waybill-go/waybill/internal/runtime/brake"
	"github.com/waybill-go/waybill/internal/runtime/delivery"
	"github.com/waybill-go/waybill/internal/runtime/schedule"
	"github.com/waybill-go/waybill/journal/model"
)

// These are the defaults of an integration, but for the timeout.
const (
	workers        = 64
	maxTries       = 3
	retryDelay     = time.Second
	handlerTimeout = 30 * time.Second
	patience       = time.Hour

	callTime = 10 * time.Millisecond
)

func blamed(text string, blame brake.Blame) error {
	return &brake.BlamedError{Err: errors.New(text), Blame: blame}
}

var (
	errPlain   = errors.New("something went wrong")
	err404     = blamed("404", brake.Message)
	err503     = blamed("503", brake.Target)
	errRefused = blamed("connection refused", brake.TargetOnly)
	// errHangs makes a call last until the handler's timeout.
	errHangs = errors.New("hangs")
)

// message is a record of the simulation, and what became of it.
type message struct {
	key          int
	tenant, kind string
	// call is made without a step if it is zero.
	call brake.Call
	// first is a step that comes before call and always succeeds, unless it is zero.
	first brake.Call
	// answer is nil for a call that always succeeds.
	answer func() error

	delivery.Delivery
	world          *world
	task           schedule.Task[int, *message]
	arrived, ended time.Time
	calls          int
	outcome        delivery.Kind
}

func (m *message) Sleep()     { m.world.scheduler.Sleep(&m.task) }
func (m *message) Wake() bool { return m.world.scheduler.Wake(&m.task) }

// world runs the real scheduler, tries and brake on a simulated clock, with a loop in place of the engine.
type world struct {
	brake     *brake.Brake
	scheduler *schedule.Scheduler[int, *message]
	plan      *delivery.Plan

	mu       sync.Mutex
	messages []*message
}

func simulate(t *testing.T, run func(*testing.T, *world)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		log := slog.New(slog.DiscardHandler)
		w := &world{brake: brake.New(patience, log), scheduler: schedule.New[int, *message]()}
		w.plan = &delivery.Plan{
			Logger: log, Handle: w.handle, Ledger: true,
			Retry: func(string, error, int) (int, time.Duration) { return maxTries, retryDelay },
		}
		var running sync.WaitGroup
		defer running.Wait()
		defer w.brake.Stop()
		defer w.scheduler.Close()
		for range workers {
			running.Go(w.work)
		}
		run(t, w)
	})
}

func (w *world) send(m *message) *message {
	w.mu.Lock()
	n := len(w.messages)
	w.messages = append(w.messages, m)
	w.mu.Unlock()
	m.Init(w.plan, contract.Record{
		Position: contract.Position{Offset: int64(n)}, Headers: contract.Headers{}.With(contract.HeaderMessageID, strconv.Itoa(n)),
	}, delivery.Route{Timeout: handlerTimeout})
	m.world = w
	m.arrived = time.Now()
	m.Shared = &delivery.Shared{}
	m.Store = noStore{}
	m.Ticket = brake.Ticket{Brake: w.brake, ID: string(m.ID), Tenant: m.tenant, EventType: m.kind}
	m.task = schedule.Task[int, *message]{Lane: m.key, Value: m, Rank: uint64(n), Tenant: m.tenant}
	w.scheduler.Push(&m.task)
	return m
}

func (w *world) work() {
	for task := w.scheduler.Next(); task != nil; task = w.scheduler.Next() {
		m := task.Value
		var verdict delivery.Verdict
		if hold := m.Ticket.Admit(brake.Call{}); hold != nil {
			verdict = delivery.Brake(hold)
		} else {
			var result delivery.Result
			m.Run(context.Background(), &result)
			verdict = m.Decide(result)
		}
		switch verdict.Kind {
		case delivery.Braked:
			m.Ticket.Wait(verdict.Hold, m)
		case delivery.Retry:
			w.scheduler.Retry(task, verdict.Wait)
		default:
			w.mu.Lock()
			m.outcome, m.ended = verdict.Kind, time.Now()
			w.mu.Unlock()
			w.scheduler.Done(task)
		}
	}
}

func (w *world) handle(ctx context.Context, try *delivery.Try) error {
	w.mu.Lock()
	m := w.messages[try.Record.Offset]
	w.mu.Unlock()
	call := func(ctx context.Context, _ *delivery.Call) (err error) {
		w.mu.Lock()
		m.calls++
		w.mu.Unlock()
		if m.answer != nil {
			err = m.answer()
		}
		if errors.Is(err, errHangs) {
			<-ctx.Done()
			return ctx.Err()
		}
		time.Sleep(callTime)
		return err
	}
	if m.first != (brake.Call{}) {
		succeed := func(context.Context, *delivery.Call) error { return nil }
		if err := try.Step(ctx, &delivery.Call{ID: m.first.Step, Endpoint: m.first.Endpoint, Do: succeed}); err != nil {
			return err
		}
	}
	if m.call == (brake.Call{}) {
		return call(ctx, nil)
	}
	return try.Step(ctx, &delivery.Call{ID: m.call.Step, Endpoint: m.call.Endpoint, Do: call})
}

// summary is what has become of some messages.
type summary struct {
	completed, dead, waiting int
	calls, mostCalls         int
	// slowest is the longest time from arrival to completion.
	slowest time.Duration
}

func (w *world) sum(messages []*message) (s summary) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, m := range messages {
		s.calls += m.calls
		s.mostCalls = max(s.mostCalls, m.calls)
		switch cmp.Or(m.outcome, delivery.Retry) {
		case delivery.Completed:
			s.completed++
			s.slowest = max(s.slowest, m.ended.Sub(m.arrived))
		case delivery.DeadLettered:
			s.dead++
		default:
			s.waiting++
		}
	}
	return s
}

// stream sends count messages, the gap apart.
func (w *world) stream(count int, gap time.Duration, next func(i int) *message) (sent []*message) {
	for i := range count {
		sent = append(sent, w.send(next(i)))
		time.Sleep(gap)
	}
	return sent
}

func always(err error) func() error { return func() error { return err } }

// outage answers with err from now on, for that long.
func outage(length time.Duration, err error) func() error {
	end := time.Now().Add(length)
	return func() error {
		if time.Now().Before(end) {
			return err
		}
		return nil
	}
}

type noStore struct{ delivery.Store }

func (noStore) Confirm(context.Context) error         { return nil }
func (noStore) RecordStep(...model.StepOutcome) error { return nil }
func (noStore) Features() model.Features              { return model.AllFeatures() }
