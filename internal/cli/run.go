package cli

import (
	"cmp"
	"context"
	"net/http"
	"net/url"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/waybill-go/waybill/adapter"
	"github.com/waybill-go/waybill/internal/config/setting"
)

// runSettings configure an integration that has no Go code.
type runSettings struct {
	Adapter adapter.Config
	// URL can hold credentials.
	URL           setting.Secret `env:"WAYBILL_TARGET_URL"`
	Authorization setting.Secret `env:"WAYBILL_TARGET_AUTHORIZATION"`
	Timeout       time.Duration  `env:"WAYBILL_TARGET_TIMEOUT" min:"1ms"`
}

const (
	targetStep           = "deliver"
	defaultTargetTimeout = 30 * time.Second
)

func (s *runSettings) Validate() error {
	var problems setting.Problems
	problems.Merge(s.Adapter.Validate())
	switch target, err := url.Parse(s.URL.Reveal()); {
	case s.URL == "":
		problems.Add("WAYBILL_TARGET_URL", "is required: it is where each payload is POSTed")
	case err != nil || target.Host == "" || target.Scheme != "http" && target.Scheme != "https":
		problems.Add("WAYBILL_TARGET_URL", "must be a URL that starts with http:// or https://")
	}
	if strings.ContainsFunc(s.Authorization.Reveal(), func(r rune) bool { return r < ' ' }) {
		problems.Add("WAYBILL_TARGET_AUTHORIZATION", "must be one line, such as Bearer followed by the token")
	}
	return problems.Err()
}

func newRun() *cobra.Command {
	return &cobra.Command{
		Use:   "run",
		Short: "Run an integration that POSTs each payload to WAYBILL_TARGET_URL",
		Long: `Run an integration with no Go code. Each payload is POSTed to WAYBILL_TARGET_URL
as one step, with its content type, Idempotency-Key and the x-bip-* envelope headers.

2xx completes the message. Network errors, 3xx, 401, 403, 404, 408, 409, 425, 429
and 5xx are retried, respecting Retry-After. Other 4xx are dead-lettered at once.

All settings come from the environment; see docs/configuration.md.`,
		Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			var settings runSettings
			if err := setting.Parse(&settings, os.Environ()); err != nil {
				return err
			}
			a, err := adapter.New(settings.Adapter, &settings)
			if err != nil {
				return err
			}
			return a.Run(command.Context())
		},
	}
}

// Handle delivers one payload to the target.
func (s *runSettings) Handle(ctx context.Context, m *adapter.Message) error {
	ctx, cancel := context.WithTimeout(ctx, cmp.Or(s.Timeout, defaultTargetTimeout))
	defer cancel()
	header := http.Header{}
	if s.Authorization != "" {
		header.Set("Authorization", s.Authorization.Reveal())
	}
	return m.Post(ctx, targetStep, s.URL.Reveal(), header, m.Payload)
}
