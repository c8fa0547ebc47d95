// Package adaptertest runs a handler in memory, through the same routing, retry
// and step logic as a running adapter, with no broker, no database and no waits.
//
// It makes one call of a handler at a time. What happens between messages, such as held
// keys and the brake, is not part of it.
package adaptertest

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"log/slog"
	"time"

	"github.com/google/uuid"

	"github.com/waybill-go/waybill/adapter"
	"github.com/waybill-go/waybill/contract"
	"github.com/waybill-go/waybill/internal/payloadcrypt"
	"github.com/waybill-go/waybill/internal/runtime/delivery"
	"github.com/waybill-go/waybill/journal/model"
)

// Message is a record to deliver.
type Message struct {
	// ID defaults to a new one. Deliver an id twice to test a redelivery. With
	// another payload it is a conflict, and is dead-lettered under an id of its own.
	ID   string
	Type string
	Key  string
	// Topic defaults to "test".
	Topic string
	// Timestamp defaults to now.
	Timestamp time.Time
	// Payload is nil in a tombstone. It is encrypted on its way, as by a producer, if the Config has keys.
	Payload []byte
	Headers contract.Headers
}

// Outcome is how a delivery ended.
type Outcome string

// The outcomes.
const (
	Completed    = Outcome(delivery.Completed)
	Discarded    = Outcome(delivery.Discarded)
	DeadLettered = Outcome(delivery.DeadLettered)
	HandedOff    = Outcome(delivery.HandedOff)
	Unsupported  = Outcome(delivery.Unsupported)
	Duplicate    = Outcome(delivery.Duplicate)
	// Snoozed ends a delivery too, with the wait as the last of its Waits. Deliver the id again to wake it.
	Snoozed = Outcome(delivery.Snoozed)
	// Stalled means that the message would go on waiting, for trouble that uses up no try,
	// such as a missing marker table or a registry that is down. Reason names it.
	Stalled = Outcome(delivery.Retry)
	// Filtered means that the integration's filter passed over the record.
	Filtered Outcome = "filtered"
	// Interrupted means that the context ended, as it does in a stop. No try is used up.
	Interrupted = Outcome(delivery.Abandoned)
)

// maxDelays is how many tries that are not used up make a delivery [Stalled].
const maxDelays = 10

// Result is what the journal would show of a delivery.
type Result struct {
	ID      string
	Attempt int
	Outcome Outcome
	// Err is the handler's last error, and Reason its text as it is journalled.
	Err    error
	Reason string
	Tries  int
	// Waits are the pauses that would have come between the tries.
	Waits []time.Duration
	Steps []contract.StepEntry
	// Tags are those of all tries, in the order in which they were first given.
	Tags []contract.Tag
	// ErrorBodies has what each failed step last kept, by step id: see [adapter.Step.KeepErrorBody].
	// Payload capture and encryption have no bearing on them here.
	ErrorBodies map[string]string
	// Published is what its steps published, in order.
	Published []Published
}

// Trail lists the steps for a comparison at a glance, such as "erp FAILED", "erp DELIVERED".
func (r Result) Trail() []string {
	var trail []string
	for _, step := range r.Steps {
		trail = append(trail, step.Step+" "+string(step.Status))
	}
	return trail
}

// Harness is an integration in memory. It is not safe for concurrent use.
type Harness struct {
	plan     *delivery.Plan
	ledger   *ledger
	outbox   outbox
	messages map[string]*history
	offset   int64
}

type history struct {
	record   contract.Record
	envelope contract.Envelope
	shared   delivery.Shared
}

// New makes a Harness from what [adapter.New] takes. The zero Config will do:
// it needs no name and no connection settings. New panics on bad settings.
func New(config adapter.Config, handler adapter.Handler, opts ...adapter.Option) *Harness {
	config.Name = cmp.Or(config.Name, "test")
	config.Kafka = adapter.KafkaConfig{BootstrapServers: []string{"127.0.0.1:9092"}} // never dialled
	config.Postgres = adapter.PostgresConfig{ConnectionString: "postgres://test@127.0.0.1/test"}
	quiet := []adapter.Option{adapter.WithLogger(slog.New(slog.DiscardHandler))}
	a, err := adapter.New(config, handler, append(quiet, opts...)...)
	if err != nil {
		panic("adaptertest: " + err.Error())
	}
	h := &Harness{plan: delivery.PlanOf(a), ledger: &ledger{faults: map[string][]error{}, errorBodies: map[model.ID]map[string]string{}}, messages: map[string]*history{}}
	// A name of its own keeps it from the markers that other tests have left in a database.
	h.ledger.tenure = delivery.NewTenure("adaptertest-"+uuid.NewString(), "", 0)
	h.plan.Intercept = h.ledger.nextFault
	h.outbox.keys, _ = payloadcrypt.Load(config.EncryptionKeys, config.EncryptionKeysFile) // adapter.New has checked them
	h.plan.Publish = h.outbox.publish
	return h
}

