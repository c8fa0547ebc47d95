package e2e_test

import (
	"context"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/waybill-go/waybill/adapter"
	"github.com/waybill-go/waybill/contract"
	"github.com/waybill-go/waybill/internal/testkit/testenv"
	"github.com/waybill-go/waybill/migrations"
)

// ownDatabase is a team's database. Its table entry shows every write that has committed.
type ownDatabase struct {
	*testenv.DB
	w *world
}

func (w *world) ownDatabase() *ownDatabase {
	d := &ownDatabase{testenv.Database(w.t), w}
	d.exec(migrations.MarkersSQL + `CREATE TABLE entry (n serial, text text)`)
	return d
}

func (d *ownDatabase) exec(sql string, args ...any) {
	_, err := d.Pool.Exec(d.w.t.Context(), sql, args...)
	require.NoError(d.w.t, err)
}

func (d *ownDatabase) list(query string) (texts []string) {
	require.NoError(d.w.t, d.Pool.QueryRow(d.w.t.Context(), `SELECT ARRAY(`+query+`)`).Scan(&texts))
	return texts
}

func (d *ownDatabase) entries() []string { return d.list(`SELECT text FROM entry ORDER BY n`) }

func (d *ownDatabase) save(ctx context.Context, m *adapter.Message) error {
	return adapter.Tx(ctx, m, "save", d.Pool, func(ctx context.Context, tx pgx.Tx) error {
		_, err := tx.Exec(ctx, `INSERT INTO entry (text) VALUES ($1)`, string(m.Payload))
		return err
	})
}

func (d *ownDatabase) saveAll(ctx context.Context, b *adapter.Batch[[]byte]) error {
	return b.Tx(ctx, "save", d.Pool, func(ctx context.Context, tx pgx.Tx, items []adapter.Item[[]byte]) error {
		var writes pgx.Batch
		for _, item := range items {
			writes.Queue(`INSERT INTO entry (text) VALUES ($1)`, string(item.Event))
		}
		return tx.SendBatch(ctx, &writes).Close()
	})
}

func TestTransactionalStepRunsOnceMoreForEachRedo(t *testing.T) {
	onBothWays(t, layout{}, func(t *testing.T, w *world) {
		d := w.ownDatabase()
		var result atomic.Int32
		r := w.start(func(ctx context.Context, m *adapter.Message) error {
			n, err := adapter.TxResult(ctx, m, "save", d.Pool, func(ctx context.Context, tx pgx.Tx) (n int32, err error) {
				err = tx.QueryRow(ctx, `INSERT INTO entry (text) VALUES ($1) RETURNING n`, string(m.Payload)).Scan(&n)
				return n, err
			})
			result.Store(n)
			return err
		})
		w.produce(record("k", "m"))
		w.waitStatus("m", 1, contract.StatusCompleted)
		assert.Equal(t, contract.StepDelivered, w.ledger("m", "save"), "the ledger's row comes with the outcome")
		assert.Equal(t, "1", scalar[string](w, `SELECT encode(result, 'escape') FROM waybill_step_result`))

		for i, c := range []struct {
			body, step string
			entries    []string
		}{
			{`{}`, "save SKIPPED", []string{"m"}},
			{`{"redoSteps": ["save"]}`, "save DELIVERED", []string{"m", "m"}},
			{`{"redoSteps": ["save"], "newRequest": true}`, "save DELIVERED", []string{"m", "m", "m"}},
			{`{"redoSteps": ["save"], "correctedPayload": "mended"}`, "save DELIVERED", []string{"m", "m", "m", "mended"}},
			{`{}`, "save SKIPPED", []string{"m", "m", "m", "mended"}},
		} {
			r.resend("m", c.body)
			assert.Equal(t, []string{c.step}, w.waitStatus("m", i+2, contract.StatusCompleted).steps(), c.body)
			assert.Equal(t, c.entries, d.entries(), c.body)
			assert.EqualValues(t, len(c.entries), result.Load(), c.body)
		}
	})
}

