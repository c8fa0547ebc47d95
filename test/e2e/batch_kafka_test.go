//go:build kafka

package e2e_test

import (
	"context"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/waybill-go/waybill/adapter"
	"github.com/waybill-go/waybill/contract"
)

func TestAnItemThatKillsTheProcessIsSingledOut(t *testing.T) {
	w := newWorld(t, layout{partitions: 2})
	w.produce(series(400, 10)...)
	for restarts := 0; w.logRow("m307").Status == ""; restarts++ {
		require.Less(t, restarts, 9)
		struck := make(chan struct{}, 1)
		p := w.spawn(func(ctx context.Context, m *adapter.Message) error {
			if m.ID == "m307" {
				struck <- struct{}{}
				<-ctx.Done()
			}
			return nil
		}, batchVariable+"=on", "WAYBILL_SESSION_TIMEOUT=2s")
		w.eventually("the item to run or be dead-lettered", func() bool { return len(struck) > 0 || w.logRow("m307").Status != "" })
		if len(struck) > 0 {
			p.kill()
		}
	}
	require.Contains(t, w.waitStatus("m307", 1, contract.StatusDLQ).Error, "the process died 2 times")
	w.waitCount(contract.StatusCompleted, 399)
	w.deadLetters(1)
}
