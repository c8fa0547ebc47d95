package admin

import (
	"context"
	"fmt"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"github.com/waybill-go/waybill/internal/auth"
	"github.com/waybill-go/waybill/journal/recovery"
	"github.com/waybill-go/waybill/replay"
)

func (s *server) auditRead(ctx context.Context, integration, messageID string) error {
	p := accessOf(ctx)
	actor := replay.Actor{Identity: principalOf(ctx).Identity, Name: p.claimed, Reason: p.operation}
	return s.directory.AuditAccess(ctx, integration, recovery.ActionReadPayload, messageID, actor)
}

type denial struct{ integration, messageID, claimed, reason string }

// denialTimeout keeps a store that is down from holding up a refusal.
const denialTimeout = 5 * time.Second

// auditDenial records a refused request, within the caller's [budget].
func (s *server) auditDenial(ctx context.Context, who auth.Principal, d denial) {
	budget := budget{identity: who.Identity, burst: 100, every: 10 * time.Second}
	switch {
	case who.Identity == anonymous:
		budget, d = anonymousDenials, denial{reason: d.reason} // nothing that they wrote is kept
	case len(who.Grants) == 0:
		budget.identity = "" // callers who have an account at the provider, but no role, share a budget
	}
	ok, suppressed := s.denials.allow(budget)
	if !ok {
		return
	}
	if suppressed > 0 {
		d.reason += fmt.Sprintf(" Denials like it that were only counted since the last entry: %d.", suppressed)
	}
	// Hanging up does not keep a caller out of the audit.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), denialTimeout)
	defer cancel()
	actor := replay.Actor{Identity: who.Identity, Name: d.claimed, Reason: d.reason}
	if err := s.directory.AuditAccess(ctx, d.integration, recovery.ActionDenied, d.messageID, actor); err != nil {
		s.log.ErrorContext(ctx, "a denial is in the log only", "error", err)
	}
}

// budget is how many entries one kind of caller may cause in a replica.
type budget struct {
	identity string
	burst    int
	every    time.Duration
}

var (
	anonymousDenials = budget{identity: anonymous, burst: 5, every: 10 * time.Minute}
	providerErrors   = budget{burst: 1, every: 10 * time.Second}
)

// denialLimiter keeps callers from filling the audit and the log. The zero value is ready to use.
type denialLimiter struct {
	mu    sync.Mutex
	usage map[budget]*budgetUsage
}

type budgetUsage struct {
	limiter    *rate.Limiter
	suppressed int
}

// allow reports whether to write an entry, and how many were not written since the last.
func (d *denialLimiter) allow(b budget) (ok bool, suppressed int) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.usage == nil {
		d.usage = map[budget]*budgetUsage{}
	}
	a := d.usage[b]
	if a == nil {
		a = &budgetUsage{limiter: rate.NewLimiter(rate.Every(b.every), b.burst)}
		d.usage[b] = a
	}
	if !a.limiter.Allow() {
		a.suppressed++
		return false, 0
	}
	suppressed, a.suppressed = a.suppressed, 0
	return true, suppressed
}
