package flow

import (
	"cmp"
	"log/slog"
	"regexp"
	"slices"
	"strings"

	"github.com/caarlos0/env/v11"
	"go.yaml.in/yaml/v3"

	"github.com/waybill-go/waybill/contract"
	"github.com/waybill-go/waybill/internal/config/setting"
	"github.com/waybill-go/waybill/internal/flow/expr"
	"github.com/waybill-go/waybill/internal/flow/spec"
	"github.com/waybill-go/waybill/internal/flow/target"
	"github.com/waybill-go/waybill/internal/glob"
	"github.com/waybill-go/waybill/internal/httpconn"
	"github.com/waybill-go/waybill/internal/kafka/inputs"
)

// defaultConcurrency is the adapter's. A connection is kept for each handler.
const defaultConcurrency = 64

// compiler turns what was written into a Flow, which is of use only if it adds no mistake.
type compiler struct {
	*spec.Mistakes
	env         Environment
	variables   map[string]string
	concurrency int
	// tellsTopic is set if the integration can have more than one input.
	tellsTopic bool

	flow    *Flow
	targets map[string]*target.Target
	// templates are by their text, which aliases can repeat many times.
	templates map[string]compiled
	// uses has what the expressions read, in the order in which they were compiled.
	uses []expr.Use
}

type compiled struct {
	template expr.Template
	err      error
}

func newCompiler(mistakes *spec.Mistakes, e Environment) *compiler {
	e.Log = cmp.Or(e.Log, slog.Default())
	config := &e.Config
	read := inputs.Parse(new(setting.Problems), config.Name, config.InputTopic, config.InputPattern, config.DLQTopic) // the adapter reports its problems
	c := &compiler{
		Mistakes: mistakes, env: e, variables: env.ToMap(e.Variables),
		concurrency: cmp.Or(config.Concurrency, defaultConcurrency), tellsTopic: read.Only() == "",
		targets: map[string]*target.Target{}, templates: map[string]compiled{},
	}
	c.flow = &Flow{
		readsRegistry: config.SchemaRegistry.IsSet(),
		transports:    &target.Transports{Shared: e.Transport},
	}
	if e.Transport == nil {
		c.flow.transports.Shared = httpconn.New(c.concurrency)
	}
	return c
}

func (c *compiler) compile(written *spec.Flow) *Flow {
	f := c.flow
	f.format = spec.Choose(c.Mistakes, written.Format, spec.Formats)
	f.filter = c.condition(written.Filter, place{})
	f.eventType = c.rule(written.Type, place{})
	c.uses = nil
	f.id = c.rule(written.ID, place{})
	if f.id != nil && !reads(c.uses, varPayload, varRaw, varKey, varHeaders, varEvent, varTimestamp) {
		c.Addf(written.ID, "id must differ between events, as payload.eventId does")
	}
	for _, tag := range written.Tags {
		name := strings.ToLower(strings.TrimSpace(tag.Key.Value))
		if err := contract.CheckTagName(name); err != nil {
			c.Addf(tag.Key, "%v", err)
		}
		f.tags = append(f.tags, named{name, c.rule(tag.Value, place{journalled: true})})
	}
	if len(f.tags) > contract.MaxTags {
		c.Addf(written.Tags[contract.MaxTags].Key, "a message can have at most %d tags", contract.MaxTags)
	}
	for _, t := range written.Targets {
		c.targets[t.Key.Value] = c.target(t.Key.Value, &t.Value)
	}
	routes := written.Routes
	switch {
	case len(routes) > 0 && written.Steps != nil:
		c.Addf(routes[0].Node, "a flow has steps or routes, not both: move the steps to a last route without type and topic")
	case len(routes) == 0:
		routes = []spec.Route{{At: written.At, Steps: written.Steps}}
	}
	for _, r := range routes {
		f.routes = append(f.routes, c.route(&r))
	}
	c.checkReachable(routes)
	return f
}

func (c *compiler) route(written *spec.Route) (r route) {
	r.types, r.topics = c.patterns(written.Type), c.patterns(written.Topic)
	if len(written.Steps) == 0 {
		c.Addf(written.Node, "there are no steps: a flow and each of its routes need one")
	}
	for i := range written.Steps {
		c.uses = nil
		st := c.step(&written.Steps[i], place{journalled: true, steps: written.Steps, step: i})
		st.takesTombstones = reads(c.uses, varTombstone)
		r.steps = append(r.steps, st)
	}
	return r
}

func (c *compiler) patterns(v spec.Value) (patterns []glob.Pattern) {
	for _, word := range c.Words(v) {
		if strings.Contains(word, "${") || strings.Contains(word, "==") || strings.HasPrefix(word, "payload.") {
			c.Addf(v, "a route takes names, such as order.*: put an expression in the flow's own type, or in a step's if")
		}
		patterns = append(patterns, glob.New(word))
	}
	return patterns
}

// checkReachable finds a route whose messages an earlier one takes, all of them.
func (c *compiler) checkReachable(written []spec.Route) {
	covers := func(patterns []glob.Pattern, later spec.Value) bool {
		names := c.Words(later)
		if later == nil {
			names = []string{"*"}
		}
		return !slices.ContainsFunc(names, func(name string) bool { return !matches(patterns, name) })
	}
	for i, later := range written {
		shadows := func(r route) bool { return covers(r.types, later.Type) && covers(r.topics, later.Topic) }
		if first := slices.IndexFunc(c.flow.routes[:i], shadows); first >= 0 {
			c.Addf(later.Node, "the route on line %d takes all of this one's messages: put this one first", written[first].Node.Line)
		}
	}
}

