package jsoncodec

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/santhosh-tekuri/jsonschema/v6/kind"

	"github.com/waybill-go/waybill/registry/internal/codec"
)

// explain words the most specific cause. The library's own text quotes values.
func (s *schema) explain(invalid *jsonschema.ValidationError, document any) error {
	cause := deepest(invalid)
	return locate([]*jsonschema.Schema{s.compiled}, document, cause.InstanceLocation, cause.ErrorKind)
}

// deepest prefers, at one depth, any other cause to a wrong type: of the choices null and string, a
// string that is too long fails both.
func deepest(invalid *jsonschema.ValidationError) *jsonschema.ValidationError {
	if _, ofName := invalid.ErrorKind.(*kind.PropertyNames); ofName || len(invalid.Causes) == 0 {
		return invalid
	}
	var leaves []*jsonschema.ValidationError
	for _, cause := range invalid.Causes {
		leaves = append(leaves, deepest(cause))
	}
	return slices.MaxFunc(leaves, func(a, b *jsonschema.ValidationError) int {
		return cmp.Or(len(a.InstanceLocation)-len(b.InstanceLocation), weight(a.ErrorKind)-weight(b.ErrorKind),
			slices.Compare(b.InstanceLocation, a.InstanceLocation))
	})
}

func weight(cause jsonschema.ErrorKind) int {
	wrongType, ok := cause.(*kind.Type)
	switch {
	case !ok:
		return 2
	case slices.Equal(wrongType.Want, []string{"null"}):
		return 0
	}
	return 1
}

// describe is given the schemas that apply to the value at fault.
func describe(schemas []*jsonschema.Schema, cause jsonschema.ErrorKind) error {
	switch k := cause.(type) {
	case *kind.Required:
		return codec.InField(k.Missing[0], codec.Faultf("is missing"))
	case *kind.AdditionalProperties:
		isMap := slices.ContainsFunc(schemas, func(s *jsonschema.Schema) bool { return len(s.PatternProperties) > 0 })
		return codec.InField(shown(slices.Min(k.Properties), !isMap), codec.Faultf("is not in the schema"))
	case *kind.Type:
		return codec.Faultf("is a JSON %s, and must be of the type %s", k.Got, strings.Join(k.Want, " or "))
	case *kind.Enum:
		return codec.Faultf("must be one of %.200s", fmt.Sprint(k.Want))
	case *kind.Pattern:
		return codec.Faultf("must match %.200q", k.Want)
	}
	if keywords := cause.KeywordPath(); len(keywords) > 0 {
		return codec.Faultf("breaks the schema's rule %q", keywords[0])
	}
	return codec.Faultf("is not allowed by the schema")
}

// locate describes the cause with its path. A name that the schema does not declare is a map's key, and so data.
func locate(schemas []*jsonschema.Schema, value any, path []string, cause jsonschema.ErrorKind) error {
	schemas = applying(schemas)
	if len(path) == 0 {
		return describe(schemas, cause)
	}
	if items, ok := value.([]any); ok {
		i, _ := strconv.Atoi(path[0]) // the library counts items
		return codec.InItem(i, locate(ofItem(schemas, i), items[i], path[1:], cause))
	}
	members, _ := value.(map[string]any)
	inner, declared := ofMember(schemas, path[0])
	return codec.InField(shown(path[0], declared), locate(inner, members[path[0]], path[1:], cause))
}

func shown(name string, declared bool) string {
	if declared {
		return name
	}
	return codec.AnyKey
}
