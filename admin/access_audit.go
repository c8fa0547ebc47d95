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
	p := permitOf(ctx)
	actor := replay.Actor{Identity: principalOf(ctx).Identity, Name: p.claimed, Reason: p.operation}
	return s.directory.AuditAccess(ctx, integration, recovery.ActionReadPayload, messageID, actor)
}

type denial struct{ integration, messageID, claimed, reason string }

// denialTimeout keeps a store that is down from holding up a refusal.
const denialTimeout = 5 * time.Second

func (s *server) auditDenial(ctx context.Context, who auth.Principal, d denial) {
	budget := budget{identity: who.Identity, burst: 100, every: 10 * time.Second}
	switch {
	case who.Identity == anonymous:
		budget, d = strangers, denial{reason: d.reason} // nothing that they wrote is kept
	case len(who.Grants) == 0:
		budget.identity = "" // anyone with an account at the provider: they share one
	}
	ok, passedOver := s.denials.admit(budget)
	if !ok {
		return
	}
	if passedOver > 0 {
		d.reason += fmt.Sprintf(" Denials like it that were only counted since the last entry: %d.", passedOver)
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
	strangers       = budget{identity: anonymous, burst: 5, every: 10 * time.Minute}
	providerTrouble = budget{burst: 1, every: 10 * time.Second}
)

// denials keeps callers from filling the audit and the log. The zero value is ready to use.
type denials struct {
	mu       sync.Mutex
	accounts map[budget]*account
}

type account struct {
	limiter    *rate.Limiter
	passedOver int
}

// admit reports whether to write an entry, and how many were not written since the last.
func (d *denials) admit(b budget) (ok bool, passedOver int) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.accounts == nil {
		d.accounts = map[budget]*account{}
	}
	a := d.accounts[b]
	if a == nil {
		a = &account{limiter: rate.NewLimiter(rate.Every(b.every), b.burst)}
		d.accounts[b] = a
	}
	if !a.limiter.Allow() {
		a.passedOver++
		return false, 0
	}
	passedOver, a.passedOver = a.passedOver, 0
	return true, passedOver
}
