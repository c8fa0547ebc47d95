package flow

import (
	"cmp"
	"maps"
	"net/http"
	"net/url"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"

	"github.com/waybill-go/waybill/contract"
	"github.com/waybill-go/waybill/internal/config/setting"
	"github.com/waybill-go/waybill/internal/flow/spec"
	"github.com/waybill-go/waybill/internal/flow/target"
)

// fileAge keeps a busy integration from reading its files for every message.
const fileAge = 100 * time.Millisecond

func (c *compiler) target(name string, written *spec.Target) *target.Target {
	info := TargetInfo{Name: name}
	t := &target.Target{SecretPath: written.URL.Kind == yaml.MappingNode, Timeout: cmp.Or(c.Duration(written.Timeout), target.DefaultTimeout)}
	t.URL, info.URLVariable = c.url(written.URL, "url", name)
	seen := map[string]bool{}
	for _, h := range written.Headers {
		header := target.Header{Name: c.headerName(h.Key, seen), IsSecret: h.Value.Kind == yaml.MappingNode}
		header.Value, _ = c.open(h.Value, wanted{key: header.Name, secret: isCredential(header.Name), check: setting.CheckHeader})
		t.Headers = append(t.Headers, header)
	}
	if written.TLS != nil {
		t.Transport = c.tls(name, written.TLS)
	}
	var ways []target.SignIn
	if written.Bearer != nil {
		token, _ := c.open(written.Bearer, wanted{key: "bearer", secret: true, check: setting.CheckHeader})
		ways = append(ways, target.Bearer{Token: token})
	}
	if basic := written.Basic; basic != nil {
		username, _ := c.open(basic.Username, wanted{key: "username"})
		password, _ := c.open(basic.Password, wanted{key: "password", secret: true, verbatim: true})
		ways = append(ways, target.Basic{Username: username, Password: password})
	}
	if o := written.OAuth2; o != nil {
		grant := target.Grant{
			Target: name, Scopes: c.Words(o.Scopes), Params: map[string]*setting.Source{},
			Transport: cmp.Or(t.Transport, c.flow.transports.Shared),
		}
		grant.TokenURL, info.TokenURLVariable = c.url(o.TokenURL, "tokenUrl", name)
		grant.ClientID, _ = c.open(o.ClientID, wanted{key: "clientId"})
		grant.ClientSecret, _ = c.open(o.ClientSecret, wanted{key: "clientSecret", secret: true})
		for _, p := range o.Params {
			grant.Params[p.Key.Value], _ = c.open(p.Value, wanted{key: p.Key.Value, secret: isCredential(p.Key.Value)})
		}
		ways = append(ways, target.NewOAuth2(grant, c.env.Log))
	}
	if len(ways) > 1 || len(ways) == 1 && seen["Authorization"] {
		c.Addf(written.Node, "a target has only one of bearer, basic, oauth2 and the header Authorization")
	}
	if len(ways) > 0 {
		t.SignIn = ways[0]
	}
	c.flow.targets = append(c.flow.targets, info)
	return t
}

// tls returns nil if the environment has a transport of its own.
func (c *compiler) tls(name string, written *spec.TLS) http.RoundTripper {
	if written.Certificate == nil && (written.Key != nil || written.CA == nil) {
		c.Addf(written.Node, "tls needs a certificate and its key, or a ca, or both")
	}
	if c.env.Transport != nil {
		return nil
	}
	config := target.TLS{Target: name, IdlePerHost: c.concurrency, Log: c.env.Log}
	config.Certificate, _ = c.open(written.Certificate, wanted{key: "certificate", secret: true})
	config.Key, _ = c.open(written.Key, wanted{key: "key", secret: true})
	config.CA, _ = c.open(written.CA, wanted{key: "ca", secret: true})
	transport, err := config.Open()
	if err != nil {
		c.Addf(written.Node, "%v", err)
		return nil
	}
	c.flow.transports.Own = append(c.flow.transports.Own, transport)
	return transport
}

func (c *compiler) url(v spec.Value, key, targetName string) (_ *setting.Source, variable string) {
	if u, err := url.Parse(strings.TrimSpace(v.Value)); err == nil && (u.User != nil || hasCredential(u.Query())) {
		c.Addf(v, "%s has a credential in it, which must not be in the flow: write {env: NAME} or {file: PATH}", key)
	}
	standIn := "https://" + strings.ToLower(notInHost.ReplaceAllString(targetName, "-")) + ".invalid"
	return c.open(v, wanted{key: key, check: setting.CheckHTTPURL, standIn: standIn})
}

