package admin_test

import (
	"fmt"
	"net/http"
	"path"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/waybill-go/waybill/admin"
	"github.com/waybill-go/waybill/internal/config/setting"
	"github.com/waybill-go/waybill/internal/testkit/oidctest"
	"github.com/waybill-go/waybill/internal/testkit/replaytest"
	"github.com/waybill-go/waybill/replay"
)

// holding returns a client whose token, named "t", has the grants.
func holding(t *testing.T, directory *replay.Directory, grants string) client {
	api := serveDirectory(t, directory, admin.Settings{Tokens: setting.Secret("t 0123456789abcdef " + grants)})
	api.authorization = "Bearer 0123456789abcdef"
	return api
}

// roleFor says what a route ought to need, without looking at what it declares.
func roleFor(method, route string) string {
	switch last := path.Base(route); {
	case last == "payload" || last == "error-bodies":
		return "payloads"
	case last == "erase" || last == "drain":
		return "owner"
	case method == http.MethodGet:
		return "reader"
	}
	return "operator"
}

func TestEveryRouteNeedsItsRole(t *testing.T) {
	t.Parallel()
	// All at once, whatever -parallel is: the handoff routes wait for seconds before they refuse.
	var cases sync.WaitGroup
	defer cases.Wait()
	for grants, roles := range map[string]string{
		"reader:orders":                 "reader",
		"operator:orders":               "reader operator",
		"owner:*":                       "reader operator owner",
		"payloads:orders":               "",
		"reader:orders payloads:orders": "reader payloads",
		// Rights on another integration do not add to those on this one.
		"reader:orders owner:billing payloads:billing": "reader",
	} {
		cases.Go(func() {
			t.Run(grants, func(t *testing.T) {
				w := replaytest.New(t, replaytest.Options{})
				w.Fail(replaytest.Record("m", "k"))
				api := holding(t, w.Directory(), grants)
				eachRoute(t, w, func(method, route string) {
					got := api.call(method, route, "{}")
					if strings.Contains(roles, roleFor(method, route)) {
						assert.NotContains(t, []int{401, 403, 500}, got.status, "%s: %s: %s", grants, got.request, got.body)
					} else if !strings.HasPrefix(route, "/admin/openapi") {
						got.request = grants + ": " + got.request
						got.is(http.StatusForbidden, "FORBIDDEN")
					}
					if !strings.Contains(roles, "payloads") {
						assert.NotContains(t, got.body, "payload of m", got.request)
					}
				})
			})
		})
	}
}

func TestARoleOnAnotherIntegrationReachesNothing(t *testing.T) {
	t.Parallel()
	w := replaytest.New(t, replaytest.Options{})
	w.Fail(replaytest.Record("m", "k"))
	api, refused := holding(t, w.Directory(), "owner:billing payloads:billing"), 0
	eachRoute(t, w, func(method, route string) {
		if route == "/admin/timeline" {
			route += "?key=k"
		}
		got := api.call(method, route, "{}")
		if strings.Count(route, "/") == 2 { // a list of whatever the caller may see
			assert.Equal(t, http.StatusOK, got.status, got.request)
			assert.NotContains(t, got.body, `"orders"`, got.request)
			return
		}
		got.is(http.StatusForbidden, "FORBIDDEN")
		refused++
	})
	assert.Equal(t, []string{fmt.Sprint("denied|orders|token:t|", refused)},
		w.Rows(`SELECT action, integration, identity, count(*) FROM waybill_action GROUP BY 1, 2, 3`))
}

func TestTheAuditNamesWhoWasAuthenticated(t *testing.T) {
	t.Parallel()
	w, provider := replaytest.New(t, replaytest.Options{}), oidctest.Start(t)
	w.Fail(replaytest.Record("m", "k"))
	provider.Down.Store(true)
	api := serve(t, w.Service, admin.Settings{OIDC: provider.Settings("groups=oncall operator:orders")})
	api.authorization = "Bearer " + provider.Token(oidctest.Claims{"groups": []string{"oncall"}, "preferred_username": "desk"})
	api.post(resendM, "").is(http.StatusServiceUnavailable, "PROVIDER_DOWN")
	provider.Down.Store(false)

	assert.JSONEq(t, `{"identity": "oidc:u1 (desk)", "grants": [{"role": "operator", "integration": "orders"}]}`,
		api.call(http.MethodGet, "/admin/whoami", "").body)
	refused := api.post(resendM, `{"correctedPayload": "x"}`, "x-dashboard-user", "the boss").is(http.StatusForbidden, "FORBIDDEN")
	assert.Contains(t, refused.body, "needs the role payloads")
	assert.Contains(t, refused.body, "Roles go by groups, which holds")
	assert.Equal(t, http.StatusAccepted, api.post(resendM, `{"requestedBy": "the boss"}`).status)
	assert.Equal(t, []string{"denied|m|oidc:u1 (desk)|the boss", "resend|m|oidc:u1 (desk)|the boss"},
		w.Rows(`SELECT action, message_id, identity, requested_by FROM waybill_action ORDER BY action_id`))

	api.authorization = "Bearer " + provider.Token(oidctest.Claims{"exp": 1})
	assert.Contains(t, api.post(resendM, "").is(http.StatusUnauthorized, "UNAUTHENTICATED").body, "expired")
}

func TestStrangersCannotFillTheAudit(t *testing.T) {
	t.Parallel()
	w := replaytest.New(t, replaytest.Options{})
	api := holding(t, w.Directory(), "reader:orders")
	for range 50 {
		api.post("/admin/messages/guess/skip", "", "Authorization", "Bearer guess", "x-dashboard-user", "guess").
			is(http.StatusUnauthorized, "UNAUTHENTICATED")
	}
	// They have not used up the room of those who are known, whose odd ids are stored too.
	api.post("/admin/messages/%00%FF"+strings.Repeat("x", 9000)+"/skip", "").is(http.StatusForbidden, "FORBIDDEN")
	assert.Equal(t, []string{"anonymous|5|f", "token:t|1|f"},
		w.Rows(`SELECT identity, count(*), bool_or(a::text LIKE '%guess%') FROM waybill_action a GROUP BY 1 ORDER BY 1`))
}