func reads(uses []expr.Use, variables ...string) bool {
	return slices.ContainsFunc(uses, func(u expr.Use) bool { return slices.Contains(variables, u.Variable) })
}

// place says which variables have a value where an expression stands.
type place struct {
	journalled, hasItem, hasResponse bool
	// steps are the route's, and step is the index of this one.
	steps []spec.Step
	step  int
}

func (c *compiler) checkUse(v spec.Value, use expr.Use, at place) {
	switch name := use.Variable; {
	case name == varID && !at.journalled:
		c.Addf(v, "id is not known yet in filter, id and type: did you mean payload.id?")
	case (name == varItem || name == varIndex) && !at.hasItem:
		c.Addf(v, "%s is known only in a step that has forEach, and not in forEach itself", name)
	case name == varResponse && !at.hasResponse:
		c.Addf(v, "response is known only in check and result: pass it on with result, and read steps.ID")
	case name == varResponse && use.Field != "" && !slices.Contains(responseFields, use.Field):
		c.Addf(v, "response has no field %q: %s", use.Field, spec.Suggest(use.Field, responseFields))
	case name == varSteps && at.steps == nil:
		c.Addf(v, "steps is known only in a step")
	case name == varSteps && use.Field != "":
		c.checkResult(v, use.Field, at)
	}
}

func (c *compiler) checkResult(v spec.Value, id string, at place) {
	var ids []string
	for _, st := range at.steps {
		ids = append(ids, c.Word(st.ID))
	}
	switch i := slices.Index(ids, id); {
	case i < 0:
		c.Addf(v, "%q is no earlier step: %s", id, spec.Suggest(id, ids[:at.step]))
	case i >= at.step:
		c.Addf(v, "the step %q has not run yet: a step reads the results of those above it", id)
	case at.steps[i].Result == nil:
		c.Addf(v, "the step %q has no result: give it one, such as result: response.body.id", id)
	}
}

// bareExpression matches text that was surely meant as an expression.
var bareExpression = regexp.MustCompile(`^(payload$|key\.id$|(payload|item|steps|headers)(\.[\w?]|\[)|(string|toJson)\()`)

// otherDollar matches how other tools write an expression.
var otherDollar = regexp.MustCompile(`(\$\(?|#\{ *|(^|[^${])\{ *)(payload|item|steps|headers|key)\.\w|^\$\.\w`)

var mustache = regexp.MustCompile(`(^|[^$])\{\{ *\.?(payload|item|steps|headers|key)\b`)

const (
	withDollar   = "an expression is written with a dollar sign, as in ${payload.id}"
	onlyInTarget = "a variable or file can be read only in a target, as {env: NAME} or {file: PATH}"
)

// template compiles text with ${} in it. It returns nil if the key is absent.
func (c *compiler) template(v spec.Value, at place) expr.Template {
	if v != nil && v.Kind == yaml.MappingNode && len(v.Content) == 2 && slices.Contains([]string{"env", "file"}, v.Content[0].Value) {
		c.Addf(v, onlyInTarget)
		return nil
	}
	if v != nil && spec.IsNull(v) {
		if v.Value == "" {
			c.Addf(v, `this has no value: write null or "", or put quotes around a value that starts with #`)
		}
		return c.templateOf(v, "${null}", at)
	}
	text := c.Text(v)
	if shellVariable.MatchString(text) && strings.HasPrefix(text, "${") {
		c.Addf(v, onlyInTarget)
		return nil
	}
	plain := !strings.Contains(text, "${")
	if mustache.MatchString(text) || plain && v != nil && v.Style == 0 && otherDollar.MatchString(text) {
		c.Addf(v, withDollar)
	}
	if plain && bareExpression.MatchString(text) && v.Style == 0 {
		c.Addf(v, "this would be sent as it stands: write ${%.100s} for the value, or put quotes around the text", text)
	}
	return c.templateOf(v, text, at)
}

func (c *compiler) templateOf(v spec.Value, text string, at place) expr.Template {
	known, found := c.templates[text]
	if !found {
		known.template, known.err = language.CompileTemplate(text)
		c.templates[text] = known
	}
	c.note(v, known, at)
	return known.template
}

func (c *compiler) note(v spec.Value, known compiled, at place) {
	if known.err != nil {
		c.Addf(v, "%v", known.err)
	}
	for _, part := range known.template {
		if part.Expression == nil {
			continue
		}
		if c.flow.format == spec.Debezium {
			c.checkChange(v, part.Expression)
		}
		for _, use := range part.Expression.Uses() {
			c.uses = append(c.uses, use)
			c.checkUse(v, use, at)
		}
	}
}

// rule compiles an expression, or else text with ${} in it. It returns nil if the key is absent.
func (c *compiler) rule(v spec.Value, at place) expr.Template {
	text := c.Word(v)
	if v == nil || v.Kind != yaml.ScalarNode {
		return nil
	}
	e, err := language.Compile(text)
	if strings.Contains(text, "${") && (err != nil || len(e.Uses()) == 0) {
		return c.templateOf(v, text, at)
	}
	known := compiled{err: err}
	if err == nil {
		known.template = expr.Template{{Expression: e}}
	}
	c.note(v, known, at)
	return known.template
}

// expression returns nil if the key is absent.
func (c *compiler) expression(v spec.Value, at place) *expr.Expression {
	t := c.rule(v, at)
	if t != nil && t.Sole() == nil {
		c.Addf(v, "this is one expression: write it without ${ }")
	}
	return t.Sole()
}

func (c *compiler) condition(v spec.Value, at place) *expr.Expression {
	e := c.expression(v, at)
	if e != nil && !e.MayBeBool() {
		c.Addf(v, "%s is not true or false: compare it with something", e)
	}
	return e
}
