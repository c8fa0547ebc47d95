package admin_test

import (
	"context"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/waybill-go/waybill/admin"
	"github.com/waybill-go/waybill/contract"
	"github.com/waybill-go/waybill/internal/config/setting"
	"github.com/waybill-go/waybill/internal/payloadcrypt"
	"github.com/waybill-go/waybill/internal/testkit/replaytest"
	"github.com/waybill-go/waybill/replay"
)

func TestADenialIsFiledUnderTheMessagesIntegrationAndDoesNotNameIt(t *testing.T) {
	t.Parallel()
	w := replaytest.New(t, replaytest.Options{})
	w.Fail(replaytest.Record("m", "k"))
	all := replay.NewDirectory(replay.DirectoryConfig{DB: w.Config.DB, Broker: w.Config.Broker, Logger: w.Config.Logger})
	for _, grants := range []string{"reader:billing", "operator:billing"} {
		assert.NotContains(t, holding(t, all, grants).post(resendM, "").is(http.StatusForbidden, "FORBIDDEN").body, "orders", grants)
	}
	assert.Contains(t, holding(t, all, "reader:orders operator:billing").post(resendM, "").is(http.StatusForbidden, "FORBIDDEN").body, "orders")
	reader := holding(t, all, "reader:*")
	reader.post(resendM+"?integration=stock", "").is(http.StatusForbidden, "FORBIDDEN")
	reader.post("/admin/messages/unknown/resend", "").is(http.StatusForbidden, "FORBIDDEN")
	assert.Equal(t, []string{"orders", "orders", "orders", "stock", ""}, w.Rows(`SELECT integration FROM waybill_action ORDER BY action_id`))
}

func TestAnotherSiteCannotResendAnonymously(t *testing.T) {
	t.Parallel()
	w := replaytest.New(t, replaytest.Options{})
	w.Fail(replaytest.Record("m", "k"))
	api := serve(t, w.Service, admin.Settings{Token: token, Auth: admin.AuthNone})
	api.authorization = ""
	api.post(resendM, "", "Sec-Fetch-Site", "cross-site").is(http.StatusForbidden, "FORBIDDEN")
	api.post(resendM, "", "Origin", "https://other.example").is(http.StatusForbidden, "FORBIDDEN")
	assert.Empty(t, w.Rows(`SELECT 1 FROM bip_message_replay_audit`))
	for _, headers := range [][]string{nil, {"Sec-Fetch-Site", "same-origin"}, {"Sec-Fetch-Site", "cross-site", "Authorization", "Bearer " + token}} {
		assert.Equal(t, http.StatusAccepted, api.post(resendM, "", headers...).status, "%q", headers)
	}
}

func TestPublishingOverAMessageIsACorrection(t *testing.T) {
	t.Parallel()
	key, err := payloadcrypt.NewKey("one")
	require.NoError(t, err)
	for _, mode := range []string{"stored", "not stored", "encrypted"} {
		w := replaytest.New(t, replaytest.Options{CaptureOff: mode == "not stored"})
		if mode == "encrypted" {
			w.Config.Keys, err = payloadcrypt.Parse(setting.Secret(key))
			require.NoError(t, err)
			w.Service = replay.New(w.Config)
		}
		const first, other = `{"id": "m", "payloadText": "first"}`, `{"id": "m", "payloadText": "other"}`
		operator := holding(t, w.Directory(), "operator:orders")
		require.Equal(t, http.StatusAccepted, operator.post(publishToOrders, first).status, mode)
		w.End(w.Admit(w.Kafka.Read(w.Config.Topic, 1)[0]), contract.StatusDLQ)

		assert.Equal(t, http.StatusAccepted, operator.post(publishToOrders, first).status, "a retry, %s", mode)
		assert.Contains(t, operator.post(publishToOrders, other).is(http.StatusForbidden, "FORBIDDEN").body, "needs the role payloads", mode)
		assert.EqualValues(t, 2, w.Kafka.Count(w.Config.Topic), mode)
		assert.Equal(t, http.StatusAccepted, holding(t, w.Directory(), "operator:orders payloads:orders").post(publishToOrders, other).status, mode)
		assert.Equal(t, []string{"publish|m|64", "publish|m|64", "denied|m|-", "publish-correction|m|64", "resend|m|64"},
			w.Rows(`SELECT action, message_id, length(payload_sha256) FROM waybill_action ORDER BY action_id`), mode)
	}
}

func TestAClientThatHangsUpIsNoError(t *testing.T) {
	t.Parallel()
	w := replaytest.New(t, replaytest.Options{})
	var log strings.Builder
	handler, err := admin.New(admin.Config{
		Settings: admin.Settings{Token: token}, Directory: w.Directory(),
		Logger: slog.New(slog.NewTextHandler(&log, &slog.HandlerOptions{Level: slog.LevelDebug})),
	})
	require.NoError(t, err)
	ctx, hangUp := context.WithCancel(t.Context())
	hangUp()
	request := httptest.NewRequestWithContext(ctx, http.MethodGet, "/admin/messages", nil)
	request.Header.Set("Authorization", "Bearer "+token)
	handler.ServeHTTP(httptest.NewRecorder(), request)
	assert.Contains(t, log.String(), "hung up")
	assert.NotContains(t, log.String(), "level=ERROR")
}
