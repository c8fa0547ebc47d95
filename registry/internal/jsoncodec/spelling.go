package jsoncodec

import (
	"maps"
	"slices"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/waybill-go/waybill/registry/internal/codec"
)

// outline has the names of a document's members at each level. The items of a list share one, since a
// correction may move them.
type outline map[string]outline

func (o outline) add(value any) outline {
	switch v := value.(type) {
	case []any:
		for _, item := range v {
			o.add(item)
		}
	case map[string]any:
		for name, member := range v {
			if o[name] == nil {
				o[name] = outline{}
			}
			o[name].add(member)
		}
	}
	return o
}

// checkSpelling refuses a member of a correction that neither the schema declares nor the original
// has. Most schemas allow further members by saying nothing, and a reader would ignore a misspelt one.
func checkSpelling(schemas []*jsonschema.Schema, value any, original outline) error {
	schemas = applying(schemas)
	switch v := value.(type) {
	case []any:
		for i, item := range v {
			if err := checkSpelling(ofItem(schemas, i), item, original); err != nil {
				return codec.InItem(i, err)
			}
		}
	case map[string]any:
		for _, name := range slices.Sorted(maps.Keys(v)) {
			inner, declared := ofMember(schemas, name)
			if !declared && original[name] == nil && listsAllMembers(schemas) {
				return codec.InField(name, codec.Faultf("is not in the schema"))
			}
			if err := checkSpelling(inner, v[name], original[name]); err != nil {
				return codec.InField(shown(name, declared), err)
			}
		}
	}
	return nil
}

// listsAllMembers reports whether the schemas declare members, and say nothing in favour of others.
func listsAllMembers(schemas []*jsonschema.Schema) (lists bool) {
	for _, s := range schemas {
		if s.AdditionalProperties != nil && s.AdditionalProperties != false || len(s.PatternProperties) > 0 || s.UnevaluatedProperties != nil {
			return false
		}
		lists = lists || len(s.Properties) > 0
	}
	return lists
}

// applying adds every schema that may apply to the same value as one of these.
func applying(schemas []*jsonschema.Schema) (all []*jsonschema.Schema) {
	seen := map[*jsonschema.Schema]bool{nil: true}
	for pending := slices.Clone(schemas); len(pending) > 0; pending = pending[1:] {
		s := pending[0]
		if seen[s] {
			continue
		}
		seen[s] = true
		all = append(all, s)
		pending = append(pending, alongside(s)...)
	}
	return all
}

// alongside returns the schemas that s itself applies to its value. Some are nil.
func alongside(s *jsonschema.Schema) []*jsonschema.Schema {
	others := slices.Concat([]*jsonschema.Schema{s.Ref, s.RecursiveRef, s.If, s.Then, s.Else, s.Not}, s.AllOf, s.AnyOf, s.OneOf)
	if s.DynamicRef != nil {
		others = append(others, s.DynamicRef.Ref)
	}
	return slices.AppendSeq(others, maps.Values(s.DependentSchemas))
}

// ofMember returns the schemas of an object's member, and whether any declares it by name.
func ofMember(schemas []*jsonschema.Schema, name string) (inner []*jsonschema.Schema, declared bool) {
	for _, s := range schemas {
		if own, ok := s.Properties[name]; ok {
			inner = append(inner, own)
			declared = true
		} else if others, ok := s.AdditionalProperties.(*jsonschema.Schema); ok {
			inner = append(inner, others)
		}
		for pattern, matching := range s.PatternProperties {
			if pattern.MatchString(name) {
				inner = append(inner, matching)
			}
		}
		declared = declared || slices.Contains(s.Required, name)
	}
	return inner, declared
}

// ofItem returns the schemas of a list's item.
func ofItem(schemas []*jsonschema.Schema, i int) (inner []*jsonschema.Schema) {
	for _, s := range schemas {
		each, _ := s.Items.(*jsonschema.Schema)
		first, _ := s.Items.([]*jsonschema.Schema)
		if first := slices.Concat(first, s.PrefixItems); i < len(first) {
			inner = append(inner, first[i])
		} else {
			inner = append(inner, each, s.Items2020)
		}
	}
	return inner
}
