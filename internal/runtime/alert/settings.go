package alert

import (
	"net/url"
	"time"

	"github.com/waybill-go/waybill/internal/config/setting"
)

// Settings say where alerts go. The zero value sends none. docs/alerts.md describes them.
type Settings struct {
	// URL is the webhook. Whoever knows it can post there, so no log shows any of it.
	URL setting.Secret `env:"WAYBILL_ALERT_URL"`
	// Interval is the least time between two alerts of one kind. Default: 5 minutes.
	Interval time.Duration `env:"WAYBILL_ALERT_INTERVAL" min:"1s"`
	// ErrorText includes the handler's errors, which can quote a payload.
	ErrorText bool `env:"WAYBILL_ALERT_ERROR_TEXT"`
}

const defaultInterval = 5 * time.Minute

// Validate reports every bad setting.
func (s Settings) Validate() error {
	var problems setting.Problems
	if u, err := url.Parse(s.URL.Reveal()); s.URL != "" && (err != nil || u.Host == "" || u.Scheme != "https" && u.Scheme != "http") {
		problems.Add("WAYBILL_ALERT_URL", "must be a URL that starts with https:// or http://")
	}
	if s.Interval < 0 {
		problems.Add("WAYBILL_ALERT_INTERVAL", "cannot be negative")
	}
	return problems.Err()
}
