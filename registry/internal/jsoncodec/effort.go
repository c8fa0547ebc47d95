package jsoncodec

import (
	"maps"
	"slices"

	"github.com/santhosh-tekuri/jsonschema/v6"
)

// The library checks a value against each choice of a schema in turn, and cannot be interrupted. Where
// several choices refer back to the schema, the work multiplies with each level of the document. So
// for a recursive schema the steps are counted first.
const (
	baseSteps    = 1_000_000
	stepsPerByte = 20
)

// budget is the steps that are left.
type budget int

// covers reports whether checking value against s takes no more. Those in applied are being applied
// to this value already.
func (b *budget) covers(s *jsonschema.Schema, value any, applied []*jsonschema.Schema) bool {
	if s == nil || slices.Contains(applied, s) {
		return true
	}
	*b--
	for _, other := range alongside(s) {
		if other != nil && !b.covers(other, value, append(applied, s)) {
			return false
		}
	}
	switch v := value.(type) {
	case []any:
		*b -= budget(len(v))
		for i, item := range v {
			if !b.coversAll(append(ofItem([]*jsonschema.Schema{s}, i), s.Contains), item) {
				return false
			}
		}
	case map[string]any:
		*b -= budget(len(v))
		for name, member := range v {
			inner, _ := ofMember([]*jsonschema.Schema{s}, name)
			if !b.coversAll(inner, member) {
				return false
			}
		}
	}
	return *b >= 0
}

func (b *budget) coversAll(schemas []*jsonschema.Schema, value any) bool {
	return !slices.ContainsFunc(schemas, func(s *jsonschema.Schema) bool { return !b.covers(s, value, nil) })
}

// isRecursive reports whether a schema within s leads back to itself. In open, a schema is true while
// it is being searched, and false afterwards.
func isRecursive(s *jsonschema.Schema, open map[*jsonschema.Schema]bool) bool {
	if isOpen, seen := open[s]; seen || s == nil {
		return isOpen
	}
	open[s] = true
	others, _ := s.AdditionalProperties.(*jsonschema.Schema)
	each, _ := s.Items.(*jsonschema.Schema)
	first, _ := s.Items.([]*jsonschema.Schema)
	inner := slices.Concat(alongside(s), first, s.PrefixItems, []*jsonschema.Schema{others, each, s.Items2020, s.Contains},
		slices.Collect(maps.Values(s.Properties)), slices.Collect(maps.Values(s.PatternProperties)))
	found := slices.ContainsFunc(inner, func(s *jsonschema.Schema) bool { return isRecursive(s, open) })
	open[s] = false
	return found
}
