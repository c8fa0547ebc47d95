package auth_test

import (
	"net/http"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/waybill-go/waybill/internal/auth"
	"github.com/waybill-go/waybill/internal/config/setting"
	"github.com/waybill-go/waybill/internal/testkit/oidctest"
)

func TestBadCallbacksDoNotBlockSignIn(t *testing.T) {
	t.Parallel()
	p, ctx, flow := oidctest.Start(t), t.Context(), auth.NewFlow()
	p.User.Store(&claims{})
	signIn, err := auth.NewSignIn(p.Settings("sub=u1 reader:*"), auth.Client{ID: "console", Secret: new(setting.Source), RedirectURL: p.URL + "/back"})
	require.NoError(t, err)
	link, err := signIn.URL(ctx, flow)
	require.NoError(t, err)
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, link, nil)
	require.NoError(t, err)
	response, err := http.DefaultTransport.RoundTrip(request)
	require.NoError(t, err)
	require.NoError(t, response.Body.Close())
	back, err := response.Location()
	require.NoError(t, err)

	var callbacks sync.WaitGroup
	for range 30 {
		callbacks.Go(func() {
			_, err := signIn.Finish(ctx, auth.NewFlow(), "stale")
			assert.ErrorContains(t, err, "the provider refused the code")
		})
	}
	callbacks.Wait()
	user, err := signIn.Finish(ctx, flow, back.Query().Get("code"))
	require.NoError(t, err)
	assert.Equal(t, "oidc:u1", user.Identity)
}
