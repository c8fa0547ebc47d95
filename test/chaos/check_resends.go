package chaos

import (
	"slices"

	"github.com/waybill-go/waybill/contract"
)

// checkResends wants a resend to leave a foreign topic alone, and not to fail. It
// may fail only as the replacement of a draft that the target has taken.
func (c *checker) checkResends(n int) {
	m := &c.Messages[n]
	if c.Foreign && m.Records > 1 {
		c.violate(ForeignWrite, n, "it was produced once, and the topic has it %d times", m.Records)
	}
	for _, row := range m.Attempts {
		mayFail := row.Attempt == 1 || m.got(Draft) && !slices.Contains(m.Redos, row.Attempt)
		if row.Status == contract.StatusDLQ && !mayFail {
			c.violate(StrayDeadLetter, n, "attempt %d is journalled as DLQ", row.Attempt)
		}
	}
}

// checkPayloads wants the payload beside COMPLETED to be one that the target got in
// the message's last step. The log's must also be the one that it was left with.
func (c *checker) checkPayloads(n int) {
	m := &c.Messages[n]
	for _, row := range m.Attempts {
		if row.completedWithPayload() && (int(row.Stored.Message) != n || !m.got(row.Stored.Revision)) {
			c.violate(FalseRecord, n, "attempt %d is COMPLETED beside %s, which the target never got", row.Attempt, row.Stored)
		}
	}
	if !m.completedWithPayload() {
		return
	}
	last, found := c.lastActedOn(m)
	switch left := (Payload{int32(n), last.Revision}); {
	case !found:
		c.violate(FalseRecord, n, "it is COMPLETED beside %s, and the target got no payload", m.Stored)
	case *m.Stored != left:
		c.violate(FalseRecord, n, "it is COMPLETED beside %s, and the target is left with %s", m.Stored, left)
	}
}

func (r Row) completedWithPayload() bool {
	return r.Status == contract.StatusCompleted && r.Stored != nil
}

// got reports whether the target took a revision in the message's last step.
func (m *Message) got(revision Revision) bool {
	return slices.ContainsFunc(m.Calls, func(call Call) bool {
		return call.accepted() && call.Step == m.lastStep() && call.Revision == revision
	})
}

// lastActedOn returns the last call of the last step that came under a new key. It
// passes over one that a fault caught on its way, as checkCallOrder does.
func (c *checker) lastActedOn(m *Message) (last Call, found bool) {
	var keys []uint8
	for _, call := range m.Calls {
		if !call.accepted() || call.Step != m.lastStep() || slices.Contains(keys, call.KeyAttempt) {
			continue
		}
		keys = append(keys, call.KeyAttempt)
		late := call.Asked < last.Asked && c.struck(call.Process, call.Asked, call.Arrived)
		if !late {
			last, found = call, true
		}
	}
	return last, found
}
