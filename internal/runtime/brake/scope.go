package brake

import (
	"fmt"
	"strings"

	"github.com/waybill-go/waybill/contract"
)

const maxTargetBytes = 200

// Call is a step. The zero Call stands for the handler's code outside steps.
type Call struct{ Step, Endpoint string }

// scope names a circuit.
type scope struct {
	inSteps bool
	// target is empty for all steps, and for the handler's own code.
	target string
	// At most one of these is set. subject is a step id or an event type.
	tenant, subject string
}

// scopeOf returns the narrowest scope of a message's call.
func scopeOf(t *Ticket, call Call) scope {
	s := scope{tenant: t.Tenant, subject: t.EventType}
	if call != (Call{}) {
		s.inSteps = true
		s.target = targetOf(call.Endpoint)
		s.subject = call.Step
	}
	if s.tenant != "" {
		s.subject = ""
	}
	return s
}

// wider reports false for a root of the tree.
func (s scope) wider() (scope, bool) {
	if s.tenant != "" || s.subject != "" {
		return scope{inSteps: s.inSteps, target: s.target}, true
	}
	return scope{inSteps: s.inSteps}, s.target != ""
}

// targetOf cuts an endpoint down to its scheme, host and port. Of an endpoint that is no
// URL, it keeps the first word or segment.
func targetOf(endpoint string) string {
	endpoint = strings.TrimSpace(contract.MaskEndpoint(endpoint))
	host := len(endpoint) - len(strings.TrimLeft(endpoint, "/"))
	if i := strings.Index(endpoint, "://"); i >= 0 {
		host = i + len("://")
	}
	if end := strings.IndexAny(endpoint[host:], "/?# \t\r\n"); end > 0 {
		endpoint = endpoint[:host+end]
	}
	if at := strings.LastIndexByte(endpoint, '@'); host > 0 && at > host {
		endpoint = endpoint[:host] + endpoint[at+1:]
	}
	return strings.ToLower(endpoint)
}

// String is for operators.
func (s scope) String() string {
	place := "the handler"
	switch {
	case s.target != "":
		place = contract.StorableText(s.target, maxTargetBytes)
	case s.inSteps:
		place = "all targets"
	}
	switch {
	case s.tenant != "":
		return fmt.Sprintf("tenant %.100q at %s", s.tenant, place)
	case s.subject != "" && s.inSteps:
		return fmt.Sprintf("step %.100q at %s", s.subject, place)
	case s.subject != "":
		return fmt.Sprintf("the handler of %.100q", s.subject)
	}
	return place
}
