package e2e_test

import (
	"context"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/waybill-go/waybill/adapter"
	"github.com/waybill-go/waybill/contract"
)

// limitDLQ sets the size of the largest batch that the DLQ takes.
func (w *world) limitDLQ(bytes int) {
	w.t.Helper()
	limit := kadm.AlterConfig{Name: "max.message.bytes", Value: new(strconv.Itoa(bytes))}
	answers, err := w.kafka.Admin.AlterTopicConfigs(w.t.Context(), []kadm.AlterConfig{limit}, w.dlq)
	require.NoError(w.t, err)
	require.NoError(w.t, answers[0].Err)
}

func refuseSeries(_ context.Context, m *adapter.Message) error {
	if strings.HasPrefix(m.ID, "m") {
		return adapter.Permanent(errRefused)
	}
	return nil
}

// requireHealthyKeysPassARefusingDLQ fails that many keys, and then has the DLQ take them.
func (w *world) requireHealthyKeysPassARefusingDLQ(failing int, meanwhile func(restart func())) {
	t := w.t
	var c calls
	w.produce(series(failing, failing)...)
	w.produce(record("k0", "behind a failure"), record("healthy", "healthy"))
	r := w.start(c.of(refuseSeries))
	w.waitStatus("healthy", 1, contract.StatusCompleted)
	r.waitNotReady("too large")
	meanwhile(func() {
		r.stop()
		r = w.start(c.of(refuseSeries))
	})
	require.Zero(t, w.count(contract.StatusDLQ))
	require.Zero(t, c.count("behind a failure"))

	w.limitDLQ(1 << 20)
	w.waitCount(contract.StatusDLQ, failing)
	w.waitStatus("behind a failure", 1, contract.StatusCompleted)
	// A send that timed out may have arrived all the same, so some can be there twice.
	lettered := map[string]bool{}
	for _, letter := range w.kafka.Read(w.dlq, int(w.kafka.Count(w.dlq))) {
		require.Equal(t, errRefused.Error(), headersOf(letter).Text(contract.HeaderError))
		lettered[headersOf(letter).Text(contract.HeaderMessageID)] = true
	}
	require.Len(t, lettered, failing)
	require.Len(t, c.all(), failing+2, "no handler runs again")
	r.waitReady()
}

func TestRefusedDeadLettersAreParkedBeforeTheyFillTheBuffer(t *testing.T) {
	w := newWorld(t, layout{dlq: []string{"max.message.bytes=1"}})
	w.config.BufferRecords = 3 // so that a single record is over a quarter
	w.requireHealthyKeysPassARefusingDLQ(40, func(restart func()) {
		w.waitCaughtUp()
		restart()
	})
}