func TestCorrectionOfAStepThatCommittedUnrecordedIsNotCalledCompleted(t *testing.T) {
	onBothWays(t, layout{}, func(t *testing.T, w *world) {
		d := w.ownDatabase()
		r := w.start(func(ctx context.Context, m *adapter.Message) error {
			if err := d.save(ctx, m); err != nil || m.Attempt > 1 {
				return err
			}
			return adapter.Permanent(errRefused)
		})
		w.produce(record("k", "m"))
		w.waitStatus("m", 1, contract.StatusDLQ)
		w.exec(`DELETE FROM bip_step_outcome`)

		r.resend("m", `{"correctedPayload": "mended"}`)
		w.waitStatus("m", 2, contract.StatusDLQ)
		assert.Contains(t, scalar[string](w, `SELECT error FROM bip_message_log`), "step save has committed already, with the payload of attempt 1")
		r.resend("m", `{}`)
		w.waitStatus("m", 3, contract.StatusDLQ)
		assert.Equal(t, []string{"m"}, d.entries())

		r.resend("m", `{"redoSteps": ["save"]}`)
		w.waitStatus("m", 4, contract.StatusCompleted)
		assert.Equal(t, []string{"m", "mended"}, d.entries())
	})
}

func TestMissingMarkerTableEngagesTheBrakeAndUsesNoTry(t *testing.T) {
	t.Parallel()
	for name, route := range map[string]func(*adapter.Router, *ownDatabase){
		"step":  func(router *adapter.Router, d *ownDatabase) { router.Add("*", adapter.HandlerFunc(d.save)) },
		"batch": func(router *adapter.Router, d *ownDatabase) { adapter.OnBatch(router, "*", d.saveAll) },
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, layout{})
			d := w.ownDatabase()
			d.exec(`DROP TABLE waybill_marker`)
			w.config.MaxTries = 1
			var router adapter.Router
			route(&router, d)
			r := w.launch(&router)
			r.waitReady()
			w.produce(series(20, 20)...)
			w.eventually("health to name the cause", func() bool {
				_, health := r.get("/admin/integrations/" + w.name)
				return strings.Contains(health, "braked") && strings.Contains(health, "waybill migrate --markers")
			})
			d.exec(migrations.MarkersSQL)
			w.waitCount(contract.StatusCompleted, 20)
			assert.Len(t, d.entries(), 20)
		})
	}
}

func TestOnlyMarkersThatNoMessageCanNeedArePruned(t *testing.T) {
	onBothStores(t, layout{}, func(t *testing.T, w *world) {
		d := w.ownDatabase()
		handler := func(ctx context.Context, m *adapter.Message) error {
			if err := d.save(ctx, m); err != nil || m.ID != "dead" {
				return err
			}
			return adapter.Permanent(errRefused)
		}
		r := w.start(handler)
		ids := []string{"spent", "pruned", "dead", "recent", "redone", "unjournalled", "unrecorded"}
		for _, id := range ids {
			w.produce(record(id, id))
		}
		w.waitCaughtUp()
		r.stop()
		w.exec(`DELETE FROM bip_step_outcome WHERE message_id IN ('pruned', 'unjournalled', 'unrecorded');
			DELETE FROM bip_message_attempt WHERE message_id IN ('pruned', 'unjournalled');
			DELETE FROM bip_message_log WHERE message_id IN ('pruned', 'unjournalled')`)
		d.exec(`UPDATE waybill_marker SET attempt = 2 WHERE message_id = 'redone';
			UPDATE waybill_marker SET committed_at = now() - CASE message_id WHEN 'recent' THEN 6 ELSE 8 END * interval '1 day';
			INSERT INTO waybill_marker SELECT 'spent', step_id, 'neighbour', attempt, 0, 0, committed_at FROM waybill_marker WHERE message_id = 'spent'`)
		// More than a page of markers that must stay comes first.
		d.exec(`INSERT INTO waybill_marker SELECT 'dead', n::text, $1, 1, 0, 0, now() - interval '9 days' FROM generate_series(1, 1500) n`, w.name)
		want := []string{"dead", "new", "pruned", "recent", "redone", "spent of the neighbour", "unjournalled", "unrecorded"}
		if scalar[bool](w, `SELECT to_regclass('waybill_message') IS NOT NULL`) {
			w.exec(`DELETE FROM waybill_message WHERE message_id = 'pruned'`)
			want = slices.Delete(want, 2, 3)
		}

		w.start(handler)
		w.produce(record("new", "new"))
		const left = `SELECT DISTINCT message_id || CASE integration WHEN 'neighbour' THEN ' of the neighbour' ELSE '' END FROM waybill_marker ORDER BY 1`
		w.eventually("the spent marker to go", func() bool { return !slices.Contains(d.list(left), "spent") })
		w.waitCaughtUp()
		assert.Equal(t, want, d.list(left))
	})
}
