package engine

import (
	"context"
	"errors"

	"github.com/waybill-go/waybill/api"
	"github.com/waybill-go/waybill/internal/runtime/health"
	"github.com/waybill-go/waybill/internal/runtime/offsets"
	"github.com/waybill-go/waybill/journal/writer"
)

// rewind deals with a store that lacks writes which the group's commit relies on, as after
// a failover to a standby that lagged. The store has every record before wholeUpTo, which
// is -1 if it has none. rewind returns where the partition is to start.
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
		"topic", p.name.topic, "partition", p.name.number, "from_offset", from.Offset, "to_offset", committed)
	e.config.Note(health.Event{Code: api.ReasonStoreWentBack, Count: 1})
	if from.Offset != committed {
		p.moveGroupOffset(writer.ErrWentBack)
	}
	return from, nil
}

var errOffsetExpired = errors.New("the group's offsets had expired, and have been restored from the journal")

// resumeFromJournal deals with a group whose offset Kafka has dropped, as it does a week after the
// last member has left. It returns where the partition is to start. The journal has every record
// before that offset, and lists those that it has beyond. An offset of -1 is the partition's start.
func (p *partition) resumeFromJournal(offset int64) offsets.Checkpoint {
	p.engine.log.Warn("Kafka no longer has the group's offset; going on from what the journal knows",
		"topic", p.name.topic, "partition", p.name.number, "from_offset", offset)
	p.engine.config.Note(health.Event{Code: api.ReasonOffsetsExpired, Count: 1})
	if offset >= 0 {
		p.moveGroupOffset(errOffsetExpired)
	}
	return offsets.Checkpoint{Offset: offset}
}

// moveGroupOffset is for a partition that is to start elsewhere than the client has begun to
// fetch. It halts the partition and ends the session. The session's last commit then sets the
// group's offset, and the next session reads on from there.
func (p *partition) moveGroupOffset(cause error) {
	p.halt()
	p.session.goroutines.Go(func() { p.session.endOnceReady(cause) })
}

// endOnceReady lets every partition find out whether it has to move, so that one new session does for all.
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
