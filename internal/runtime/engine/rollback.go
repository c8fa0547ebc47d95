package engine

import (
	"context"

	"github.com/waybill-go/waybill/internal/runtime/alert"
	"github.com/waybill-go/waybill/internal/runtime/offsets"
	"github.com/waybill-go/waybill/journal/writer"
)

// recoverRollback deals with a store that lacks writes which the group's commit relies
// on. The partition commits the offset up to which the store is whole, and the next
// session reads on from there.
func (p *partition) recoverRollback(committed, wholeUpTo int64) {
	s := p.session
	s.metrics.rollbacks.Inc()
	s.log.Error("the journal has lost writes, as after a failover to a standby that lagged; the records that it lacks are read again",
		"partition", p.number, "from_offset", wholeUpTo, "to_offset", committed)
	if s.Alert != nil {
		s.Alert(alert.Rollback, "", "")
	}
	if wholeUpTo == committed {
		return
	}
	s.tasks.Go(func() {
		for _, other := range s.owned() { // one new session does for all
			<-other.ready
		}
		s.end(writer.ErrWentBack)
	})
}

// rereadFrom returns where a partition whose writes were lost has to start.
func (p *partition) rereadFrom(left writer.Inheritance) (from offsets.Checkpoint, err error) {
	s := p.session
	if from.Offset = left.RereadFrom; from.Offset >= 0 {
		return from, nil
	}
	err = s.kafkaOutage.until(p.open, callTimeout, func(ctx context.Context) error {
		starts, err := s.Broker.Admin().ListStartOffsets(ctx, s.Topic)
		if err != nil {
			return err
		}
		start, _ := starts.Lookup(s.Topic, p.number)
		from.Offset = start.Offset
		return start.Err
	})
	return from, err
}
