package engine

import (
	"context"
	"time"

	"github.com/waybill-go/waybill/contract"
	"github.com/waybill-go/waybill/journal/model"
)

const rereadTimeout = time.Minute

// storedRecord is a record from a queue or the inbox, on its way to being a job.
type storedRecord struct {
	id model.ID
	*model.Stored
	// again is what Kafka has at its position. It may be known beforehand, from a pin.
	again *contract.Record
	// gone means that its payload is nowhere to be had.
	gone bool
}

// complete fills in from Kafka what the journal may not store of the records. It
// fails only as the partition ends.
func (e *Engine) complete(p *partition, records []storedRecord) error {
	var wanted []contract.Record
	var places []int
	for i, r := range records {
		if r.Partial() && r.again == nil {
			wanted, places = append(wanted, r.Record), append(places, i)
		}
	}
	err := e.kafkaOutage.until(p.open, rereadTimeout, func(ctx context.Context) error {
		found, err := e.Broker.Reread(ctx, wanted)
		for i, record := range found {
			records[places[i]].again = record
		}
		return err
	})
	for i := 0; i < len(records) && err == nil; i++ {
		switch r := &records[i]; {
		case !r.Partial() || r.Complete(e.Plan.Integration, r.id, r.again):
		case r.ByPosition:
			r.gone = true
		default:
			envelope, _ := contract.ReadEnvelope(e.Plan.Integration, &r.Record) // it is a resend's, which we wrote
			err = p.lease.NoteLostHeaders(r.id, envelope.Attempt)
		}
	}
	return err
}
