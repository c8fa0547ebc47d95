package engine

import (
	"github.com/waybill-go/waybill/internal/runtime/brake"
	"github.com/waybill-go/waybill/internal/runtime/delivery"
	"github.com/waybill-go/waybill/journal/model"
)

// isBraked asks the brake before the handler runs, and settles the message if it is to wait.
// Each of the handler's steps asks again.
func (e *Engine) isBraked(m *message) bool {
	hold := e.askBrake(m)
	if hold != nil {
		e.settle(m, delivery.Brake(hold))
	}
	return hold != nil
}

func (e *Engine) askBrake(m *message) *brake.Hold {
	t := &m.Ticket
	if e.config.BrakePatience > 0 {
		t.Brake = e.brake
	}
	t.ID, t.Attempt = string(m.ID), m.Envelope.Attempt
	t.Tenant, t.EventType = m.Route.Tenant, m.EventType
	return t.Admit(brake.Call{})
}

// waitForBrake keeps the message in memory, so that in an outage of everything the backlog
// stays in Kafka. It parks one that takes up room which other messages could use.
func (e *Engine) waitForBrake(m *message, v delivery.Verdict) {
	if m.position != nil || e.isInTheWay(m, v.Hold) {
		e.submit(m, v, model.WaitRetrying)
		return
	}
	p := m.partition // m may be running again as soon as it waits
	m.waitsFor.Store(&wait{what: "waits for the brake, which is engaged for " + v.Hold.Target})
	m.hasWaited = true
	m.Ticket.Wait(v.Hold, m)
	e.dropWaitingIfHalted(p)
}

// isInTheWay is never true of a record that keeps its partition's order for lack of a key,
// since parking would give up that order. hold may be nil.
func (e *Engine) isInTheWay(m *message, hold *brake.Hold) bool {
	return hold != nil && hold.Bypassed && m.queue == m.scheduled.Lane.lane && e.isCrowded()
}

// isCrowded reports whether messages that wait for the brake or the DLQ should be parked. Polling slows
// down at half of the buffer.
func (e *Engine) isCrowded() bool { return e.canPark() && e.buffer.Used() > e.buffer.Budget()/4 }

// Sleep and Wake make a message a brake.Sleeper.

func (m *message) Sleep() { m.partition.engine.scheduler.Sleep(&m.scheduled) }

func (m *message) Wake() bool { return m.partition.engine.scheduler.Wake(&m.scheduled) }
