package dev

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/waybill-go/waybill/adapter"
	"github.com/waybill-go/waybill/internal/cli/tryflow"
	"github.com/waybill-go/waybill/internal/config/setting"
	"github.com/waybill-go/waybill/internal/flow"
	"github.com/waybill-go/waybill/internal/flow/spec"
	"github.com/waybill-go/waybill/internal/localstack"
	"github.com/waybill-go/waybill/internal/safetext"
)

// flowProgram is `waybill run FILE` as a child.
type flowProgram struct {
	*program
	path    string
	script  tryflow.Script
	targets *tryflow.Targets
	// urls and secrets are the unset variables that get a stand-in.
	urls, secrets []string
}

func newFlowProgram(config Config, out io.Writer) (*flowProgram, error) {
	p, err := newProgram(".", cmp.Or(config.Name, tryflow.NameOf(config.Program)), out)
	if err != nil {
		return nil, err
	}
	p.command = []string{config.Waybill, "run", "--", filepath.Clean(config.Program)}
	return &flowProgram{program: p, path: config.Program, script: config.Script}, nil
}

func (*flowProgram) usesRegistry() bool { return true }

// prepare checks the flow, and finds what needs a stand-in.
func (p *flowProgram) prepare(context.Context, *folder) error {
	config := adapter.Config{Name: p.name, Catalog: os.Getenv("WAYBILL_CATALOG")}
	// Nothing is sent. With a transport the TLS variables are left out, which no stand-in could serve.
	f, written, err := tryflow.Load(p.path, flow.Environment{Config: config, Transport: &http.Transport{}, Missing: tryflow.StandIn})
	if err != nil {
		return err
	}
	p.targets, err = p.script.Targets(written)
	if err != nil {
		return err
	}
	p.urls, p.secrets = standIns(f, written)
	if len(p.urls) == 0 && len(p.script.Answers)+len(p.script.Headers) > 0 {
		return errors.New("answers are for a target whose url is an unset variable, and the flow has none")
	}
	return nil
}

// standIns gives a token endpoint a stand-in only together with its target, and secrets only if no real
// server is called. No real server is then sent a made-up credential.
func standIns(f *flow.Flow, written *spec.Flow) (urls, secrets []string) {
	allStandIn := true
	for i, t := range f.Targets() {
		if !isUnset(t.URLVariable) {
			allStandIn = false
			continue
		}
		urls = append(urls, t.URLVariable)
		if isUnset(t.TokenURLVariable) {
			urls = append(urls, t.TokenURLVariable)
		} else if written.Targets[i].Value.OAuth2 != nil {
			allStandIn = false
		}
	}
	for _, name := range f.Variables() {
		if allStandIn && isUnset(name) && !slices.Contains(urls, name) {
			secrets = append(secrets, name)
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(urls))), secrets
}

func isUnset(variable string) bool {
	return variable != "" && strings.TrimSpace(os.Getenv(variable)+os.Getenv(variable+setting.FileSuffix)) == ""
}

func (p *flowProgram) start(ctx context.Context, tasks *errgroup.Group, stack *servers) ([]integration, error) {
	server := &http.Server{Addr: localstack.Addr(stack.ports.targets), Handler: http.HandlerFunc(p.answer), ReadTimeout: readyTimeout}
	for _, name := range p.urls {
		p.variables = append(p.variables, name+"=http://"+server.Addr)
	}
	for _, name := range p.secrets {
		p.variables = append(p.variables, name+"="+tryflow.StandIn(name))
	}
	context.AfterFunc(ctx, func() { _ = server.Close() })
	tasks.Go(func() error {
		if err := server.ListenAndServe(); !errors.Is(err, http.ErrServerClosed) {
			return err
		}
		return nil
	})
	return p.program.start(ctx, tasks, stack)
}

const mostBodyShown = 2000

// answer prints no headers, in which a secret may be real.
func (p *flowProgram) answer(w http.ResponseWriter, r *http.Request) {
	if step := tryflow.StepOf(r); step != "" {
		body, _ := io.ReadAll(r.Body) // what has arrived is shown
		request := fmt.Sprintf("step %s: %s %s %s", step, r.Method, r.RequestURI, safetext.Cut(string(body), mostBodyShown))
		fmt.Fprintln(p.out, safetext.Line(strings.TrimSpace(request)))
	}
	p.targets.ServeHTTP(w, r)
}

func (p *flowProgram) onReady(ctx context.Context, stack *servers, r *report) error {
	if len(p.urls) > 0 {
		r.printf("\nNot set: %s. A stand-in takes those requests, and they appear here.\n", strings.Join(slices.Concat(p.urls, p.secrets), ", "))
	}
	return p.program.onReady(ctx, stack, r)
}
