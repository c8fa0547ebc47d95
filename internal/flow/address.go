package flow

import (
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"

	"github.com/waybill-go/waybill/internal/flow/expr"
	"github.com/waybill-go/waybill/internal/flow/spec"
)

const maxAddressBytes = 8 << 10

// address is what a step adds to its target's URL. The literal parts of its templates are escaped.
type address struct {
	segments []expr.Template
	// inline is the query that is written in the path.
	inline expr.Template
	query  []named
	// shown is the path for the journal, with each expression in place of its value.
	shown string
}

var (
	scheme        = regexp.MustCompile(`^(?i:https?:|//)`)
	strayPercent  = regexp.MustCompile(`%([^0-9A-Fa-f]|.[^0-9A-Fa-f]|.?$)`)
	otherTemplate = regexp.MustCompile(`\{+ *\.?\w[\w.]* *\}`)
)

func (c *compiler) address(st *spec.Step, at place) (a address) {
	for _, parameter := range st.Query {
		a.query = append(a.query, c.parameter(parameter.Key, parameter.Value, at)...)
	}
	written := c.Word(st.Path)
	if written == "" {
		return a
	}
	if scheme.MatchString(written) {
		c.Addf(st.Path, "a path has no host: put that in the url of one of the targets")
	}
	if written[0] != '/' && written[0] != '?' {
		written = "/" + written
	}
	inQuery := false
	for _, part := range c.templateOf(st.Path, written, at) {
		literal := c.escapeLiteral(st.Path, part.Literal)
		switch {
		case part.Expression != nil && inQuery:
			a.inline = append(a.inline, part)
		case part.Expression != nil:
			a.extend(part)
			a.shown += "{" + percentEncode(part.Expression.String(), func(r rune) bool { return strings.ContainsRune(" ?#@", r) }) + "}"
		case inQuery:
			a.inline = append(a.inline, expr.Part{Literal: literal})
		default:
			var path, query string
			path, query, inQuery = strings.Cut(literal, "?")
			a.shown += path
			for i, piece := range strings.Split(path, "/") {
				if i > 0 {
					a.segments = append(a.segments, nil)
				}
				if piece != "" {
					a.extend(expr.Part{Literal: piece})
				}
			}
			a.inline = append(a.inline, expr.Part{Literal: query})
		}
	}
	return a
}

// parameter is repeated for each item of a YAML list.
func (c *compiler) parameter(name, v spec.Value, at place) (parameters []named) {
	values := []spec.Value{v}
	if v.Kind == yaml.SequenceNode {
		values = v.Content
	}
	for _, value := range values {
		parameters = append(parameters, named{name.Value, c.template(value, at)})
	}
	return parameters
}

func (a *address) extend(part expr.Part) {
	last := &a.segments[len(a.segments)-1]
	*last = append(*last, part)
}

// escapeLiteral leaves nothing in a path that net/url would escape. That would escape the whole path
// anew, and turn a value's %2F into a slash.
func (c *compiler) escapeLiteral(at spec.Value, literal string) string {
	switch {
	case strings.Contains(literal, "#"):
		c.Addf(at, "a path cannot have a #: write %%23 for the character itself")
	case strayPercent.MatchString(literal):
		c.Addf(at, "a %% in a path must start an escape: write %%25 for the character itself")
	case otherTemplate.MatchString(literal), otherDollar.MatchString(literal):
		c.Addf(at, withDollar)
	}
	return percentEncode(literal, func(r rune) bool { return r <= ' ' || r >= utf8.RuneSelf-1 || strings.ContainsRune("\"<>\\^`{|}", r) })
}

// escapeValue leaves only letters, digits and -_.~ as they are.
func escapeValue(text string) string { return strings.ReplaceAll(url.QueryEscape(text), "+", "%20") }

var errNoSegment = errors.New(`it makes a part of the path empty, "." or ".."`)

// leavesItsPlace reports whether an escaped segment could reach another resource. No escape helps:
// servers take %2E%2E for "..", and many decode %2F before they resolve the dots. Some also take
// a backslash for a slash, or drop what follows a semicolon.
func leavesItsPlace(segment string) bool {
	decoded, _ := url.PathUnescape(segment) // its literals and values are all escaped
	named := false
	for part := range strings.FieldsFuncSeq(decoded, func(r rune) bool { return r == '/' || r == '\\' }) {
		name, _, _ := strings.Cut(part, ";")
		if name == ".." {
			return true
		}
		named = named || name != "" && name != "."
	}
	return !named
}

func (a *address) render(s *scope) (path, query string, err error) {
	for _, segment := range a.segments {
		text, err := segment.Render(s, escapeValue)
		if err == nil && leavesItsPlace(text) {
			if i := slices.IndexFunc(segment, func(p expr.Part) bool { return p.Expression != nil }); i >= 0 {
				err = segment[i].Expression.Fault(errNoSegment)
			}
		}
		if err != nil {
			return "", "", failed("path", err)
		}
		path += "/" + text
	}
	query, err = a.inline.Render(s, escapeValue)
	if err != nil {
		return "", "", failed("path", err)
	}
	form, err := renderForm(a.query, s)
	if err != nil {
		return "", "", failed("query", err)
	}
	if query != "" && form != "" {
		query += "&"
	}
	query += form
	if len(path)+len(query) > maxAddressBytes {
		return "", "", failed("path", fmt.Errorf("with its query it has more than %d KiB", maxAddressBytes>>10))
	}
	return path, query, nil
}

// renderForm repeats a parameter for each item of a list, and leaves out one that is null or absent.
func renderForm(parameters []named, s *scope) (string, error) {
	var form strings.Builder
	for _, p := range parameters {
		v, err := p.value.Eval(s)
		if err != nil {
			return "", err
		}
		values := []expr.Value{v}
		if expr.IsList(v) {
			values, err = expr.Items(v, maxItems)
		}
		for _, value := range values {
			if expr.IsNothing(value) || err != nil {
				continue
			}
			if form.Len() > 0 {
				form.WriteByte('&')
			}
			var text string
			text, err = expr.Text(value)
			form.WriteString(escapeValue(p.name) + "=" + escapeValue(text))
			if form.Len() > expr.MaxOutputBytes {
				return "", expr.ErrTooLarge
			}
		}
		if err != nil {
			return "", p.value.Sole().Fault(err)
		}
	}
	return form.String(), nil
}
