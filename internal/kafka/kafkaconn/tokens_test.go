package kafkaconn

import (
	"context"
	"encoding/pem"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/sasl"
	"golang.org/x/oauth2"

	"github.com/waybill-go/waybill/internal/config/oauthtoken"
	"github.com/waybill-go/waybill/internal/config/setting"
)

func TestWhenATokenIsRenewed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var requests int
		var down error
		m := &endpointMechanism{tokens: &oauthtoken.Cache{Log: slog.New(slog.DiscardHandler), Fetch: func(context.Context) (*oauth2.Token, error) {
			requests++
			return &oauth2.Token{AccessToken: fmt.Sprint("t", requests), Expiry: time.Now().Add(time.Minute)}, down
		}}}
		after := func(wait time.Duration, want string) sasl.Session {
			t.Helper()
			time.Sleep(wait)
			session, first, err := m.Authenticate(t.Context(), "")
			require.NoError(t, err)
			require.Contains(t, string(first), "Bearer "+want+"\x01")
			return session
		}
		after(0, "t1")
		after(29*time.Second, "t1")
		_, _, err := after(time.Second, "t2").Challenge([]byte(`{"status":"invalid_token"}`))
		require.NoError(t, err)
		after(0, "t2")
		after(oauthtoken.Pause, "t3")

		down = errors.New("down")
		after(59*time.Second, "t3")
		time.Sleep(time.Second)
		for range 3 {
			_, _, err = m.Authenticate(t.Context(), "")
			require.ErrorIs(t, err, down)
		}
		require.Equal(t, 5, requests)
		down = nil
		after(oauthtoken.Pause, "t6")
	})
}

func TestTheRequestForAToken(t *testing.T) {
	endpoint := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch r.URL.Path {
		case "/moved":
			http.Redirect(w, r, "/token", http.StatusTemporaryRedirect)
		case "/page":
			http.Error(w, "<p>hush</p>", http.StatusBadGateway)
		default:
			assert.Equal(t, "read write", r.PostFormValue("scope"))
			assert.Equal(t, "kafka", r.PostFormValue("audience"))
			w.Header().Set("Content-Type", "application/json")
			fmt.Fprint(w, `{"access_token": "abc"}`)
		}
	}))
	defer endpoint.Close()
	ca := filepath.Join(t.TempDir(), "ca.pem")
	require.NoError(t, os.WriteFile(ca, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: endpoint.Certificate().Raw}), 0o600))
	logIn := func(path, ca string) (string, error) {
		c := checker{proto: saslSSL, problems: new(setting.Problems), log: slog.New(slog.DiscardHandler)}
		c.OAuth = OAuthSettings{
			TokenEndpointURL: endpoint.URL + path, ClientID: "orders", ClientSecret: "hush", CALocation: ca,
			Scope: "read  write", Audience: "kafka", Extensions: "logicalCluster=lkc-1, identityPoolId = pool-1",
		}
		mechanism := c.oauthMechanism()
		require.NoError(t, c.problems.Err())
		_, first, err := mechanism.Authenticate(t.Context(), "")
		return string(first), err
	}

	first, err := logIn("/token", ca)
	require.NoError(t, err)
	assert.Equal(t, "n,,\x01auth=Bearer abc\x01identityPoolId=pool-1\x01logicalCluster=lkc-1\x01\x01", first)
	_, err = logIn("/token", "")
	require.ErrorContains(t, err, varTokenCA+" must name")
	_, err = logIn("/moved", ca)
	require.ErrorContains(t, err, "gave no token: 307")
	_, err = logIn("/page", ca)
	require.ErrorContains(t, err, "gave no token: 502")
	assert.NotContains(t, err.Error(), "hush")
}
