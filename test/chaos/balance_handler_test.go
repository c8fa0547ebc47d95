//go:build chaos

package chaos

import (
	"context"
	"log"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/waybill-go/waybill/adapter"
)

// The variables that make a replica keep balances.
const (
	sinkVariable         = "CHAOS_SINK"
	sinkDatabaseVariable = "CHAOS_SINK_DATABASE"
)

// sinkKind is how a replica writes to the accounts.
type sinkKind string

const (
	stepSink  sinkKind = "step"
	batchSink sinkKind = "batch"
)

// A key's messages each change its balance in a way that does not commute, and is not
// undone by a repeat: one that is lost, doubled or out of order leaves another balance.
const (
	balanceFactor, balanceModulus = 31, 1_000_000_007

	accountsSQL = `CREATE TABLE account (key int PRIMARY KEY, balance bigint, applied int, process int, written bigint)`
	applySQL    = `
		INSERT INTO account AS a VALUES ($1, $2, 1, $3, $4)
		ON CONFLICT (key) DO UPDATE
		SET (balance, applied, process, written) = ((a.balance * $5 + EXCLUDED.balance) % $6, a.applied + 1, $3, $4)`
)

func amountOf(message int32) int64 { return int64(message) + 1 }

// bookkeeper is the handler of the balance profiles.
type bookkeeper struct {
	process Process
	pool    *pgxpool.Pool
}

func newBookkeeper(process Process, kind sinkKind, url string) adapter.Handler {
	pool, err := pgxpool.New(context.Background(), url)
	if err != nil {
		log.Fatal(err)
	}
	k := &bookkeeper{process, pool}
	if kind == stepSink {
		return adapter.HandlerFunc(k.handle)
	}
	var router adapter.Router
	adapter.OnBatch(&router, "*", k.handleBatch)
	return &router
}

func (k *bookkeeper) handle(ctx context.Context, m *adapter.Message) error {
	return adapter.Tx(ctx, m, "apply", k.pool, func(ctx context.Context, tx pgx.Tx) error {
		var writes pgx.Batch
		scripted := k.queue(&writes, m)
		if err := send(ctx, tx, &writes); err != nil {
			return err
		}
		return scripted
	})
}

func (k *bookkeeper) handleBatch(ctx context.Context, b *adapter.Batch[[]byte]) error {
	return b.Tx(ctx, "apply", k.pool, func(ctx context.Context, tx pgx.Tx, items []adapter.Item[[]byte]) error {
		var writes pgx.Batch
		for _, item := range items {
			// Some of the failures come from the database and name no item, so that it has to be found.
			scripted := k.queue(&writes, item.Message)
			if scripted != nil && item.Position.Offset%8 == 0 {
				writes.Queue(`INSERT INTO account (key) VALUES (NULL)`)
				continue
			}
			item.Fail(scripted)
		}
		return send(ctx, tx, &writes)
	})
}

// queue adds the message's write even if it is scripted to fail, and returns that failure.
func (k *bookkeeper) queue(writes *pgx.Batch, m *adapter.Message) error {
	s, err := readScript(m.Payload)
	if err != nil {
		log.Fatal(err)
	}
	writes.Queue(applySQL, s.Message%keys, amountOf(s.Message), k.process, Now(), balanceFactor, balanceModulus)
	switch {
	case s.Fate == Flaky && m.Try == 1:
		return adapter.RetryAfter(flakyWait, errScripted)
	case s.Fate == Parked && m.Try == 1:
		return adapter.RetryAfter(parkedWait, errScripted)
	case s.Fate == Poison:
		return adapter.Permanent(errScripted)
	}
	return nil
}

// send keeps the transaction open for a moment, so that faults find some.
func send(ctx context.Context, tx pgx.Tx, writes *pgx.Batch) error {
	defer time.Sleep(targetLatency)
	return tx.SendBatch(ctx, writes).Close()
}
