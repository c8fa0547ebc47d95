package outbound

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/waybill-go/waybill/contract"
)

// check refuses what a consumer would refuse (BAD-2), or read as something else
// than was meant. Its errors quote no value.
func (c *Composer) check(e *Event) error {
	const limit = contract.MaxEnvelopeValueBytes
	if err := cmp.Or(
		checkText("the message id", e.ID, limit),
		checkText("the correlation id", e.CorrelationID, limit),
		checkText("the content type", e.ContentType, limit),
		checkText("the source system", c.Source, limit),
		checkText("the integration's name", e.To, limit),
		checkText("the event type", e.Type, contract.MaxEventTypeBytes),
	); err != nil {
		return err
	}
	if e.Value != nil && e.Payload != nil || e.KeyValue != nil && e.Key != "" {
		return errors.New("the event has its payload or its key twice: give Payload or Value, and Key or KeyValue")
	}
	for _, h := range e.Headers {
		switch name := strings.ToLower(strings.TrimSpace(h.Key)); {
		case name == "" || !utf8.ValidString(h.Key):
			return errors.New("a header's name is blank or not UTF-8")
		case strings.HasPrefix(name, "x-bip-") || strings.HasPrefix(name, "x-waybill-"):
			return fmt.Errorf("the header %.100q belongs to the envelope, which is filled in from the event's own fields", h.Key)
		}
	}
	if contract.IsSealed(e.Payload) && (e.ID == "" || e.ByType()) {
		return errors.New("the payload is encrypted already, so it opens only under its own message id: give that id, and name one integration")
	}
	return nil
}

// checkText passes an empty value, which stands for the default.
func checkText(what, value string, limit int) error {
	switch {
	case value == "":
	case len(value) > limit:
		return fmt.Errorf("%s is %d bytes, over the %d-byte limit", what, len(value), limit)
	case isVisibleASCII(value):
	case strings.IndexByte(value, 0) >= 0:
		return fmt.Errorf("%s contains a NUL byte", what)
	case !utf8.ValidString(value):
		return fmt.Errorf("%s is not UTF-8 text", what)
	case strings.TrimSpace(value) == "":
		return fmt.Errorf("%s is only white space", what)
	}
	return nil
}

func isVisibleASCII(text string) bool {
	for i := range len(text) {
		if text[i] <= ' ' || text[i] > '~' {
			return false
		}
	}
	return true
}
