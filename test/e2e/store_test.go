package e2e_test

import (
	"context"
	"fmt"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/waybill-go/waybill/adapter"
	"github.com/waybill-go/waybill/contract"
	"github.com/waybill-go/waybill/internal/testkit/proxy"
)

// viaProxy sends the next replicas' Postgres connections through a proxy.
func (w *world) viaProxy() *proxy.Proxy {
	w.t.Helper()
	p, err := proxy.Start(proxy.Config{Target: w.db.Addr()})
	require.NoError(w.t, err)
	w.t.Cleanup(func() { p.Close() })
	w.config.Postgres.ConnectionString = adapter.Secret(w.role.URLVia(p.Addr()))
	return p
}

// reject makes a table refuse the rows that match, and returns how to undo that.
func (w *world) reject(table, condition, sqlState string) (undo func()) {
	w.t.Helper()
	w.exec(fmt.Sprintf(`
		CREATE OR REPLACE FUNCTION reject() RETURNS trigger LANGUAGE plpgsql AS
			$$ BEGIN RAISE 'rejected by the test' USING ERRCODE = TG_ARGV[0]; END $$;
		CREATE TRIGGER reject BEFORE INSERT ON %s FOR EACH ROW WHEN (%s) EXECUTE FUNCTION reject('%s')`, table, condition, sqlState))
	return func() { w.exec(`DROP TRIGGER reject ON ` + table) }
}

func TestStoreOutageCostsNoTryAndRepeatsNoCall(t *testing.T) {
	t.Parallel()
	for name, begin := range map[string]func(*world, *proxy.Proxy) (end func()){
		"down": func(_ *world, p *proxy.Proxy) func() {
			p.Refuse()
			return p.Resume
		},
		// As after a failover, the connections made meanwhile stay read-only.
		"read-only": func(w *world, p *proxy.Proxy) func() {
			w.exec(`ALTER ROLE ` + w.roleName() + ` SET default_transaction_read_only = on`)
			p.Cut()
			return func() { w.exec(`ALTER ROLE ` + w.roleName() + ` RESET ALL`) }
		},
		"table locked": func(w *world, _ *proxy.Proxy) func() {
			return w.holdOpen(`LOCK bip_message_log IN SHARE MODE`)
		},
		"rights revoked": func(w *world, _ *proxy.Proxy) func() {
			w.exec(`REVOKE INSERT ON bip_message_attempt FROM ` + w.roleName())
			return func() { w.exec(`GRANT INSERT ON bip_message_attempt TO ` + w.roleName()) }
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, layout{})
			// The outage outlasts the only try's timeout.
			w.config.MaxTries, w.config.HandlerTimeout, w.config.Postgres.LockLimit = 1, time.Second, 200*time.Millisecond
			p := w.viaProxy()
			var c calls
			g := w.newGate()
			r := w.start(inStep("erp", c.of(func(context.Context, *adapter.Message) error { <-g.opened; return nil })))
			w.produce(record("k", "order"))
			w.waitCalls(&c, "order", 1)

			end := begin(w, p)
			g.open()
			w.produce(record("k", "next"))
			r.waitNotReady("postgres")
			w.throughout(2*time.Second, "nothing is committed", func() bool { return w.committed(0) == 0 })
			status, _ := r.get("/healthz")
			require.Equal(t, 200, status)
			end()

			w.waitCaughtUp()
			r.waitReady()
			require.Equal(t, []string{"order", "next"}, c.ids())
			require.Equal(t, 2, w.count(contract.StatusCompleted))
			require.Zero(t, w.kafka.Count(w.dlq))
		})
	}
}

func TestSwallowedLedgerFailureCompletesNothingEarly(t *testing.T) {
	onBothStores(t, layout{}, func(t *testing.T, w *world) {
		var c calls
		mend := w.reject("bip_step_outcome", "true", "53100")
		r := w.start(func(ctx context.Context, m *adapter.Message) error {
			_ = inStep("erp", c.of(succeed))(ctx, m)
			return nil
		})
		w.produce(record("k", "order"))
		r.waitNotReady("53100")
		w.throughout(2*glance, "nothing is journalled", func() bool { return w.logRow("order").Status == "" && w.committed(0) == 0 })

		mend()
		require.Equal(t, []string{"erp DELIVERED"}, w.waitStatus("order", 1, contract.StatusCompleted).steps())
		require.Equal(t, contract.StepDelivered, w.ledger("order", "erp"))
		require.Equal(t, 1, c.count("order"))
	})
}

