package e2e_test

import (
	"context"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/waybill-go/waybill/adapter"
	"github.com/waybill-go/waybill/contract"
	"github.com/waybill-go/waybill/internal/testkit/testenv"
)

func (w *world) atOffset(offset int64) (offsets kadm.Offsets) {
	offsets.AddOffset(w.input, 0, offset, -1)
	return offsets
}

// resetOffset does to partition 0 what kafka-consumer-groups --reset-offsets does.
func (w *world) resetOffset(offset int64) {
	w.t.Helper()
	w.waitMembers(0)
	require.NoError(w.t, w.kafka.Admin.CommitAllOffsets(w.t.Context(), w.name, w.atOffset(offset)))
}

// transact writes records in a transaction, whose marker takes one more offset.
func (w *world) transact(end kgo.TransactionEndTry, records ...*kgo.Record) {
	w.t.Helper()
	want := w.kafka.Count(w.input) + int64(len(records)) + 1
	client := w.kafka.Client(kgo.TransactionalID(testenv.Name("txn-")), kgo.DefaultProduceTopic(w.input))
	require.NoError(w.t, client.BeginTransaction())
	require.NoError(w.t, client.ProduceSync(w.t.Context(), records...).FirstErr())
	require.NoError(w.t, client.EndTransaction(w.t.Context(), end))
	w.eventually("the transaction's marker", func() bool { return w.kafka.Count(w.input) == want })
}

func TestOffsetResetIsHonoured(t *testing.T) {
	onBothStores(t, layout{}, func(t *testing.T, w *world) {
		records := series(6, 1)
		w.produce(records...)
		r := w.start(succeed)
		w.waitCaughtUp()
		r.stop()

		var back, forward calls
		w.resetOffset(2)
		r = w.start(back.of(succeed))
		w.waitCaughtUp()
		r.stop()
		requireEachOnceInKeyOrder(t, records[2:], &back)

		w.produce(record("k", "passed over"), record("k", "wanted"))
		w.resetOffset(7)
		w.start(forward.of(succeed))
		w.waitCaughtUp()
		require.Equal(t, []string{"wanted"}, forward.ids())
	})
}

func TestOffsetResetAfterACrashRunsJournalledRecordsAgain(t *testing.T) {
	w := newWorld(t, layout{})
	records := series(5, 5)
	w.produce(records...)
	p := w.spawn(w.newGate().holding("m0"))
	w.waitCount(contract.StatusCompleted, 4)
	p.kill()

	var c calls
	w.resetOffset(0) // where the group stood already
	w.start(c.of(succeed))
	w.waitCaughtUp()
	requireEachOnceInKeyOrder(t, records, &c)
}

func TestCommitCrossesGapsInOffsets(t *testing.T) {
	onBothStores(t, layout{}, func(t *testing.T, w *world) {
		w.produce(record("a", "0"))
		w.transact(kgo.TryAbort, series(5, 1)...)
		w.produce(record("b", "7"))
		w.transact(kgo.TryAbort, series(4991, 1)...)
		w.produce(record("c", "5000"))
		gates := map[int64]gate{0: w.newGate(), 7: w.newGate(), 5000: w.newGate()}
		w.config.BufferRecords = 10 // the gaps must take no room
		r := w.start(func(ctx context.Context, m *adapter.Message) error { return gates[m.Position.Offset].wait(ctx) })
		r.waitMetric("waybill_handlers_in_flight", 3)

		for done, offset := range []int64{5000, 7, 0} {
			require.Zero(t, w.committed(0))
			gates[offset].open()
			w.waitCount(contract.StatusCompleted, done+1)
		}
		w.eventually("a commit of 5001", func() bool { return w.committed(0) == 5001 })
	})
}

func TestOnlyCommittedTransactionsRunAndLagReadsZero(t *testing.T) {
	w := newWorld(t, layout{})
	var c calls
	r := w.start(c.of(succeed))
	w.transact(kgo.TryAbort, record("k", "aborted"))
	w.transact(kgo.TryCommit, record("k", "committed"))
	w.waitCaughtUp()
	w.transact(kgo.TryAbort, record("k", "aborted last"))
	w.waitCaughtUp()

	r.waitMetric(w.lagSeries(0), 0)
	require.Equal(t, []string{"committed"}, c.ids())
}

func TestRecordsLostToRetentionAreReported(t *testing.T) {
	t.Parallel()
	for name, left := range map[string]int{"some are left": 10, "none is left": 0} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, layout{})
			records := series(60, 1)
			w.produce(records[:10]...)
			r := w.start(succeed)
			w.waitCaughtUp()
			r.stop()
			w.produce(records[10 : 50+left]...)
			deleted, err := w.kafka.Admin.DeleteRecords(t.Context(), w.atOffset(50))
			require.NoError(t, err)
			require.NoError(t, deleted.Error())

			var c calls
			r = w.start(c.of(succeed))
			r.waitLog("partition assigned")
			if left == 0 {
				w.produce(records[50:]...)
			}
			w.waitCaughtUp()
			requireEachOnceInKeyOrder(t, records[50:], &c)
			require.EqualValues(t, 40, r.metric("waybill_records_lost_total"))
			line := r.waitLog(`"lost":40`)
			require.Contains(t, line, `"level":"ERROR"`)
		})
	}
}

func TestAStartInsideACompressedBatchRunsOnlyWhatFollows(t *testing.T) {
	w := newWorld(t, layout{})
	records := series(10, 1)
	client := w.kafka.Client(kgo.DefaultProduceTopic(w.input), kgo.ManualFlushing(), kgo.ProducerBatchCompression(kgo.ZstdCompression()))
	for _, r := range records {
		client.Produce(t.Context(), r, nil)
	}
	require.NoError(t, client.Flush(t.Context()))
	require.EqualValues(t, kgo.CodecZstd, w.kafka.Read(w.input, len(records))[0].Attrs.CompressionType())
	require.NoError(t, w.kafka.Admin.CommitAllOffsets(t.Context(), w.name, w.atOffset(4)))

	var c calls
	r := w.start(c.of(succeed))
	w.waitCaughtUp()
	requireEachOnceInKeyOrder(t, records[4:], &c)
	require.NotContains(t, r.log(), `"level":"ERROR"`)
}
