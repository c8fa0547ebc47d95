package replay

import (
	"cmp"
	"time"

	"github.com/waybill-go/waybill/contract"
	"github.com/waybill-go/waybill/internal/kafka/broker"
	"github.com/waybill-go/waybill/journal/model"
	"github.com/waybill-go/waybill/journal/recovery"
)

// outgoing is what a resend sends.
type outgoing struct {
	record contract.Record
	// stored is what the inbox gets of it, on the way through the journal.
	stored model.Stored
}

// outgoing makes a resend's record (RSD-12, RSD-13), and notes in r the headers that it goes without.
func (s *Service) outgoing(m *recovery.Message, src source, r *model.Resend, route route) (out outgoing, err error) {
	e := m.Envelope
	e.Attempt, e.RedoSteps = r.Attempt, r.RedoSteps
	e.CorrelationID = cmp.Or(e.CorrelationID, e.MessageID)
	e.ContentType = cmp.Or(e.ContentType, contract.DefaultContentType)
	e.SourceSystem = cmp.Or(e.SourceSystem, contract.DefaultSourceSystem)
	e.TargetSystem = cmp.Or(e.TargetSystem, m.Integration)
	out.record = contract.Record{
		Position: contract.Position{Topic: r.Topic, Partition: broker.ByKey, Offset: -1},
		Key:      src.record.Key, Value: src.record.Value, Headers: contract.ResendHeaders(e, src.record.Headers),
	}
	if r.PayloadSHA256 != "" || m.Correction != "" {
		out.record.Headers = out.record.Headers.WithoutReference()
	}
	if src.record.Topic == r.Topic { // a position means nothing in another topic
		out.record.Position = src.record.Position
	}
	if src.partHeaders && src.fetched.record == nil {
		r.LostHeaders = m.WithheldHeaders
	}
	if !r.ThroughJournal {
		return out, nil
	}
	out.stored, err = s.forInbox(out.record, e, src, r, route)
	if out.stored.LacksHeaders {
		r.LostHeaders = nil // the replica reads them, and may do so where we may not
	} else if src.partHeaders && out.stored.Record.Offset < 0 {
		r.LostHeaders = m.WithheldHeaders
	}
	return out, err
}

// forInbox leaves out of a resend's record what may not be stored. The replica reads that from Kafka.
func (s *Service) forInbox(record contract.Record, e contract.Envelope, src source, r *model.Resend, route route) (model.Stored, error) {
	if r.PayloadSHA256 != "" && r.Correction == nil {
		return model.Stored{}, refuse(CodeNotReplayable, "Waybill does not write to topic %s, so a corrected payload has to pass "+
			"through the journal, which may not store it: %s. Have the producer send it, and skip this message.",
			r.Topic, s.config.Payloads.WithholdsPayload(record.Value))
	}
	if record.Partition == broker.ByKey || route.inputErr == nil && int(record.Partition) >= route.input.Partitions {
		if route.inputErr != nil {
			return model.Stored{}, nothingSent("resent", route.inputErr)
		}
		record.Partition = broker.ByKey
		record.Partition, record.Offset = route.input.PartitionFor(record), -1
	}
	inKafka := record.Offset >= 0
	record.Timestamp = time.Time{}
	if found := src.fetched.record; found != nil {
		record.Timestamp = found.Timestamp
	}
	switch {
	case src.valueFromKafka && !inKafka:
		return model.Stored{}, refuse(CodeNotReplayable, "Payload may not be stored, and its record is at %s, "+
			"which the integration no longer reads.", src.record.Position)
	case src.valueFromKafka:
		position := contract.Record{Position: record.Position, Timestamp: record.Timestamp, Headers: contract.ResendHeaders(e, nil)}
		return model.Stored{Record: position, ByPosition: true}, nil
	}
	all := len(record.Headers)
	record.Headers = contract.WithoutCredentials(record.Headers, s.config.KeepHeaders)
	lacks := len(record.Headers) < all || src.fetched.denied != nil
	return model.Stored{Record: record, LacksHeaders: inKafka && lacks}, nil
}
