package replay

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/waybill-go/waybill/contract"
	"github.com/waybill-go/waybill/internal/broker"
	"github.com/waybill-go/waybill/journal"
)

// rereads holds records that were read from Kafka again; nil for one that is gone.
type rereads map[contract.Position]*contract.Record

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
			return &Error{Code: CodePublishFailed, Message: contract.ErrorText("Nothing was resent: " + err.Error()), cause: err}
		}
	}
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
		found, err := s.config.Broker.Reread(ctx, wanted)
		if err != nil {
			return err
		}
		for i, r := range wanted {
			known[r.Position] = found[i]
		}
	}
	return nil
}

// source returns the consumed record, as far as it can still be had, with
// correction as its value unless that is nil.
func (s *Service) source(m *journal.Message, correction []byte, known rereads) (contract.Record, error) {
	record, err := storedRecord(m)
	if m.Payload.Deleted || m.Payload.DisabledReason == contract.ReasonReplayDisabled {
		return record, err
	}
	stored := true
	if len(m.Waiting) > 0 {
		switch w := m.Waiting[0]; {
		case !w.ByPosition:
			record, err = w.Record, nil
		case err == nil:
			record.Position = w.Record.Position
		default:
			again, tried := known[w.Record.Position]
			if !tried {
				return record, rereadNeeded{w.Record}
			}
			err = refuse(CodeNotReplayable, "Payload was not stored, and Kafka no longer holds the record at %s. "+
				"Skip the message, or resend it with a corrected payload.", w.Record.Position)
			if again != nil {
				record, stored, err = *again, false, nil
			}
		}
	}
	switch {
	case correction != nil:
		record.Value, err = correction, nil
	case stored && err == nil:
		record.Value, err = s.sealedIfRefused(m.Envelope.MessageID, record.Value)
	}
	return record, err
}

// storedRecord rebuilds the record from the journal. With a refusal (RSD-6),
// all but its value is still good.
func storedRecord(m *journal.Message) (contract.Record, error) {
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

// resendRecord makes the record that a resend publishes (RSD-12, RSD-13).
func (s *Service) resendRecord(m *journal.Message, source contract.Record, r *journal.Resend) contract.Record {
	e := m.Envelope
	e.Attempt, e.RedoSteps = r.Attempt, r.RedoSteps
	e.CorrelationID = cmp.Or(e.CorrelationID, e.MessageID)
	e.ContentType = cmp.Or(e.ContentType, contract.DefaultContentType)
	e.SourceSystem = cmp.Or(e.SourceSystem, contract.DefaultSourceSystem)
	e.TargetSystem = cmp.Or(e.TargetSystem, m.Integration)
	record := contract.Record{
		Position: contract.Position{Topic: r.Topic, Partition: broker.ByKey},
		Key:      source.Key,
		Value:    source.Value,
		Headers:  contract.ResendHeaders(e, contract.WithoutCredentials(source.Headers, s.config.KeepHeaders)),
	}
	if source.Topic == r.Topic { // a partition's number means nothing in another topic
		record.Partition = source.Partition
	}
	return record
}

// queuedRefusal refuses to resend a message that has yet to have its turn.
func queuedRefusal(m *journal.Message) error {
	if len(m.Waiting) == 0 || m.Waiting[0].State != journal.WaitQueued {
		return nil
	}
	place := "first in its key's queue"
	if head := m.Waiting[0].Head; head != m.ID {
		place = fmt.Sprintf("waiting behind message %q", head)
	}
	return refuse(CodeNotReplayable, "Message is %s, and will be processed without a resend.", place)
}
