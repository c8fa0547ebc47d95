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
	"strings"
	"testing"
	"time"

	"github.com/waybill-go/waybill/adapter"
)

// The variables that make the test binary a replica.
const (
	processVariable = "CHAOS_PROCESS"
	traceVariable   = "CHAOS_TRACE"
	targetVariable  = "CHAOS_TARGET"
	linksVariable   = "CHAOS_TARGET_LINKS"
)

const (
	parkAfter  = 500 * time.Millisecond
	flakyWait  = 20 * time.Millisecond
	parkedWait = parkAfter + 100*time.Millisecond
	// draftWait keeps a draft's handler running after its steps, to be superseded then.
	draftWait = 400 * time.Millisecond
	// linkTimeout bounds a call through a link that may go silent.
	linkTimeout = 3 * time.Second
)

func TestMain(m *testing.M) {
	process, err := strconv.Atoi(os.Getenv(processVariable))
	if err != nil {
		os.Exit(m.Run())
	}
	if kind := sinkKind(os.Getenv(sinkVariable)); kind != "" {
		adapter.Main(newBookkeeper(Process(process), kind, os.Getenv(sinkDatabaseVariable)))
		return
	}
	trace, err := os.OpenFile(os.Getenv(traceVariable), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		log.Fatal(err)
	}
	adapter.Main(&handler{Process(process), trace, os.Getenv(targetVariable), strings.Fields(os.Getenv(linksVariable))})
}

// script is the start of a record's value.
type script struct {
	Payload
	Fate Fate
	// Named is the message whose id it has: itself, unless its fate is Reused.
	Named int32
}

func readScript(value []byte) (s script, err error) {
	_, err = binary.Decode(value, wire, &s)
	return s, err
}

// value returns the whole of a record's value.
func (s script) value() []byte {
	value := make([]byte, payloadBytes)
	copy(value, encode(s))
	return value
}

// note is an entry of a trace file.
type note struct {
	Message int32
	Event
}

// request is the body of a call to the target.
type request struct {
	Message int32
	// Invalid makes the target reject it.
	Invalid bool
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
	// links, if there are any, are the URLs that messages take turns to reach the target by.
	links []string
}

var (
	errScripted = errors.New("the script says to fail")
	errForBulk  = errors.New("the script says to wait for a bulk job")
)

func (h *handler) Handle(ctx context.Context, m *adapter.Message) error {
	s, err := readScript(m.Payload)
	if err != nil || producersID(m.ID) != messageID(int(s.Named)) {
		log.Fatalf("message %s has a payload that is not its own", m.ID)
	}
	run := note{s.Message, Event{Attempt: uint8(m.Attempt), Try: uint8(m.Try), Process: h.process, Began: Now()}}
	h.write(run, Started)
	if err := h.step(ctx, m, s, run, 0); err != nil {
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
	case s.Fate == MendedInBulk && m.Attempt == 1:
		verdict = adapter.Permanent(errForBulk)
	case s.Fate == HandedOff, s.Fate == HandoffFails:
		verdict = adapter.Handoff(adapter.Job{})
	case s.Fate.steps() > 1:
		verdict = h.step(ctx, m, s, run, 1)
		if verdict != nil && !isRejection(verdict) {
			return verdict
		}
	}
	if s.Revision == Draft {
		time.Sleep(draftWait)
	}
	h.write(run, Finished)
	return verdict
}

func isRejection(err error) bool {
	answer, ok := errors.AsType[*adapter.StatusError](err)
	return ok && answer.StatusCode == http.StatusUnprocessableEntity
}

func (h *handler) step(ctx context.Context, m *adapter.Message, played script, run note, step uint8) error {
	run.Step, run.Began = step, Now()
	called := false
	err := m.Step(ctx, strconv.Itoa(int(step)), h.target, func(ctx context.Context, s adapter.Step) error {
		called = true
		invalid := step == 1 && played.Fate.corrected() && played.Revision == Original
		call := Call{Process: h.process, Step: step, Attempt: run.Attempt, Revision: played.Revision, Asked: run.Began}
		body := encode(request{run.Message, invalid, call})
		url := h.target
		if len(h.links) > 0 {
			url = h.links[int(run.Message)%len(h.links)]
			limited, cancel := context.WithTimeout(ctx, linkTimeout)
			defer cancel()
			ctx = limited
		}
		post, err := http.NewRequestWithContext(ctx, http.MethodPost, url, bytes.NewReader(body))
		if err != nil {
			return err
		}
		response, err := s.Do(post)
		if errors.Is(err, context.DeadlineExceeded) {
			h.write(run, Unanswered)
		}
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
