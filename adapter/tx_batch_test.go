//go:build !unit

package adapter_test

import (
	"context"
	"errors"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/waybill-go/waybill/adapter"
	"github.com/waybill-go/waybill/adapter/adaptertest"
	"github.com/waybill-go/waybill/internal/testkit/proxy"
)

// savingBatches writes each item's payload, and then gives the item the outcome that fail returns.
func savingBatches(pool *pgxpool.Pool, fail func(adapter.Item[[]byte]) error) *adaptertest.Harness {
	var router adapter.Router
	adapter.OnBatch(&router, "*", func(ctx context.Context, b *adapter.Batch[[]byte]) error {
		return b.Tx(ctx, "save", pool, func(ctx context.Context, tx pgx.Tx, items []adapter.Item[[]byte]) error {
			for _, item := range items {
				if err := insertEntry(ctx, tx, string(item.Event)); err != nil {
					return err
				}
				item.Fail(fail(item))
			}
			return nil
		})
	})
	return adaptertest.New(adapter.Config{}, &router)
}

// keyed makes messages whose id and payload are the text, and whose key is its first letter.
func keyed(texts ...string) (messages []adaptertest.Message) {
	for _, text := range texts {
		messages = append(messages, adaptertest.Message{ID: text, Key: text[:1], Payload: []byte(text)})
	}
	return messages
}

func outcomesOf(results []adaptertest.Result) map[adaptertest.Outcome][]string {
	ids := map[adaptertest.Outcome][]string{}
	for _, result := range results {
		ids[result.Outcome] = append(ids[result.Outcome], result.ID)
	}
	return ids
}

func TestBatchTxCommitsNothingOfAnItemThatFailsOrHasToWait(t *testing.T) {
	s := newSink(t)
	h := savingBatches(s.Pool, func(item adapter.Item[[]byte]) error {
		switch {
		case item.ID == "a2" && item.Try == 1:
			return errors.New("not yet")
		case item.ID == "c1":
			return adapter.Discard("of no interest")
		}
		return nil
	})
	results := h.DeliverAll(t.Context(), keyed("a1", "b1", "a2", "c1", "a3", "b2", "c2")...)
	assert.Equal(t, map[adaptertest.Outcome][]string{
		adaptertest.Completed: {"a1", "b1", "a2", "a3", "b2", "c2"}, adaptertest.Discarded: {"c1"},
	}, outcomesOf(results))
	assert.Equal(t, []string{"a1", "b1", "b2", "c2", "a2", "a3"}, s.take())
}

func TestBatchTxFindsTheItemThatViolatesAConstraint(t *testing.T) {
	s := newSink(t)
	h := savingBatches(s.Pool, func(adapter.Item[[]byte]) error { return nil })
	results := h.DeliverAll(t.Context(), keyed("r1", "a1", "refused-value", "r2", "a2")...)
	assert.Equal(t, map[adaptertest.Outcome][]string{
		adaptertest.Completed: {"r1", "a1", "r2", "a2"}, adaptertest.DeadLettered: {"refused-value"},
	}, outcomesOf(results))
	assert.Equal(t, []string{"r1", "a1", "r2", "a2"}, s.take())
}

func TestBatchTxItemThatIsFailedWithPostgresErrorQuotesNoValue(t *testing.T) {
	s := newSink(t)
	var router adapter.Router
	adapter.OnBatch(&router, "*", func(ctx context.Context, b *adapter.Batch[[]byte]) error {
		return b.Tx(ctx, "save", s.Pool, func(ctx context.Context, tx pgx.Tx, items []adapter.Item[[]byte]) error {
			for _, item := range items {
				if _, err := tx.Exec(ctx, `SELECT $1::text::int`, string(item.Event)); err != nil {
					item.Fail(adapter.Permanent(err))
					break
				}
			}
			return nil
		})
	})
	results := adaptertest.New(adapter.Config{}, &router).DeliverAll(t.Context(), keyed("1", "private", "2")...)
	require.Equal(t, map[adaptertest.Outcome][]string{adaptertest.Completed: {"1", "2"}, adaptertest.DeadLettered: {"private"}}, outcomesOf(results))
	assert.Contains(t, results[1].Reason, "invalid syntax for its type (SQLSTATE 22P02)")
	assert.NotContains(t, results[1].Reason, "private")
}

func TestBatchTxLeavesOutItemsThatHaveCommittedInAnotherBatch(t *testing.T) {
	s := newSink(t)
	link, err := proxy.Start(proxy.Config{Target: s.Addr()})
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, link.Close()) })
	// The first batch commits, and is stopped before it can learn that.
	stoppable, stop := context.WithCancel(t.Context())
	pool := s.open(s.URLVia(link.Addr()), func(c *pgxpool.Config) {
		c.BeforeConnect = func(context.Context, *pgx.ConnConfig) error {
			if link.AnswersCut() > 0 {
				stop()
			}
			return nil
		}
	})
	h := savingBatches(pool, func(adapter.Item[[]byte]) error { return nil })
	link.CutAtAnswer([]byte("COMMIT\x00"))
	require.Len(t, outcomesOf(h.DeliverAll(stoppable, keyed("a1", "b1", "c1")...))[adaptertest.Interrupted], 3)
	require.Equal(t, []string{"a1", "b1", "c1"}, s.take())

	s.exec(`UPDATE waybill_marker SET fingerprint = ~fingerprint WHERE message_id = 'c1'`)
	results := h.DeliverAll(t.Context(), keyed("d1", "a1", "c1", "a2", "b1")...)
	assert.Equal(t, map[adaptertest.Outcome][]string{
		adaptertest.Completed: {"d1", "a1", "a2", "b1"}, adaptertest.DeadLettered: {"c1"},
	}, outcomesOf(results))
	assert.Equal(t, []string{"save DELIVERED"}, results[0].Trail(), "the refusal of one item fails no other")
	assert.Equal(t, []string{"d1", "a2"}, s.take())

	assert.Equal(t, adaptertest.Completed, h.Resend(t.Context(), "a1", "save").Outcome)
	assert.Equal(t, []string{"a1"}, s.take())
}

func TestBatchTxWaitsForADeadLetterThatMiddlewareHasMade(t *testing.T) {
	s := newSink(t)
	var events []string
	var router adapter.Router
	adapter.OnBatch(&router, "*", func(ctx context.Context, b *textBatch) error {
		return b.Tx(ctx, "save", s.Pool, func(_ context.Context, _ pgx.Tx, items []textItem) error {
			events = append(events, joined(items))
			return nil
		})
	})
	refuse := func(next adapter.Handler) adapter.Handler {
		return adapter.HandlerFunc(func(ctx context.Context, m *adapter.Message) error {
			if m.ID == "a2" {
				return adapter.Permanent(errors.New("the account is not known"))
			}
			return next.Handle(ctx, m)
		})
	}
	adaptertest.New(adapter.Config{}, &router, adapter.WithMiddleware(refuse)).DeliverAll(t.Context(), texts("a1", "a2", "a3", "b1")...)
	assert.Equal(t, []string{"a1 b1", "a3"}, events)
}
