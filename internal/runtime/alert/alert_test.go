package alert

import (
	"bytes"
	"context"
	"encoding/json"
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

	"github.com/waybill-go/waybill/internal/config/setting"
)

type rig struct {
	*Notifier
	t      *testing.T
	server *httptest.Server
	texts  chan string
	// refusals is how many posts the webhook still refuses.
	refusals atomic.Int32
	braked   atomic.Pointer[time.Time]
	logged   bytes.Buffer
}

func newRig(t *testing.T, settings Settings) *rig {
	r := &rig{t: t, texts: make(chan string, 100)}
	r.braked.Store(&time.Time{})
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
	r.Notifier = New(settings, "orders", slog.New(slog.NewTextHandler(&r.logged, nil)))
	return r
}

func (r *rig) start(overdue ...string) (stop func()) {
	ctx, cancel := context.WithCancel(r.t.Context())
	var running sync.WaitGroup
	running.Go(func() {
		r.Run(ctx, Watch{
			Brake:   func() (time.Time, string) { return *r.braked.Load(), "dial tcp: connection refused" },
			Overdue: func(context.Context) ([]string, error) { return overdue, nil },
		})
	})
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
		r.Note(DeadLetter, fmt.Sprint("m", i), fmt.Sprintf(reason, i))
	}
	r.start()
	text := r.alert()
	assert.Regexp(t, "Dead letters since .* UTC: 10,000\n"+
		"• 2,048 × HTTP 503, such as message `m0`\n• 1,024 × HTTP 422, such as message `m1`\n"+
		"• 1,024 × a handler error, such as message `m2`\n• 5,904 more\nNext: `waybill failures orders`$", text)
	assert.NotContains(t, text, "Doe")
}

func TestWhatIsHeldBackIsSummedUp(t *testing.T) {
	t.Parallel()
	r := newRig(t, Settings{Interval: time.Hour})
	stop := r.start()
	r.Note(DeadLetter, "first", "timeout")
	assert.Contains(t, r.alert(), "`first`")

	r.Note(DeadLetter, "second", "timeout")
	r.Note(DeadLetter, "third", "timeout")
	r.Note(HeldKey, "holder", "timeout")
	text := r.alert()
	assert.Contains(t, text, "`holder`", "another kind is not held back")
	assert.NotContains(t, text, "Dead letters")

	stop()
	assert.Contains(t, r.alert(), ": 2, held back after the last alert\n• 2 × timeout, such as message `second`")
}

func TestMessageTextStaysText(t *testing.T) {
	t.Parallel()
	r := newRig(t, Settings{Interval: quick, ErrorText: true})
	r.Note(DeadLetter, "<!channel>` @here\n\u202e", `bad "Jo Doe" <https://example.com|click> & `+strings.Repeat("x", 5000))
	r.start()
	text := r.alert()
	assert.Contains(t, text, "`&lt;!channel&gt;' @here\\n\\u202e`")
	assert.Contains(t, text, "`bad … &lt;https:\u200b//example.com|click&gt; &amp; xx")
	assert.Less(t, len(text), 600)
}

func TestBrakeAndOverdueHandoffs(t *testing.T) {
	t.Parallel()
	r := newRig(t, Settings{Interval: quick})
	stop := r.start("h1", "h2")
	assert.Contains(t, r.alert(), "past their deadline: 2, such as message `h1`")
	r.braked.Store(new(time.Now()))
	assert.Regexp(t, "The brake is engaged since .* with connection refused", r.alert())
	r.braked.Store(&time.Time{})
	assert.Contains(t, r.alert(), "The brake is released.")
	stop()
	assert.Empty(t, r.texts, "nothing is told twice")
}

func TestAFailingWebhookLosesNothingAndStaysSecret(t *testing.T) {
	t.Parallel()
	r := newRig(t, Settings{Interval: quick})
	r.refusals.Store(2)
	r.Note(DeadLetter, "m", "timeout")
	stop := r.start()
	assert.Contains(t, r.alert(), "1 × timeout")
	r.server.Close()
	r.Note(DeadLetter, "m", "timeout")
	stop()
	assert.Contains(t, r.logged.String(), "answered 302")
	assert.Contains(t, r.logged.String(), "connection refused")
	assert.NotRegexp(t, `hush|127\.0`, r.logged.String())

	err := setting.Parse(new(Settings), []string{"WAYBILL_ALERT_URL=hooks.example/hush"})
	require.ErrorContains(t, err, "WAYBILL_ALERT_URL must be a URL")
	assert.NotContains(t, err.Error(), "hush")
}
