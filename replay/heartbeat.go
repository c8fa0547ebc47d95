package replay

import (
	"context"
	"os"
	"time"

	"github.com/google/uuid"

	"github.com/waybill-go/waybill/api"
	"github.com/waybill-go/waybill/contract"
	"github.com/waybill-go/waybill/internal/version"
	"github.com/waybill-go/waybill/journal/counts"
	"github.com/waybill-go/waybill/journal/query"
)

const (
	beatEvery = 3 * time.Second
	// farewellTimeout keeps a store that is down from holding up a shutdown.
	farewellTimeout = time.Second
)

// Report writes this replica's heartbeat, with the Service's settings, until ctx
// ends. It then marks the replica as stopped.
func (s *Service) Report(ctx context.Context, status func() api.ReplicaStatus) {
	if s.servesAll() {
		return
	}
	c := s.config
	host, _ := os.Hostname() // it is only a label
	beat := query.Heartbeat{
		ReplicaID: uuid.New(), Integration: c.Integration, Host: contract.StorableText(host, 255), Version: version.String(),
		Profile: query.Profile{
			ResendTopic: c.Topic, DLQTopic: c.DLQTopic, Group: c.Group, Payloads: c.Payloads, KeepHeaders: c.KeepHeaders, Ledger: c.Ledger,
			InputTopic: c.InputTopic, Encrypted: c.Encrypted, TopicNamed: c.TopicNamed, Inbox: c.Inbox,
		},
	}
	var last time.Time
	s.repeat(ctx, s.hasOperations, "write the heartbeat", 500*time.Millisecond, func(ctx context.Context) (bool, error) {
		// A replica that has become ready, or is no longer so, says it at once.
		now := status()
		if time.Since(last) < beatEvery && (now.Trouble == "") == (beat.Status.Trouble == "") {
			return true, nil
		}
		beat.Status, last = now, time.Now()
		return true, query.WriteHeartbeat(ctx, s.db, beat)
	})
	if last.IsZero() {
		return
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), farewellTimeout)
	defer cancel()
	beat.Status, beat.Stopped = api.ReplicaStatus{}, true
	_ = query.WriteHeartbeat(ctx, s.db, beat) // without it, the heartbeat lapses by itself
}

// measureLag asks the broker for the group's lag while no replica reports one.
func (s *Service) measureLag(ctx context.Context) (bool, error) {
	presence, err := query.ReadPresence(ctx, s.db, s.config.Integration)
	if err != nil || presence.Live {
		return true, err
	}
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	lags, err := s.config.Broker.Admin().Lag(ctx, s.config.Group)
	if err != nil {
		return true, err
	}
	// A group that does not exist, or that we may not describe, has no known lag.
	if group := lags[s.config.Group]; group.Error() == nil && !group.Lag.IsEmpty() {
		err = counts.SetGroupLag(ctx, s.db, s.config.Integration, group.Lag.Total())
	}
	return true, err
}