// BAD-4 and BAD-5.
func TestValuesThatTheStoreRejectsGetAReducedOutcome(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		table, condition string
		refused          bool
		status           contract.Status
		payload          string
	}{
		"envelope of a success": {"bip_message_attempt", "NEW.correlation_id = 'k7'", false, contract.StatusCompleted, "m7"},
		"envelope of a failure": {"bip_message_log", "NEW.correlation_id = 'k7'", true, contract.StatusDLQ, "m7"},
		"payload":               {"bip_message_attempt", "NEW.payload_bytes = 'm7'", false, contract.StatusCompleted, ""},
		"step":                  {"bip_step_outcome", "NEW.message_id = 'm7'", false, contract.StatusDLQ, "m7"},
	} {
		t.Run(name, func(t *testing.T) {
			onBothStores(t, layout{}, func(t *testing.T, w *world) {
				w.reject(c.table, c.condition, "22021")
				var steps calls
				w.produce(series(20, 20)...)
				w.start(inStep("erp", steps.of(func(_ context.Context, m *adapter.Message) error {
					if m.ID == "m7" && c.refused {
						return errRefused
					}
					return nil
				})))
				w.waitCaughtUp()

				reduced := w.waitStatus("m7", 1, c.status)
				require.Contains(t, reduced.Error, "22021")
				require.True(t, strings.HasSuffix(reduced.Error, " (record "+w.input+"/0@7)"), reduced.Error)
				require.Empty(t, reduced.CorrelationID)
				require.Empty(t, reduced.Steps)
				require.Equal(t, c.payload, string(reduced.Payload))
				if c.payload == "" {
					require.Equal(t, "the record's envelope values could not be stored", reduced.DisabledReason)
				}
				require.EqualValues(t, w.count(contract.StatusDLQ), w.kafka.Count(w.dlq))
				require.Equal(t, 19, scalar[int](w, `SELECT count(*) FROM bip_message_log WHERE status = 'COMPLETED' AND error IS NULL`))
				require.Len(t, steps.ids(), 20)
			})
		})
	}
}

// BAD-7.
func TestStoreThatRejectsEverythingCannotDrainTheTopic(t *testing.T) {
	t.Parallel()
	for table, condition := range map[string]string{"bip_message_attempt": "NEW.correlation_id IS NOT NULL", "bip_step_outcome": "true"} {
		t.Run(table, func(t *testing.T) {
			w := newWorld(t, layout{})
			mend := w.reject(table, condition, "22001")
			var c calls
			records := series(10, 1)
			w.produce(records...)
			r := w.start(inStep("erp", c.of(succeed)))

			require.Contains(t, r.waitLog(`"storeError":"schema"`), `"sqlState":"22001"`)
			r.waitNotReady("held back")
			w.eventually("three reduced outcomes", func() bool { return w.committed(0) == 3 })
			w.throughout(glance, "the fourth is held back", func() bool { return w.committed(0) == 3 })
			mend()

			w.waitCaughtUp()
			for i := range records {
				require.Equal(t, i < 3, w.logRow("m"+strconv.Itoa(i)).Error != "", "whether m%d is reduced", i)
			}
			requireEachOnceInKeyOrder(t, records, &c)
		})
	}
}

func TestAHeldBackRecordStallsOnlyItsOwnPartition(t *testing.T) {
	t.Parallel()
	for table, condition := range map[string]string{"bip_message_attempt": "NEW.correlation_id = 'k0'", "bip_step_outcome": "NEW.message_id ~ '^m'"} {
		t.Run(table, func(t *testing.T) {
			const others = 8 // there are no more outcome writers, so one is shared with partition 0
			w := newWorld(t, layout{partitions: 1 + others})
			mend := w.reject(table, condition, "22001")
			w.produceTo(0, series(10, 1)...)
			r := w.start(inStep("erp", succeed))
			r.waitNotReady("held back")

			for partition := range int32(others) {
				w.produceTo(1+partition, record("other", fmt.Sprint("elsewhere", partition)))
			}
			w.eventually("only the held back records to be left", func() bool { return w.committed(0) == 3 && w.kafka.Lag(w.name, w.input) == 7 })
			mend()
			w.waitCaughtUp()
			r.waitReady()
		})
	}
}
