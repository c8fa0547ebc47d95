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
	current atomic.Pointer[assurance]
	renew   signal
}

type assurance struct {
	until time.Time
	// failure is why the latest heartbeat gave no assurance.
	failure error
	// replaced is closed when there is a newer one.
	replaced chan struct{}
}

var errNotJoined = errors.New("the consumer group has not been joined yet")

// rejoinProbe is the pause between heartbeats while we are not sure.
const rejoinProbe = 100 * time.Millisecond

func newMembership(group string, timeout time.Duration) *membership {
	m := &membership{group: group, timeout: timeout, renew: newSignal()}
	m.current.Store(&assurance{failure: errNotJoined, replaced: make(chan struct{})})
	return m
}

// holds also asks the wall clock, since the monotonic one stands still while a
// machine is suspended.
func (a *assurance) holds() bool {
	now := time.Now()
	return now.Before(a.until) && now.Round(0).Before(a.until.Round(0))
}

// confirm waits until we are sure to be a member.
func (m *membership) confirm(ctx context.Context) error {
	for a := m.current.Load(); !a.holds(); a = m.current.Load() {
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

// doubt returns why we are not sure to be a member, or nil.
func (m *membership) doubt() error {
	if a := m.current.Load(); !a.holds() {
		return errors.Join(errors.New("the consumer group has not confirmed our membership"), a.failure)
	}
	return nil
}

func (m *membership) keep(ctx context.Context, client *kgo.Client) {
	every(ctx, m.timeout/10, m.renew, func() {
		old, sent := m.current.Load(), time.Now()
		renewed := &assurance{until: old.until, failure: m.heartbeat(ctx, client), replaced: make(chan struct{})}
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
	if request.MemberID, request.Generation = client.GroupMetadata(); request.MemberID == "" || request.Generation < 0 {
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
