package admin_test

import (
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/waybill-go/waybill/admin"
	"github.com/waybill-go/waybill/internal/testkit/replaytest"
	"github.com/waybill-go/waybill/internal/testkit/testenv"
)

func TestResendAnswersAsTheContractSays(t *testing.T) {
	t.Parallel()
	for _, contractOnly := range []bool{false, true} {
		w := replaytest.New(t, replaytest.Options{ContractOnly: contractOnly})
		api := serve(t, w.Service, admin.Settings{Token: token})
		for _, id := range []string{"plain", "a/b", "a b", "100%", "a%2Fb", "a/%41+b", "ordre-æøå-注文", "a?b#c", "a/../b", "a/resend"} {
			w.Fail(replaytest.Record(id, "k"))
			path := "/admin/messages/" + url.PathEscape(id) + "/resend"
			got := api.post(path, "")
			require.Equal(t, http.StatusAccepted, got.status, "%s: %s", id, got.body)
			assert.Equal(t, path, got.header.Get("Location"))
			replayID := w.Rows(`SELECT replay_id FROM bip_message_replay_audit WHERE message_id = $1 AND status = 'PUBLISHED'`, id)[0]
			assert.JSONEq(t, `{"status":"PUBLISHED","messageId":"`+id+`","integration":"orders","targetTopic":"`+w.Config.Topic+
				`","topic":"`+w.Config.Topic+`","attempt":2,"through":"kafka","replayId":"`+replayID+`","error":null,"errorCode":null}`, got.body)
			assert.Equal(t, "payload of "+id, string(w.Published(id, 2).Value))
		}
		for _, id := range []string{"unknown", "%00", "%FF"} {
			got := api.post("/admin/messages/"+id+"/resend", "")
			assert.Equal(t, http.StatusNotFound, got.status)
			assert.JSONEq(t, `{"code":"NOT_FOUND","error":"Message not found.","replayId":null}`, got.body)
		}
		api.post("/admin/messages/plain/resend", `{"reason":"other"}`).is(http.StatusConflict, "RESEND_IN_FLIGHT")
		assert.Contains(t, api.post("/admin/messages/plain/resend", `{"reason":"other","supersede":true}`).body, `"attempt":3`)
	}
}

func TestResendBodies(t *testing.T) {
	t.Parallel()
	w := replaytest.New(t, replaytest.Options{})
	api := serve(t, w.Service, admin.Settings{Token: token})
	const refused, fallback = "", "hdr|why|[]"
	for body, want := range map[string]string{
		``:                                       fallback,
		`null`:                                   fallback,
		`{}`:                                     fallback,
		"\uFEFF{}\r\n":                           fallback,
		`{"requestedBy":"me"}`:                   "me|why|[]",
		`{"requestedBy":" ","reason":"mine"}`:    "hdr|mine|[]",
		`{"requestedBy":null,"redoSteps":null}`:  fallback,
		`{"REQUESTEDBY":"me","RedoSteps":["a"]}`: `me|why|["a"]`,
		`{"requested_by":"me","redo_steps":["a"]}`: `me|why|["a"]`,
		`{"unknown":{"a":1},"payload":1}`:          fallback,
		`{"redoSteps":["b",""," ","a"]}`:           `hdr|why|["b", "a"]`,
		`{"redoSteps":"a"}`:                        `hdr|why|["a"]`,
		`{"redoSteps":true}`:                       fallback,
		`{"redoSteps":false}`:                      fallback,
		`{"reason":"a\u0000b"}`:                    "hdr|a\uFFFDb|[]",

		`{`: refused, `{} {}`: refused, " \n": refused, `[]`: refused, `"a"`: refused, `1`: refused, `true`: refused,
		`{"requestedBy":1}`: refused, `{"reason":{}}`: refused, "{\"reason\":\"\xff\"}": refused,
		`{"redoSteps":1}`: refused, `{"redoSteps":{}}`: refused, `{"redoSteps":["a",1]}`: refused, `{"redoSteps":[null]}`: refused,
		`{"redoSteps":["\u0000"]}`: refused, `{"supersede":"yes"}`: refused, `{"correctedPayloadBase64":"!"}`: refused,
		`{"correctedPayload":"a","correctedPayloadBase64":""}`: refused,
		`{"reason":"` + strings.Repeat("a", 4097) + `"}`:       refused,
	} {
		id := testenv.Name("m")
		w.Fail(replaytest.Record(id, "k"))
		got := api.post("/admin/messages/"+id+"/resend", body, "x-dashboard-user", "hdr", "x-dashboard-reason", "why")
		audit := w.Rows(`SELECT requested_by, reason, redo_steps FROM bip_message_replay_audit WHERE message_id = $1`, id)
		if want == refused {
			got.is(http.StatusBadRequest, "BAD_REQUEST")
			assert.Empty(t, audit, body)
		} else {
			assert.Equal(t, []string{want}, audit, "%s: %s", body, got.body)
		}
	}
	assert.Contains(t, api.post("/admin/messages/m/resend", `{"reason":1}`).body, "reason cannot be a JSON number")
	api.post("/admin/messages/m/resend", strings.Repeat(" ", 8<<20+1)).is(http.StatusRequestEntityTooLarge, "BODY_TOO_LARGE")
}

func TestCorrectedPayloads(t *testing.T) {
	t.Parallel()
	w := replaytest.New(t, replaytest.Options{})
	api := serve(t, w.Service, admin.Settings{Token: token, Auth: admin.AuthNone})
	stranger := api
	stranger.authorization = ""
	for body, want := range map[string][]byte{
		`{"correctedPayload":"mended"}`:     []byte("mended"),
		`{"correctedPayload":""}`:           {},
		`{"correctedPayloadBase64":"AP8="}`: {0, 0xff},
		`{"correctedPayloadBase64":""}`:     {},
	} {
		id := testenv.Name("m")
		w.Fail(replaytest.Record(id, "k"))
		stranger.post("/admin/messages/"+id+"/resend", body).is(http.StatusForbidden, "FORBIDDEN")
		require.Equal(t, http.StatusAccepted, api.post("/admin/messages/"+id+"/resend", body).status)
		assert.Equal(t, want, w.Published(id, 2).Value)
	}
}
