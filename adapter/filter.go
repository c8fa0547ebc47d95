package adapter

import (
	"cmp"
	"errors"
	"strings"
	"sync"

	"github.com/waybill-go/waybill/contract"
	"github.com/waybill-go/waybill/internal/kafka/topicname"
)

// useFilter returns the filter if that can run as records are fetched.
func (a *Adapter) useFilter() func(*contract.Record) bool {
	switch {
	case a.filter == nil:
		return nil
	case a.described == nil:
		return a.newFilter()
	}
	a.useLateFilter()
	return nil
}

// isResend reports one of our own, which the filter keeps: a correction need not meet the
// conditions. In a shared topic, the header marks somebody else's resend.
func (a *Adapter) isResend(r *contract.Record) bool {
	return r.Headers.IsReplay() && (r.Topic == topicname.Input(a.config.Name) || r.Topic == a.config.resendTopic())
}

// newFilter returns a function that keeps a record whenever it cannot tell.
func (a *Adapter) newFilter() func(*contract.Record) bool {
	own := topicname.Input(a.config.Name)
	named := a.config.resendTopic()
	return func(r *contract.Record) bool {
		if (r.Topic == own || r.Topic == named) && a.isResend(r) {
			return true
		}
		needsPayload := a.filterReadsPayload || r.Headers.IsStructuredCloudEvent()
		if needsPayload && r.Headers.IsReference() {
			return true
		}
		if needsPayload && contract.IsSealed(r.Value) {
			r = a.openedForRouting(r)
		}
		keep := true
		if r != nil {
			a.guard("the filter", func() { keep = a.filter(r) })
		}
		return keep
	}
}

// useLateFilter has the filter see what the format makes of a record.
func (a *Adapter) useLateFilter() {
	keeps := a.newFilter()
	var oneAtATime sync.Mutex
	a.lateFilter = func(v view) bool {
		if v.record == nil {
			return true
		}
		oneAtATime.Lock()
		defer oneAtATime.Unlock()
		return keeps(v.record)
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
