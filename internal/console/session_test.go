package console

import (
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/waybill-go/waybill/internal/config/setting"
	"github.com/waybill-go/waybill/internal/testkit/oidctest"
)

const signInTitle = "<h1>Sign in"

func TestNoPageIsOpenAndNoFormTakesAnotherSitesRequest(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	stranger, operator := w.stranger(), w.signedIn(operatorToken)
	for pattern := range pages {
		method, path, found := strings.Cut(strings.NewReplacer("{$}", "", "{integration}", "orders", "{job}", "1").Replace(pattern), " ")
		if !found {
			method, path = http.MethodGet, "/no-such-page"
		}
		a := stranger.send(method, path, "")
		assert.Contains(t, a.body, signInTitle, pattern)
		assert.Equal(t, contentPolicy, a.header.Get("Content-Security-Policy"), pattern)
		if method == http.MethodPost {
			operator.send(method, path, "", "Sec-Fetch-Site", "same-site").is(http.StatusForbidden, "came from another site")
		}
	}
	stranger.send(http.MethodPost, "/sign-in", "token="+operatorToken, "Sec-Fetch-Site", "cross-site").is(http.StatusForbidden)
	stranger.post("/sign-in", "token", strings.Repeat("x", 100<<10)).is(http.StatusRequestEntityTooLarge)
	operator.get("/admin/integrations").is(http.StatusUnauthorized)
	stranger.send(http.MethodGet, "/admin/integrations", "", "Authorization", "Bearer "+readerToken).is(http.StatusOK)
}

func TestASessionCrossesReplicasAndEndsWithItsToken(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	u := w.stranger()
	u.post("/sign-in", "token", "not-a-token").is(http.StatusUnauthorized, "not known")
	u.post("/sign-in", "token", " "+operatorToken+"\r\n", "next", "/audit?action=denied").is(http.StatusOK, "<h1>Audit log", "anonymous")

	_, u.url = w.replica("WAYBILL_CONSOLE_SESSION_KEY=another-key-0123456789abcdef")
	u.get("/").is(http.StatusOK, signInTitle)
	_, u.url = w.replica()
	u.get("/").is(http.StatusOK, "token:on-call", "No integrations yet")

	w.setTokens("on-call a-rotated-token-0123456789 operator:*")
	u.await("/", signInTitle)
}

func TestSigningOutEndsACopiedCookieOnEveryReplica(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.provider.User.Store(&oidctest.Claims{"groups": "oncall"})
	byProvider, staying := w.stranger(), w.signedIn(operatorToken)
	byProvider.get("/sign-in/oidc")
	_, other := w.replica()
	_, err := w.db.Pool.Exec(t.Context(), `INSERT INTO waybill_sign_out VALUES ('expired', now())`)
	require.NoError(t, err)

	for _, leaving := range []user{w.signedIn(operatorToken), byProvider} {
		cookie := leaving.cookie()
		copied := func(method, path string) answer {
			return user{t, other, http.DefaultClient}.send(method, path, "", "Cookie", cookie)
		}
		copied(http.MethodGet, "/").is(http.StatusOK, "<h1>Overview")
		leaving.post("/sign-out").is(http.StatusOK, signInTitle)
		leaving.get("/").is(http.StatusOK, signInTitle)
		copied(http.MethodGet, "/").is(http.StatusOK, signInTitle)
		copied(http.MethodPost, "/integrations/orders/pause").is(http.StatusUnauthorized, "session had ended")
		copied(http.MethodPost, "/sign-out").is(http.StatusOK, signInTitle)
	}
	staying.get("/").is(http.StatusOK, "<h1>Overview")
	var kept int
	require.NoError(t, w.db.Pool.QueryRow(t.Context(), `SELECT count(*) FROM waybill_sign_out`).Scan(&kept))
	assert.Equal(t, 2, kept)
}

func TestASessionThatCannotBeCheckedIsNeitherLetInNorLost(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	u, leaving := w.signedIn(operatorToken), w.signedIn(operatorToken)
	rename := func(from, to string) {
		_, err := w.db.Pool.Exec(t.Context(), "ALTER TABLE "+from+" RENAME TO "+to)
		require.NoError(t, err)
	}
	rename("waybill_sign_out", "away")
	u.get("/").is(http.StatusServiceUnavailable, "cannot be reached")
	leaving.post("/sign-out").is(http.StatusServiceUnavailable, "could not record that")
	rename("away", "waybill_sign_out")
	u.get("/").is(http.StatusOK, "<h1>Overview")
	leaving.get("/").is(http.StatusOK, signInTitle)
}

func TestALinkSignsInOnce(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	path, code, _ := strings.Cut(w.server.SignInLink(operatorToken), "#")
	w.stranger().post(path, "ticket", code).is(http.StatusOK, "token:on-call")
	w.stranger().post(path, "ticket", code).is(http.StatusUnauthorized, "has been used")
}

