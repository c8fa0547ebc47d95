package delivery

import "github.com/waybill-go/waybill/contract"

// Intake is what happens to a record before it is a message. Either function may be nil, and neither panics.
type Intake struct {
	// Filter reports whether the record is for this integration.
	Filter func(*contract.Record) bool
	// MessageID is the integration's rule for ids. It returns "" where that does not apply.
	MessageID func(*contract.Record) (string, error)
}

// Identify adds the header with the id to a record that has none, if the rule gives one. Every
// copy of the record then bears the id, even if the rule changes. An error dead-letters the record.
func (i Intake) Identify(r *contract.Record) error {
	if i.MessageID == nil || !r.LacksID() {
		return nil
	}
	id, err := i.MessageID(r)
	if id != "" {
		r.SetID(id)
	}
	return err
}
