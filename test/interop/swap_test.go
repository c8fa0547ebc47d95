//go:build interop

package interop

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/waybill-go/waybill/contract"
	"github.com/waybill-go/waybill/internal/testkit/testenv"
)

const (
	keys = 40
	// backlog is how many messages the producer keeps outstanding, so that each
	// rebalance finds work in the members' buffers.
	backlog = 200
)

func TestRollingSwapThereAndBack(t *testing.T) {
	onBothStores(t, func(t *testing.T, w *world) {
		// Waybill is slowed to the other side's pace, and so has calls open at each rebalance.
		w.latency = 100 * time.Millisecond
		stopLoad := w.load()
		fleet := []*member{w.startLibrdkafka(), w.startLibrdkafka()}
		w.awaitAllAtWork(fleet, "range")
		for _, next := range []struct {
			start func() *member
			// protocol is the group's once the oldest member has left.
			protocol string
		}{
			{w.startWaybill, "range"}, {w.startWaybill, "cooperative-sticky"},
			{w.startLibrdkafka, "range"}, {w.startLibrdkafka, "range"},
		} {
			fleet = append(fleet, next.start())
			w.awaitAllAtWork(fleet, "range")
			fleet[0].stop()
			fleet = fleet[1:]
			w.awaitAllAtWork(fleet, next.protocol)
		}
		produced := stopLoad()
		w.kafka.WaitCaughtUp(w.name, w.topic)

		assert.Equal(t, []string{fmt.Sprint("COMPLETED ", produced)},
			w.texts(`SELECT status || ' ' || count(*) FROM bip_message_log GROUP BY status`))
		assert.Zero(t, w.kafka.Count(w.dlq))
		w.requireOnceAndInOrder(produced)
		t.Logf("%d messages through 8 changes of membership", produced)
	})
}

// load produces messages 0, 1, 2… until stop, which returns their number.
func (w *world) load() (stop func() int) {
	client := w.kafka.Client(kgo.DefaultProduceTopic(w.topic), kgo.RecordPartitioner(kgo.StickyKeyPartitioner(nil)))
	ctx, cancel := context.WithCancel(w.t.Context())
	total := make(chan int, 1)
	go func() {
		n := 0
		for ; ctx.Err() == nil; time.Sleep(testenv.Tick) {
			for wanted := len(w.accepted())/len(steps) + backlog; n < wanted; n++ {
				client.Produce(w.t.Context(), record(strconv.Itoa(n%keys), strconv.Itoa(n)), nil)
			}
		}
		total <- n
	}()
	return func() int {
		cancel()
		n := <-total
		require.NoError(w.t, client.Flush(w.t.Context()))
		require.EqualValues(w.t, n, w.kafka.Count(w.topic))
		return n
	}
}

// awaitAllAtWork waits until the group is these members, and each has called the target since.
func (w *world) awaitAllAtWork(fleet []*member, protocol string) {
	testenv.Eventually(w.t, fmt.Sprintf("a %s group of %d", protocol, len(fleet)), func() bool {
		groups, err := w.kafka.Admin.DescribeGroups(w.t.Context(), w.name)
		g := groups[w.name]
		return err == nil && g.State == "Stable" && len(g.Members) == len(fleet) && g.Protocol == protocol
	})
	before := len(w.accepted())
	for _, m := range fleet {
		testenv.Eventually(w.t, "a call from "+m.name, func() bool {
			return slices.ContainsFunc(w.accepted()[before:], func(c call) bool { return c.member == m.name })
		})
	}
}

// requireOnceAndInOrder wants each key's calls to be exactly its messages' steps.
func (w *world) requireOnceAndInOrder(produced int) {
	var got [keys][]call
	for _, c := range w.accepted() {
		n, err := strconv.Atoi(c.payload)
		require.NoError(w.t, err)
		got[n%keys] = append(got[n%keys], c)
	}
	for n := range produced {
		calls := got[n%keys]
		for i, step := range steps {
			at, want := n/keys*len(steps)+i, contract.StepKey(strconv.Itoa(n), step)
			require.Greater(w.t, len(calls), at, "%s was never called", want)
			require.Equal(w.t, want, calls[at].key, "the key's calls around it: %v", calls[max(0, at-3):min(len(calls), at+4)])
		}
	}
	assert.Len(w.t, w.accepted(), produced*len(steps))
}
