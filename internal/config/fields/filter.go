package fields

import (
	"fmt"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/waybill-go/waybill/contract"
	"github.com/waybill-go/waybill/internal/glob"
)

// Filter is conditions that must all hold, as in: type=order.*,invoice.paid; header.region!=test
type Filter []condition

type condition struct {
	field
	negated bool
	values  []glob.Pattern
}

// ParseFilter returns nil for a text without conditions.
func ParseFilter(text string) (filter Filter, _ error) {
	for written := range strings.FieldsFuncSeq(text, func(r rune) bool { return r == ';' || r == '\n' }) {
		written = strings.TrimSpace(written)
		if written == "" {
			continue
		}
		c, err := parseCondition(written)
		if err != nil {
			return nil, err
		}
		filter = append(filter, c)
	}
	return filter, nil
}

// parseCondition refuses what looks like another language. Taken as a value, it would filter out every record.
func parseCondition(text string) (c condition, err error) {
	name, values, found := strings.Cut(text, "=")
	if !found || strings.ContainsAny(values, `="'`) || strings.ContainsAny(name, "<>") {
		return c, fmt.Errorf("%.100q is no condition: write FIELD=VALUE,VALUE or FIELD!=VALUE without quotes, "+
			"and put ; between conditions", text)
	}
	name, c.negated = strings.CutSuffix(name, "!")
	for value := range strings.SplitSeq(values, ",") {
		value = strings.TrimSpace(value)
		if value != "" {
			c.values = append(c.values, glob.New(value))
		}
	}
	if len(c.values) == 0 {
		return c, fmt.Errorf("%.100q has no value: * stands for any", text)
	}
	c.field, err = parseField(name)
	return c, err
}

// Keeps reports whether the record meets the conditions. A missing field equals nothing. A
// condition on the payload holds for one that is not JSON, such as a tombstone or one that
// could not be decrypted: to drop it unseen might lose a message.
func (f Filter) Keeps(r *contract.Record, typeOf TypeOf) bool {
	for _, c := range f {
		value := c.read(r, typeOf)
		equal := value != "" && slices.ContainsFunc(c.values, func(p glob.Pattern) bool { return p.Matches(value) })
		if equal == c.negated && (c.part != payload || gjson.ValidBytes(withoutBOM(r.Value))) {
			return false
		}
	}
	return true
}

// Reads reports whether a condition is on the payload, and whether one is on the event type.
func (f Filter) Reads() (payloads, types bool) {
	on := func(p part) bool { return slices.ContainsFunc(f, func(c condition) bool { return c.part == p }) }
	return on(payload), on(eventType)
}
