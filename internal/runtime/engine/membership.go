package engine

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// membership knows until when the group cannot have given our partitions away.
//
// The client learns of an eviction only at its next heartbeat, so a process that
// wakes from a freeze would go on working on stale knowledge. We send heartbeats
// of our own: one that was sent at time t and accepted keeps us in the group
// until t plus the session timeout.
type membership struct {
	group   string
	timeout time.Duration
	current atomic.Pointer[confirmation]
	renew   signal
}

// confirmation is what the latest heartbeats have told us.
type confirmation struct {
	until time.Time
	// failure is why the latest heartbeat gave no confirmation.
	failure error
	// replaced is closed when there is a newer one.
	replaced chan struct{}
}

var errNotJoined = errors.New("the consumer group has not been joined yet")

// rejoinProbe is the pause between heartbeats while we are not sure.
const rejoinProbe = 100 * time.Millisecond

func newMembership(group string, timeout time.Duration) *membership {
	m := &membership{group: group, timeout: timeout, renew: newSignal()}
	m.current.Store(&confirmation{failure: errNotJoined, replaced: make(chan struct{})})
	return m
}

// isValid also asks the wall clock, since the monotonic one stands still while a
// machine is suspended.
func (a *confirmation) isValid() bool {
	now := time.Now()
	return now.Before(a.until) && now.Round(0).Before(a.until.Round(0))
}

// confirm waits until we are sure to be a member.
func (m *membership) confirm(ctx context.Context) error {
	for a := m.current.Load(); !a.isValid(); a = m.current.Load() {
		if a.failure == nil {
			m.renew.send()
		}
		select {
		case <-a.replaced:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return nil
}

// unconfirmed returns why we are not sure to be a member, or nil.
func (m *membership) unconfirmed() error {
	if a := m.current.Load(); !a.isValid() {
		return errors.Join(errors.New("the consumer group has not confirmed our membership"), a.failure)
	}
	return nil
}

func (m *membership) keep(ctx context.Context, client *kgo.Client) {
	every(ctx, m.timeout/10, m.renew, func() {
		old := m.current.Load()
		sent := time.Now()
		renewed := &confirmation{until: old.until, failure: m.heartbeat(ctx, client), replaced: make(chan struct{})}
		if renewed.failure == nil {
			// The last third is the margin for a call that starts just in time.
			renewed.until = sent.Add(m.timeout * 2 / 3)
		} else {
			time.AfterFunc(rejoinProbe, m.renew.send)
		}
		m.current.Store(renewed)
		close(old.replaced)
	})
}

func (m *membership) heartbeat(ctx context.Context, client *kgo.Client) error {
	request := kmsg.NewPtrHeartbeatRequest()
	request.Group = m.group
	request.MemberID, request.Generation = client.GroupMetadata()
	if request.MemberID == "" || request.Generation < 0 {
		return errNotJoined
	}
	ctx, cancel := context.WithTimeout(ctx, m.timeout/2)
	defer cancel()
	response, err := request.RequestWith(ctx, client)
	if err != nil || response.ErrorCode == kerr.RebalanceInProgress.Code {
		return err
	}
	return kerr.ErrorForCode(response.ErrorCode)
}
