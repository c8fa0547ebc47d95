//go:build chaos

package chaos

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"log"
	"net/http"
	"os"
	"strconv"
	"testing"
	"time"

	"github.com/waybill-go/waybill/adapter"
)

// The variables that make the test binary a replica.
const (
	processVariable = "CHAOS_PROCESS"
	traceVariable   = "CHAOS_TRACE"
	targetVariable  = "CHAOS_TARGET"
)

const (
	parkAfter  = 500 * time.Millisecond
	flakyWait  = 20 * time.Millisecond
	parkedWait = parkAfter + 100*time.Millisecond
)

func TestMain(m *testing.M) {
	process, err := strconv.Atoi(os.Getenv(processVariable))
	if err != nil {
		os.Exit(m.Run())
	}
	trace, err := os.OpenFile(os.Getenv(traceVariable), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		log.Fatal(err)
	}
	adapter.Main(&handler{Process(process), trace, os.Getenv(targetVariable)})
}

// script is the start of a record's value.
type script struct {
	Message int32
	Fate    Fate
}

// note is an entry of a trace file.
type note struct {
	Message int32
	Event
}

// request is the body of a call to the target.
type request struct {
	Message int32
	Call
}

var wire = binary.LittleEndian

func encode[T script | note | request](value T) []byte {
	data, _ := binary.Append(nil, wire, &value) // all three have a fixed size
	return data
}

// handler plays each message's script. It notes what it does with unbuffered
// writes, which outlive a kill -9.
type handler struct {
	process Process
	trace   *os.File
	target  string
}

var errScripted = errors.New("the script says to fail")

func (h *handler) Handle(ctx context.Context, m *adapter.Message) error {
	var s script
	if _, err := binary.Decode(m.Payload, wire, &s); err != nil || m.ID != messageID(int(s.Message)) {
		log.Fatalf("message %s has a payload that is not its own", m.ID)
	}
	run := note{s.Message, Event{Attempt: uint8(m.Attempt), Try: uint8(m.Try), Process: h.process, Began: Now()}}
	h.write(run, Started)
	if err := h.step(ctx, m, run, 0); err != nil {
		return err
	}
	var verdict error
	switch {
	case s.Fate == Flaky && m.Try == 1:
		return adapter.RetryAfter(flakyWait, errScripted)
	case s.Fate == Parked && m.Try == 1:
		return adapter.RetryAfter(parkedWait, errScripted)
	case s.Fate == Poison, s.Fate == Mended && m.Attempt == 1:
		verdict = adapter.Permanent(errScripted)
	case s.Fate == HandedOff, s.Fate == HandoffFails:
		verdict = adapter.Handoff(adapter.Job{})
	case s.Fate.steps() > 1:
		if err := h.step(ctx, m, run, 1); err != nil {
			return err
		}
	}
	h.write(run, Finished)
	return verdict
}

func (h *handler) step(ctx context.Context, m *adapter.Message, run note, step uint8) error {
	run.Step, run.Began = step, Now()
	called := false
	err := m.Step(ctx, strconv.Itoa(int(step)), h.target, func(ctx context.Context, s adapter.Step) error {
		called = true
		body := encode(request{run.Message, Call{Process: h.process, Step: step, Asked: run.Began}})
		post, err := http.NewRequestWithContext(ctx, http.MethodPost, h.target, bytes.NewReader(body))
		if err != nil {
			return err
		}
		response, err := s.Do(post)
		if err != nil {
			return err
		}
		return response.Body.Close()
	})
	if err == nil && called {
		h.write(run, Recorded)
	}
	return err
}

func (h *handler) write(n note, kind EventKind) {
	n.Kind, n.At = kind, Now()
	if _, err := h.trace.Write(encode(n)); err != nil {
		log.Fatal(err)
	}
}
