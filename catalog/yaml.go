package catalog

import (
	"bytes"
	"errors"
	"io"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/waybill-go/waybill/internal/config/setting"
	"github.com/waybill-go/waybill/internal/safetext"
)

const (
	maxBytes = 1 << 20
	// maxExpanded bounds the size of a file with its aliases expanded, since nested aliases can make a
	// small file huge.
	maxExpanded = 4 * maxBytes
	// maxDepth is twice what the format needs.
	maxDepth = 12
)

// document returns the file's one YAML document, or nil after noting why not.
func (r *reader) document(data []byte) *yaml.Node {
	if len(data) > maxBytes {
		r.fail(0, "the file is larger than %d MiB", maxBytes>>20)
		return nil
	}
	var root *yaml.Node
	for decoder := yaml.NewDecoder(bytes.NewReader(data)); len(r.problems) == 0; {
		var document yaml.Node
		switch err := decoder.Decode(&document); {
		case errors.Is(err, io.EOF) && root != nil:
			return root
		case errors.Is(err, io.EOF):
			r.fail(0, "the file is empty; it needs types and integrations")
		case err != nil:
			r.syntax(err)
		case blank(document.Content[0]):
		case root != nil:
			r.fail(document.Line, "a second YAML document starts here, and a catalog is one")
		default:
			root = document.Content[0]
			r.checkDepth(root, 1)
		}
	}
	return nil
}

var syntaxError = regexp.MustCompile(`(?s)^(?:yaml: )?(?:line (\d+): )?(.*)$`)

func (r *reader) syntax(err error) {
	parts := syntaxError.FindStringSubmatch(err.Error())
	line, _ := strconv.Atoi(parts[1])
	cause := safetext.Line(safetext.Cut(parts[2], maxNameBytes))
	switch {
	case strings.Contains(cause, "unknown anchor"), strings.Contains(cause, "alphabetic or numeric"):
		cause += `; a pattern that starts with * needs quotes, as in "*.created"`
	case strings.Contains(cause, "cannot start any token"):
		cause += "; indent with spaces, not tabs, and quote a name that starts with @, % or `"
	case strings.Contains(cause, "UTF-8"):
		cause += "; save the file as UTF-8"
	}
	r.fail(line, "not valid YAML: %s", cause)
}

func (r *reader) checkDepth(n *yaml.Node, depth int) {
	if depth > maxDepth {
		r.stop(n.Line, "nested more than %d deep", maxDepth)
		return
	}
	for _, child := range n.Content {
		r.checkDepth(child, depth+1)
	}
}

// blank reports whether a value is absent, null or empty text.
func blank(n *yaml.Node) bool {
	return n == nil || n.Kind == yaml.ScalarNode && (n.Tag == "!!null" || strings.TrimSpace(n.Value) == "")
}

// deref follows an alias. It returns nil for a blank value, and once a limit is passed.
func (r *reader) deref(n *yaml.Node) *yaml.Node {
	if n == nil || r.stopped {
		return nil
	}
	line := n.Line
	if n.Kind == yaml.AliasNode {
		n = n.Alias
	}
	r.expandedBytes += 1 + len(n.Value)
	if r.expandedBytes > maxExpanded {
		r.stop(line, "with its aliases written out, the file is larger than %d MiB", maxExpanded>>20)
	}
	if r.stopped || blank(n) {
		return nil
	}
	return n
}

// scalar is a single YAML value and its line.
type scalar struct {
	text string
	line int
}

// text returns a single value as it was typed, without surrounding space.
func (r *reader) text(n *yaml.Node, what string) scalar {
	n = r.deref(n)
	if n == nil {
		return scalar{}
	}
	if n.Kind != yaml.ScalarNode {
		r.fail(n.Line, "%s must be a single value", what)
		return scalar{}
	}
	return scalar{strings.TrimSpace(n.Value), n.Line}
}

// number returns zero for a blank value.
func (r *reader) number(n *yaml.Node, what string, limit int) int {
	w := r.text(n, what)
	number, err := strconv.Atoi(w.text)
	if w.text != "" && (err != nil || number < 1 || number > limit) {
		r.fail(w.line, "%s must be a whole number from 1 to %d, not %.40q", what, limit, w.text)
		return 0
	}
	return number
}

// list takes a YAML list, or values with commas between them.
func (r *reader) list(n *yaml.Node, what string) []scalar {
	n = r.deref(n)
	if n == nil {
		return nil
	}
	items := []*yaml.Node{n}
	if n.Kind == yaml.SequenceNode {
		items = n.Content
	}
	var scalars []scalar
	for _, item := range items {
		w := r.text(item, "each entry of "+what)
		for text := range strings.SplitSeq(w.text, ",") {
			text = strings.TrimSpace(text)
			if text != "" {
				scalars = append(scalars, scalar{text, w.line})
			}
		}
	}
	return scalars
}

// entry is a key and its value.
type entry struct {
	scalar
	value *yaml.Node
}

// entries returns a mapping in the file's order. Two keys are the same if fold makes them so.
func (r *reader) entries(n *yaml.Node, what string, fold func(string) string) []entry {
	n = r.deref(n)
	if n == nil {
		return nil
	}
	if n.Kind != yaml.MappingNode {
		r.fail(n.Line, "%s must be lines of NAME: VALUE, with a space after the colon and no dash in front", what)
		return nil
	}
	var entries []entry
	seen := map[string]int{}
	for pair := range slices.Chunk(n.Content, 2) {
		key := scalar{r.text(pair[0], "a key of "+what).text, pair[0].Line}
		first, repeated := seen[fold(key.text)]
		switch {
		case key.text == "":
			r.fail(key.line, "a key of %s has no name", what)
		case pair[0].Tag == "!!merge":
			r.fail(key.line, "<< is not supported; put shared topic settings under defaults")
		case repeated:
			r.fail(key.line, "%.200q is repeated in %s; it is first on line %d", key.text, what, first)
		default:
			seen[fold(key.text)] = key.line
			entries = append(entries, entry{key, pair[1]})
		}
	}
	return entries
}

// fields reads a mapping of keywords, in any letter case and with or without - and _.
func (r *reader) fields(n *yaml.Node, what string, keywords ...string) map[string]*yaml.Node {
	fields := map[string]*yaml.Node{}
	for _, e := range r.entries(n, what, setting.Fold) {
		if keyword, err := setting.Choose(e.text, keywords...); err != nil {
			r.fail(e.line, "unknown key %.200q in %s: it %v", e.text, what, err)
		} else {
			fields[keyword] = e.value
		}
	}
	return fields
}

// fieldsOrShort also takes a single value, as short for the first keyword.
func (r *reader) fieldsOrShort(n *yaml.Node, what string, keywords ...string) map[string]*yaml.Node {
	n = r.deref(n)
	if n != nil && n.Kind == yaml.ScalarNode {
		return map[string]*yaml.Node{keywords[0]: n}
	}
	return r.fields(n, what, keywords...)
}
