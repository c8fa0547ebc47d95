package e2e_test

import (
	"context"
	"errors"
	"hash/crc32"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/waybill-go/waybill/adapter"
	"github.com/waybill-go/waybill/contract"
)

// inTurn runs handlers until one fails.
func inTurn(handlers ...adapter.HandlerFunc) adapter.HandlerFunc {
	return func(ctx context.Context, m *adapter.Message) error {
		for _, handle := range handlers {
			if err := handle(ctx, m); err != nil {
				return err
			}
		}
		return nil
	}
}

func TestRedoHappensOnceDespiteRetriesAndRedelivery(t *testing.T) {
	onBothStores(t, layout{}, func(t *testing.T, w *world) {
		var erp, mail calls
		handler := inTurn(inStep("erp", erp.of(succeed)), inStep("mail", mail.of(succeed)),
			func(_ context.Context, m *adapter.Message) error {
				if m.Try == 1 {
					return errDown
				}
				return nil
			})
		r := w.start(handler)
		w.produce(record("k", "order"))
		w.waitStatus("order", 1, contract.StatusCompleted)

		r.resend("order", `{"redoSteps": ["mail"]}`)
		require.Equal(t, []string{"erp SKIPPED", "mail DELIVERED", "erp SKIPPED", "mail SKIPPED"},
			w.waitStatus("order", 2, contract.StatusCompleted).steps())
		r.stop()

		w.resetOffset(0)
		w.start(handler)
		w.waitCaughtUp()
		require.Equal(t, 1, erp.count("order"))
		require.Equal(t, 2, mail.count("order"))
		require.Equal(t, 2, w.logRow("order").Attempt)
	})
}

func TestHandMadeRedoHeaderRedoesNothing(t *testing.T) {
	onBothStores(t, layout{}, func(t *testing.T, w *world) {
		var c calls
		w.start(inStep("erp", c.of(succeed)))
		w.produce(record("k", "order"))
		w.waitCaughtUp()

		w.produce(record("k", "order", contract.HeaderRedoSteps, `["erp"]`),
			record("k", "order", contract.HeaderRedoSteps, `["erp"]`, contract.HeaderReplay, "true", contract.HeaderAttempt, "2"))
		require.Equal(t, []string{"erp SKIPPED"}, w.waitStatus("order", 2, contract.StatusCompleted).steps())
		require.Equal(t, 1, c.count("order"))
	})
}

func TestSwitchingCapturePurgesNothingAndCapturesNothingLate(t *testing.T) {
	onBothStores(t, layout{}, func(t *testing.T, w *world) {
		const value = "a value that must not be stored"
		restart := func(old *replica, mode string) *replica {
			old.stop()
			w.config.PayloadMode = mode
			return w.start(inStep("erp", refuseFirstAttempt))
		}
		r := w.start(inStep("erp", refuseFirstAttempt))
		w.produce(record("a", "captured"), record("b", "untouched"))
		w.waitCaughtUp()
		captured := w.attempts("captured")[0]

		r = restart(r, "metadata-only")
		private := record("c", "private")
		private.Value = []byte(value)
		w.produce(private)
		uncaptured := w.waitStatus("private", 1, contract.StatusDLQ)
		require.Equal(t, value, string(w.deadLetters(3)[2].Value))
		r.resend("captured", "")
		resent := w.waitStatus("captured", 2, contract.StatusCompleted)
		for _, row := range []row{uncaptured, resent, w.logRow("captured")} {
			require.Nil(t, row.Payload)
			require.False(t, row.Replayable)
			require.Equal(t, "payload storage mode is metadata-only", row.DisabledReason)
		}
		require.Equal(t, captured, w.attempts("captured")[0])
		require.Equal(t, "untouched", string(w.logRow("untouched").Payload))

		r = restart(r, "postgres_inline")
		status, answer := r.act("private", "resend", "")
		require.Equal(t, http.StatusConflict, status)
		require.Contains(t, answer, "payload storage mode is metadata-only")
		r.resend("untouched", "")
		require.Equal(t, "untouched", string(w.waitStatus("untouched", 2, contract.StatusCompleted).Payload))
		w.requireNotStored(value)
	})
}

