package alert

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/waybill-go/waybill/api"
	"github.com/waybill-go/waybill/internal/config/setting"
	"github.com/waybill-go/waybill/internal/runtime/health"
)

type rig struct {
	*Notifier
	t      *testing.T
	server *httptest.Server
	texts  chan string
	// refusals is how many posts the webhook still refuses.
	refusals atomic.Int32
	reasons  atomic.Pointer[[]api.Reason]
	logged   bytes.Buffer
}

func newRig(t *testing.T, settings Settings) *rig {
	r := &rig{t: t, texts: make(chan string, 100)}
	r.report()
	r.server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		if r.refusals.Add(-1) >= 0 {
			http.Redirect(w, request, "/login", http.StatusFound)
			return
		}
		var body struct {
			Text   string
			Mrkdwn *bool
		}
		assert.NoError(t, json.NewDecoder(request.Body).Decode(&body))
		assert.Equal(t, "application/json", request.Header.Get("Content-Type"))
		assert.Equal(t, new(false), body.Mrkdwn)
		r.texts <- body.Text
	}))
	t.Cleanup(r.server.Close)
	settings.URL = setting.Secret(r.server.URL + "/services/hush")
	var err error
	r.Notifier, err = New(settings, "orders", slog.New(slog.NewTextHandler(&r.logged, nil)))
	require.NoError(t, err)
	return r
}

func (r *rig) report(reasons ...api.Reason) { r.reasons.Store(&reasons) }

func (r *rig) note(code api.ReasonCode, messageID, failure string) {
	r.Note(health.Event{Code: code, Count: 1, MessageID: messageID, Error: failure})
}

func (r *rig) start() (stop func()) {
	ctx, cancel := context.WithCancel(r.t.Context())
	var running sync.WaitGroup
	running.Go(func() { r.Run(ctx, func() []api.Reason { return *r.reasons.Load() }) })
	r.t.Cleanup(running.Wait)
	return func() { cancel(); running.Wait() }
}

func (r *rig) alert() string {
	select {
	case text := <-r.texts:
		return text
	case <-time.After(time.Minute):
		require.FailNow(r.t, "no alert came")
		return ""
	}
}

const quick = 40 * time.Millisecond

func TestAFloodIsOneAlertByCause(t *testing.T) {
	t.Parallel()
	r := newRig(t, Settings{Interval: quick})
	for i := range 10_000 { // with nothing reading, as when the webhook hangs
		reason := []string{"POST http://erp/orders/%d answered 503", "POST http://erp/orders/%d answered 422", "no account %d for Jo Doe"}[i%4%3]
		r.note(api.ReasonMessagesFailed, fmt.Sprint("m", i), fmt.Sprintf(reason, i))
	}
	r.start()
	text := r.alert()
	assert.Regexp(t, "Failed messages since .* UTC: 10,000\n"+
		"• 2,048 × HTTP 503, such as message `m0`\n• 1,024 × HTTP 422, such as message `m1`\n"+
		"• 1,024 × a handler error, such as message `m2`\n• 5,904 more\n.*\nNext: `waybill failures orders`$", text)
	assert.NotContains(t, text, "Doe")
}

func TestWhatIsHeldBackIsSummedUp(t *testing.T) {
	t.Parallel()
	r := newRig(t, Settings{Interval: time.Hour})
	stop := r.start()
	r.note(api.ReasonMessagesFailed, "first", "timeout")
	assert.Contains(t, r.alert(), "`first`")

	r.note(api.ReasonMessagesFailed, "second", "timeout")
	r.note(api.ReasonMessagesFailed, "third", "timeout")
	r.note(api.ReasonKeysHeld, "holder", "timeout")
	text := r.alert()
	assert.Contains(t, text, "`holder`", "another kind is not held back")
	assert.NotContains(t, text, "Failed messages")

	stop()
	assert.Contains(t, r.alert(), ": 2, held back after the last alert\n• 2 × timeout, such as message `second`")
}

func TestMessageTextStaysText(t *testing.T) {
	t.Parallel()
	r := newRig(t, Settings{Interval: quick, ErrorText: true})
	r.note(api.ReasonMessagesFailed, "<!channel>` @here\n\u202e", `bad "Jo Doe" <https://example.com|click> & `+strings.Repeat("x", 5000))
	r.start()
	text := r.alert()
	assert.Contains(t, text, "`&lt;!channel&gt;' @here\\n\\u202e`")
	assert.Contains(t, text, "`bad … &lt;https:\u200b//example.com|click&gt; &amp; xx")
	assert.Less(t, len(text), 600)
}

func TestAReasonIsToldAsItBeginsGrowsAndEnds(t *testing.T) {
	t.Parallel()
	r := newRig(t, Settings{Interval: quick})
	stop := r.start()
	erp := health.Braked(`tenant "Jo \"J\" Doe" at erp`, time.Now(), "m", "dial tcp for Jo Doe: connection refused")
	r.report(erp)
	text := r.alert()
	assert.Regexp(t, "The brake is engaged.\n• Since .*, with connection refused: `The brake is engaged for a tenant at erp", text)
	assert.NotContains(t, text, "Doe")

	r.report(erp, health.Braked("<!channel>`", time.Now(), "m", "answered 503"))
	assert.Regexp(t, "engaged.\n• .*HTTP 503: `The brake is engaged for &lt;!channel&gt;'.*\n• .*erp", r.alert())
	r.report()
	assert.Contains(t, r.alert(), "Over on this replica: The brake is engaged.")
	stop()
	assert.Empty(t, r.texts, "nothing is told twice")
}

func TestOnlyAnOutageThatLastsIsTold(t *testing.T) {
	t.Parallel()
	r := newRig(t, Settings{Interval: time.Hour})
	outage := health.Failure(api.ReasonKafkaUnavailable, errors.New("connection refused"))
	outage.Since = time.Now()
	after := func(elapsed time.Duration, reasons ...api.Reason) {
		r.observe(reasons, outage.Since.Add(elapsed))
		r.send(t.Context(), func(*throttle) bool { return true })
	}
	after(29*time.Second, outage)
	require.Empty(t, r.texts)
	after(30*time.Second, outage)
	assert.Contains(t, r.alert(), "Kafka cannot be used.")

	stopping := health.New(api.ReasonStopping, "The replica is stopping.")
	stopping.Since = outage.Since
	after(time.Minute, stopping)
	require.Empty(t, r.texts, "a stop is not the end of the outage")

	for range 3 {
		r.observe(nil, outage.Since.Add(time.Minute))
		r.observe([]api.Reason{outage}, outage.Since.Add(time.Minute))
	}
	after(time.Minute)
	assert.Contains(t, r.alert(), "Came and went: Kafka cannot be used. It has begun 3 times")
}

func TestAFailingWebhookLosesNothingAndStaysSecret(t *testing.T) {
	t.Parallel()
	r := newRig(t, Settings{Interval: quick})
	r.refusals.Store(2)
	r.note(api.ReasonMessagesFailed, "m", "timeout")
	stop := r.start()
	assert.Contains(t, r.alert(), "1 × timeout")
	r.server.Close()
	r.note(api.ReasonMessagesFailed, "m", "timeout")
	stop()
	assert.Contains(t, r.logged.String(), "answered 302")
	assert.Contains(t, r.logged.String(), "connection refused")
	assert.NotRegexp(t, `hush|127\.0`, r.logged.String())

	err := setting.Parse(new(Settings), []string{"WAYBILL_ALERT_URL=hooks.example/hush"})
	require.ErrorContains(t, err, "WAYBILL_ALERT_URL must be a URL")
	assert.NotContains(t, err.Error(), "hush")
}