func hasCredential(query url.Values) bool {
	return slices.ContainsFunc(slices.Collect(maps.Keys(query)), func(name string) bool {
		return contract.CredentialName(name) && !strings.Contains(name, "author")
	})
}

var (
	notInHost    = regexp.MustCompile(`[^A-Za-z0-9]+`)
	variableName = regexp.MustCompile(`^[A-Za-z_]\w{0,99}$`)
	// shellVariable matches ${NAME}, ${env.NAME} and $NAME.
	shellVariable = regexp.MustCompile(`^\$\{? *(?:env[.:])?([A-Z_][A-Z0-9_]*) *\}?$`)
)

// wanted describes a setting.
type wanted struct {
	key string
	// secret says that the flow must not hold it.
	secret, verbatim bool
	check            func(setting.Secret) error
	// standIn replaces what [Environment.Missing] gives.
	standIn string
}

// open reads a setting that is text, {env: NAME} or {file: PATH}. The source is empty if the key is absent.
// No mistake quotes the text, which may be a secret.
func (c *compiler) open(v spec.Value, w wanted) (_ *setting.Source, variable string) {
	given := setting.SecretVariable{Name: w.key, Verbatim: w.verbatim, Check: w.check, MaxAge: fileAge, Log: c.env.Log}
	switch {
	case v == nil:
	case v.Kind == yaml.MappingNode:
		variable = c.locate(v, w, &given)
	case shellVariable.MatchString(v.Value):
		c.Addf(v, "write {env: %s} for a variable", shellVariable.FindStringSubmatch(v.Value)[1])
	case w.secret:
		c.Addf(v, "%s must not be in the flow: write {env: NAME} or {file: PATH}", w.key)
	case strings.Contains(v.Value, "${"):
		c.Addf(v, "a target has no expressions: put them in a step, or write {env: NAME} for a variable")
	case c.Word(v) == "":
		c.Addf(v, "%s is empty", w.key)
	default:
		given.Value = setting.Secret(c.Word(v))
	}
	var problems setting.Problems
	source := given.Open(&problems)
	for _, p := range problems {
		name := w.key
		if variable != "" {
			name = p.Variable
		}
		c.Addf(v, "%s %s", name, p.Cause)
	}
	return source, variable
}

// locate fills in where a reference says that the setting is, and returns the name of its variable, or "".
func (c *compiler) locate(v spec.Value, w wanted, given *setting.SecretVariable) (variable string) {
	reference, ok := c.Reference(v, w.key)
	if !ok {
		return ""
	}
	standIn := func(name string) setting.Secret { return setting.Secret(cmp.Or(w.standIn, c.env.Missing(name))) }
	if reference.File != nil {
		path := c.Word(reference.File)
		if !filepath.IsAbs(path) {
			path = filepath.Join(filepath.Dir(c.File), path)
		}
		if c.env.Missing != nil {
			given.Value = standIn(c.Word(reference.File))
		} else {
			given.File = path
		}
		return ""
	}
	name := c.Word(reference.Env)
	if !variableName.MatchString(name) {
		c.Addf(v, "env takes the name of a variable, such as ERP_TOKEN")
		return ""
	}
	if !slices.Contains(c.flow.variables, name) {
		c.flow.variables = append(c.flow.variables, name)
	}
	value := c.variables[name]
	if _, quoted := setting.Unquote(value); quoted && !w.verbatim {
		c.Addf(v, "%s has quotes around it, which would be part of the value: remove them", name)
	}
	if !w.verbatim || strings.TrimSpace(value) == "" {
		value = strings.TrimSpace(value)
	}
	given.Name, given.Value = name, setting.Secret(strings.TrimRight(value, "\r\n"))
	given.File = setting.Environment(c.variables).Value(name + setting.FileSuffix)
	switch meant := setting.Closest(name, slices.Sorted(maps.Keys(c.variables))); {
	case given.IsSet():
	case c.env.Missing != nil:
		given.Value = standIn(name)
	case meant != "" && meant != name:
		c.Addf(v, "%s is not set: did you mean %s?", name, meant)
	default:
		c.Addf(v, "%s is not set: set it, or name a file in %s%s", name, name, setting.FileSuffix)
	}
	return name
}
