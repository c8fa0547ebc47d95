package console

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/waybill-go/waybill/admin/limit"
)

func TestAPayloadsPageIsBounded(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.foreign("orders", "m")
	u := w.signedIn(operatorToken)
	view := func(payload, format string) answer {
		_, err := w.db.Pool.Exec(t.Context(), `UPDATE bip_message_log SET payload_bytes = $1`, []byte(payload))
		require.NoError(t, err)
		page := u.get(messageLink("orders", "m", "view", format))
		require.Less(t, len(page.body), maxTextBytes+20_000, "%.40s", payload)
		return page
	}
	view(strings.Repeat("[", 31)+strings.Repeat("1,", 490_000)+"1"+strings.Repeat("]", 31), "best").is(http.StatusOK, "payload text")
	view(strings.Repeat("<a>", 31)+strings.Repeat("<b/>", 245_000)+strings.Repeat("</a>", 31), "best").is(http.StatusOK, "payload text")
	quotes := strings.Repeat(`"`, 1<<20)
	view(quotes, "text").is(http.StatusOK, "only its start")
	view(quotes, "edit").is(http.StatusRequestEntityTooLarge, "too large to edit")

	ordinary := "[" + strings.Repeat(`{"sku":"A-100","quantity":12},`, 33_000) + "1]"
	assert.NotContains(t, view(ordinary, "best").is(http.StatusOK, "payload json").body, "only its start")
	view(ordinary, "edit").is(http.StatusOK, "<textarea")
	u.post(messageLink("orders", "m"), "do", "comments", "comment", strings.Repeat("<", 2<<20)).
		is(http.StatusRequestEntityTooLarge, "The form is too large")
}

func TestALongTimelineIsShortenedAndNoPageIsUnbounded(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.foreign("orders", "m")
	u := w.signedIn(operatorToken)
	_, err := w.db.Pool.Exec(t.Context(), `
		INSERT INTO bip_message_attempt (message_id, attempt, integration, schema_version, status, route_id, occurred_at, steps_json)
		SELECT 'm', 1, 'orders', 1, 'DLQ', 'route', now(), jsonb_agg(jsonb_build_object('step', format('line-%s.', n), 'status', 'DELIVERED'))
		FROM generate_series(1, 1000) n`)
	require.NoError(t, err)
	page := u.get(messageLink("orders", "m")).is(http.StatusOK, "950 earlier steps", "line-951.", "line-1000.")
	assert.NotContains(t, page.body, "line-950.")

	_, err = w.db.Pool.Exec(t.Context(), `UPDATE bip_message_attempt SET error = repeat('<', 3 << 20)`)
	require.NoError(t, err)
	page = u.get(messageLink("orders", "m"))
	require.Less(t, len(page.body), maxPageBytes)
	page.is(http.StatusInternalServerError, "too large to show")
}

func TestCallersWithoutASessionTakeNoTurn(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	for method, turns := range map[string]int{http.MethodGet: limit.Reads, http.MethodPost: limit.Changes} {
		for range turns {
			done, err := w.server.site.gate.Admit(httptest.NewRecorder(), httptest.NewRequest(method, "/", nil), 0)
			require.NoError(t, err)
			defer done()
		}
	}
	w.stranger().get("/sign-in/oidc").is(http.StatusUnauthorized, "access_denied")
	w.stranger().post("/sign-in", "token", "a.b.c").is(http.StatusUnauthorized, "not known")
	w.stranger().post("/sign-in", "token", strings.Repeat("a", limit.SmallBody)).is(http.StatusRequestEntityTooLarge)
}
