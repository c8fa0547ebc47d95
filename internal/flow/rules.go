package flow

import (
	"errors"
	"fmt"
	"slices"

	"github.com/waybill-go/waybill/adapter"
	"github.com/waybill-go/waybill/contract"
	"github.com/waybill-go/waybill/format"
	"github.com/waybill-go/waybill/internal/flow/expr"
	"github.com/waybill-go/waybill/internal/flow/spec"
)

// keeps is the filter. It keeps a record that it cannot judge, and confirmRules then reports why.
func (f *Flow) keeps(r *contract.Record) bool {
	s := f.recordScope(r)
	s.inFilter = true
	holds, err := f.meetsFilter(s)
	return holds || err != nil
}

var errNoPayload = errors.New("a tombstone has no payload")

// meetsFilter cannot judge a tombstone by its payload. Were that null, payload.?country == "NO" would
// drop every deletion without a trace.
func (f *Flow) meetsFilter(s *scope) (bool, error) {
	if !s.isTombstone() || f.format == spec.Debezium {
		return f.filter.Holds(s)
	}
	without := *s
	without.payload = expr.Failed(errNoPayload)
	return f.filter.Holds(&without)
}

// filterReadsPayload is false if the filter can be given a value that is still encrypted or in a registry's format.
func (f *Flow) filterReadsPayload() bool {
	uses := f.filter.Uses()
	if reads(uses, varType) {
		uses = slices.Clone(uses)
		for _, part := range f.eventType {
			if part.Expression != nil {
				uses = append(uses, part.Expression.Uses()...)
			}
		}
	}
	return reads(uses, varPayload, varRaw) || f.format == spec.Debezium && reads(uses, varKey)
}

func (f *Flow) idOf(r *contract.Record) string {
	id, _, _ := f.id.Optional(f.recordScope(r)) // confirmRules reports the error
	return id
}

func (f *Flow) typeOf(r *contract.Record) string {
	eventType, _ := f.recordScope(r).eventType() // confirmRules reports the error
	return eventType
}

// confirmRules fails a message that a rule could not be applied to, since the rules run before the
// journal and have no way to report that. A tombstone is let off: it has no payload for them to read.
func (f *Flow) confirmRules(s *scope) error {
	m := s.message
	if f.eventType != nil && m.Type == "" && !m.IsTombstone() {
		if _, _, err := f.eventType.Optional(s); err != nil {
			return failed("type", err)
		}
	}
	if f.filter != nil {
		holds, err := f.meetsFilter(s)
		if err == nil && !holds {
			return adapter.Discard("it does not meet the flow's filter")
		}
		if err != nil && (!m.IsTombstone() || format.IsUnavailable(err)) {
			return failed("filter", err)
		}
	}
	if f.id != nil && m.Headers.Text(contract.HeaderMessageID) == "" && !m.IsTombstone() {
		if _, _, err := f.id.Optional(s); err != nil {
			return failed("id", err)
		}
	}
	return nil
}

// eventType applies the flow's rule, if the scope has it. Where that gives nothing, the record's own type stands.
func (s *scope) eventType() (string, error) {
	if s.message != nil {
		return s.message.Type, nil
	}
	var ruled string
	if s.typeRule != nil {
		rule := s.typeRule
		s.typeRule = nil // within the rule, type is the record's own
		var err error
		ruled, _, err = rule.Optional(s)
		s.typeRule = rule
		if err != nil && s.record.Value != nil {
			return "", err
		}
	}
	if ruled != "" {
		return ruled, nil
	}
	own := s.record.EventType()
	if own == "" && s.record.Headers.IsStructuredCloudEvent() {
		_, err := s.cloudEvent() // one that cannot be read must not pass for a record of no type
		return "", err
	}
	return own, nil
}

// failed makes the error of an expression the message's, unless it comes from an outage.
func failed(place string, err error) error {
	err = fmt.Errorf("%s: %w", place, err)
	if format.IsUnavailable(err) {
		return err
	}
	return adapter.Permanent(err)
}
