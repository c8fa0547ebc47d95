package e2e_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/waybill-go/waybill/contract"
)

const (
	addedLine   = "a partition was added while keys are held"
	expiredLine = "going on from what the journal knows"
)

func (w *world) growTo(partitions int) {
	w.t.Helper()
	answers, err := w.kafka.Admin.UpdatePartitions(w.t.Context(), partitions, w.input)
	require.NoError(w.t, err)
	require.NoError(w.t, answers.Error())
	w.eventually("the new partitions' leaders", func() bool {
		ends, err := w.kafka.Admin.ListEndOffsets(w.t.Context(), w.input)
		return err == nil && ends.Error() == nil && len(ends[w.input]) == partitions
	})
}

// expireOffsets leaves Kafka as offsets.retention.minutes does: without the group.
func (w *world) expireOffsets() {
	w.t.Helper()
	w.waitMembers(0)
	answer, err := w.kafka.Admin.DeleteGroup(w.t.Context(), w.name)
	require.NoError(w.t, err)
	require.NoError(w.t, answer.Err)
	require.Empty(w.t, w.kafka.Committed(w.name, w.input))
}

func TestAddedPartitionsAreReadSoon(t *testing.T) {
	onBothStores(t, layout{partitions: 2}, func(t *testing.T, w *world) {
		replicas := []*replica{w.start(succeed), w.start(succeed)}
		w.waitMembers(2)
		w.growTo(4)
		added := time.Now()
		w.produceTo(2, record("a", "first"))
		w.produceTo(3, record("b", "second"))
		w.waitCount(contract.StatusCompleted, 2)
		t.Log("read after", time.Since(added))
		require.Less(t, time.Since(added), 15*time.Second)
		for _, r := range replicas {
			r.waitLog("partitions were added")
			require.NotContains(t, r.log(), addedLine)
		}
	})
}

func TestPartitionsAddedWhileKeysAreHeldAreReportedOnce(t *testing.T) {
	w := newWorld(t, layout{partitions: 2})
	w.config.OnFailure = "hold-key"
	w.produceTo(0, record("k", "held"))
	r := w.start(refusing("held"))
	w.waitCaughtUp()
	r.stop()
	require.NotContains(t, r.log(), addedLine)

	w.growTo(3)
	r = w.start(succeed)
	require.Contains(t, r.waitLog(addedLine), `"partition":2,"held_keys":1`)
	w.produceTo(2, record("other", "new"))
	w.waitCaughtUp()
	r.stop()

	r = w.start(succeed)
	w.produceTo(1, record("other", "in the empty one"))
	w.waitCaughtUp()
	require.NotContains(t, r.log(), addedLine)
}

func TestAGroupWhoseOffsetsExpiredGoesOnFromTheJournal(t *testing.T) {
	t.Parallel()
	for name, noted := range map[string]bool{"after a short run": false, "once the journal has the commit": true} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, layout{partitions: 2})
			w.produce(series(20, 10)...)
			r := w.start(refusing("m3"))
			w.waitCaughtUp()
			if noted {
				w.eventually("the journal to note the commits", func() bool {
					return scalar[int](w, `SELECT sum(committed_offset) FROM waybill_partition`) == 20
				})
			}
			w.produce(record("k0", "last"))
			w.waitCaughtUp()
			r.stop()
			w.expireOffsets()

			var c calls
			w.produce(record("k0", "new"))
			r = w.start(c.of(succeed))
			w.waitCaughtUp()
			require.Equal(t, []string{"new"}, c.ids())
			require.Equal(t, contract.StatusDLQ, w.logRow("m3").Status)
			r.waitLog(expiredLine)
		})
	}
}

func TestWhatWasUnfinishedRunsAfterOffsetsExpire(t *testing.T) {
	w := newWorld(t, layout{})
	w.config.DrainTimeout = time.Millisecond
	w.produce(series(5, 5)...)
	r := w.start(w.newGate().holding("m2"))
	w.waitCount(contract.StatusCompleted, 4)
	r.stop()
	w.expireOffsets()

	var c calls
	w.start(c.of(succeed))
	w.waitCaughtUp()
	require.Equal(t, []string{"m2"}, c.ids())
}

func TestAMissingOffsetIsNotAlwaysAnExpiredOne(t *testing.T) {
	t.Parallel()
	for name, change := range map[string]func(w *world){
		"an operator has reset it since": func(w *world) {
			w.expireOffsets()
			w.resetOffset(0)
		},
		"the group is another one": func(w *world) {
			w.name += "-again"
			w.config.Group = w.name
		},
		"the topic is another one": func(w *world) {
			w.expireOffsets()
			w.recreate(w.input)
			w.produce(series(6, 1)...)
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, layout{})
			records := series(6, 1)
			w.produce(records...)
			r := w.start(succeed)
			w.waitCaughtUp()
			r.stop()
			change(w)

			var c calls
			r = w.start(c.of(succeed))
			w.waitCaughtUp()
			requireEachOnceInKeyOrder(t, records, &c)
			require.NotContains(t, r.log(), expiredLine)
		})
	}
}
