package e2e_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/waybill-go/waybill/contract"
)

// A broker that has lost the end of its log refuses our position. The client then goes back a
// minute from the last record, which is past the two that are still under way.
func TestALogThatGoesBackDropsNoUnfinishedRecord(t *testing.T) {
	w, broker := newControlledWorld(t)
	var c calls
	running := w.newGate()
	r := w.start(c.of(running.holding("running")))
	first, second := record("a", "running"), record("a", "behind")
	first.Timestamp, second.Timestamp = time.Now().Add(-time.Hour), time.Now().Add(-time.Hour)
	w.produce(first, second)
	w.produce(record("b", "last"))
	w.waitStatus("last", 1, contract.StatusCompleted)

	broker.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.Fetch}, Topic: w.input, Err: kerr.OffsetOutOfRange, Count: 1})
	r.waitLog("the partition went back")
	w.waitCalls(&c, "running", 2)
	running.open()
	w.waitStatus("behind", 1, contract.StatusCompleted)
	require.Equal(t, []string{"running", "running", "behind"}, c.ids("a"))
}
