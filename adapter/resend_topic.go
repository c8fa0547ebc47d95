package adapter

import (
	"context"
	"time"

	"github.com/waybill-go/waybill/api"
	"github.com/waybill-go/waybill/internal/backoff"
	"github.com/waybill-go/waybill/internal/runtime/health"
)

// findReadersEvery is long, since each round describes every consumer group that the login may see.
const findReadersEvery = 30 * time.Second

// watchResendTopic keeps up the reason that nobody reads the topic, until ctx ends.
func (running *instance) watchResendTopic(ctx context.Context, topic string) {
	unread := health.New(api.ReasonResendsUnread, "Resends go to %s, which the integration does not read, "+
		"and nor does any consumer group that its login can see.", topic)
	for {
		asking, cancel := context.WithTimeout(ctx, findReadersEvery)
		read, err := running.broker.IsRead(asking, topic)
		cancel()
		switch {
		case err != nil: // trouble with Kafka has a reason of its own
		case read:
			running.resendsUnread.Store(nil)
		default:
			running.resendsUnread.Store(&unread)
		}
		if backoff.Sleep(ctx, findReadersEvery) != nil {
			return
		}
	}
}
