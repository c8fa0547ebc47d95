package engine

import (
	"context"

	"github.com/waybill-go/waybill/api"
	"github.com/waybill-go/waybill/internal/runtime/health"
	"github.com/waybill-go/waybill/internal/runtime/offsets"
	"github.com/waybill-go/waybill/journal/writer"
)

// rewind deals with a store that lacks writes which the group's commit relies on, as after
// a failover to a standby that lagged. The store has every record before wholeUpTo, which
// is -1 if it has none. rewind returns where the partition is to start.
//
// If that is before the commit, it halts the partition and ends the session. The session's
// last commit then moves the group's offset back, and the next session reads on from there.
func (p *partition) rewind(committed, wholeUpTo int64) (from offsets.Checkpoint, err error) {
	e := p.engine
	from.Offset = wholeUpTo
	if wholeUpTo < 0 {
		from.Offset, err = p.readLogStart()
		if err != nil {
			return from, err
		}
	}
	e.metrics.rollbacks.Inc()
	e.log.Error("the journal has lost writes, as after a failover to a standby that lagged; the records that it lacks are read again",
		"partition", p.name.number, "from_offset", from.Offset, "to_offset", committed)
	e.config.Note(health.Event{Code: api.ReasonStoreWentBack, Count: 1})
	if from.Offset != committed {
		p.halt()
		p.session.goroutines.Go(func() { p.session.endOnceReady(writer.ErrWentBack) })
	}
	return from, nil
}

// endOnceReady lets every partition find out whether it has to rewind, so that one new session does for all.
func (s *session) endOnceReady(cause error) {
	for _, p := range s.owned() {
		<-p.ready
	}
	s.end(cause)
}

func (p *partition) readLogStart() (offset int64, err error) {
	err = p.engine.kafkaOutage.until(p.open, callTimeout, func(ctx context.Context) error {
		starts, err := p.engine.config.Broker.Admin().ListStartOffsets(ctx, p.name.topic)
		if err != nil {
			return err
		}
		start, _ := starts.Lookup(p.name.topic, p.name.number)
		offset = start.Offset
		return start.Err
	})
	return offset, err
}
