package e2e_test

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"slices"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/require"

	"github.com/waybill-go/waybill/adapter"
	"github.com/waybill-go/waybill/contract"
	"github.com/waybill-go/waybill/internal/testkit/testenv"
)

// script is what the handler does with one attempt of a message.
type script int

const (
	completes script = iota
	isRefused
	handsOff
	retriesInAnHour // and then completes
	scripts
)

type modelMessage struct {
	id      string
	attempt int
	tries   int
	script  script
	status  contract.Status
	// state is that of its row in the key's queue, or "" if it has none.
	state string
}

// modelKey is the state machine of docs/recovery.md for one key.
type modelKey struct {
	name     string
	holdsKey bool
	all      []*modelMessage
	queue    []*modelMessage
	calls    []string
}

// run works through the queue until something holds the key.
func (k *modelKey) run() {
	for len(k.queue) > 0 && k.queue[0].state == "queued" {
		m := k.queue[0]
		m.tries++
		k.calls = append(k.calls, fmt.Sprint(m.id, " attempt ", m.attempt, " try ", m.tries))
		switch {
		case m.script == isRefused:
			k.deadLetter(m)
		case m.script == handsOff:
			m.state = "handoff"
		case m.script == retriesInAnHour && m.tries == 1:
			m.state = "retrying"
		default:
			k.leave(m, contract.StatusCompleted)
		}
	}
}

func (k *modelKey) deadLetter(m *modelMessage) {
	if m.status, m.state = contract.StatusDLQ, "failed"; !k.holdsKey {
		k.leave(m, contract.StatusDLQ)
	}
}

func (k *modelKey) leave(m *modelMessage, status contract.Status) {
	m.status, m.state = status, ""
	k.queue = slices.DeleteFunc(k.queue, func(other *modelMessage) bool { return other == m })
}

// arrive starts a message's next attempt. One that holds the key keeps its place.
func (k *modelKey) arrive(m *modelMessage, s script) {
	if m.state == "" {
		k.queue = append(k.queue, m)
	}
	m.attempt++
	m.tries, m.script, m.status, m.state = 0, s, contract.StatusReceived, "queued"
}

// modelRun drives a real integration and the model with the same random history.
type modelRun struct {
	*world
	random  *rand.Rand
	replica *replica
	keys    []*modelKey

	mu      sync.Mutex
	scripts map[string]script
	calls   map[string][]string
}

func (r *modelRun) handle(_ context.Context, m *adapter.Message) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.calls[string(m.Key)] = append(r.calls[string(m.Key)], fmt.Sprint(string(m.Payload), " attempt ", m.Attempt, " try ", m.Try))
	switch s := r.scripts[fmt.Sprint(m.ID, " ", m.Attempt)]; {
	case s == isRefused:
		return errRefused
	case s == handsOff:
		return adapter.Handoff(adapter.Job{})
	case s == retriesInAnHour && m.Try == 1:
		return adapter.RetryAfter(time.Hour, errDown)
	}
	return nil
}

// arrive draws a script for the message's next attempt. Half of them complete.
func (r *modelRun) arrive(k *modelKey, m *modelMessage) {
	k.arrive(m, max(0, script(r.random.IntN(int(2*scripts-2)))-scripts+2))
	r.mu.Lock()
	defer r.mu.Unlock()
	r.scripts[fmt.Sprint(m.id, " ", m.attempt)] = m.script
}

// operateOn does one thing that an operator can do to the key as it stands.
func (r *modelRun) operateOn(k *modelKey) {
	if len(k.all) == 0 {
		return
	}
	m := k.all[r.random.IntN(len(k.all))]
	if len(k.queue) > 0 && r.random.IntN(4) > 0 {
		m = k.queue[r.random.IntN(2)*r.random.IntN(len(k.queue))]
	}
	switch choice := r.random.IntN(4); {
	case m.state == "handoff" && choice == 0:
		r.replica.operate("messages/"+m.id+"/handoff/complete", "")
		k.leave(m, contract.StatusCompleted)
	case m.state == "handoff" && choice == 1:
		r.replica.operate("messages/"+m.id+"/handoff/fail", `{"reason": "the job failed"}`)
		k.deadLetter(m)
	case m.state == "queued" || m.state != "" && choice == 2:
		r.replica.operate("messages/"+m.id+"/skip", "")
		k.leave(m, cmp.Or(map[string]contract.Status{"failed": contract.StatusDLQ}[m.state], contract.StatusFailed))
	case m.state != "" || r.config.PayloadMode == "":
		r.arrive(k, m)
		r.replica.resend(m.id, "")
	}
}

