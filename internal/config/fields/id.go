package fields

import (
	"strings"

	"github.com/waybill-go/waybill/contract"
)

// ID is the fields that make up a message's id, as in: topic, payload.eventId
type ID []field

// ParseID returns nil for a text without fields.
func ParseID(text string) (id ID, _ error) {
	for written := range strings.SplitSeq(text, ",") {
		if strings.TrimSpace(written) == "" {
			continue
		}
		f, err := parseField(written)
		if err != nil {
			return nil, err
		}
		id = append(id, f)
	}
	return id, nil
}

// separators are escaped where there are several fields, so that a:b and c differs from a and b:c.
var separators = strings.NewReplacer("%", "%25", ":", "%3A")

// Of joins the record's values with colons. It returns "" if one of them is missing.
func (id ID) Of(r *contract.Record, typeOf TypeOf) string {
	if len(id) == 1 {
		return id[0].read(r, typeOf)
	}
	values := make([]string, len(id))
	for i, f := range id {
		values[i] = separators.Replace(f.read(r, typeOf))
		if values[i] == "" {
			return ""
		}
	}
	return strings.Join(values, ":")
}
