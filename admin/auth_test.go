package admin_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/go-chi/chi/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/waybill-go/waybill/admin"
	"github.com/waybill-go/waybill/internal/config/setting"
	"github.com/waybill-go/waybill/internal/testkit/replaytest"
	"github.com/waybill-go/waybill/replay"
)

const resendM = "/admin/messages/m/resend"

// eachRoute visits every route of the router, for the message m of orders.
func eachRoute(t *testing.T, w *replaytest.World, visit func(method, path string)) {
	router, err := admin.Router(admin.Config{Directory: w.Directory()})
	require.NoError(t, err)
	count := 0
	require.NoError(t, chi.Walk(router, func(method, route string, _ http.Handler, _ ...func(http.Handler) http.Handler) error {
		visit(method, strings.NewReplacer("{messageId}", "m", "{integration}", "orders", "{jobId}", "1").Replace(route))
		count++
		return nil
	}))
	require.GreaterOrEqual(t, count, 9)
}

func TestNoRouteIsOpen(t *testing.T) {
	t.Parallel()
	w := replaytest.New(t, replaytest.Options{})
	w.Fail(replaytest.Record("m", "k"))
	for _, settings := range []admin.Settings{{}, {Token: token}, {Auth: admin.AuthNone}, {Token: token, Auth: admin.AuthNone}} {
		api := serve(t, w.Service, settings)
		for _, api.authorization = range []string{"", "Bearer", "Bearer wrong", "Bearer " + token[1:], "Basic " + token, token} {
			eachRoute(t, w, func(method, path string) {
				got := api.call(method, path, "")
				if settings.Auth == admin.AuthNone && path == resendM {
					assert.Equal(t, http.StatusAccepted, got.status)
					return
				}
				got.is(http.StatusUnauthorized, "UNAUTHENTICATED")
				assert.Contains(t, got.header.Get("WWW-Authenticate"), "Bearer")
				assert.Equal(t, settings.Token == "", strings.Contains(got.body, "set WAYBILL_ADMIN_TOKEN"))
			})
		}
		for _, path := range []string{"/admin/nothing", "/admin/messages/m%2Fresend", "/admin/messages/m/resend/../skip", "/admin/messages/resend/skip"} {
			api.post(path, "").is(http.StatusUnauthorized, "UNAUTHENTICATED")
		}
	}
	assert.Equal(t, []string{"resend|anonymous"}, w.Rows(`SELECT action, identity FROM waybill_action WHERE action <> 'denied'`))
}

func TestRoutesWaitForTheStoreCheck(t *testing.T) {
	t.Parallel()
	w := replaytest.New(t, replaytest.Options{})
	config := w.Config
	config.DB = w.Open()
	api := serve(t, replay.New(config), admin.Settings{Token: token})
	eachRoute(t, w, func(method, path string) {
		api.call(method, path, "").is(http.StatusServiceUnavailable, "NOT_READY")
		api.call(method, path, "", "Authorization", "").is(http.StatusUnauthorized, "UNAUTHENTICATED")
	})
	w.Check(config.DB)
	api.post(resendM, "", "Authorization", "bearer  "+token).is(http.StatusNotFound, "NOT_FOUND")
	api.post("/admin/messages/a/b/resend", "").is(http.StatusNotFound, "NO_SUCH_ROUTE")
	assert.Equal(t, "POST", api.call(http.MethodGet, resendM, "").is(http.StatusMethodNotAllowed, "METHOD_NOT_ALLOWED").header.Get("Allow"))
	config.DB.Close()
	api.post(resendM, "").is(http.StatusInternalServerError, "STORE_FAILED")
}

func TestSettings(t *testing.T) {
	t.Parallel()
	var s admin.Settings
	require.NoError(t, setting.Parse(&s, nil))
	assert.Equal(t, admin.Settings{Auth: admin.AuthRequired}, s)
	require.NoError(t, setting.Parse(&s, []string{"WAYBILL_ADMIN_TOKEN=" + token + "\r\n", "WAYBILL_ADMIN_AUTH= None"}))
	assert.Equal(t, admin.Settings{Token: token, Auth: admin.AuthNone}, s)
	assert.NotContains(t, fmt.Sprintf("%+v", s), token)

	err := setting.Parse(&s, []string{"WAYBILL_ADMIN_TOKEN=a\nb", "WAYBILL_ADMIN_AUTH=off"})
	require.ErrorContains(t, err, "WAYBILL_ADMIN_AUTH must be one of required, none")
	require.ErrorContains(t, err, "WAYBILL_ADMIN_TOKEN must be one line")
}
