package adapter

import (
	"cmp"
	"errors"
	"strings"
	"sync"

	"github.com/waybill-go/waybill/contract"
	"github.com/waybill-go/waybill/internal/config/fields"
	"github.com/waybill-go/waybill/internal/config/setting"
	"github.com/waybill-go/waybill/internal/kafka/topicname"
)

// useIntakeRules puts together the filter and the rule for ids, from the settings and the options.
// It returns the filter if that can run as records are fetched.
func (a *Adapter) useIntakeRules(problems *setting.Problems) (filter func(*contract.Record) bool) {
	conditions, err := fields.ParseFilter(a.config.Filter)
	if err != nil {
		problems.Add("WAYBILL_FILTER", "is not valid: "+err.Error())
	}
	switch {
	case conditions == nil && a.filter == nil:
	case a.described == nil:
		filter = a.newFilter(conditions)
	default:
		a.useLateFilter(conditions)
	}
	id, err := fields.ParseID(a.config.MessageID)
	switch {
	case err != nil:
		problems.Add("WAYBILL_MESSAGE_ID", "is not valid: "+err.Error())
	case id != nil && a.idOf != nil:
		problems.Add("WAYBILL_MESSAGE_ID", "is set, and the program has a rule of its own from WithMessageID: keep one of them")
	case id != nil:
		a.idOf = func(r *contract.Record) string { return id.Of(r, a.typeOf) }
	}
	return filter
}

// isResend reports one of our own, which the filter keeps: a correction need not meet the
// conditions. In a shared topic, the header marks somebody else's resend.
func (a *Adapter) isResend(r *contract.Record) bool {
	return r.Headers.IsReplay() && (r.Topic == topicname.Input(a.config.Name) || r.Topic == a.config.resendTopic())
}

// newFilter returns a function that keeps a record whenever it cannot tell.
func (a *Adapter) newFilter(conditions fields.Filter) func(*contract.Record) bool {
	readsPayload, readsType := conditions.Reads()
	readsPayload = readsPayload || a.filter != nil || readsType && a.hasTypeOf()
	own := topicname.Input(a.config.Name)
	named := a.config.resendTopic()
	typeOf := a.typeOf
	return func(r *contract.Record) bool {
		if (r.Topic == own || r.Topic == named) && a.isResend(r) {
			return true
		}
		needsPayload := readsPayload || readsType && r.Headers.IsStructuredCloudEvent()
		if needsPayload && r.Headers.IsReference() {
			return true
		}
		if needsPayload && contract.IsSealed(r.Value) {
			r = a.openedForRouting(r)
		}
		keep := true
		if r != nil {
			a.guard("the filter", func() { keep = conditions.Keeps(r, typeOf) && (a.filter == nil || a.filter(r)) })
		}
		return keep
	}
}

// useLateFilter has the filter see what the format makes of a record.
func (a *Adapter) useLateFilter(conditions fields.Filter) {
	keeps := a.newFilter(conditions)
	readsPayload, readsType := conditions.Reads()
	a.filterReadsPayload = readsPayload || a.filter != nil
	var oneAtATime sync.Mutex
	a.lateFilter = func(record *contract.Record, v view) bool {
		if v.record == nil && (a.filterReadsPayload || readsType) {
			return true
		}
		oneAtATime.Lock()
		defer oneAtATime.Unlock()
		return keeps(cmp.Or(v.record, record))
	}
}

var errIDRulePanicked = errors.New("the function given to WithMessageID panicked")

// messageID returns the id for a record that has none, or "". An encrypted one always has its id.
func (a *Adapter) messageID(record *contract.Record, v view) (id string, err error) {
	if a.idOf == nil && v.eventID == "" || !record.LacksID() {
		return "", nil
	}
	if a.config.sealedOnly() { // the id would store a part of a plaintext that is refused
		return "", nil
	}
	if a.idOf != nil && v.record != nil && !a.guard("the rule for message ids", func() { id = strings.TrimSpace(a.idOf(v.record)) }) {
		return "", errIDRulePanicked
	}
	return cmp.Or(id, v.eventID), nil
}
