package adapter

import (
	"errors"
	"strings"

	"github.com/waybill-go/waybill/contract"
	"github.com/waybill-go/waybill/internal/config/fields"
	"github.com/waybill-go/waybill/internal/config/setting"
	"github.com/waybill-go/waybill/internal/kafka/topicname"
	"github.com/waybill-go/waybill/internal/runtime/delivery"
)

// newIntake puts together the filter and the rule for ids, from the settings and the options.
func (a *Adapter) newIntake(problems *setting.Problems) (intake delivery.Intake) {
	conditions, err := fields.ParseFilter(a.config.Filter)
	if err != nil {
		problems.Add("WAYBILL_FILTER", "is not valid: "+err.Error())
	}
	if conditions != nil || a.filter != nil {
		intake.Filter = a.newFilter(conditions)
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
	if a.idOf != nil {
		intake.MessageID = a.messageID
	}
	return intake
}

// newFilter returns a function that keeps a record whenever it cannot tell.
func (a *Adapter) newFilter(conditions fields.Filter) func(*contract.Record) bool {
	readsPayload, readsType := conditions.Reads()
	readsPayload = readsPayload || a.filter != nil || readsType && a.router != nil && a.router.TypeOf != nil
	own := topicname.Input(a.config.Name)
	named := a.config.resendTopic()
	typeOf := a.typeOf
	return func(r *contract.Record) bool {
		// A correction need not meet the conditions. In a shared topic, the header marks somebody else's resend.
		if (r.Topic == own || r.Topic == named) && r.Headers.IsReplay() {
			return true
		}
		if readsPayload && r.Headers.IsReference() {
			return true
		}
		if readsPayload && contract.IsSealed(r.Value) {
			r = a.openedForRouting(r)
		}
		keep := true
		if r != nil {
			a.guard("the filter", func() { keep = conditions.Keeps(r, typeOf) && (a.filter == nil || a.filter(r)) })
		}
		return keep
	}
}

var errIDRulePanicked = errors.New("the function given to WithMessageID panicked")

// messageID is asked only about records without an id, and an encrypted one always has its id.
func (a *Adapter) messageID(r *contract.Record) (id string, err error) {
	if a.config.sealedOnly() { // the id would store a part of a plaintext that is refused
		return "", nil
	}
	if !a.guard("the rule for message ids", func() { id = strings.TrimSpace(a.idOf(r)) }) {
		return "", errIDRulePanicked
	}
	return id, nil
}
