// Package jsoncodec reads and writes JSON that a JSON Schema describes.
package jsoncodec

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/waybill-go/waybill/format"
	"github.com/waybill-go/waybill/registry/internal/codec"
)

// rootURL is where the schema is taken to be, unless it has an $id.
const rootURL = "registry:///root/"

type schema struct {
	text      string
	compiled  *jsonschema.Schema
	recursive bool
}

// Compile parses a schema. One that names no draft is read as draft 7, as Confluent's clients do.
func Compile(text string, references []codec.Reference) (codec.Schema, error) {
	document, err := codec.ParseJSON([]byte(text))
	if err != nil {
		return nil, err
	}
	compiler := jsonschema.NewCompiler()
	compiler.DefaultDraft(jsonschema.Draft7)
	compiler.UseLoader(loader(references))
	compiler.UseRegexpEngine(compilePattern)
	// Drafts up to 7 would check formats, which Confluent's Python client does not, and so producers
	// send such values as a date-time without a zone.
	for _, name := range strings.Fields(`date-time date time duration period email hostname ipv4 ipv6 uuid semver
		uri uri-reference uri-template iri iri-reference json-pointer relative-json-pointer`) {
		compiler.RegisterFormat(&jsonschema.Format{Name: name, Validate: func(any) error { return nil }})
	}
	if err := compiler.AddResource(rootURL, document); err != nil {
		return nil, err
	}
	compiled, err := compiler.Compile(rootURL)
	return &schema{text, compiled, isRecursive(compiled, map[*jsonschema.Schema]bool{})}, err
}

// loader answers a $ref from the schema's references. Nothing is read from disk or the network.
type loader []codec.Reference

// Load is given the $ref made absolute, while a reference's name is the $ref as it was written. So it
// takes the longest name that the address ends in.
func (l loader) Load(address string) (any, error) {
	if unescaped, err := url.PathUnescape(address); err == nil {
		address = unescaped
	}
	var text string
	longest := 0
	for _, reference := range l {
		name, _, _ := strings.Cut(reference.Name, "#")
		for strings.HasPrefix(name, "./") || strings.HasPrefix(name, "../") || strings.HasPrefix(name, "/") {
			_, name, _ = strings.Cut(name, "/")
		}
		if len(name) > longest && (address == name || strings.HasSuffix(address, "/"+name)) {
			text, longest = reference.Text, len(name)
		}
	}
	if longest == 0 {
		return nil, errors.New("the schema has no reference of that name, and nothing is fetched from elsewhere")
	}
	return codec.ParseJSON([]byte(text))
}

func (s *schema) Text() string { return s.text }

func (s *schema) Select(index []byte) (codec.Type, []byte, error) { return s, index, nil }

func (s *schema) TypeFor(any) (codec.Type, []byte, error) { return s, nil, nil }

// Name is the title, as with Confluent's record name strategy.
func (s *schema) Name([]byte) string {
	if s.compiled.Title == "" && s.compiled.Ref != nil {
		return s.compiled.Ref.Title
	}
	return s.compiled.Title
}

func (s *schema) Decode(body []byte, target any) error {
	if err := s.check(body); err != nil {
		return err
	}
	return format.UnmarshalJSON(body, target)
}

// JSON does not check the document against the schema: an operator must see it to correct it.
func (s *schema) JSON(body []byte) ([]byte, error) {
	err := codec.CheckLimits(body)
	if err == nil && !json.Valid(body) {
		_, err = codec.ParseJSON(body)
	}
	if err != nil {
		return nil, err
	}
	return body, nil
}

func (s *schema) FromJSON(document, original []byte) ([]byte, error) {
	value, err := codec.ParseJSON(document)
	if err != nil {
		return nil, err
	}
	before, _ := codec.ParseJSON(original) // an unreadable original has no members
	if err := checkSpelling([]*jsonschema.Schema{s.compiled}, value, make(outline).add(before)); err != nil {
		return nil, err
	}
	if err := s.validate(value, len(document)); err != nil {
		return nil, err
	}
	var compact bytes.Buffer
	err = json.Compact(&compact, document)
	return compact.Bytes(), err
}

func (s *schema) Encode(value any) ([]byte, error) {
	document, err := json.Marshal(value)
	if err != nil {
		return nil, fmt.Errorf("JSON cannot express this %T", value)
	}
	return document, s.check(document)
}

func (s *schema) check(document []byte) error {
	value, err := codec.ParseJSON(document)
	if err != nil {
		return err
	}
	return s.validate(value, len(document))
}

func (s *schema) validate(value any, size int) error {
	if steps := budget(baseSteps + stepsPerByte*size); s.recursive && !steps.covers(s.compiled, value, nil) {
		return codec.Faultf("is nested too deeply to be checked against its schema's choices")
	}
	err := s.compiled.Validate(value)
	if invalid, ok := errors.AsType[*jsonschema.ValidationError](err); ok {
		return s.explain(invalid, value)
	}
	return err
}
