package adapter

import (
	"cmp"
	"reflect"
	"strings"
	"sync"

	"github.com/tidwall/gjson"
)

// envelopeFields says which of a CloudEvent's own members a type has fields for.
type envelopeFields struct{ specVersion, data bool }

// envelopeFieldsByType maps a reflect.Type to its envelopeFields.
var envelopeFieldsByType sync.Map

// wantsWholeEvent reports whether the target describes a structured CloudEvent itself. Filled
// from the event's data, it would take whatever members the two share, such as id, and no error.
func (m *Message) wantsWholeEvent(target reflect.Type) bool {
	if m.CloudEvent == nil || !m.CloudEvent.Structured || target == nil {
		return false
	}
	cached, found := envelopeFieldsByType.Load(target)
	if !found {
		cached, _ = envelopeFieldsByType.LoadOrStore(target, envelopeFieldsOf(target))
	}
	has, _ := cached.(envelopeFields)
	return has.specVersion || has.data && !gjson.GetBytes(m.CloudEvent.Data, "data").Exists()
}

func envelopeFieldsOf(t reflect.Type) (has envelopeFields) {
	for t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	if t.Kind() != reflect.Struct {
		return has
	}
	for _, field := range reflect.VisibleFields(t) {
		tag, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		if name := strings.ToLower(cmp.Or(tag, field.Name)); field.IsExported() {
			has.specVersion = has.specVersion || name == "specversion"
			has.data = has.data || name == "data" || name == "data_base64"
		}
	}
	return has
}
