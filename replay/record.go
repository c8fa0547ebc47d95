package replay

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/waybill-go/waybill/contract"
	"github.com/waybill-go/waybill/internal/kafka/broker"
	"github.com/waybill-go/waybill/journal/model"
	"github.com/waybill-go/waybill/journal/recovery"
)

// rereads holds what came of reading records from Kafka again.
type rereads map[contract.Position]reread

type reread struct {
	// record is nil if it is gone, or if we may not read it. denied then says so.
	record *contract.Record
	denied error
}

// rereadNeeded lists records that have to be read from Kafka, which is never
// done inside a transaction.
type rereadNeeded []contract.Record

func (rereadNeeded) Error() string { return "records have to be read from Kafka again" }

// withRereads runs work until it has all the records that it asks for.
func (s *Service) withRereads(ctx context.Context, work func(rereads) error) error {
	known := rereads{}
	for {
		err := work(known)
		needed, ok := errors.AsType[rereadNeeded](err)
		if !ok {
			return err
		}
		if err := s.reread(ctx, needed, known); err != nil {
			return nothingResent(err)
		}
	}
}

func nothingResent(cause error) error {
	return &Error{Code: CodePublishFailed, Message: contract.ErrorText("Nothing was resent: " + cause.Error()), cause: cause}
}

func (s *Service) reread(ctx context.Context, needed rereadNeeded, known rereads) error {
	ctx, cancel := context.WithTimeout(ctx, broker.PublishTimeout)
	defer cancel()
	byPartition := map[contract.Position][]contract.Record{}
	for _, r := range needed {
		partition := contract.Position{Topic: r.Topic, Partition: r.Partition}
		byPartition[partition] = append(byPartition[partition], r)
	}
	for _, wanted := range byPartition {
		slices.SortFunc(wanted, func(a, b contract.Record) int { return cmp.Compare(a.Offset, b.Offset) }) // so that one fetch serves many
		found, err := s.config.Broker.Reread(ctx, wanted)
		switch {
		case errors.Is(err, kerr.UnknownTopicOrPartition):
			found, err = make([]*contract.Record, len(wanted)), nil
		case errors.Is(err, kerr.TopicAuthorizationFailed):
			found = make([]*contract.Record, len(wanted))
		case err != nil:
			return err
		}
		for i, r := range wanted {
			known[r.Position] = reread{found[i], err}
		}
	}
	return nil
}

// source is the consumed record, as far as it can still be had.
type source struct {
	// record's position is where Kafka has or had it.
	record contract.Record
	// valueFromKafka means that the journal does not have its value.
	valueFromKafka bool
	// partHeaders means that the journal lacks some of its headers, and headers says
	// what came of reading those from Kafka.
	partHeaders bool
	headers     reread
}

// source finds the record, with correction as its value unless that is nil.
func (s *Service) source(m *recovery.Message, correction []byte, known rereads) (source, error) {
	record, refusal := storedRecord(m)
	if m.Payload.Deleted || m.Payload.DisabledReason == contract.ReasonReplayDisabled {
		return source{}, refusal
	}
	src := source{record: record, partHeaders: len(m.WithheldHeaders) > 0}
	src.valueFromKafka = m.Payload.DisabledReason == contract.ReasonTooLarge && m.Origin != nil && m.Correction == ""
	isIt := func(r *contract.Record) bool {
		return model.IsRecordOf(m.Integration, m.ID, r) && (!src.valueFromKafka || int64(len(r.Value)) == m.Payload.Size)
	}
	if len(m.Waiting) > 0 {
		w := m.Waiting[0]
		if src.valueFromKafka = w.ByPosition && refusal != nil; !w.ByPosition {
			src.record.Key, src.record.Value, src.record.Headers, refusal = w.Record.Key, w.Record.Value, w.Record.Headers, nil
		}
		if w.Partial() || !src.partHeaders {
			src.record.Position, src.record.TopicID, src.partHeaders = w.Record.Position, w.Record.TopicID, w.Partial()
			isIt = func(r *contract.Record) bool { return new(w.Stored).Complete(m.Integration, m.ID, r) }
		}
	}
	if correction != nil {
		src.partHeaders = src.partHeaders || src.valueFromKafka && len(m.Waiting) > 0
		src.record.Value, src.valueFromKafka, refusal = correction, false, nil
	}
	if refusal != nil && !src.valueFromKafka {
		return src, refusal
	}
	if src.valueFromKafka || src.partHeaders {
		again, tried := known[src.record.Position]
		if !tried {
			return src, rereadNeeded{src.record}
		}
		if !isIt(again.record) {
			again.record = nil
		}
		if err := src.take(again); err != nil {
			return src, err
		}
	}
	var err error
	if correction == nil && !src.valueFromKafka {
		src.record.Value, err = s.sealedIfRefused(m.Envelope.MessageID, src.record.Value)
	}
	return src, err
}

// take fills in what Kafka has. Only a value is a must.
func (src *source) take(again reread) error {
	switch src.headers = again; {
	case again.record != nil:
		src.record.Key, src.record.Headers = again.record.Key, again.record.Headers
		if src.valueFromKafka {
			src.record.Value = again.record.Value
		}
	case !src.valueFromKafka:
	case again.denied != nil:
		return nothingResent(again.denied)
	default:
		return refuse(CodeNotReplayable, "Payload was not stored, and Kafka no longer holds the record at %s. "+
			"Skip the message, or resend it with a corrected payload.", src.record.Position)
	}
	return nil
}

// storedRecord rebuilds the record from the journal. With a refusal (RSD-6),
// all but its value is still good.
func storedRecord(m *recovery.Message) (contract.Record, error) {
	record := contract.Record{Key: []byte(cmp.Or(m.Envelope.CorrelationID, m.Envelope.MessageID))} // RSD-12
	if m.Origin != nil {
		record = *m.Origin
	}
	var refusal string
	switch p := m.Payload; {
	case p.Deleted:
		refusal = "Payload was deleted."
	case p.Expired && len(m.Waiting) == 0:
		refusal = "Payload has expired."
	case !p.Replayable:
		refusal = cmp.Or(p.DisabledReason, "Payload is not replayable.")
	case p.Bytes == nil:
		refusal = "Payload bytes are missing."
	default:
		if len(p.Bytes) > 0 || !m.NullValue {
			record.Value = p.Bytes
		}
		return record, nil
	}
	return record, &Error{Code: CodeNotReplayable, Message: refusal}
}
