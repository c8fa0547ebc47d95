package admin_test

import (
	"encoding/json"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/waybill-go/waybill/admin"
	"github.com/waybill-go/waybill/internal/testkit/replaytest"
	"github.com/waybill-go/waybill/journal/model"
)

const orders = "/admin/integrations/orders"

func TestFromHeldKeysToASafeSwitch(t *testing.T) {
	t.Parallel()
	w := replaytest.New(t, replaytest.Options{})
	api := serve(t, w.Service, admin.Settings{Token: token})
	w.Park(replaytest.Record("a/1", "a"), model.WaitFailed)
	w.Park(replaytest.Record("b", "b"), model.WaitHandoff)
	w.Park(replaytest.Record("c", "c"), model.WaitHandoff)
	w.Park(replaytest.Record("d", "d"), model.WaitFailed)

	assert.JSONEq(t, `{"integration":"orders","paused":true}`, api.post(orders+"/pause", `{"requestedBy":"me"}`).body)
	assert.Contains(t, api.call(http.MethodGet, orders+"/switch-back", "").body, `"safe":false`)
	assert.JSONEq(t, `{"status":"SKIPPED","messageId":"a/1","integration":"orders"}`,
		api.post("/admin/messages/a%2F1/skip", `{"reason":"junk"}`, "x-dashboard-user", "me").body)
	assert.Equal(t, http.StatusOK, api.post("/admin/messages/b/handoff/complete", "").status)
	api.post("/admin/messages/b/skip", "").is(http.StatusConflict, "NOT_SKIPPABLE")
	assert.Equal(t, http.StatusOK, api.post("/admin/messages/c/handoff/fail", `{"reason":"no stock"}`).status)
	api.post("/admin/messages/c/handoff/complete", "").is(http.StatusConflict, "NOT_HANDED_OFF")
	assert.Equal(t, http.StatusOK, api.post("/admin/messages/c/skip", "").status)
	api.post(orders+"/drain", `{"holders":"all"}`).is(http.StatusBadRequest, "BAD_REQUEST")
	assert.JSONEq(t, `{"retriesDue":0,"released":1,"skipped":0,"busy":0}`, api.post(orders+"/drain", `{"holders":"Release"}`).body)
	api.post("/admin/integrations/other/resume", "").is(http.StatusNotFound, "NOT_FOUND")
	assert.JSONEq(t, `{"integration":"orders","paused":false}`, api.post(orders+"/resume", "").body)

	assert.JSONEq(t, `{"safe":true,"reasons":[],"paused":false,"resendsInFlight":0,
		"waiting":{"queued":0,"retrying":0,"failed":0,"handoff":0,"snoozed":0}}`, api.call(http.MethodGet, orders+"/switch-back", "").body)
	assert.Equal(t, []string{
		"pause|-|me|-", "skip|a/1|me|junk", "complete-handoff|b|-|-", "fail-handoff|c|-|no stock", "skip|c|-|-", "release|d|-|-", "resume|-|-|-",
	}, w.Rows(`SELECT action, message_id, requested_by, reason FROM waybill_action WHERE identity = 'admin-token' ORDER BY action_id`))
}

func TestListHolds(t *testing.T) {
	t.Parallel()
	w := replaytest.New(t, replaytest.Options{CaptureOff: true})
	api := serve(t, w.Service, admin.Settings{Token: token})
	w.Park(replaytest.Record("failed", "a"), model.WaitFailed)
	w.Park(replaytest.Record("behind", "a"), model.WaitQueued)
	w.Park(replaytest.Record("late", "\x00\xff"), model.WaitHandoff)
	w.Park(replaytest.Record("on-time", "c"), model.WaitHandoff)
	w.Neighbour("other").Park(replaytest.Record("theirs", "a"), model.WaitFailed)
	w.Exec(`UPDATE waybill_waiting SET due_at = now() - interval '1 second' WHERE message_id = 'late'`)

	type hold struct {
		MessageID, Key, KeyBase64, State string
		Overdue                          bool
		Behind                           int
	}
	list := func(query string) (all []hold) {
		for cursor := ""; ; {
			var page struct {
				Holds      []hold
				NextCursor string
			}
			got := api.call(http.MethodGet, orders+"/holds?cursor="+cursor+query, "")
			require.Equal(t, http.StatusOK, got.status, got.body)
			require.NoError(t, json.Unmarshal([]byte(got.body), &page))
			if all, cursor = append(all, page.Holds...), page.NextCursor; cursor == "" {
				return all
			}
		}
	}
	failed, late, onTime := hold{"failed", "a", "", "failed", false, 1}, hold{"late", "", "AP8=", "handoff", true, 0}, hold{"on-time", "c", "", "handoff", false, 0}
	assert.ElementsMatch(t, []hold{failed, late, onTime}, list("&limit=1"))
	assert.ElementsMatch(t, []hold{late, onTime}, list("&state=handoff"))
	assert.Equal(t, []hold{late}, list("&overdue=true"))
	for _, query := range []string{"cursor=zz", "limit=0", "limit=1001", "state=asleep"} {
		api.call(http.MethodGet, orders+"/holds?"+query, "").is(http.StatusBadRequest, "BAD_REQUEST")
	}
}

func TestContractTablesAloneAllowOnlyAPlainResend(t *testing.T) {
	t.Parallel()
	w := replaytest.New(t, replaytest.Options{ContractOnly: true})
	api := serve(t, w.Service, admin.Settings{Token: token})
	w.Fail(replaytest.Record("m", "k"))
	eachRoute(t, w, func(method, path string) {
		if path == "/admin/whoami" {
			return
		}
		body := "{}"
		if path == resendM {
			body = `{"correctedPayload":"x"}`
		}
		got := api.call(method, path, body)
		if strings.HasPrefix(path, "/admin/openapi") {
			assert.Contains(t, got.body, "/admin/messages/{messageId}/skip")
		} else {
			assert.Contains(t, got.is(http.StatusConflict, "NEEDS_MIGRATION").body, "`waybill migrate`")
		}
	})
}
