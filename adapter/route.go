package adapter

import (
	"cmp"
	"context"
	"errors"
	"strings"

	"github.com/waybill-go/waybill/contract"
	"github.com/waybill-go/waybill/internal/runtime/delivery"
)

const maxTenantBytes = 256

var (
	errTypeOfPanicked   = errors.New("the Router's TypeOf panicked")
	errTenantOfPanicked = errors.New("the function given to WithTenants panicked")
)

// route works out what has to be known of a record before its handler runs.
func (a *Adapter) route(ctx context.Context, record *contract.Record, polled bool) delivery.Route {
	chosen := delivery.Route{Timeout: a.config.HandlerTimeout}
	v := a.viewOf(ctx, record, polled)
	if v.unavailable != nil {
		chosen.Pending = v.unavailable
		chosen.Admissible = !polled || a.isResend(record) || a.lateFilter == nil && record.Headers.IsReplay()
		return chosen
	}
	if polled && a.lateFilter != nil && !a.lateFilter(v) {
		chosen.Filtered = true
		return chosen
	}
	if polled {
		chosen.MessageID, chosen.Err = a.messageID(record, v)
	}
	switch {
	case v.record == nil || !a.hasTypeOf():
		chosen.EventType = v.eventType
	case !a.guard("the Router's TypeOf", func() { chosen.EventType = a.typeOf(v.record) }):
		chosen.Err = errTypeOfPanicked
	}
	if v.record != nil && a.tenantOf != nil {
		name := func() { chosen.Tenant = contract.StorableText(strings.TrimSpace(a.tenantOf(v.record)), maxTenantBytes) }
		if !a.guard("the function given to WithTenants", name) {
			chosen.Err = errTenantOfPanicked
		}
	}
	route := a.router.find(chosen.EventType)
	if route != nil {
		chosen.Timeout = cmp.Or(route.Timeout, chosen.Timeout)
		chosen.Gate = a.gates[route]
		chosen.Batch = a.groupOf(route, record)
	}
	// Bad data must not pass for a message of no type, or take another route than TypeOf would choose.
	if v.bad != nil && a.router != nil && (route == nil && chosen.EventType == "" || v.record == nil && a.hasTypeOf()) {
		chosen.Err = v.bad
	}
	return chosen
}

func (a *Adapter) hasTypeOf() bool { return a.router != nil && a.router.TypeOf != nil }

// typeOf can panic, since it may call the application's code.
func (a *Adapter) typeOf(opened *contract.Record) string {
	if !a.hasTypeOf() {
		return opened.EventType()
	}
	return strings.TrimSpace(a.router.TypeOf(opened))
}
