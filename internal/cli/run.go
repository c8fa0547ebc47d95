package cli

import (
	"cmp"
	"context"
	"log/slog"
	"net/http"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/waybill-go/waybill/adapter"
	"github.com/waybill-go/waybill/internal/config/setting"
	"github.com/waybill-go/waybill/internal/kafka/inputs"
)

// runSettings configure an integration that has no Go code.
type runSettings struct {
	Adapter adapter.Config
	// URL can hold credentials.
	URL               setting.Secret `env:"WAYBILL_TARGET_URL"`
	URLFile           string         `env:"WAYBILL_TARGET_URL_FILE"`
	Authorization     setting.Secret `env:"WAYBILL_TARGET_AUTHORIZATION"`
	AuthorizationFile string         `env:"WAYBILL_TARGET_AUTHORIZATION_FILE"`
	Timeout           time.Duration  `env:"WAYBILL_TARGET_TIMEOUT" min:"1ms"`
}

const (
	targetStep           = "deliver"
	topicHeader          = "x-waybill-topic"
	defaultTargetTimeout = 30 * time.Second
	// targetFileAge keeps a busy integration from reading its files for every message.
	targetFileAge = 100 * time.Millisecond
)

func (s *runSettings) Validate() error {
	var problems setting.Problems
	problems.Merge(s.Adapter.Validate())
	s.openTarget(&problems, nil)
	return problems.Err()
}

// target is the handler of `waybill run`.
type target struct {
	url, authorization *setting.Source
	timeout            time.Duration
	// tellsTopic is set if the integration can have more than one input.
	tellsTopic bool
}

func (s *runSettings) openTarget(problems *setting.Problems, log *slog.Logger) *target {
	url := setting.SecretVariable{
		Name: "WAYBILL_TARGET_URL", Value: s.URL, File: s.URLFile,
		Check: setting.CheckHTTPURL, MaxAge: targetFileAge, Log: log,
	}
	if !url.IsSet() {
		problems.Add(url.Name, "is required: it is where each payload is POSTed")
	}
	authorization := setting.SecretVariable{
		Name: "WAYBILL_TARGET_AUTHORIZATION", Value: s.Authorization, File: s.AuthorizationFile,
		Check: setting.CheckHeader, MaxAge: targetFileAge, Log: log,
	}
	c := &s.Adapter
	read := inputs.Parse(new(setting.Problems), c.Name, c.InputTopic, c.InputPattern, c.DLQTopic) // the adapter reports its problems
	return &target{url.Open(problems), authorization.Open(problems), cmp.Or(s.Timeout, defaultTargetTimeout), read.Only() == ""}
}

func newRun() *cobra.Command {
	return &cobra.Command{
		Use:   "run",
		Short: "Run an integration that POSTs each payload to WAYBILL_TARGET_URL",
		Long: `Run an integration with no Go code. Each payload is POSTed to WAYBILL_TARGET_URL
as one step, with its content type, Idempotency-Key and the x-bip-* envelope headers.
With several inputs, x-waybill-topic names the one that the message came from.

2xx completes the message. Network errors, 3xx, 401, 403, 404, 408, 409, 425, 429
and 5xx are retried, respecting Retry-After. Other 4xx are dead-lettered at once.

All settings come from the environment; see docs/configuration.md.`,
		Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			var settings runSettings
			if err := setting.Parse(&settings, os.Environ()); err != nil {
				return err
			}
			var problems setting.Problems
			logger := setting.NewLogger(os.Stderr, settings.Adapter.LogFormat, settings.Adapter.LogLevel).With("integration", settings.Adapter.Name)
			handler := settings.openTarget(&problems, logger)
			if err := problems.Err(); err != nil {
				return err
			}
			a, err := adapter.New(settings.Adapter, handler, adapter.WithLogger(logger))
			if err != nil {
				return err
			}
			return a.Run(command.Context())
		},
	}
}

// Handle delivers one payload to the target.
func (t *target) Handle(ctx context.Context, m *adapter.Message) error {
	ctx, cancel := context.WithTimeout(ctx, t.timeout)
	defer cancel()
	header := http.Header{}
	if authorization := t.authorization.Current(); authorization != "" {
		header.Set("Authorization", authorization.Reveal())
	}
	if t.tellsTopic {
		header.Set(topicHeader, m.Position.Topic)
	}
	return m.Post(ctx, targetStep, t.url.Current().Reveal(), header, m.Payload)
}
