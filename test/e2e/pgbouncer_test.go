package e2e_test

import (
	"testing"

	"github.com/waybill-go/waybill/adapter"
	"github.com/waybill-go/waybill/internal/testkit/testenv"
)

// viaPgBouncer sends the next replicas through PgBouncer in transaction mode.
func (w *world) viaPgBouncer() {
	w.t.Helper()
	w.config.Postgres.ConnectionString = adapter.Secret(w.role.ViaPgBouncer(w.t, testenv.ResetAlways))
}

func TestUsualRowsThroughPgBouncer(t *testing.T) {
	onBothStores(t, layout{}, func(_ *testing.T, w *world) {
		w.viaPgBouncer()
		w.requireUsualRows()
	})
}
