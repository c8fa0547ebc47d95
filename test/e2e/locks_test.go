package e2e_test

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/waybill-go/waybill/adapter"
	"github.com/waybill-go/waybill/contract"
)

// A message is dead-lettered, someone locks a row of it, and its id comes again.
func TestALockedRowHoldsUpOnlyItsKey(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		table, lock  string
		contractOnly bool
	}{
		"log row":          {table: "bip_message_log", lock: `SELECT FROM %s FOR UPDATE`},
		"changed attempt":  {table: "bip_message_attempt", lock: `UPDATE %s SET error = 'edited'`},
		"claim":            {table: "waybill_message", lock: `SELECT FROM %s FOR UPDATE`},
		"ledger row":       {table: "bip_step_outcome", lock: `SELECT FROM %s FOR SHARE`},
		"contract's alone": {table: "bip_message_log", lock: `SELECT FROM %s FOR UPDATE`, contractOnly: true},
	} {
		t.Run(name, func(t *testing.T) {
			const partitions = 4
			w := newWorld(t, layout{partitions: partitions, contractOnly: c.contractOnly})
			w.config.HandlerTimeout = time.Second // which a step that waits for its row outlasts
			var made calls
			r := w.start(inStep("erp", made.of(func(_ context.Context, m *adapter.Message) error {
				if m.ID == "order" && made.count("order") == 1 {
					return adapter.Permanent(errDown)
				}
				return nil
			})))
			w.produceTo(0, record("k", "order"))
			w.waitStatus("order", 1, contract.StatusDLQ)
			w.waitCaughtUp()

			unlock := w.holdOpen(`SET LOCAL application_name = 'psql'; ` + fmt.Sprintf(c.lock, c.table))
			w.produceTo(0, record("k", "order"), record("k", "next"), record("beside", "beside"))
			w.waitStatus("beside", 1, contract.StatusCompleted)
			pid := scalar[int](w, `SELECT pid FROM pg_stat_activity WHERE datname = current_database() AND application_name = 'psql'`)
			r.waitLog(fmt.Sprintf("in %s is locked, by Postgres session %d ", c.table, pid))
			for partition := range int32(partitions) {
				w.produceTo(partition, record("other", fmt.Sprint("later", partition)))
			}
			w.waitCount(contract.StatusCompleted, 1+partitions)
			r.waitReady()
			require.Zero(t, r.metric(`waybill_reason{reason="handler_stuck"}`))
			require.Empty(t, w.attempts("next"), "it was journalled ahead of an earlier message of its key")
			require.EqualValues(t, 1, w.committed(0))

			unlock()
			w.waitCaughtUp()
			require.Equal(t, 3+partitions, w.count(contract.StatusCompleted))
			require.Equal(t, []string{"order", "order", "next"}, made.ids("k"))
		})
	}
}

func TestAnItemThatWaitsForALockedRowHoldsUpNoBatch(t *testing.T) {
	w := newWorld(t, layout{})
	var made calls
	r := w.launch(eachItem(made.of(func(_ context.Context, m *adapter.Message) error {
		if m.ID == "order" && made.count("order") == 1 {
			return adapter.Permanent(errDown)
		}
		return nil
	})))
	w.produce(record("k", "order"))
	w.waitStatus("order", 1, contract.StatusDLQ)
	w.waitCaughtUp()

	unlock := w.holdOpen(`SELECT FROM bip_message_log FOR UPDATE`)
	w.produce(record("k", "order"), record("k", "order"), record("k", "next"))
	r.waitLog("in bip_message_log is locked")
	w.produce(record("other", "later"))
	w.waitStatus("later", 1, contract.StatusCompleted)

	unlock()
	w.waitCaughtUp()
	require.Equal(t, []string{"order", "order", "next"}, made.ids("k"))
}
