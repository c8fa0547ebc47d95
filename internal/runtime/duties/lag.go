package duties

import (
	"context"
	"time"

	"github.com/waybill-go/waybill/journal/counts"
	"github.com/waybill-go/waybill/journal/query"
	"github.com/waybill-go/waybill/replay"
)

// watchLag keeps an integration's lag up to date while no replica reports it, until ctx ends.
func watchLag(ctx context.Context, service *replay.Service) {
	config := service.Config()
	repeat(ctx, config.Logger, duty{
		name: "measure the lag", every: 10 * time.Second, when: hasOperations(config.DB),
		round: func(ctx context.Context) (bool, error) { return measureLag(ctx, config) },
	})
}

// measureLag asks the broker for the group's lag while no replica reports one.
func measureLag(ctx context.Context, config replay.Config) (bool, error) {
	presence, err := query.ReadPresence(ctx, config.DB, config.Integration)
	if err != nil || presence.Live {
		return true, err
	}
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	lags, err := config.Broker.Admin().Lag(ctx, config.Group)
	if err != nil {
		return true, err
	}
	// A group that does not exist, or that we may not describe, has no known lag.
	if group := lags[config.Group]; group.Error() == nil && !group.Lag.IsEmpty() {
		err = counts.SetGroupLag(ctx, config.DB, config.Integration, group.Lag.Total())
	}
	return true, err
}
