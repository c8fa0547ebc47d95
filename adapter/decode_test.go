package adapter_test

import (
	"context"
	"encoding/xml"
	"errors"
	"net/netip"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"

	"github.com/waybill-go/waybill/adapter"
	"github.com/waybill-go/waybill/adapter/adaptertest"
)

type Party struct {
	Name string `json:"name"`
}

type shipment struct {
	Party
	Sent   time.Time            `json:"sent"`
	Weight int8                 `json:"weight"`
	Serial int64                `json:"serial,string"`
	Origin netip.Addr           `json:"origin"`
	Seen   map[string]time.Time `json:"seen"`
	Bins   map[int]string       `json:"bins"`
	Boxes  []struct {
		Count int        `json:"count"`
		Due   *time.Time `json:"due"`
	} `json:"boxes"`
}

func (s *shipment) Validate() error {
	if s.Weight < 0 {
		return errors.New("weight is negative")
	}
	return nil
}

// decode gives a payload to a handler of T.
func decode[T any](t testing.TB, payload string) (got T, result adaptertest.Result) {
	var router adapter.Router
	adapter.On(&router, "*", func(_ context.Context, _ *adapter.Message, event T) error {
		got = event
		return nil
	})
	result = adaptertest.New(adapter.Config{}, &router).Deliver(t.Context(), adaptertest.Message{Payload: []byte(payload)})
	return got, result
}

func TestJSONIsReadAsOtherSystemsWriteIt(t *testing.T) {
	const clean = `{"name": "Łódź 📦", "weight": 3}`
	in := func(e encoding.Encoding) string {
		text, err := e.NewEncoder().String(clean)
		require.NoError(t, err)
		return text
	}
	for name, payload := range map[string]string{
		"UTF-8 with a mark": in(unicode.UTF8BOM),
		"UTF-16LE":          in(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM)),
		"UTF-16BE":          in(unicode.UTF16(unicode.BigEndian, unicode.UseBOM)),
		"CRLF and padding":  "\r\n\t" + strings.ReplaceAll(clean, ", ", ",\r\n") + "\r\n\r\n",
		"PascalCase":        `{"Name": "Łódź 📦", "Weight": 3}`,
		"escapes":           `{"name": "\u0141\u00f3d\u017a \ud83d\udce6", "weight": 3}`,
		"nulls and extras":  `{"name": "Łódź 📦", "weight": 3, "sent": null, "$type": "Shipment"}`,
	} {
		got, result := decode[shipment](t, payload)
		assert.NoError(t, result.Err, name)
		assert.Equal(t, shipment{Party: Party{"Łódź 📦"}, Weight: 3}, got, name)
	}
}

func TestUnreadablePayloadNamesTheFieldAndQuotesNoValue(t *testing.T) {
	const notATime = "is not a time in the expected form (for a time.Time, 2006-01-02T15:04:05+07:00)"
	for payload, cause := range map[string]string{
		``:                          `it is empty`,
		"\uFEFF null\n":             `it is empty`,
		"{\"name\": \"M\xfcller\"}": `it is not UTF-8 text`,
		// Only the mark is UTF-8 here.
		"\uFEFF{\"name\": \"M\xfcller\"}":           `it is not UTF-8 text`,
		`{"name": private}`:                         `it is not valid JSON at byte 10`,
		`{"name": "a"} {}`:                          `it is not valid JSON at byte 15`,
		`["private"]`:                               `it has a JSON array that does not fit adapter_test.shipment`,
		`{"name": 4711}`:                            `the field "name" has a JSON number that does not fit string`,
		`{"name": {"private": 1}}`:                  `the field "name" has a JSON object that does not fit string`,
		`{"sent": {"private": 1}}`:                  `the field "sent" has a value in the wrong format`,
		`{"weight": 4711}`:                          `the field "weight" has a JSON number that does not fit int8`,
		`{"weight": 2.0}`:                           `the field "weight" has a JSON number with a decimal point that does not fit int8`,
		`{"serial": "private"}`:                     `the field "serial" has a value in the wrong format`,
		`{"origin": "private"}`:                     `the field "origin" has a value in the wrong format`,
		`{"sent": "01/02/2026", "name": "a"}`:       `the field "sent" ` + notATime,
		`{"sent": "2026-02-01T10:00:00"}`:           `the field "sent" ` + notATime,
		`{"weight": "private", "name": 4711}`:       `the field "weight" has a JSON string that does not fit int8`,
		`{"boxes": [{"count": 1}, {"count": "x"}]}`: `the field "boxes[1].count" has a JSON string that does not fit int`,
		`{"boxes": [{}, {}, {"due": "private"}]}`:   `the field "boxes[2].due" ` + notATime,
		`{"seen": {"private@example.com": "x"}}`:    `the field "seen.*" ` + notATime,
		`{"bins": {"private": "x"}}`:                `the field "bins.*" has a JSON number that does not fit int`,
	} {
		_, result := decode[shipment](t, payload)
		assert.Equal(t, adaptertest.DeadLettered, result.Outcome, payload)
		assert.Equal(t, 1, result.Tries, payload)
		assert.Equal(t, "the payload cannot be read as adapter_test.shipment: "+cause, result.Reason, payload)
	}
}

func TestValidateRunsForValuesAndPointers(t *testing.T) {
	_, byValue := decode[shipment](t, `{"weight": -1}`)
	_, byPointer := decode[*shipment](t, `{"weight": -1}`)
	for _, result := range []adaptertest.Result{byValue, byPointer} {
		assert.Equal(t, 1, result.Tries)
		assert.Contains(t, result.Reason, "weight is negative")
	}
}

func TestRouteCanDecodeAnotherFormat(t *testing.T) {
	var router adapter.Router
	adapter.On(&router, "*", func(_ context.Context, _ *adapter.Message, p Party) error {
		return adapter.Discard(p.Name)
	}).Unmarshal = xml.Unmarshal
	result := adaptertest.New(adapter.Config{}, &router).Deliver(t.Context(), adaptertest.Message{Payload: []byte(`<p><Name>Depot</Name></p>`)})
	assert.Equal(t, "Depot", result.Reason)
}

func FuzzDecodeQuotesNoValue(f *testing.F) {
	f.Add("sent", `"`, `"`)
	f.Add("seen", `{"`, `": 1}`)
	f.Add("boxes", `[{"due": "`, `"}]`)
	f.Fuzz(func(t *testing.T, field, before, after string) {
		_, result := decode[shipment](t, `{"name": "a", "`+field+`": `+before+"PRIVATE"+after+`}`)
		assert.NotContains(t, result.Reason, "PRIVATE")
		assert.Equal(t, 1, result.Tries, "a panic would be tried again")
	})
}
