package e2e_test

import (
	"context"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/waybill-go/waybill/adapter"
	"github.com/waybill-go/waybill/contract"
)

func TestCrashLosesNoUnfinishedRecord(t *testing.T) {
	onBothStores(t, layout{}, func(t *testing.T, w *world) {
		w.produce(series(10, 10)...)
		p := w.spawn(w.newGate().holding("m4"))
		w.waitCount(contract.StatusCompleted, 9)
		w.eventually("the commit to reach the unfinished record", func() bool { return w.committed(0) == 4 })
		w.throughout(glance, "and stay there", func() bool { return w.committed(0) == 4 })
		p.kill()

		var c calls
		w.start(c.of(succeed))
		w.waitCaughtUp()
		require.Equal(t, 1, c.count("m4"))
		require.Subset(t, []string{"m4", "m5", "m6", "m7", "m8", "m9"}, c.ids())
		require.Equal(t, 10, w.count(contract.StatusCompleted))
	})
}

func TestDeadLetteredRecordDoesNotRunAgainAfterACrash(t *testing.T) {
	onBothStores(t, layout{}, func(t *testing.T, w *world) {
		var before, after calls
		never := w.newGate()
		w.produce(record("a", "slow"), record("b", "refused"), record("b", "successor"))
		p := w.spawn(before.of(func(ctx context.Context, m *adapter.Message) error {
			if m.ID == "refused" {
				return errRefused
			}
			return never.wait(ctx)
		}))
		w.waitCalls(&before, "successor", 1)
		p.kill()
		require.Zero(t, w.committed(0))

		w.start(after.of(succeed))
		w.waitCaughtUp()
		require.ElementsMatch(t, []string{"slow", "successor"}, after.ids())
		require.Equal(t, contract.StatusDLQ, w.logRow("refused").Status)
		w.deadLetters(1)
	})
}

func TestFrozenReplicaStartsNothingWhenItWakes(t *testing.T) {
	onBothStores(t, layout{}, func(t *testing.T, w *world) {
		var frozen, successor calls
		g := w.newGate()
		records := series(5, 1)
		w.produce(records...)
		p := w.spawn(frozen.of(func(ctx context.Context, _ *adapter.Message) error { return g.wait(ctx) }), stepVariable+"=erp")
		w.waitCalls(&frozen, "m0", 1)
		p.signal(syscall.SIGSTOP)

		w.start(inStep("erp", successor.of(succeed)))
		w.waitCaughtUp()
		g.open()
		p.signal(syscall.SIGCONT)
		p.waitLog("partition given up")
		w.waitMembers(2)

		require.Equal(t, []string{"m0"}, frozen.ids())
		requireEachOnceInKeyOrder(t, records, &successor)
		require.EqualValues(t, 5, w.committed(0))
		require.Equal(t, 5, w.count(contract.StatusCompleted))
	})
}
