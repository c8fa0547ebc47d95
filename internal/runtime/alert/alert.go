// Package alert tells a webhook of dead letters, held keys and the brake.
//
// Noting an event never waits. One goroutine groups events by cause and posts
// each kind at most once an interval; what comes in between, or while the webhook
// is down, is summed up in the next alert. Memory is bounded whatever happens.
package alert

import (
	"cmp"
	"context"
	"log/slog"
	"strings"
	"sync/atomic"
	"time"
)

// Kind is something that happens to one message.
type Kind int

// The kinds. Each is throttled by itself, so that a flood of one hides no other.
const (
	DeadLetter Kind = iota
	HeldKey
	// Rollback is about a partition whose writes the store has lost, and names no message.
	Rollback
	kinds
)

// Watch has the functions that Run polls, for lasting conditions that produce no event.
type Watch struct {
	// Brake returns since when the brake is engaged and why, or zero values.
	Brake func() (since time.Time, cause string)
	// Overdue returns the ids of handoffs past their deadline.
	Overdue func(context.Context) ([]string, error)
}

const (
	queueLength = 4096
	// maxTick is the longest pause between checks for alerts that are due. Events within one tick go
	// out together.
	maxTick = 5 * time.Second
	// shutdownTimeout is how long Run waits for the webhook after its context ends.
	shutdownTimeout = 2 * time.Second
)

type event struct {
	kind              Kind
	messageID, reason string
}

// Notifier sends one replica's alerts.
type Notifier struct {
	settings    Settings
	integration string
	log         *slog.Logger
	events      chan event
	// overflow counts the events that the queue had no room for.
	overflow [kinds]atomic.Int64

	// The rest belongs to Run.
	digests [kinds]digest
	brake   brakeState
	overdue overdueState
	// retryAt is when the webhook may be tried again.
	retryAt time.Time
}

// New returns a Notifier for valid settings that have a URL.
func New(settings Settings, integration string, log *slog.Logger) *Notifier {
	settings.Interval = cmp.Or(settings.Interval, defaultInterval)
	return &Notifier{settings: settings, integration: integration, log: log, events: make(chan event, queueLength)}
}

// Note takes an event, and returns at once.
func (n *Notifier) Note(kind Kind, messageID, reason string) {
	select {
	case n.events <- event{kind, messageID, reason}:
	default:
		n.overflow[kind].Add(1)
	}
}

// Run posts alerts until ctx ends, and then what was still held back.
func (n *Notifier) Run(ctx context.Context, watch Watch) {
	// A post in progress outlives ctx by shutdownTimeout. Cancelling it at once could deliver it
	// anyway, and the final alert would then repeat it.
	posting, cancel := context.WithCancel(context.WithoutCancel(ctx))
	defer cancel()
	context.AfterFunc(ctx, func() { time.AfterFunc(shutdownTimeout, cancel) })

	ticker := time.NewTicker(min(n.settings.Interval/4+1, maxTick))
	defer ticker.Stop()
	for {
		select {
		case e := <-n.events:
			n.digests[e.kind].add(e)
		case now := <-ticker.C:
			n.brake.observe(watch.Brake())
			n.checkOverdue(ctx, watch, now)
			if now.After(n.retryAt) {
				n.send(posting, func(t *throttle) bool { return now.Sub(t.sentAt) >= n.settings.Interval })
			}
		case <-ctx.Done():
			n.send(posting, func(*throttle) bool { return true })
			return
		}
	}
}

// throttle is when a kind of alert was last sent.
type throttle struct{ sentAt time.Time }

// paragraph is a part of an alert, and what to do once it has been delivered.
type paragraph struct {
	throttle    *throttle
	text        string
	onDelivered func()
}

func (n *Notifier) send(ctx context.Context, due func(*throttle) bool) {
	for range len(n.events) {
		e := <-n.events
		n.digests[e.kind].add(e)
	}
	for kind := range kinds {
		n.digests[kind].count(n.overflow[kind].Swap(0))
	}
	var sending []paragraph
	texts := []string{n.heading()}
	for _, p := range []paragraph{n.aboutRollback(), n.aboutBrake(), n.about(DeadLetter), n.about(HeldKey), n.aboutOverdue()} {
		if p.text != "" && due(p.throttle) {
			sending = append(sending, p)
			texts = append(texts, p.text)
		}
	}
	if len(sending) == 0 {
		return
	}
	if wait, err := n.post(ctx, strings.Join(texts, "\n\n")); err != nil {
		n.retryAt = time.Now().Add(wait)
		n.log.Warn("an alert was not delivered; the next one will include it", "error", err.Error(), "wait", wait.String())
		return
	}
	for _, p := range sending {
		p.onDelivered()
		p.throttle.sentAt = time.Now()
	}
}
