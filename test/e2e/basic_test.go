package e2e_test

import (
	"context"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/waybill-go/waybill/adapter"
	"github.com/waybill-go/waybill/contract"
)

// refuseFirstAttempt fails a message for good, until it is resent.
func refuseFirstAttempt(_ context.Context, m *adapter.Message) error {
	if m.Attempt == 1 {
		return errRefused
	}
	return nil
}

func TestPermanentFailureIsDeadLetteredAtOnceAndCanBeResent(t *testing.T) {
	onBothStores(t, layout{}, func(t *testing.T, w *world) {
		var c calls
		r := w.start(inStep("erp", c.of(refuseFirstAttempt)))
		w.produce(record("k", "order"))

		failed := w.waitStatus("order", 1, contract.StatusDLQ)
		require.Contains(t, failed.Error, "the target refuses it")
		require.Equal(t, []string{"erp FAILED"}, failed.steps())
		require.Equal(t, "order", string(w.deadLetters(1)[0].Value))
		require.Equal(t, 1, c.count("order"))

		r.resend("order", "")
		require.Equal(t, []string{"erp DELIVERED"}, w.waitStatus("order", 2, contract.StatusCompleted).steps())
		require.Equal(t, failed, w.attempts("order")[0])
		w.waitCaughtUp()
		r.stop()
	})
}

func TestPlatformVariablesAreEnough(t *testing.T) {
	w := newWorld(t, layout{})
	var c calls
	env := w.platformEnv()
	require.Len(t, env, 12)
	p := w.spawnWith(c.of(succeed), env)
	p.connect()
	w.produce(record("k", "order"))

	require.Equal(t, "order", string(w.waitStatus("order", 1, contract.StatusCompleted).Payload))
	m := c.all()[0]
	require.Equal(t, []string{"staging", "north"}, []string{m.Environment, m.Tenant})
	status, answer := p.act("order", "resend", "")
	require.Equal(t, 401, status)
	require.Contains(t, answer, "WAYBILL_ADMIN_TOKEN")

	p.signal(syscall.SIGTERM)
	require.Zero(t, p.exitCode())
	require.EqualValues(t, 1, w.committed(0))
}
