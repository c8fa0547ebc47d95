package duties

import (
	"context"
	"os"
	"slices"
	"time"

	"github.com/google/uuid"

	"github.com/waybill-go/waybill/api"
	"github.com/waybill-go/waybill/contract"
	"github.com/waybill-go/waybill/internal/version"
	"github.com/waybill-go/waybill/journal/query"
	"github.com/waybill-go/waybill/replay"
)

const (
	beatEvery = 3 * time.Second
	// lastBeatTimeout keeps a store that is down from holding up a shutdown.
	lastBeatTimeout = time.Second
)

// Heartbeat writes this replica's heartbeat, with the Service's settings, until ctx
// ends. It then marks the replica as stopped.
func Heartbeat(ctx context.Context, service *replay.Service, status func() api.ReplicaStatus) {
	c := service.Config()
	host, _ := os.Hostname() // it is only a label
	beat := query.Heartbeat{
		ReplicaID: uuid.New(), Integration: c.Integration, Host: contract.StorableText(host, 255), Version: version.String(),
		Profile: service.Profile(),
	}
	var last time.Time
	write := func(ctx context.Context) (bool, error) {
		// A reason that begins or ends is told at once.
		now := status()
		if time.Since(last) < beatEvery && slices.EqualFunc(now.Reasons, beat.Status.Reasons, sameCode) {
			return true, nil
		}
		beat.Status, last = now, time.Now()
		return true, query.WriteHeartbeat(ctx, c.DB, beat)
	}
	repeat(ctx, c.Logger, duty{name: "write the heartbeat", every: 500 * time.Millisecond, when: hasOperations(c.DB), round: write})
	if last.IsZero() {
		return
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), lastBeatTimeout)
	defer cancel()
	beat.Status, beat.Stopped = api.ReplicaStatus{}, true
	_ = query.WriteHeartbeat(ctx, c.DB, beat) // without it, the heartbeat lapses by itself
}

func sameCode(a, b api.Reason) bool { return a.Code == b.Code }
