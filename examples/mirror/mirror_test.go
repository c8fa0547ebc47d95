package mirror_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/waybill-go/waybill/adapter"
	"github.com/waybill-go/waybill/adapter/adaptertest"
	"github.com/waybill-go/waybill/examples/mirror"
	"github.com/waybill-go/waybill/internal/testkit/testenv"
	"github.com/waybill-go/waybill/migrations"
)

func TestMain(m *testing.M) { testenv.Main(m) }

const unavailable = "__debezium_unavailable_value"

func tombstone(id int) adaptertest.Message {
	return adaptertest.Message{Topic: "shop.public.orders", Key: fmt.Sprintf(`{"id": %d}`, id)}
}

func changed(op string, id int, status, note string) adaptertest.Message {
	m := tombstone(id)
	m.Payload = fmt.Appendf(nil, `{"op": %q, "source": {"connector": "postgresql"}, "after":
		{"id": %d, "status": %q, "total": "BNI=", "due": 20513, "placed_at": 1772357400000001, "note": %q}}`, op, id, status, note)
	return m
}

func deleted(id int) adaptertest.Message {
	m := tombstone(id)
	m.Payload = []byte(`{"op": "d", "source": {"connector": "postgresql"}, "after": null}`)
	return m
}

// start returns the mirror, and a function that reads the copy.
func start(t *testing.T) (*adaptertest.Harness, func() []string) {
	db := testenv.Database(t)
	_, err := db.Pool.Exec(t.Context(), mirror.Schema+migrations.MarkersSQL)
	require.NoError(t, err)
	return adaptertest.New(adapter.Config{}, mirror.Router(db.Pool)), func() (rows []string) {
		require.NoError(t, db.Pool.QueryRow(t.Context(), `SELECT array_agg(o::text ORDER BY id) FROM orders o`).Scan(&rows))
		return rows
	}
}

func row(id int, status, note string) string {
	return fmt.Sprintf(`(%d,%s,12.34,2026-03-01,"2026-03-01 09:30:00.000001",%s,)`, id, status, note)
}

func TestTheCopyFollowsTheFeed(t *testing.T) {
	h, rows := start(t)

	results := h.DeliverAll(t.Context(),
		changed("r", 1, "new", "long"), changed("r", 2, "new", "a"), changed("r", 3, "new", "b"), changed("r", 4, "new", "c"),
		changed("u", 1, "paid", unavailable),
		deleted(2), tombstone(2), changed("c", 2, "again", "d"),
		deleted(3),
		tombstone(4))

	for _, result := range results {
		require.Equal(t, adaptertest.Completed, result.Outcome, result.Reason)
	}
	want := []string{row(1, "paid", "long"), row(2, "again", "d")}
	assert.Equal(t, want, rows())

	h.Resend(t.Context(), results[2].ID)
	assert.Equal(t, want, rows(), "a change that has been applied does not bring its row back")
}

func TestWhatCannotBeMirroredFailsAlone(t *testing.T) {
	h, rows := start(t)
	truncated := adaptertest.Message{Topic: "shop.public.orders", Payload: []byte(`{"op": "t", "source": {}}`)}

	results := h.DeliverAll(t.Context(), changed("c", 1, "new", "a"), changed("c", 2, "new", unavailable), truncated, changed("c", 3, "new", "b"))

	assert.Equal(t, adaptertest.DeadLettered, results[1].Outcome)
	assert.Contains(t, results[1].Reason, "note")
	assert.Equal(t, adaptertest.DeadLettered, results[2].Outcome)
	assert.Contains(t, results[2].Reason, "truncated")
	assert.Equal(t, []string{row(1, "new", "a"), row(3, "new", "b")}, rows())
}
