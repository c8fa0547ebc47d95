package flow_test

import (
	"bytes"
	"fmt"
	"log/slog"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/waybill-go/waybill/adapter/adaptertest"
	"github.com/waybill-go/waybill/internal/flow"
	"github.com/waybill-go/waybill/internal/testkit/certs"
)

const (
	oneStep  = "steps: [{id: a}]" + oneTarget
	withAuth = oneStep + `    oauth2:
      tokenUrl: {env: TOKEN_URL}
      clientId: orders
      clientSecret: {env: SECRET}
      scopes: read, write
      params: {audience: erp}
`
)

func TestEachWayToSignIn(t *testing.T) {
	erp := serve(t, nil)
	for key, want := range map[string]string{
		"bearer: {env: TOKEN}":                            "Bearer abc",
		"bearer: {env: WHOLE}":                            "Bearer abc",
		"headers: {authorization: {env: WHOLE}}":          "bearer abc",
		"basic: {username: a, password: {env: PASSWORD}}": "Basic YTogYiA=",
	} {
		start(t, oneStep+"    "+key, erp.environment("TOKEN= abc\r\n", "WHOLE=bearer abc", "PASSWORD= b \n")).send("{}")
		assert.Equal(t, want, erp.only(t).Header.Get("Authorization"), key)
	}
}

func TestASecretFollowsItsFile(t *testing.T) {
	erp := serve(t, nil)
	path := filepath.Join(t.TempDir(), "token")
	for _, key := range []string{"bearer: {env: TOKEN}", "bearer: {file: " + strconv.Quote(path) + "}"} {
		require.NoError(t, os.WriteFile(path, []byte("\uFEFFone\r\n"), 0o600))
		f := start(t, oneStep+"    "+key, erp.environment("TOKEN_FILE="+path))
		sent := func() string {
			f.send("{}")
			return erp.take()[0].Header.Get("Authorization")
		}
		assert.Equal(t, "Bearer one", sent())
		require.NoError(t, os.WriteFile(path, []byte("two"), 0o600))
		assert.Eventually(t, func() bool { return sent() == "Bearer two" }, time.Minute, 20*time.Millisecond)
	}
}

// oauthTarget takes only the latest token of its endpoint.
type oauthTarget struct {
	login, erp *service
	issued     atomic.Int64
	down       atomic.Bool
	revoked    atomic.Int64
}

func newOAuthTarget(t *testing.T) *oauthTarget {
	o := new(oauthTarget)
	o.login = serve(t, func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		if o.down.Load() {
			answering(http.StatusUnauthorized, `{"error":"invalid_client","error_description":"not private"}`)(w, nil)
			return
		}
		fmt.Fprintf(w, `{"access_token":"private-%d","expires_in":3600}`, o.issued.Add(1))
	})
	o.erp = serve(t, func(w http.ResponseWriter, r *http.Request) {
		if n := o.issued.Load(); n <= o.revoked.Load() || r.Header.Get("Authorization") != fmt.Sprint("Bearer private-", n) {
			w.WriteHeader(http.StatusUnauthorized)
		}
	})
	return o
}

func (o *oauthTarget) environment() flow.Environment {
	return o.erp.environment("TOKEN_URL="+o.login.URL, "SECRET=private")
}

func TestARefusedTokenIsRenewedOnceForAllAndCostsNoTry(t *testing.T) {
	t.Parallel()
	o := newOAuthTarget(t)
	f, err := flow.Parse("flow.yaml", withAuth, o.environment())
	require.NoError(t, err)
	sendMany := func() {
		var senders sync.WaitGroup
		for range 8 {
			senders.Go(func() {
				result := integration{adaptertest.New(flow.Environment{}.Config, f.Handler(), f.Options()...), t}.send("{}")
				assert.Equal(t, []string{"a DELIVERED"}, result.Trail(), result.Reason)
			})
		}
		senders.Wait()
	}
	sendMany()
	assert.Equal(t, "audience=erp&grant_type=client_credentials&scope=read+write", o.login.only(t).Body)
	o.revoked.Store(1)
	sendMany()
	assert.EqualValues(t, 2, o.issued.Load())
}

func TestAMessageWaitsForTheTokenEndpoint(t *testing.T) {
	t.Parallel()
	o := newOAuthTarget(t)
	var log bytes.Buffer
	env := o.environment()
	env.Log = slog.New(slog.NewTextHandler(&log, nil))
	f := start(t, withAuth, env)
	requireOutcome(t, adaptertest.Completed, f.send("{}"))
	o.down.Store(true)
	o.revoked.Store(1)

	second := strings.Replace(withAuth, "[{id: a}]", "[{id: first, publish: {topic: t}}, {id: a}]", 1)
	for trail, h := range map[string]integration{"a FAILED": f, "first DELIVERED": start(t, second, env)} {
		result := h.send("{}")
		assert.Equal(t, []string{trail}, result.Trail(), "the waits are not recorded")
		requireOutcome(t, adaptertest.Stalled, result)
		assert.Zero(t, result.Tries)
		assert.Contains(t, result.Reason, "the token endpoint of the target erp answered 401 invalid_client")
		assert.NotContains(t, result.Reason+log.String(), "private")
	}
	o.down.Store(false)
	assert.Eventually(t, func() bool { return f.send("{}").Outcome == adaptertest.Completed }, time.Minute, 50*time.Millisecond)
}

func TestAClientCertificateGoesToItsTargetAloneAndFollowsItsFiles(t *testing.T) {
	bundle, err := certs.New()
	require.NoError(t, err)
	var presented atomic.Value
	bank := newService(t, func(_ http.ResponseWriter, r *http.Request) {
		presented.Store(r.TLS.PeerCertificates[0].Subject.CommonName)
	})
	bank.TLS = bundle.MutualTLS()
	bank.StartTLS()
	files := certs.NewClientFiles(t)
	bundle.IssueClient(t, files, "first", time.Hour)
	f := start(t, `
targets:
  bank:
    url: {env: ERP_URL}
    tls: {certificate: {env: CRT}, key: {env: KEY}, ca: {env: CA}}
  other:
    url: {env: ERP_URL}
    tls: {ca: {env: CA}}
steps:
  - {id: bank, target: bank}
  - {id: other, target: other, if: payload}
`, bank.environment("CRT_FILE="+files.Certificate, "KEY_FILE="+files.Key, "CA="+string(bundle.CAPEM)))

	assert.Equal(t, []string{"bank DELIVERED", "other FAILED"}, f.send("true").Trail()[:2])
	assert.Equal(t, "first", presented.Load())
	bundle.IssueClient(t, files, "second", time.Hour)
	assert.Eventually(t, func() bool {
		return assert.Equal(t, adaptertest.Completed, f.send("false").Outcome) && presented.Load() == "second"
	}, time.Minute, 20*time.Millisecond)
}
