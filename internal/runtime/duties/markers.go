package duties

import (
	"context"
	"fmt"
	"time"

	"github.com/waybill-go/waybill/internal/runtime/marker"
	"github.com/waybill-go/waybill/journal/model"
	"github.com/waybill-go/waybill/journal/retention"
	"github.com/waybill-go/waybill/replay"
)

const (
	// markerWalkEvery is the pause between two walks over a target's old markers.
	markerWalkEvery = time.Hour
	markerTimeout   = time.Minute
)

// PruneMarkers removes the markers that no message can need any more, until ctx ends. Every
// replica does so, since each knows only the targets that its own handlers have used.
func PruneMarkers(ctx context.Context, service *replay.Service, targets *marker.Targets) {
	p := &markerPruner{config: service.Config(), targets: targets}
	repeat(ctx, p.config.Logger, duty{name: "prune markers", every: restBetweenRounds, when: p.config.DB.Checked, round: p.round})
}

type markerPruner struct {
	config  replay.Config
	targets *marker.Targets
	walks   map[*marker.Target]markerWalk
}

type markerWalk struct {
	after model.MarkerRef
	due   time.Time
}

// round moves each walk that is due on by a page.
func (p *markerPruner) round(ctx context.Context) (caughtUp bool, err error) {
	caughtUp = true
	walks := map[*marker.Target]markerWalk{}
	err = p.targets.Each(func(target *marker.Target) (err error) {
		walk := p.walks[target]
		if time.Now().After(walk.due) {
			walk, err = p.prunePage(ctx, target, walk.after)
			caughtUp = caughtUp && !walk.due.IsZero()
		}
		walks[target] = walk
		return err
	})
	p.walks = walks
	return caughtUp, err
}

// prunePage returns where the walk goes on. After a failure that is the same place.
func (p *markerPruner) prunePage(ctx context.Context, target *marker.Target, after model.MarkerRef) (markerWalk, error) {
	ctx, cancel := context.WithTimeout(ctx, markerTimeout)
	defer cancel()
	name := p.config.Integration
	old, err := target.Old(ctx, name, after)
	var spent []model.MarkerRef
	if err == nil && len(old) > 0 {
		spent, err = retention.SpentMarkers(ctx, p.config.DB, name, p.config.Ledger, old)
	}
	if err == nil {
		err = target.Remove(ctx, name, spent)
	}
	switch {
	case err != nil:
		return markerWalk{after: after}, fmt.Errorf("%s: %w", target.Endpoint, err)
	case len(old) < marker.PageRows:
		return markerWalk{due: time.Now().Add(markerWalkEvery)}, nil
	}
	return markerWalk{after: old[len(old)-1]}, nil
}
