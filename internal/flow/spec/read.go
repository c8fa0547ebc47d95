package spec

import (
	"reflect"
	"slices"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"

	"github.com/waybill-go/waybill/internal/config/setting"
)

// Read checks a flow's syntax and its keys. The result is whole only if it adds no mistake.
func Read(text string, mistakes *Mistakes) (flow Flow) {
	if root := readYAML(text, mistakes); root != nil && mistakes.Err() == nil {
		mistakes.fill(reflect.ValueOf(&flow).Elem(), root, "a flow")
	}
	return flow
}

var valueType = reflect.TypeFor[Value]()

func isEntry(t reflect.Type) bool { return strings.HasPrefix(t.Name(), "Entry[") }

// fill reads node into target. name is what a message calls it.
func (m *Mistakes) fill(target reflect.Value, node Value, name string) {
	switch t := target.Type(); {
	case t == valueType:
		target.Set(reflect.ValueOf(node))
	case t.Kind() == reflect.Pointer:
		target.Set(reflect.New(t.Elem()))
		m.fill(target.Elem(), node, name)
	case t.Kind() == reflect.Slice && !isEntry(t.Elem()):
		if node.Kind != yaml.SequenceNode {
			m.Addf(node, "%s must be a list: start each item with a dash", name)
			return
		}
		target.Set(reflect.MakeSlice(t, len(node.Content), len(node.Content)))
		for i, item := range node.Content {
			m.fill(target.Index(i), item, "a "+strings.TrimSuffix(name, "s"))
		}
	case node.Kind != yaml.MappingNode:
		m.Addf(node, "%s must be a mapping, with a key and a value on each line", name)
	case t.Kind() == reflect.Slice:
		target.Set(reflect.MakeSlice(t, len(node.Content)/2, len(node.Content)/2))
		for i := range target.Len() {
			key := node.Content[2*i]
			target.Index(i).Field(0).Set(reflect.ValueOf(key))
			m.fill(target.Index(i).Field(1), node.Content[2*i+1], name+"."+key.Value)
		}
	default:
		m.fillStruct(target, node, name)
	}
}

// misplaced are keys that people bring from elsewhere, by the struct that they are not in.
var misplaced = map[string]string{
	"Step.url":       "a step has a path, and the url goes in one of the targets",
	"Step.name":      `did you mean "id"?`,
	"Step.when":      `did you mean "if"?`,
	"Step.condition": `did you mean "if"?`,
	"Step.timeout":   "that goes in the step's target",
	"Target.auth":    "put bearer, basic or oauth2 in the target itself",
}

func (m *Mistakes) fillStruct(target reflect.Value, node Value, name string) {
	t := target.Type()
	target.Field(0).Set(reflect.ValueOf(At{node}))
	var keys []string
	for field := range t.Fields() {
		keys = append(keys, field.Tag.Get("key"))
	}
	keys = keys[1:]
	understood := true
	for pair := range slices.Chunk(node.Content, 2) {
		key, value := pair[0], pair[1]
		i := slices.Index(keys, key.Value)
		switch {
		case i < 0 && t == reflect.TypeFor[Flow]() && strings.HasPrefix(key.Value, "x-"): // a place for anchors
		case i < 0:
			advice, known := misplaced[t.Name()+"."+key.Value]
			if !known {
				advice = Suggest(key.Value, keys)
			}
			m.Addf(key, "%.100q is no key of %s: %s", key.Value, name, advice)
			understood = false
		case IsNull(value) && (value.Value == "" || key.Value != "body"):
			m.Addf(key, "%s has no value: give it one, or remove it", key.Value)
			understood = false
		default:
			m.fill(target.Field(i+1), value, key.Value)
		}
	}
	for field, value := range target.Fields() {
		if _, required := field.Tag.Lookup("required"); required && understood && value.IsZero() {
			m.Addf(node, "%s needs the key %q", name, field.Tag.Get("key"))
		}
	}
}

// Reference reads {env: NAME} or {file: PATH}. It reports false if it has added a mistake.
func (m *Mistakes) Reference(v Value, name string) (r Reference, ok bool) {
	before := len(m.found)
	m.fillStruct(reflect.ValueOf(&r).Elem(), v, name)
	if len(m.found) == before && (r.Env == nil) == (r.File == nil) {
		m.Addf(v, "%s takes either env or file", name)
	}
	return r, len(m.found) == before
}

// Text returns a scalar as it is written, or "" if the key is absent.
func (m *Mistakes) Text(v Value) string {
	if v == nil {
		return ""
	}
	if v.Kind != yaml.ScalarNode {
		m.Addf(v, "text is expected here, not a list or a mapping: put quotes around a value that starts with [ or {")
	}
	return v.Value
}

// Word is [Mistakes.Text] without surrounding space.
func (m *Mistakes) Word(v Value) string { return strings.TrimSpace(m.Text(v)) }

// Words reads a list, or one text with commas or spaces between its words.
func (m *Mistakes) Words(v Value) (words []string) {
	if v == nil {
		return nil
	}
	if v.Kind == yaml.SequenceNode {
		for _, item := range v.Content {
			words = append(words, m.Word(item))
		}
	} else {
		words = strings.Fields(strings.ReplaceAll(m.Text(v), ",", " "))
	}
	if len(words) == 0 || slices.Contains(words, "") {
		m.Addf(v, "this is empty: give it a value, or remove it")
	}
	return words
}

// Duration returns 0 if the key is absent.
func (m *Mistakes) Duration(v Value) time.Duration {
	d, err := time.ParseDuration(strings.ToLower(strings.ReplaceAll(m.Word(v), " ", "")))
	if v != nil && (err != nil || d <= 0) {
		m.Addf(v, "%.100q is no duration: give it a unit, as in 500ms, 10s or 2h", v.Value)
	}
	return d
}

// Bool returns false if the key is absent.
func (m *Mistakes) Bool(v Value) bool {
	choices := []string{"false", "no", "off", "true", "yes", "on"}
	return slices.Index(choices, Choose(m, v, choices)) >= len(choices)/2
}

// Choose finds a choice in any letter case. It returns the first if the key is absent.
func Choose[T ~string](m *Mistakes, v Value, choices []T) T {
	if v == nil {
		return choices[0]
	}
	choice, err := setting.Choose(T(m.Word(v)), choices...)
	if err != nil {
		m.Addf(v, "%.100q is not known here: %s", v.Value, Suggest(v.Value, choices))
	}
	return choice
}
