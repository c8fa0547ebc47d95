package engine

import (
	"context"
	"time"

	"github.com/waybill-go/waybill/contract"
	"github.com/waybill-go/waybill/journal/model"
)

const rereadTimeout = time.Minute

// storedRecord is a record from a queue or the inbox, on its way to being a message.
type storedRecord struct {
	id model.ID
	*model.Stored
	// inKafka is the record that Kafka has at its position. A pin can supply it beforehand.
	inKafka *contract.Record
	// gone means that its payload is nowhere to be had.
	gone bool
}

// completeFromKafka fills in what the journal may not store of the records: a payload, or
// credential-like headers. It fails only as the partition ends.
func (e *Engine) completeFromKafka(p *partition, records []storedRecord) error {
	var wanted []contract.Record
	var wantedBy []*storedRecord
	for i := range records {
		if r := &records[i]; r.Partial() && r.inKafka == nil {
			wanted = append(wanted, r.Record)
			wantedBy = append(wantedBy, r)
		}
	}
	err := e.kafkaOutage.until(p.open, rereadTimeout, func(ctx context.Context) error {
		found, err := e.config.Broker.Reread(ctx, wanted)
		for i, record := range found {
			wantedBy[i].inKafka = record
		}
		return err
	})
	if err != nil {
		return err
	}
	integration := e.config.Plan.Integration
	for i := range records {
		r := &records[i]
		if !r.Partial() || e.complete(r) {
			continue
		}
		if r.ByPosition {
			r.gone = true
			continue
		}
		envelope, _ := contract.ReadEnvelope(integration, &r.Record) // it is a resend's, which we wrote
		if err := p.lease.NoteLostHeaders(r.id, envelope.Attempt); err != nil {
			return err
		}
	}
	return nil
}

// complete also tries the record without the id that the integration's rule gives it,
// since the rule may have changed while the message waited.
func (e *Engine) complete(r *storedRecord) bool {
	if r.inKafka == nil {
		return false
	}
	plan, identified := e.config.Plan, *r.inKafka
	route := plan.Route(noWait, &identified, true)
	route.Identify(&identified) // without an id, it is the second try
	return r.Complete(plan.Integration, r.id, &identified) || r.Complete(plan.Integration, r.id, r.inKafka)
}
