//go:build upgrade

package upgrade

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/waybill-go/waybill/api"
	"github.com/waybill-go/waybill/api/client"
	"github.com/waybill-go/waybill/internal/testkit/testenv"
	"github.com/waybill-go/waybill/replay"
	"github.com/waybill-go/waybill/test/upgrade/script"
)

// TestRollingUpgradeAndRollback replaces two replicas one at a time under load: from the
// old version to today's, back, and forward again.
func TestRollingUpgradeAndRollback(t *testing.T) {
	fromEachFormat(t, []setup{
		{name: "hold-key", holdKey: true},
		{name: "encrypted", holdKey: true, encrypted: true},
		{name: "foreign", holdKey: true, foreign: true},
	}, func(w *world, old, today version) {
		f := &fleet{world: w, today: today, live: []*replica{w.start(old), w.start(old)}, settled: map[string]bool{}}
		stopLoad := f.startLoad()
		f.work()
		w.migrate(today, false)
		f.work()
		f.rollTo(today)
		f.rollTo(old)
		// The old version leaves a resend through the journal waiting.
		if !w.foreign {
			stopLoad()
			f.finish()
			stopLoad = f.startLoad()
		}
		f.rollTo(today)
		stopLoad()
		f.finish()
		for _, r := range f.live {
			r.stop()
		}
		w.checkCalls()
		w.checkForeignTopic(f.resentByOld)
		w.t.Logf("%d messages, of which an operator settled %d", len(w.messages), len(f.settled))
	})
}

// fleet is the replicas of one group, with their producer and their operator.
type fleet struct {
	*world
	today version
	live  []*replica
	// settled has the ids whose resend, skip or handoff a replica has confirmed.
	settled map[string]bool
	// resentByOld counts the resends that an old replica has confirmed.
	resentByOld int
	// producing guards world.messages while there is load.
	producing sync.Mutex
}

// fates gives 20 messages in 100 something to wait for.
var fates = slices.Concat(
	slices.Repeat([]script.Fate{script.Plain}, 16),
	[]script.Fate{script.Mended, script.Poison, script.Parked, script.HandedOff},
)

// startLoad produces 100 messages a second on 200 keys. Every third waits by position, if it waits.
func (f *fleet) startLoad() (stop func()) {
	const gap, keys = 10 * time.Millisecond, 200
	producer := f.kafka.Client(kgo.DefaultProduceTopic(f.topic), kgo.RecordPartitioner(kgo.StickyKeyPartitioner(nil)))
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() {
		for tick := time.Tick(gap); ctx.Err() == nil; <-tick {
			f.producing.Lock()
			m := f.add(fmt.Sprint("key-", rand.N(keys)), fates[len(f.messages)%len(fates)])
			if m.Number%3 == 0 {
				withCredential(m)
			}
			f.producing.Unlock()
			assert.NoError(f.t, producer.ProduceSync(context.Background(), m.record(f.value(m))).FirstErr())
		}
	})
	stop = func() {
		cancel()
		running.Wait()
	}
	f.t.Cleanup(stop)
	return stop
}

func (f *fleet) rollTo(v version) {
	for i, leaving := range f.live {
		f.live[i] = f.start(v)
		leaving.stop()
		f.work()
	}
}

// work operates until both replicas are in the group, each version has delivered steps
// of first attempts and of resends, and each replica has answered each kind of request.
func (f *fleet) work() {
	f.t.Helper()
	const enough = 3
	testenv.Eventually(f.t, "the group to settle", func() bool {
		groups, err := f.kafka.Admin.DescribeGroups(f.t.Context(), f.integration)
		require.NoError(f.t, err)
		return groups[f.integration].State == "Stable" && len(groups[f.integration].Members) == len(f.live)
	})
	since, answered := len(f.target.all()), map[request]int{}
	testenv.Eventually(f.t, fmt.Sprintf("work by %s and %s", f.live[0].name, f.live[1].name), func() bool {
		for _, r := range f.operate() {
			answered[r]++
		}
		calls := f.target.all()[since:]
		return !slices.ContainsFunc(f.live, func(r *replica) bool {
			ran := func(attempt int) bool {
				return slices.ContainsFunc(calls, func(c call) bool {
					return c.Version == r.name && c.Step == script.Confirm && c.Attempt == attempt
				})
			}
			least := min(answered[request{r, script.Mended}], answered[request{r, script.Poison}], answered[request{r, script.HandedOff}])
			return least < enough || !ran(1) || !ran(2)
		})
	})
}

// finish operates until nothing is left, once the load has stopped.
func (f *fleet) finish() {
	f.t.Helper()
	r := f.live[0]
	testenv.Eventually(f.t, "all messages to end", func() bool {
		f.operate()
		return f.kafka.Lag(f.integration, f.topic) == 0 && must(r.api.SwitchBack(f.t.Context(), f.integration))(r).Safe
	})
	f.awaitEnd(r)
}

// request is what a replica was asked to do about a message of some fate.
type request struct {
	to   *replica
	fate script.Fate
}

// operate settles each held key once, through any replica, and returns the requests that got their answer.
func (f *fleet) operate() (answered []request) {
	f.t.Helper()
	anyReplica := func() *replica { return f.live[rand.N(len(f.live))] }
	lister := anyReplica()
	for _, hold := range must(lister.api.Holds(f.t.Context(), f.integration, client.HoldFilter{}, everything))(lister).Holds {
		if f.settled[hold.MessageID] || hold.State != "failed" && hold.State != "handoff" {
			continue
		}
		m, via := f.message(hold.MessageID), anyReplica()
		err := f.settle(m, via)
		refusal, refused := errors.AsType[*client.Error](err)
		switch {
		case refused && refusal.Code == string(replay.CodeRunning):
			continue
		default:
			require.NoError(f.t, err, "settling %+v through %s, which holds its key: %s", *m, via.name, hold.Reason)
			f.settled[m.id] = true
			if m.Fate == script.Mended && via.version != f.today {
				f.resentByOld++
			}
		}
		answered = append(answered, request{via, m.Fate})
	}
	return answered
}

func (f *fleet) settle(m *message, via *replica) (err error) {
	switch m.Fate {
	case script.Mended:
		_, err = via.api.Resend(f.t.Context(), f.integration, m.id, api.ResendRequest{})
	case script.Poison:
		_, err = via.api.Skip(f.t.Context(), f.integration, m.id, nobody)
	case script.HandedOff:
		_, err = via.api.CompleteHandoff(f.t.Context(), f.integration, m.id, nobody)
	default:
		err = errors.New("its fate is neither to fail nor to hand off")
	}
	return err
}

func (f *fleet) message(id string) *message {
	n, err := strconv.Atoi(strings.TrimPrefix(id, "m-"))
	require.NoError(f.t, err)
	f.producing.Lock()
	defer f.producing.Unlock()
	return f.messages[n]
}
