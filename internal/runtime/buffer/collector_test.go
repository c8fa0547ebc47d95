package buffer_test

import (
	"context"
	"runtime"
	"runtime/metrics"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/waybill-go/waybill/internal/runtime/buffer"
)

func TestTheCollectorGivesTheBudgetBackAsTheHeapGrows(t *testing.T) {
	const budget = 64 << 20
	awaitPercent := func(want uint64) {
		t.Helper()
		require.Eventually(t, func() bool {
			runtime.GC()
			percent := []metrics.Sample{{Name: "/gc/gogc:percent"}}
			metrics.Read(percent)
			return percent[0].Value.Uint64() == want
		}, time.Minute, time.Millisecond)
	}
	t.Setenv("GOGC", "")
	ctx, cancel := context.WithCancel(t.Context())
	buffer.LendToCollector(ctx, budget)
	awaitPercent(400)

	records := make([]byte, budget)
	awaitPercent(100)
	runtime.KeepAlive(records)
	awaitPercent(400)

	cancel()
	awaitPercent(100)
}
