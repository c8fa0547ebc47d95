package adapter

import (
	"cmp"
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
func (a *Adapter) route(record *contract.Record) delivery.Route {
	chosen := delivery.Route{Timeout: a.config.HandlerTimeout}
	hasTypeOf := a.router != nil && a.router.TypeOf != nil
	var opened *contract.Record
	if hasTypeOf || a.tenantOf != nil {
		opened = a.openedForRouting(record)
	}
	if opened == nil || !hasTypeOf {
		chosen.EventType = record.Headers.EventType()
	} else if !a.guard("the Router's TypeOf", func() { chosen.EventType = a.typeOf(opened) }) {
		chosen.Err = errTypeOfPanicked
	}
	if opened != nil && a.tenantOf != nil {
		name := func() { chosen.Tenant = contract.StorableText(strings.TrimSpace(a.tenantOf(opened)), maxTenantBytes) }
		if !a.guard("the function given to WithTenants", name) {
			chosen.Err = errTenantOfPanicked
		}
	}
	if route := a.router.find(chosen.EventType); route != nil {
		chosen.Timeout = cmp.Or(route.Timeout, chosen.Timeout)
		chosen.Gate = a.gates[route]
	}
	return chosen
}

// typeOf can panic, since it may call the application's code.
func (a *Adapter) typeOf(opened *contract.Record) string {
	if a.router == nil || a.router.TypeOf == nil {
		return opened.Headers.EventType()
	}
	return strings.TrimSpace(a.router.TypeOf(opened))
}
