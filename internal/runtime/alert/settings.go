package alert

import (
	"log/slog"
	"time"

	"github.com/waybill-go/waybill/internal/config/setting"
)

// Settings say where alerts go. The zero value sends none. docs/alerts.md describes them.
type Settings struct {
	// URL is the webhook. Whoever knows it can post there, so no log shows any of it.
	URL setting.Secret `env:"WAYBILL_ALERT_URL"`
	// URLFile names a file that holds it instead, and is read for each alert.
	URLFile string `env:"WAYBILL_ALERT_URL_FILE"`
	// Interval is the least time between two alerts of one kind. Default: 5 minutes.
	Interval time.Duration `env:"WAYBILL_ALERT_INTERVAL" min:"1s"`
	// ErrorText includes the handler's errors, which can quote a payload.
	ErrorText bool `env:"WAYBILL_ALERT_ERROR_TEXT"`
}

const defaultInterval = 5 * time.Minute

func (s Settings) webhook(log *slog.Logger) setting.SecretVariable {
	return setting.SecretVariable{Name: "WAYBILL_ALERT_URL", Value: s.URL, File: s.URLFile, Check: setting.CheckHTTPURL, Log: log}
}

// Validate reports every bad setting.
func (s Settings) Validate() error {
	var problems setting.Problems
	s.webhook(nil).Open(&problems)
	if s.Interval < 0 {
		problems.Add("WAYBILL_ALERT_INTERVAL", "cannot be negative")
	}
	return problems.Err()
}
