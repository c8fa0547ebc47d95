package certify

import (
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/waybill-go/waybill/schemas"
)

// A message is a record that a scenario can send, more than once if it likes,
// and the script for its handler.
type message struct {
	id string
	kgo.Record
	*script
}

// refusal is the text with which a failing handler fails.
const refusal = "the target said no"

// message makes a record for partition 0 with an id, a key and a payload of its
// own. Its handler succeeds without steps.
func (t *trial) message() *message {
	return t.messageWith(fmt.Appendf(nil, `{"order": %q}`, unique()))
}

func (t *trial) messageWith(payload []byte) *message {
	m := &message{id: "m-" + unique()}
	m.Record = kgo.Record{Topic: t.input, Key: []byte("k-" + unique()), Value: payload}
	m.script = t.target.newScript(m.id, payload)
	return m.with("x-bip-message-id", m.id)
}

// failing makes a message whose handler always fails.
func (t *trial) failing() *message {
	m := t.message()
	m.failHandler(always, fail, refusal)
	return m
}

// with sets a header, in place of any with exactly that name.
func (m *message) with(name, value string) *message {
	return m.without(name).also(name, value)
}

// also adds a header after the others.
func (m *message) also(name, value string) *message {
	m.Headers = append(m.Headers, kgo.RecordHeader{Key: name, Value: []byte(value)})
	return m
}

func (m *message) without(name string) *message {
	m.Headers = slices.DeleteFunc(slices.Clone(m.Headers), func(h kgo.RecordHeader) bool { return h.Key == name })
	return m
}

// withEnvelope sets every optional envelope header except the attempt.
func (m *message) withEnvelope() *message {
	return m.with("x-bip-correlation-id", "order-17").with("x-bip-content-type", "application/json").
		with("x-bip-source-system", "shop").with("x-bip-target-system", "erp").with("x-bip-schema-version", "4")
}

// send produces a copy of the message, and returns it with its offset.
func (t *trial) send(m *message) *kgo.Record {
	record := m.Record
	t.must(t.testbed.kafka.ProduceSync(t.ctx, &record).FirstErr(), "produce a record")
	return &record
}

// awaitCommit waits until the adapter has committed the records' offsets. Everything
// that it has to do for them must be done by then, so a scenario can look at once.
func (t *trial) awaitCommit(records ...*kgo.Record) {
	for _, record := range records {
		t.waitFor("the record's offset is committed", func() bool { return t.committed(record) })
	}
}

// deliver sends the messages and waits until the adapter is done with them.
func (t *trial) deliver(messages ...*message) {
	var records []*kgo.Record
	for _, m := range messages {
		records = append(records, t.send(m))
	}
	t.awaitCommit(records...)
}

// awaitCall waits for the first call of a step, or of the handler.
func (t *trial) awaitCall(m *message, step string) {
	what := "step " + step + " is called"
	if step == handler {
		what = "the handler is called"
	}
	t.waitFor(what, func() bool { return m.count(step) > 0 })
}

// checkStatus checks the status of a message's log row and of its last attempt.
func (t *trial) checkStatus(id, status string) {
	for _, row := range t.rows(id) {
		t.equal(row.column("status"), status, row.Status)
	}
}

// deadLetter returns a message's only DLQ record, checked against the schema.
func (t *trial) deadLetter(id string) (*kgo.Record, headers) {
	record := one(t, "DLQ records", t.records(t.dlq, id))
	h := headersOf(record)
	t.headersConform("DLQ headers", schemas.DLQHeaders, h)
	return record, h
}

// inTransaction produces a message in a transaction of its own.
func (t *trial) inTransaction(m *message, end kgo.TransactionEndTry) {
	client, err := newKafkaClient(t.testbed.brokers, kgo.TransactionalID(t.app+"-"+unique()))
	t.must(err, "make a transactional producer")
	defer client.Close()
	record := m.Record
	t.must(client.BeginTransaction(), "begin a transaction")
	t.must(client.ProduceSync(t.ctx, &record).FirstErr(), "produce in a transaction")
	t.must(client.EndTransaction(t.ctx, end), "end a transaction")
}
