//go:build chaos

package chaos

import (
	"encoding/binary"
	"os"
	"slices"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/require"

	"github.com/waybill-go/waybill/contract"
)

// gather collects every account of a run whose replicas have stopped.
func (r *run) gather() *History {
	h := &History{Messages: make([]Message, r.load.count()), Faults: r.faults, Concurrency: concurrency}
	h.TargetOutages = r.dealt(targetOutage)
	for n := range h.Messages {
		m := &h.Messages[n]
		m.Key, m.Fate = n%keys, r.load.fate(n)
		m.Skipped, m.SkipAsked = r.operator.skips[n]
	}
	r.target.Close() // which waits for its handlers
	for _, got := range r.target.requests {
		m := &h.Messages[got.Message]
		m.Calls = append(m.Calls, got.Call)
	}
	for p := Process(1); p <= r.fleet.started; p++ {
		r.readTrace(h, p)
	}
	r.readStore(h)
	for _, letter := range r.kafka.Read(r.dlq(), int(r.kafka.Count(r.dlq()))) {
		r.message(h, string(letter.Key)).DeadLetters++
	}
	return h
}

func (r *run) message(h *History, id string) *Message {
	n, err := messageNumber(id)
	if err != nil || n >= len(h.Messages) {
		r.t.Fatalf("no message %q was produced", id)
	}
	return &h.Messages[n]
}

func (r *run) readTrace(h *History, p Process) {
	data, err := os.ReadFile(r.fleet.file(p, "trace"))
	require.NoError(r.t, err)
	notes := make([]note, len(data)/binary.Size(note{})) // a kill can cut the last one short
	_, err = binary.Decode(data, wire, notes)
	require.NoError(r.t, err)
	for _, n := range notes {
		m := &h.Messages[n.Message]
		m.Events = append(m.Events, n.Event)
	}
}

func (r *run) readStore(h *History) {
	db := r.connect()
	var id string
	var status contract.Status
	var stored bool
	rows, _ := db.Query(r.t.Context(), `SELECT message_id, status, payload_bytes IS NOT NULL FROM bip_message_log`)
	_, err := pgx.ForEachRow(rows, []any{&id, &status, &stored}, func() error {
		if r.message(h, id).Status = status; stored && r.captureOff {
			r.t.Fatalf("capture is off, and the payload of %s is stored", id)
		}
		return nil
	})
	require.NoError(r.t, err)
	rows, _ = db.Query(r.t.Context(), `SELECT message_id FROM bip_step_outcome WHERE status = 'DELIVERED'`)
	_, err = pgx.ForEachRow(rows, []any{&id}, func() error {
		r.message(h, id).Delivered++
		return nil
	})
	require.NoError(r.t, err)
}

// count returns how many messages match.
func (h *History) count(matches func(*Message) bool) (count int) {
	for n := range h.Messages {
		if matches(&h.Messages[n]) {
			count++
		}
	}
	return count
}

func (m *Message) wasRefused() bool {
	return slices.ContainsFunc(m.Calls, func(c Call) bool { return c.Refused })
}
