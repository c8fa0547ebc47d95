package adapter_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/waybill-go/waybill/adapter"
	"github.com/waybill-go/waybill/adapter/adaptertest"
)

func answering(t *testing.T, status int, body string) string {
	return serve(t, func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(status)
		_, _ = io.WriteString(w, body)
	})
}

// checking is a step that keeps its error body, calls the URLs in turn, and then returns the verdict.
func checking(verdict error, urls ...string) adapter.HandlerFunc {
	return func(ctx context.Context, m *adapter.Message) error {
		return m.Step(ctx, "erp", "erp", func(ctx context.Context, s adapter.Step) error {
			s.KeepErrorBody()
			s.MaskSecrets("in-the-path")
			for _, url := range urls {
				request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
				if err != nil {
					return err
				}
				response, err := s.Do(request)
				if err != nil {
					return err
				}
				_ = response.Body.Close()
			}
			return verdict
		})
	}
}

func TestWhichAnswersAreKept(t *testing.T) {
	rejected := errors.New("the answer says no")
	ok, refusing := answering(t, 200, "fine, or not"), answering(t, 422, "no such customer")
	hangingUp := serve(t, func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) })
	for name, c := range map[string]struct {
		handler adapter.HandlerFunc
		always  bool
		want    map[string]string
	}{
		"none by default":          {handler: posting(refusing)},
		"every step's, if so set":  {handler: posting(refusing), always: true, want: map[string]string{"erp": "no such customer"}},
		"an error":                 {handler: checking(nil, ok, refusing), want: map[string]string{"erp": "no such customer"}},
		"a 200 that is rejected":   {handler: checking(rejected, ok), want: map[string]string{"erp": "fine, or not"}},
		"not a 200 that passes":    {handler: checking(nil, ok)},
		"not one that's discarded": {handler: checking(adapter.Discard("known"), ok)},
		"not an earlier request's": {handler: checking(nil, ok, hangingUp)},
		"UTF-16 and stray bytes":   {handler: checking(nil, answering(t, 400, "\xff\xfen\x00o\x00")), want: map[string]string{"erp": "\uFFFDno"}},
		"only the start": {
			handler: checking(nil, answering(t, 400, strings.Repeat(".", 4093)+"in-the-path"+strings.Repeat(".", 1<<20))),
			want:    map[string]string{"erp": strings.Repeat(".", 4093) + "xxxxxx"},
		},
	} {
		result := adaptertest.New(adapter.Config{KeepErrorBodies: c.always}, c.handler).Deliver(t.Context(), adaptertest.Message{})
		assert.Equal(t, c.want, result.ErrorBodies, name)
		assert.NotContains(t, result.Reason, "customer", name)
	}
}

func TestCredentialsThatTheTargetEchoesAreMasked(t *testing.T) {
	url := serve(t, func(w http.ResponseWriter, r *http.Request) {
		w.WriteHeader(http.StatusUnauthorized)
		fmt.Fprintf(w, "%s is refused for %s, key %s", r.Header.Get("Authorization"), r.URL, r.Header.Get("x-waybill-key"))
	})
	signingIn := transportFunc(func(request *http.Request) (*http.Response, error) {
		request = request.Clone(request.Context())
		request.Header.Set("Authorization", "Bearer from-the-client")
		return http.DefaultTransport.RoundTrip(request)
	})
	h := adaptertest.New(adapter.Config{}, checking(nil, url+"/in-the-path?api_key=a%2Fb%2Bc&page=1234"), adapter.WithHTTPClient(&http.Client{Transport: signingIn}))
	result := h.Deliver(t.Context(), adaptertest.Message{Key: "customer-17"})
	require.Equal(t, "Bearer xxxxxx is refused for /xxxxxx?api_key=xxxxxx&page=1234, key customer-17", result.ErrorBodies["erp"])
}
