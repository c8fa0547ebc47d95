package health

import (
	"context"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/waybill-go/waybill/api"
	"github.com/waybill-go/waybill/contract"
	"github.com/waybill-go/waybill/internal/safetext"
)

const (
	// maxPerCode keeps the heartbeat small, however many targets or partitions are affected.
	maxPerCode = 20
	// memory is how long a reason can be absent and still keep its Since. One that comes
	// and goes thus gets old enough for an alert.
	memory      = 10 * time.Second
	logInterval = time.Second
)

// Event is something that has happened, under the code of a [Kind] that has Events.
type Event struct {
	Code  api.ReasonCode
	Count int64
	// MessageID and Error are empty unless it is a message's failure.
	MessageID, Error string
}

// Monitor has one replica's reasons. It is safe for concurrent use.
type Monitor struct {
	source  func() []api.Reason
	onEvent func(Event)

	mu     sync.Mutex
	events map[api.ReasonCode]span
	seen   map[identity]span
}

// identity tells reasons apart over time.
type identity struct {
	code    api.ReasonCode
	subject string
}

// span is a run of events, or of sightings of a reason.
type span struct {
	first, last time.Time
	count       int64
}

// NewMonitor takes the source of the reasons that are states. It may leave Since zero, for
// the time at which the Monitor first saw the reason. onEvent is given each event, and
// must not block.
func NewMonitor(source func() []api.Reason, onEvent func(Event)) *Monitor {
	return &Monitor{source: source, onEvent: onEvent, events: map[api.ReasonCode]span{}, seen: map[identity]span{}}
}

// Note takes an event, and returns at once.
func (m *Monitor) Note(e Event) {
	m.onEvent(e)
	lasts := KindOf(e.Code).Lasts
	now := time.Now()
	m.mu.Lock()
	defer m.mu.Unlock()
	run := m.events[e.Code]
	if now.Sub(run.last) >= lasts {
		run = span{first: now}
	}
	m.events[e.Code] = span{run.first, now, run.count + e.Count}
}

// Reasons returns what is amiss now, the most urgent first. It is never nil. Credentials
// in the texts are masked.
func (m *Monitor) Reasons() []api.Reason {
	all := m.source()
	now := time.Now()
	m.mu.Lock()
	defer m.mu.Unlock()
	for code, run := range m.events {
		if kind := KindOf(code); now.Sub(run.last) < kind.Lasts {
			reason := New(code, "%s since %s: %s.", kind.Events, Clock(run.first), safetext.Count(run.count))
			reason.Since = run.first
			all = append(all, reason)
		}
	}
	sortByUrgency(all)
	maps.DeleteFunc(m.seen, func(_ identity, sightings span) bool { return now.Sub(sightings.last) > memory })
	reasons := []api.Reason{}
	perCode := map[api.ReasonCode]int{}
	for _, r := range all {
		perCode[r.Code]++
		if perCode[r.Code] <= maxPerCode {
			reasons = append(reasons, storable(m.dated(r, now)))
		}
	}
	return reasons
}

func (m *Monitor) dated(r api.Reason, now time.Time) api.Reason {
	if !r.Since.IsZero() {
		return r
	}
	id := identity{r.Code, r.Subject}
	sightings, found := m.seen[id]
	if !found {
		sightings.first = now
	}
	sightings.last = now
	m.seen[id] = sightings
	r.Since = sightings.first
	return r
}

func storable(r api.Reason) api.Reason {
	for _, text := range []*string{&r.Subject, &r.Text, &r.Error} {
		if *text != "" {
			*text = contract.ErrorText(*text)
		}
	}
	r.MessageID = contract.StorableText(r.MessageID, contract.MaxErrorBytes)
	return r
}

// Run logs each reason as it begins and ends, until ctx ends. It also makes sure that the
// source is asked regularly, which sources that watch for progress rely on.
func (m *Monitor) Run(ctx context.Context, log *slog.Logger) {
	ticker := time.NewTicker(logInterval)
	defer ticker.Stop()
	var before []api.Reason
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
		// Events are logged where they happen, and every replica joins and stops.
		now := slices.DeleteFunc(m.Reasons(), func(r api.Reason) bool {
			return KindOf(r.Code).Events != "" || r.Code == api.ReasonJoining || r.Code == api.ReasonStopping
		})
		for _, r := range missingFrom(before, now) {
			log.Warn(KindOf(r.Code).Summary, "reason", r.Code, "detail", r.String())
		}
		for _, r := range missingFrom(now, before) {
			log.Info("a reason no longer holds", "reason", r.Code, "subject", r.Subject)
		}
		before = now
	}
}

// missingFrom returns those of the reasons that the list lacks.
func missingFrom(list, reasons []api.Reason) []api.Reason {
	return slices.DeleteFunc(slices.Clone(reasons), func(r api.Reason) bool {
		return slices.ContainsFunc(list, func(listed api.Reason) bool { return listed.Code == r.Code && listed.Subject == r.Subject })
	})
}
