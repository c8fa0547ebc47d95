package replay_test

import (
	"encoding/json"
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/waybill-go/waybill/api"
	"github.com/waybill-go/waybill/internal/testkit/replaytest"
	"github.com/waybill-go/waybill/journal/counts"
)

func TestAnotherAdaptersCredentialsAreMaskedAsTheyAreRead(t *testing.T) {
	w, ctx := world(t, replaytest.Options{}), t.Context()
	for id, secret := range map[string]string{"a": "hunterA", "b": "hunterB"} {
		w.Fail(record(id, id))
		url := "https://svc:" + secret + "@erp.example/orders?region=" + id + "x&code=" + secret
		w.Exec(`UPDATE bip_message_log SET error = 'POST ' || $2 || ' failed' WHERE message_id = $1`, id, url)
		w.Exec(`UPDATE bip_message_attempt SET error = $2, steps_json = jsonb_build_array(jsonb_build_object(
			'step', 'erp', 'status', 'FAILED', 'endpointUri', $2::text, 'error', $2::text)) WHERE message_id = $1`, id, url)
		w.Exec(`INSERT INTO bip_step_outcome (idempotency_key, message_id, step_id, status, endpoint_uri, target_ref, error, occurred_at)
			VALUES ($1 || ':erp', $1, 'erp', 'FAILED', $2, $2, $2, now())`, id, url)
		w.Exec(`INSERT INTO bip_message_replay_audit (replay_id, message_id, integration, replay_attempt, target_topic, status, error, requested_at)
			VALUES (gen_random_uuid(), $1, 'orders', 2, 'in', 'FAILED', $2, now())`, id, url)
	}
	_, err := counts.Advance(ctx, w.Config.DB, "orders")
	require.NoError(t, err)

	search := func(text string) []api.Message {
		page, err := w.Directory().Search(ctx, nil, api.Filter{Error: text}, api.Page{})
		require.NoError(t, err)
		return page.Messages
	}
	detail, err := w.Service.Message(ctx, "a")
	require.NoError(t, err)
	groups, err := w.Service.Groups(ctx, api.Page{})
	require.NoError(t, err)
	shown, err := json.Marshal([]any{detail, groups, search("failed")})
	require.NoError(t, err)
	assert.Contains(t, string(shown), "erp.example/orders")
	assert.NotContains(t, string(shown), "hunter")
	assert.NotContains(t, w.Rows(`SELECT string_agg(cause, ' ') FROM waybill_group`)[0], "hunter")

	for text, want := range map[string]int{
		"hunterA": 0, "code=hunterA": 0, "svc:h": 0, "&code=hunterA": 0, "&code=xxxxxx": 2,
		"region=ax": 1, "?region=bx&": 1, detail.Error: 1,
	} {
		assert.Len(t, search(text), want, text)
	}
}

func TestASearchConfirmsNoGuessAtAMaskedPassword(t *testing.T) {
	w := world(t, replaytest.Options{})
	w.Fail(record("m", "k"))
	for _, text := range []string{
		`parse "https://bob:hunter/x@erp.example": invalid port ":hunter" after host`,
		`Get "https://bob:open hunter@erp.example": refused by host`,
		`Get "https://erp.example?token=open hunter": refused by host`,
		`sftp://erp.example/in?password=RAW(open hunter)&delay=5 has no host`,
	} {
		w.Exec(`UPDATE bip_message_log SET error = $1`, text)
		for guess, want := range map[string]int{"hunter": 0, "host": 1} {
			page, err := w.Directory().Search(t.Context(), nil, api.Filter{MessageID: "m", Error: guess}, api.Page{})
			require.NoError(t, err)
			require.Len(t, page.Messages, want, "%s in %s", guess, text)
			assert.NotContains(t, fmt.Sprint(page.Messages), "hunter")
		}
	}
}