func TestBinaryKeyAndHeadersSurviveAResend(t *testing.T) {
	onBothWays(t, layout{partitions: 3}, func(t *testing.T, w *world) {
		var c calls
		r := w.start(c.of(refuseFirstAttempt))
		original := record("\x00\xff", "order", "blob", "\x00\xff\xfe", "via", "one", "via", "two")
		original.Headers = append(original.Headers, kgo.RecordHeader{Key: "null"}, kgo.RecordHeader{Key: "empty", Value: []byte{}})
		w.produce(original)
		require.Equal(t, "order", w.waitStatus("order", 1, contract.StatusDLQ).CorrelationID)
		r.resend("order", "")
		w.waitStatus("order", 2, contract.StatusCompleted)

		want := headersOf(original)[1:]
		require.Equal(t, want, headersOf(w.deadLetters(1)[0])[:len(want)])
		for _, m := range c.all() {
			require.Equal(t, original.Key, m.Key)
			require.Equal(t, want, m.Headers.Without(contract.HeaderMessageID)[:len(want)])
		}
	})
}

func TestNullAndEmptyValuesStayDistinct(t *testing.T) {
	onBothWays(t, layout{}, func(t *testing.T, w *world) {
		var c calls
		r := w.start(c.of(refuseFirstAttempt))
		values := map[string][]byte{"null": nil, "empty": {}}
		for id, value := range values {
			original := record("k", id)
			original.Value = value
			w.produce(original)
			w.waitStatus(id, 1, contract.StatusDLQ)
			r.resend(id, "")
			w.waitStatus(id, 2, contract.StatusCompleted)
		}

		require.Len(t, c.all(), 4)
		for _, m := range c.all() {
			require.Equal(t, values[m.ID], m.Payload, "attempt %d of %s", m.Attempt, m.ID)
		}
		for _, letter := range w.deadLetters(2) {
			require.Equal(t, values[string(letter.Key)], letter.Value, "dead letter of %s", letter.Key)
		}
	})
}

func TestRecordDoesNotGrowWithResends(t *testing.T) {
	const resends = 25 // one after another, and any growth shows at once
	w := newWorld(t, layout{})
	failure := adapter.Permanent(errors.New(strings.Repeat("x", 50_000)))
	journalled := make(chan struct{}, resends+1)
	r := w.start(func(context.Context, *adapter.Message) error { return failure },
		adapter.WithDeadLetterCallback(func(context.Context, *adapter.Message, error) error {
			journalled <- struct{}{}
			return nil
		}))
	w.produce(record("k", "order", "region", "north"))
	for range resends {
		await(w, "the dead letter", journalled)
		r.resend("order", "")
	}
	w.waitStatus("order", resends+1, contract.StatusDLQ)

	size := func(r *kgo.Record) int {
		return (&contract.Record{Key: r.Key, Value: r.Value, Headers: headersOf(r)}).Size()
	}
	for _, records := range [][]*kgo.Record{w.kafka.Read(w.input, resends+1), w.deadLetters(resends + 1)} {
		first, last := records[1], records[resends]
		require.Len(t, last.Headers, len(first.Headers))
		require.InDelta(t, size(first), size(last), 16, "only numbers and a time differ")
		require.Less(t, size(last), 2*contract.MaxErrorBytes)
	}
}

func TestResendReturnsToThePartitionOfAnotherPartitioner(t *testing.T) {
	const partitions = 5
	w := newWorld(t, layout{partitions: partitions})
	var c calls
	r := w.start(c.of(refuseFirstAttempt))
	placed := func(key []byte) int32 { return int32(crc32.ChecksumIEEE(key) % partitions) }
	records := series(12, 12)
	for _, original := range records {
		w.produceTo(placed(original.Key), original)
	}
	w.waitCount(contract.StatusDLQ, len(records))
	for _, original := range records {
		r.resend(string(original.Value), "")
	}
	w.waitCount(contract.StatusCompleted, len(records))

	for _, m := range c.all() {
		require.Equal(t, placed(m.Key), m.Position.Partition, "attempt %d of %s", m.Attempt, m.ID)
	}
}