func TestSignInAtAProvider(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	const start = "/sign-in/oidc?next=%2Fjobs"
	w.provider.Down.Store(true)
	w.stranger().get(start).is(http.StatusServiceUnavailable, "Tokens still work")
	w.provider.Down.Store(false)
	w.stranger().get(start).is(http.StatusUnauthorized, "access_denied")
	for want, claims := range map[string]oidctest.Claims{
		"has no role":        {"groups": "sales"},
		"Roles go by groups": {"groups": "sales"},
		"another sign-in":    {"groups": "oncall", "nonce": "other"},
		"another audience":   {"groups": "oncall", "aud": "waybill"},
	} {
		w.provider.User.Store(&claims)
		u := w.stranger()
		assert.Contains(t, u.get(start).body, want)
		u.get("/").is(http.StatusOK, signInTitle)
	}

	w.provider.User.Store(&oidctest.Claims{"groups": "oncall"})
	u := w.stranger()
	_, u.url = w.replica()
	atProvider := user{t, "", u.staying().client}
	callback := strings.TrimPrefix(atProvider.get(u.staying().get(start).header.Get("Location")).header.Get("Location"), w.url)
	u.url = w.url
	w.stranger().get(callback).is(http.StatusBadRequest, "not begun in this window")
	u.get(strings.Replace(callback, "state=", "state=x", 1)).is(http.StatusBadRequest)
	u.get(callback).is(http.StatusOK, "<h1>Jobs", "oidc:u1", "operator:*")

	_, u.url = w.replica("WAYBILL_OIDC_ROLES=groups=oncall reader:*")
	u.get("/").is(http.StatusOK, signInTitle)
}

func TestSignInLeadsOnlyToOurOwnPages(t *testing.T) {
	for _, next := range []string{"/", "/jobs", "/message?id=a%2F%2Fb&integration=x", "/integrations/a%20b"} {
		assert.Equal(t, next, localPath(next))
	}
	for _, next := range []string{"", "//example.com", `/\example.com`, "/\t/example.com", "https://example.com", "/.//example.com", "/a\n", "/sign-in/oidc"} {
		assert.Equal(t, "/", localPath(next), next)
	}
}

func TestANewSessionKeyEndsSessions(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		path := filepath.Join(t.TempDir(), "key")
		save := func(key string) { require.NoError(t, os.WriteFile(path, []byte(key+"\n"), 0o600)) }
		save(strings.Repeat("a", minKeyLength))
		jar, err := newCookies(Settings{SessionKeyFile: path}, slog.New(slog.DiscardHandler))
		require.NoError(t, err)
		w := httptest.NewRecorder()
		pr := &pageRequest{site: &site{cookies: jar}, w: w, r: httptest.NewRequest(http.MethodGet, "/", nil)}
		require.NoError(t, sessionCookie.set(pr, session{Token: operatorToken}, time.Hour))
		pr.r.Header.Set("Cookie", w.Header().Get("Set-Cookie"))
		survives := func(key string) bool {
			save(key)
			time.Sleep(time.Minute)
			_, ok := sessionCookie.get(pr)
			return ok
		}
		assert.True(t, survives(""))
		assert.True(t, survives("too short"))
		assert.False(t, survives(strings.Repeat("b", minKeyLength)))
	})
}

func TestCookies(t *testing.T) {
	set := func(consoleURL, at string, lifetime time.Duration) (*http.Cookie, bool) {
		jar, err := newCookies(Settings{SessionKey: "a key of the least length", URL: consoleURL}, nil)
		require.NoError(t, err)
		w := httptest.NewRecorder()
		pr := &pageRequest{site: &site{cookies: jar}, w: w, r: httptest.NewRequest(http.MethodGet, at, nil)}
		require.NoError(t, sessionCookie.set(pr, session{Token: operatorToken}, lifetime))
		cookie, err := http.ParseSetCookie(w.Header().Get("Set-Cookie"))
		require.NoError(t, err)
		pr.r.AddCookie(cookie)
		_, ok := sessionCookie.get(pr)
		return cookie, ok
	}
	for urls, secure := range map[[2]string]bool{
		{"", "http://waybill.example/"}: true, {"", "http://localhost:8080/"}: false, {"", "http://[::1]:8080/"}: false,
		{"https://waybill.example", "http://127.0.0.1/"}: true, {"http://waybill.example", "http://waybill.example/"}: false,
	} {
		cookie, ok := set(urls[0], urls[1], time.Hour)
		assert.True(t, ok && cookie.HttpOnly && cookie.SameSite == http.SameSiteLaxMode, urls)
		assert.Equal(t, secure, cookie.Secure, urls)
	}
	_, ok := set("", "/", -time.Second)
	assert.False(t, ok, "an expired cookie was accepted")
}

func TestBadSettingsAreRefusedByName(t *testing.T) {
	good := []string{
		"KAFKA_BOOTSTRAP_SERVERS=127.0.0.1:9092", "POSTGRES_CONNECTION_STRING=postgres://u@127.0.0.1/db",
		"WAYBILL_ADMIN_TOKEN=" + operatorToken, "WAYBILL_CONSOLE_SESSION_KEY=0123456789abcdef01234567",
	}
	var settings Settings
	require.NoError(t, setting.Parse(&settings, append(good, "WAYBILL_CONSOLE_URL= HTTPS://waybill.example/ ")))
	assert.Equal(t, "https://waybill.example", settings.URL)
	for _, bad := range []string{
		"WAYBILL_CONSOLE_SESSION_KEY=short", "WAYBILL_ADMIN_AUTH=none", "WAYBILL_ADMIN_TOKEN=", "WAYBILL_CONSOLE_URL=https://example.com/waybill",
		"WAYBILL_CONSOLE_OIDC_CLIENT_ID=console", "BASIS_MESSAGE_STORE_REPLAY_INPUT_TOPIC_PATTERN=orders", "WAYBILL_HTTP_ADDR=off",
	} {
		name, _, _ := strings.Cut(bad, "=")
		assert.ErrorContains(t, setting.Parse(&Settings{}, append(good, bad)), name)
	}
}