// round changes every key at once, so that arrivals race with the queues that
// operators release, and with a restart.
func (r *modelRun) round() {
	integration, event := "integrations/"+r.name, r.random.IntN(8)
	if event == 0 {
		r.replica.operate(integration+"/pause", "")
		r.replica.waitMetric("waybill_paused", 1)
		r.replica.operate(integration+"/drain", "")
		r.replica.operate(integration+"/resume", "")
	}
	for _, k := range r.keys {
		if event != 0 {
			r.operateOn(k)
		} else if len(k.queue) > 0 && k.queue[0].state == "retrying" {
			k.queue[0].state = "queued"
		}
		for range r.random.IntN(3) {
			m := &modelMessage{id: k.name + "-" + strconv.Itoa(len(k.all))}
			k.all = append(k.all, m)
			r.arrive(k, m)
			r.produce(record(k.name, m.id))
		}
		k.run()
	}
	if event == 1 {
		r.replica.stop()
		r.replica = r.start(r.handle)
	}
}

// settle waits until the journal and the handler's calls are as the model has them.
func (r *modelRun) settle() {
	var want, got []string
	wantCalls := map[string][]string{}
	for _, k := range r.keys {
		for _, m := range k.all {
			want = append(want, fmt.Sprint(m.id, " ", m.attempt, " ", m.status, " ", m.state))
		}
		if len(k.calls) > 0 {
			wantCalls[k.name] = k.calls
		}
	}
	slices.Sort(want)
	defer func() {
		r.mu.Lock()
		defer r.mu.Unlock()
		require.Equal(r.t, wantCalls, maps.Clone(r.calls))
		require.Equal(r.t, want, got)
	}()
	r.eventually("the journal to match the model", func() bool {
		got = query(r.world, pgx.RowTo[string], `
			SELECT concat_ws(' ', message_id, last_attempt, status, coalesce(state, ''))
			FROM bip_message_log LEFT JOIN waybill_waiting USING (message_id)`)
		slices.Sort(got)
		return slices.Equal(want, got)
	})
}

// MODEL_SEED tries other histories.
func TestWaitingFollowsItsModel(t *testing.T) {
	t.Parallel()
	seed, _ := strconv.ParseUint(os.Getenv("MODEL_SEED"), 10, 64)
	// `make test` plays the start of each history, and `make test-kafka` the whole.
	rounds := 6
	if os.Getenv(testenv.KafkaVariable) != "" {
		rounds = 20
	}
	for i, c := range []struct {
		onFailure, mode string
		foreign         bool
	}{
		{"hold-key", "", false}, {"hold-key", "metadata-only", false}, {"dead-letter", "", false},
		{"hold-key", "", true}, {"hold-key", "metadata-only", true}, {"dead-letter", "", true},
	} {
		t.Run(fmt.Sprintf("%+v", c), func(t *testing.T) {
			r := &modelRun{
				world: newWorld(t, layout{partitions: 3, foreign: c.foreign}), random: rand.New(rand.NewPCG(seed, uint64(i))),
				scripts: map[string]script{}, calls: map[string][]string{},
			}
			r.config.OnFailure, r.config.PayloadMode, r.config.Brake = c.onFailure, c.mode, "off"
			for key := range 10 {
				r.keys = append(r.keys, &modelKey{name: "k" + strconv.Itoa(key), holdsKey: c.onFailure == "hold-key"})
			}
			r.replica = r.start(r.handle)
			for range rounds {
				r.round()
				r.settle()
			}
			r.waitCaughtUp()
			r.settle()
		})
	}
}
