package admin_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/waybill-go/waybill/admin"
	"github.com/waybill-go/waybill/internal/testkit/replaytest"
	"github.com/waybill-go/waybill/journal/model"
)

func TestALongListIsRefusedBeforeItIsDecoded(t *testing.T) { // not parallel, since it counts the process's allocations
	w := replaytest.New(t, replaytest.Options{})
	w.Fail(replaytest.Record("m", "k"))
	server := serve(t, w.Service, admin.Settings{Token: token})
	steps := func(count int) string { return `[""` + strings.Repeat(`,""`, count-1) + `]` }
	headers := func(count int) string {
		entries := make([]string, count)
		for i := range entries {
			entries[i] = fmt.Sprintf(`"%x":""`, i)
		}
		return `{"payload":1,"headers":{` + strings.Join(entries, ",") + `}}`
	}
	const publish = "/admin/integrations/orders/publish"
	for _, c := range []struct{ path, body string }{
		{resendM, `{"redoSteps":` + steps(2_600_000) + `}`},
		{resendM, `{"redo_steps":` + steps(1001) + `}`},
		{publish, headers(600_000)},
	} {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		refusal := server.post(c.path, c.body).is(http.StatusBadRequest, "BAD_REQUEST")
		runtime.ReadMemStats(&after)
		assert.Contains(t, refusal.body, "more than the limit of 1000 entries")
		assert.Less(t, after.Mallocs-before.Mallocs, uint64(100_000))
	}
	assert.Equal(t, http.StatusAccepted, server.post(resendM, `{"redoSteps":`+steps(1000)+`}`).status)
	assert.Equal(t, http.StatusAccepted, server.post(publish, headers(1000)).status)
}

func TestLargeBodiesTakeTurnsAndSmallRequestsPassThem(t *testing.T) {
	t.Parallel()
	w := replaytest.New(t, replaytest.Options{})
	w.Fail(replaytest.Record("m", "k"))
	handler, err := admin.New(admin.Config{Settings: admin.Settings{Token: token}, Directory: w.Directory(), Logger: w.Config.Logger})
	require.NoError(t, err)
	post := func(ctx context.Context, body io.Reader) *httptest.ResponseRecorder {
		r := httptest.NewRequestWithContext(ctx, http.MethodPost, resendM, body)
		r.Header.Set("Authorization", "Bearer "+token)
		answer := httptest.NewRecorder()
		handler.ServeHTTP(answer, r)
		return answer
	}
	padding := strings.Repeat(" ", 1<<20)
	slow, sender := io.Pipe()
	first := make(chan int)
	go func() { first <- post(t.Context(), slow).Code }()
	_, err = io.WriteString(sender, padding) // it returns once the server has read it
	require.NoError(t, err)

	impatient, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
	defer cancel()
	second := post(impatient, strings.NewReader(padding+"{}"))
	assert.Equal(t, http.StatusServiceUnavailable, second.Code)
	assert.Contains(t, second.Body.String(), `"BUSY"`)
	assert.Equal(t, http.StatusAccepted, post(t.Context(), strings.NewReader("{}")).Code)

	_, err = io.WriteString(sender, "{}")
	require.NoError(t, errors.Join(err, sender.Close()))
	assert.Equal(t, http.StatusAccepted, <-first)
	assert.Equal(t, http.StatusAccepted, post(t.Context(), strings.NewReader(padding+"{}")).Code)
}

func TestListsCutALongKeyShort(t *testing.T) {
	t.Parallel()
	w := replaytest.New(t, replaytest.Options{})
	w.Park(replaytest.Record("m", strings.Repeat("€", 100_000)), model.WaitFailed)
	server := serve(t, w.Service, admin.Settings{Token: token})
	for _, path := range []string{"/admin/messages", "/admin/integrations/orders/holds"} {
		body := server.call(http.MethodGet, path, "").body
		require.Less(t, len(body), 10_000, path)
		assert.Contains(t, body, `"key":"`+strings.Repeat("€", 1365)+`","keyCut":true`, path)
	}
}