// FailStep makes the next calls of a step fail with these errors, one each,
// without running the step's function.
func (h *Harness) FailStep(id string, failures ...error) {
	h.ledger.faults[id] = append(h.ledger.faults[id], failures...)
}

// Deliver handles a message through all of its tries.
func (h *Harness) Deliver(ctx context.Context, m Message) Result { return h.DeliverAll(ctx, m)[0] }

// DeliverAll handles messages that arrive together, and returns their results in the same order.
// A batch handler gets as many at once as its limits allow.
func (h *Harness) DeliverAll(ctx context.Context, messages ...Message) []Result {
	all := make([]*pending, len(messages))
	for i, m := range messages {
		all[i] = h.receive(ctx, m)
	}
	h.run(ctx, all)
	results := make([]Result, len(all))
	for i, p := range all {
		results[i] = p.result
	}
	return results
}

func (h *Harness) receive(ctx context.Context, m Message) *pending {
	record := contract.Record{Timestamp: cmp.Or(m.Timestamp, time.Now()), Value: m.Payload, Headers: m.Headers.Without()}
	if m.Key != "" {
		record.Key = []byte(m.Key)
	}
	if keys := h.outbox.keys; keys != nil && !contract.IsSealed(m.Payload) {
		m.ID = cmp.Or(m.ID, m.Headers.Text(contract.HeaderMessageID), uuid.NewString())
		record.Value = keys.Seal(m.ID, m.Payload)
	}
	if m.ID != "" {
		record.Headers = record.Headers.With(contract.HeaderMessageID, m.ID)
	}
	if m.Type != "" {
		record.Headers = record.Headers.With(contract.HeaderEventType, m.Type)
	}
	record.Topic = cmp.Or(m.Topic, "test")
	if h.plan.Filter != nil && !h.plan.Filter(&record) {
		return &pending{result: Result{Outcome: Filtered}}
	}
	return h.admit(ctx, record, nil)
}

// Resend handles a delivered message again as its next attempt, as an operator
// would have it. Delivered steps are skipped, but for those named in redo. It
// panics on an id that was never delivered.
func (h *Harness) Resend(ctx context.Context, id string, redo ...string) Result {
	earlier := h.messages[id]
	if earlier == nil {
		panic(fmt.Sprintf("adaptertest: no message with the id %q was delivered", id))
	}
	envelope, record := earlier.envelope, earlier.record
	envelope.Attempt, envelope.RedoSteps = envelope.Attempt+1, redo
	record.Headers = contract.ResendHeaders(envelope, record.Headers)
	record.Timestamp = time.Now()
	p := h.admit(ctx, record, &model.Known{Resend: &model.AuditedResend{Redo: true}})
	h.run(ctx, []*pending{p})
	return p.result
}

// substance is what the journal compares of two payloads.
func (h *Harness) substance(id string, value []byte) []byte {
	if payload, err := h.outbox.keys.OpenResent(id, value); err == nil {
		value = payload
	}
	return contract.Substance(id, value)
}

func (h *Harness) admit(ctx context.Context, record contract.Record, known *model.Known) *pending {
	record.Position = contract.Position{Topic: record.Topic, Offset: h.offset}
	h.offset++
	p := &pending{}
	d := &p.Delivery
	route := h.plan.Route(ctx, &record, known == nil)
	switch {
	case route.Pending != nil:
		return &pending{result: Result{Outcome: Stalled, Err: route.Pending, Reason: contract.ErrorText(route.Pending.Error())}}
	case route.Filtered:
		return &pending{result: Result{Outcome: Filtered}}
	}
	route.Identify(&record)
	d.Init(h.plan, record.Clone(), route)
	d.Digest.Sum = sha256.Sum256(h.substance(string(d.ID), record.Value))
	past := cmp.Or(h.messages[string(d.ID)], &history{})
	d.Shared = &past.shared
	if known == nil && past.envelope.Attempt > 0 && !bytes.Equal(h.substance(string(d.ID), past.record.Value), h.substance(string(d.ID), record.Value)) {
		d.Resume(h.plan.Integration, model.ID(contract.ConflictID(h.plan.Integration, string(d.ID), &d.Record)), d.Envelope.Attempt)
		past = &history{}
	}
	if d.Envelope.Attempt >= past.envelope.Attempt {
		past.record, past.envelope = d.Record, d.Envelope
	}
	h.messages[string(d.ID)], d.Store, d.Known = past, h.ledger, known
	d.Notify(delivery.EventReceived, "")
	p.group = d.Route.Batch
	return p
}
