package e2e_test

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/require"

	"github.com/waybill-go/waybill/adapter"
	"github.com/waybill-go/waybill/contract"
)

// noise returns bytes that do not compress.
func noise(size int) []byte {
	value := make([]byte, size)
	_, _ = rand.Read(value) // it never fails
	return value
}

func TestUnstorableErrorTextSparesItsBatch(t *testing.T) {
	w := newWorld(t, layout{})
	w.produce(series(100, 100)...)
	// Four shifts put the cap on each byte of an emoji.
	w.start(func(_ context.Context, m *adapter.Message) error {
		if m.Position.Offset/4 != 10 {
			return nil
		}
		shift := strings.Repeat("x", int(m.Position.Offset%4))
		return adapter.Permanent(errors.New("a\x00b\xffc" + shift + strings.Repeat("🚚", contract.MaxErrorBytes)))
	})
	w.waitCaughtUp()

	require.Equal(t, 96, w.count(contract.StatusCompleted))
	for _, letter := range w.deadLetters(4) {
		text := w.logRow(string(letter.Key)).Error
		require.Regexp(t, "^a\uFFFDb\uFFFDcx*🚚+…$", text)
		require.True(t, utf8.ValidString(text))
		require.LessOrEqual(t, len(text), contract.MaxErrorBytes)
	}
}

func TestRecordsAtTheSizeLimitReachTheDLQ(t *testing.T) {
	const limit = 100_000
	settings := []string{fmt.Sprint("max.message.bytes=", limit)}
	w := newWorld(t, layout{input: settings, dlq: settings})
	barely, squeezed := record("k", "barely"), record("k", "squeezed")
	barely.Value, squeezed.Value = noise(limit-150), bytes.Repeat([]byte("a"), 15*limit)
	w.produce(barely)
	w.produce(squeezed)
	w.produce(record("k", "small"))
	w.start(refuseFirstAttempt)
	w.waitCaughtUp()

	require.Equal(t, 3, w.count(contract.StatusDLQ))
	letters := w.deadLetters(3)
	require.Empty(t, len(letters[0].Value))
	require.Contains(t, headersOf(letters[0]).Text(contract.HeaderDLQValueOmitted), w.input+"/0@0")
	require.True(t, bytes.Equal(barely.Value, w.logRow("barely").Payload), "the journal has what the DLQ could not take")
	require.True(t, bytes.Equal(squeezed.Value, letters[1].Value), "compressed, it fits whole")
	require.Equal(t, "small", string(letters[2].Value))
}

func TestOddEnvelopesAllEndInTheJournal(t *testing.T) {
	onBothStores(t, layout{}, func(t *testing.T, w *world) {
		w.produce(
			record("k", "worded attempt", contract.HeaderAttempt, "two"),
			record("k", "nul\x00id"),
			record("k", strings.Repeat("long id ", 500)),
			record("k", "nul source", contract.HeaderSourceSystem, "\x00"),
			record(string(noise(20_000)), "long key"),
			record("k", "odd header name", "\x00\xff", "value", "", ""),
			record("k", "odd type", contract.HeaderEventType, "\x00"+string(noise(5000))),
			record("k", "last attempt", contract.HeaderAttempt, "2147483647"),
			record("k", `'); {"a",\}`),
		)
		w.start(inStep("erp", succeed))
		w.waitCaughtUp()

		require.Equal(t, []string{"erp DELIVERED"}, w.waitStatus("worded attempt", 1, contract.StatusCompleted).steps())
		require.Equal(t, 6, w.count(contract.StatusCompleted))
		require.Equal(t, 3, w.count(contract.StatusDLQ))
		w.deadLetters(3)
	})
}

func TestCredentialsInAFailedCallAreKeptNowhere(t *testing.T) {
	const secret = "dummy-credential"
	w := newWorld(t, layout{})
	target := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }))
	t.Cleanup(target.Close)
	url := target.URL + "/orders?code=" + secret + "&batch=7"
	r := w.start(func(ctx context.Context, m *adapter.Message) error {
		if m.ID == "post" {
			return m.Post(ctx, "erp", url, nil, m.Payload)
		}
		return m.Step(ctx, "erp", url, func(context.Context, adapter.Step) error {
			response, err := target.Client().Get(url) // its error quotes the URL
			switch {
			case err == nil:
				return response.Body.Close()
			case m.ID == "panic":
				panic(err)
			}
			return err
		})
	})
	w.produce(record("a", "post", "Authorization", secret), record("b", "own client"), record("c", "panic"))
	w.waitCaughtUp()

	for _, letter := range w.deadLetters(3) {
		require.Contains(t, w.logRow(string(letter.Key)).Error, "/orders?code="+contract.Mask)
		require.NotContains(t, fmt.Sprintf("%s", letter.Headers), secret)
	}
	require.NotContains(t, r.log(), secret)
	w.requireNotStored(secret)
}
