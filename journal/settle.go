package journal

import (
	"github.com/google/uuid"

	"github.com/waybill-go/waybill/contract"
)

// Settlement is an operator's end to an attempt, or to its wait. The message must have been
// locked with [Change.LockWithQueues], and must not be taken.
type Settlement struct {
	MessageID string
	Attempt   int32
	// Slot is the place in a queue that the message gives up, if it has one.
	Slot *Slot
	// Verdict keeps the message in its slot, for the owner to dead-letter it with
	// this text.
	Verdict string
	// DueNow keeps a retrying message in its slot, and ends its wait.
	DueNow bool
	// Status and Error replace those of the contract's rows that are neither
	// COMPLETED nor DLQ. An empty Status leaves the rows alone.
	Status contract.Status
	Error  string

	Mark       Mark
	MarkReason string
}

func (s Settlement) slot() Slot {
	if s.Slot == nil {
		return Slot{PartitionID: -1}
	}
	return *s.Slot
}

var settlementColumns = []column[Settlement]{
	textColumn("message_id", func(s Settlement) string { return s.MessageID }),
	intColumn("attempt", func(s Settlement) int32 { return s.Attempt }),
	intColumn("partition_id", func(s Settlement) int32 { return s.slot().PartitionID }),
	uuidColumn("lane", func(s Settlement) uuid.UUID { return s.slot().Lane }),
	intColumn("seq", func(s Settlement) int64 { return s.slot().Seq }),
	textColumn("verdict", func(s Settlement) string { return s.Verdict }),
	boolColumn("due_now", func(s Settlement) bool { return s.DueNow }),
	textColumn("status", func(s Settlement) string { return string(s.Status) }),
	textColumn("error", func(s Settlement) string { return s.Error }),
	textColumn("mark", func(s Settlement) string { return string(s.Mark) }),
	textColumn("mark_reason", func(s Settlement) string { return s.MarkReason }),
}

// Settle writes the settlements, and has the owners look at their queues.
func (c *Change) Settle(settlements []Settlement) error {
	if len(settlements) == 0 {
		return nil
	}
	const (
		sameSlot = `(t.partition_id, t.lane, t.seq) = (given.partition_id, given.lane, given.seq)`
		open     = `given.status <> '' AND t.status || '' IN ('RECEIVED', 'FAILED')`
	)
	s := newStatement()
	s.with("given", `SELECT * FROM %s`, table(s, settlements, settlementColumns))
	s.with("vacated", `DELETE FROM waybill_waiting t USING given WHERE %s AND given.verdict = '' AND NOT given.due_now`, sameSlot)
	s.with("hurried", `UPDATE waybill_waiting t SET due_at = now() FROM given WHERE %s AND given.due_now`, sameSlot)
	s.with("condemned", `
		UPDATE waybill_waiting t SET state = 'queued', due_at = NULL, verdict = given.verdict
		FROM given WHERE %s AND given.verdict <> ''`, sameSlot)
	s.with("woken", `UPDATE waybill_hold SET due_at = now() WHERE (partition_id, lane) IN (SELECT partition_id, lane FROM given)`)
	s.with("marks", `
		INSERT INTO waybill_mark (message_id, attempt, mark, integration, reason)
		SELECT message_id, attempt, mark, %s, nullif(mark_reason, '') FROM given WHERE mark <> '' ON CONFLICT DO NOTHING`,
		s.text(c.integration))
	s.with("attempts", `
		UPDATE bip_message_attempt t SET status = given.status, error = nullif(given.error, ''), occurred_at = now()
		FROM given WHERE (t.message_id, t.attempt) = (given.message_id, given.attempt) AND %s RETURNING 1`, open)
	err := c.run(s, `
		UPDATE bip_message_log t SET status = given.status, error = nullif(given.error, ''), updated_at = now()
		FROM given WHERE (t.message_id, t.last_attempt) = (given.message_id, given.attempt) AND `+open+`
			AND (SELECT count(*) FROM attempts) >= 0`)
	if err != nil {
		return err
	}
	ids := make([]string, len(settlements))
	for i, settlement := range settlements {
		ids[i] = settlement.MessageID
	}
	return c.retally(ids)
}
