package adapter

import (
	"cmp"
	"math"
	"math/rand/v2"
	"time"

	"github.com/waybill-go/waybill/internal/config/setting"
)

// Backoff is how the wait grows from one try to the next.
type Backoff string

// With a delay of d, the waits are d, d, d; or d, 2d, 3d; or d, 2d, 4d.
const (
	Fixed       Backoff = "fixed"
	Linear      Backoff = "linear"
	Exponential Backoff = "exponential"
)

// RetryPolicy says how often and how far apart a message is tried. Each zero
// field takes the value of the integration's own policy, which [Config] sets.
type RetryPolicy struct {
	// MaxTries counts all calls of the handler, the first included.
	MaxTries int
	Delay    time.Duration
	Backoff  Backoff
	// Jitter adds a random share of each wait, up to this fraction of it.
	Jitter float64
	// MaxDelay caps each wait, jitter included.
	MaxDelay time.Duration
}

// longestWait keeps a growing wait within what a time can hold.
const longestWait = 365 * 24 * time.Hour

func (p RetryPolicy) over(base RetryPolicy) RetryPolicy {
	return RetryPolicy{
		cmp.Or(p.MaxTries, base.MaxTries), cmp.Or(p.Delay, base.Delay), cmp.Or(p.Backoff, base.Backoff),
		cmp.Or(p.Jitter, base.Jitter), cmp.Or(p.MaxDelay, base.MaxDelay),
	}
}

// wait is the pause after the given number of failed tries.
func (p RetryPolicy) wait(failed int) time.Duration {
	wait := float64(p.Delay)
	switch p.Backoff {
	case Linear:
		wait *= float64(failed)
	case Exponential:
		wait = math.Ldexp(wait, failed-1)
	}
	wait *= 1 + p.Jitter*rand.Float64()
	return time.Duration(min(wait, float64(cmp.Or(p.MaxDelay, longestWait))))
}

// check validates a policy that Go code gave.
func (p RetryPolicy) check(problems *setting.Problems, name string) {
	if p.MaxTries < 0 || p.Delay < 0 || p.MaxDelay < 0 || !(p.Jitter >= 0 && p.Jitter <= 1) {
		problems.Add(name, "must have no negative field, and a jitter from 0 to 1")
	}
	if p.MaxTries > maxTries {
		problems.Addf(name, "must allow at most %d tries", maxTries)
	}
	if p.Backoff != "" && p.Backoff != Fixed && p.Backoff != Linear && p.Backoff != Exponential {
		problems.Add(name, "must have a backoff of Fixed, Linear or Exponential")
	}
}

type retryRule struct {
	matches func(error) bool
	policy  RetryPolicy
}

// retry picks the first rule that matches the failure, or else the route's policy.
func (a *Adapter) retry(eventType string, failure error, spent int) (maxTries int, wait time.Duration) {
	policy := a.policy
	if route := a.router.find(eventType); route != nil {
		policy = route.Retry.over(policy)
	}
	for _, rule := range a.retryRules {
		var matches bool
		if failure != nil {
			a.guard("a retry rule", func() { matches = rule.matches(failure) })
		}
		if matches {
			policy = rule.policy.over(a.policy)
			break
		}
	}
	return policy.MaxTries, policy.wait(spent)
}
