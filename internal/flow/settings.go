package flow

import (
	"cmp"
	"log/slog"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/waybill-go/waybill/internal/config/setting"
	"github.com/waybill-go/waybill/internal/flow/spec"
	"github.com/waybill-go/waybill/internal/flow/target"
)

// Settings describe the simplest flow, which needs no file: one step that POSTs the payload.
type Settings struct {
	// URL can hold credentials.
	URL               setting.Secret `env:"WAYBILL_TARGET_URL"`
	URLFile           string         `env:"WAYBILL_TARGET_URL_FILE"`
	Authorization     setting.Secret `env:"WAYBILL_TARGET_AUTHORIZATION"`
	AuthorizationFile string         `env:"WAYBILL_TARGET_AUTHORIZATION_FILE"`
	Timeout           time.Duration  `env:"WAYBILL_TARGET_TIMEOUT" min:"1ms"`
}

// settingsStep is the id of that step.
const settingsStep = "deliver"

// Validate returns [setting.Problems], or nil.
func (s Settings) Validate() error {
	var problems setting.Problems
	s.open(&problems, nil)
	return problems.Err()
}

func (s Settings) open(problems *setting.Problems, log *slog.Logger) *target.Target {
	url := setting.SecretVariable{
		Name: "WAYBILL_TARGET_URL", Value: s.URL, File: s.URLFile,
		Check: setting.CheckHTTPURL, MaxAge: fileAge, Log: log,
	}
	if !url.IsSet() {
		problems.Add(url.Name, "is required without a flow's file: it is where each payload is POSTed")
	}
	authorization := setting.SecretVariable{
		Name: "WAYBILL_TARGET_AUTHORIZATION", Value: s.Authorization, File: s.AuthorizationFile,
		Check: setting.CheckHeader, MaxAge: fileAge, Log: log,
	}
	return &target.Target{
		URL: url.Open(problems), Timeout: cmp.Or(s.Timeout, target.DefaultTimeout),
		Headers: []target.Header{{Name: "Authorization", Value: authorization.Open(problems)}},
	}
}

// Flow returns the flow that the settings describe.
func (s Settings) Flow(env Environment) (*Flow, error) {
	var problems setting.Problems
	t := s.open(&problems, env.Log)
	if err := problems.Err(); err != nil {
		return nil, err
	}
	c := newCompiler(new(spec.Mistakes), env)
	c.flow.forwardsFramed = !c.flow.readsRegistry // the target may read the registry itself
	post := &request{target: t, method: c.method(nil, place{}), tellsTopic: c.tellsTopic}
	c.flow.routes = []route{{steps: []*step{{id: settingsStep, action: post}}}}
	return c.flow, nil
}

// RefuseUnread returns [setting.Problems] for the settings that are given although the flow, which comes
// from a file, does not read them. They would seem to apply.
func (f *Flow) RefuseUnread(s Settings) error {
	var problems setting.Problems
	for field, value := range reflect.ValueOf(s).Fields() {
		name := field.Tag.Get("env")
		if !value.IsZero() && !slices.Contains(f.variables, strings.TrimSuffix(name, setting.FileSuffix)) {
			problems.Add(name, "is set, but the flow's file has its own targets: unset it")
		}
	}
	return problems.Err()
}
