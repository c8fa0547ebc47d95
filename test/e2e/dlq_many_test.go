//go:build kafka

package e2e_test

import (
	"testing"

	"github.com/stretchr/testify/require"
)

// This takes too much CPU for `make test`, so `make test-kafka` runs it.
func TestHealthyKeysRunWhileTheDLQRefusesManyOthers(t *testing.T) {
	onBothStores(t, layout{dlq: []string{"max.message.bytes=1"}}, func(t *testing.T, w *world) {
		w.requireHealthyKeysPassARefusingDLQ(1200, func(func()) { require.Zero(t, w.committed(0)) })
	})
}
