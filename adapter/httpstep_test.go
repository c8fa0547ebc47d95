package adapter_test

import (
	"context"
	"io"
	"math"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/waybill-go/waybill/adapter"
	"github.com/waybill-go/waybill/adapter/adaptertest"
	"github.com/waybill-go/waybill/contract"
)

func serve(t *testing.T, target http.HandlerFunc) (url string) {
	server := httptest.NewServer(target)
	t.Cleanup(server.Close)
	return server.URL
}

func posting(url string) adapter.HandlerFunc {
	return func(ctx context.Context, m *adapter.Message) error { return m.Post(ctx, "erp", url, nil, m.Payload) }
}

func TestEveryStatusHasItsOutcome(t *testing.T) {
	h := adaptertest.New(adapter.Config{MaxTries: 2}, posting(serve(t, func(w http.ResponseWriter, r *http.Request) {
		status, _ := strconv.Atoi(r.Header.Get(contract.HeaderMessageID))
		w.WriteHeader(status)
	})))
	for status := 200; status < 600; status++ {
		outcome, tries := adaptertest.DeadLettered, 2
		switch {
		case status < 300:
			outcome, tries = adaptertest.Completed, 1
		case status/100 == 4 && !slices.Contains([]int{401, 402, 403, 404, 407, 408, 409, 421, 423, 424, 425, 426, 429}, status):
			tries = 1
		}
		result := h.Deliver(t.Context(), adaptertest.Message{ID: strconv.Itoa(status)})
		assert.Equal(t, outcome, result.Outcome, status)
		assert.Equal(t, tries, result.Tries, status)
	}
}

func TestRetryAfter(t *testing.T) {
	h := adaptertest.New(adapter.Config{MaxTries: 2}, posting(serve(t, func(w http.ResponseWriter, r *http.Request) {
		value, _ := io.ReadAll(r.Body)
		w.Header().Set("Retry-After", string(value))
		w.WriteHeader(http.StatusServiceUnavailable)
	})))
	wait := func(value string) time.Duration {
		return h.Deliver(t.Context(), adaptertest.Message{Payload: []byte(value)}).Waits[0]
	}
	const policy, day = time.Second, 24 * time.Hour
	for value, want := range map[string]time.Duration{
		"7": 7 * time.Second, " 7 ": 7 * time.Second, "2.5": 2500 * time.Millisecond,
		"99999999999999999999": day, "Fri, 31 Dec 2999 23:59:59 GMT": day,
		"": policy, "0": policy, "-5": policy, "soon": policy, "NaN": policy, "Sun, 06 Nov 1994 08:49:37 GMT": policy,
	} {
		assert.Equal(t, want, wait(value), value)
	}
	assert.InDelta(t, 10, wait(time.Now().Add(10*time.Hour).UTC().Format(http.TimeFormat)).Hours(), 0.5)
}

func TestRedirectIsNeverFollowed(t *testing.T) {
	url := serve(t, func(w http.ResponseWriter, r *http.Request) {
		if status, err := strconv.Atoi(r.URL.Path[1:]); err == nil {
			http.Redirect(w, r, "/login", status)
		}
	})
	for _, status := range []string{"301", "302", "303", "307", "308"} {
		for _, client := range []*http.Client{nil, {}} {
			h := adaptertest.New(adapter.Config{}, posting(url+"/"+status), adapter.WithHTTPClient(client))
			assert.Contains(t, h.Deliver(t.Context(), adaptertest.Message{}).Reason, "answered "+status)
		}
	}
}

func TestRequestCarriesTheEnvelopeAndNoOtherRecordHeader(t *testing.T) {
	var got http.Header
	var body []byte
	h := adaptertest.New(adapter.Config{Name: "orders"}, posting(serve(t, func(_ http.ResponseWriter, r *http.Request) {
		got = r.Header
		body, _ = io.ReadAll(r.Body)
	})))
	headers := contract.Headers{}.With("content-type", "text/csv").With("authorization", "Bearer private")
	h.Deliver(t.Context(), adaptertest.Message{ID: "m-1", Key: "C-7", Payload: []byte("a\x00\xff"), Headers: headers})

	assert.Equal(t, []byte("a\x00\xff"), body)
	for name, want := range map[string]string{
		"Content-Type": "text/csv", "Idempotency-Key": "m-1:erp", "x-bip-idempotency-key": "m-1:erp", "x-bip-message-id": "m-1",
		"x-bip-correlation-id": "C-7", "x-bip-attempt": "1", "x-bip-target-system": "orders", "Authorization": "",
	} {
		assert.Equal(t, want, got.Get(name), name)
	}
}

func TestAwkwardIDsGiveValidAndDistinctKeys(t *testing.T) {
	var key string
	h := adaptertest.New(adapter.Config{}, posting(serve(t, func(_ http.ResponseWriter, r *http.Request) {
		key = r.Header.Get("Idempotency-Key")
	})))
	for id, want := range map[string]string{
		"a": "a:erp", " a": "%20a:erp", "a b": "a b:erp", "\ta": "%09a:erp", "a\x7f": "a%7F:erp",
		"a\r\nX-Other: 1": "a%0D%0AX-Other: 1:erp", "größe/1?": "gr%C3%B6%C3%9Fe/1?:erp", "50%": "50%25:erp",
	} {
		require.NoError(t, h.Deliver(t.Context(), adaptertest.Message{ID: id}).Err, id)
		assert.Equal(t, want, key)
	}
}

func TestFailureQuotesNeitherCredentialsNorTheAnswer(t *testing.T) {
	refusing := serve(t, func(w http.ResponseWriter, _ *http.Request) {
		http.Error(w, "private"+strings.Repeat(".", 10_000), http.StatusBadRequest)
	})
	hangingUp := serve(t, func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) })
	for url, tries := range map[string]int{refusing: 1, hangingUp: 3, refusing + "/%zz": 1} {
		url = strings.Replace(url, "//", "//user:private@", 1) + "?api_key=private"
		result := adaptertest.New(adapter.Config{}, posting(url)).Deliver(t.Context(), adaptertest.Message{})
		assert.Equal(t, tries, result.Tries, url)
		assert.NotContains(t, result.Err.Error()+result.Steps[0].EndpointURI+*result.Steps[0].Error, "private")
	}

	var status *adapter.StatusError
	require.ErrorAs(t, adaptertest.New(adapter.Config{}, posting(refusing)).Deliver(t.Context(), adaptertest.Message{}).Err, &status)
	assert.Equal(t, http.StatusBadRequest, status.StatusCode)
	assert.Len(t, status.Body, 4096)
}

func TestPostJSON(t *testing.T) {
	var got string
	url := serve(t, func(_ http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		got = r.Header.Get("Content-Type") + " " + string(body)
	})
	post := func(value float64) adaptertest.Result {
		return run(t, func(ctx context.Context, m *adapter.Message) error {
			return m.PostJSON(ctx, "erp", url, []float64{value})
		})
	}
	require.NoError(t, post(1.5).Err)
	assert.Equal(t, "application/json [1.5]", got)
	unencodable := post(math.NaN())
	assert.Equal(t, 1, unencodable.Tries)
	assert.Contains(t, unencodable.Reason, "cannot be written as JSON")
}
