package spec

import (
	"encoding/json"
	"reflect"
	"strings"
)

// schema is the part of JSON Schema that a flow needs.
type schema struct {
	Schema      string             `json:"$schema,omitempty"`
	Title       string             `json:"title,omitempty"`
	Description string             `json:"description,omitempty"`
	Ref         string             `json:"$ref,omitempty"`
	Type        []string           `json:"type,omitempty"`
	Examples    []string           `json:"examples,omitempty"`
	AnyOf       []*schema          `json:"anyOf,omitempty"`
	Items       *schema            `json:"items,omitempty"`
	Required    []string           `json:"required,omitempty"`
	Properties  map[string]*schema `json:"properties,omitempty"`
	Patterns    map[string]bool    `json:"patternProperties,omitempty"`
	// Others is false, or the schema of a mapping's values.
	Others      any                `json:"additionalProperties,omitempty"`
	Definitions map[string]*schema `json:"$defs,omitempty"`
}

// Schema returns the JSON Schema of a flow.
func Schema() ([]byte, error) {
	text := &schema{Type: []string{"string"}}
	root := &schema{Definitions: map[string]*schema{
		"name":       {Type: []string{"string", "integer"}},
		"text":       {Type: []string{"string", "number", "boolean"}},
		"expression": text,
		"condition":  {Type: []string{"string", "boolean"}},
		"boolean":    {Type: []string{"boolean"}},
		"body":       {},
		"duration":   oneOf([]string{"30s"}),
		"format":     oneOf(Formats),
		"method":     oneOf(Methods),
		"meaning":    oneOf(Meanings),
		"failure":    oneOf(Failures),
		"words":      {AnyOf: []*schema{text, {Type: []string{"array"}, Items: text}}},
		"parameter":  {AnyOf: []*schema{refer("text"), {Type: []string{"array"}, Items: refer("text")}}},
		"secret":     refer("reference"),
		"setting":    {AnyOf: []*schema{refer("text"), refer("reference")}},
	}}
	root.describe(reflect.TypeFor[Reference](), "")
	flow := root.object(reflect.TypeFor[Flow]())
	flow.Schema = "https://json-schema.org/draft/2020-12/schema"
	flow.Title = "A Waybill flow"
	flow.Patterns = map[string]bool{"^x-": true}
	flow.Definitions = root.Definitions
	document, err := json.MarshalIndent(flow, "", "  ")
	return append(document, '\n'), err
}

// oneOf offers choices as examples, which editors complete. An enum would refuse another letter case.
func oneOf[T ~string](choices []T) *schema {
	s := &schema{Type: []string{"string"}}
	for _, choice := range choices {
		s.Examples = append(s.Examples, string(choice))
	}
	return s
}

func refer(definition string) *schema { return &schema{Ref: "#/$defs/" + definition} }

// describe adds the definitions of structs to root. is names the definition of a [Value].
func (root *schema) describe(t reflect.Type, is string) *schema {
	switch {
	case t == valueType:
		return refer(is)
	case t.Kind() == reflect.Pointer:
		return root.describe(t.Elem(), is)
	case t.Kind() == reflect.Slice && isEntry(t.Elem()):
		return &schema{Type: []string{"object"}, Others: root.describe(t.Elem().Field(1).Type, is)}
	case t.Kind() == reflect.Slice:
		return &schema{Type: []string{"array"}, Items: root.describe(t.Elem(), is)}
	}
	name := strings.ToLower(t.Name())
	root.Definitions[name] = root.object(t)
	return refer(name)
}

func (root *schema) object(t reflect.Type) *schema {
	s := &schema{Type: []string{"object"}, Properties: map[string]*schema{}, Others: false}
	for field := range t.Fields() {
		key := field.Tag.Get("key")
		if key == "" {
			continue
		}
		s.Properties[key] = root.describe(field.Type, field.Tag.Get("is"))
		s.Properties[key].Description = field.Tag.Get("doc")
		if _, required := field.Tag.Lookup("required"); required {
			s.Required = append(s.Required, key)
		}
	}
	return s
}
