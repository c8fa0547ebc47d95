package adapter_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/waybill-go/waybill/adapter/adaptertest"
)

// cause returns why a handler of T did not get the payload, or "" if it did.
func cause[T any](t *testing.T, payload string) string {
	t.Helper()
	_, result := decode[T](t, payload)
	if result.Err == nil {
		return ""
	}
	assert.Equal(t, adaptertest.DeadLettered, result.Outcome)
	assert.Equal(t, 1, result.Tries)
	_, text, _ := strings.Cut(result.Reason, ": ")
	return text
}

// lenient takes any JSON, and keeps nothing of it.
type lenient struct{ Name string }

func (*lenient) UnmarshalJSON([]byte) error { return nil }

func TestAnObjectWithNoKnownMemberFails(t *testing.T) {
	const wrapped = `{"schema": "private", "payload": {"name": "private"}}`
	const lacks = ` has only members that the type lacks: "payload", "schema"`
	type hidden struct {
		Schema string `json:"-"`
		Data   string `json:"data"`
	}
	assert.Equal(t, "it"+lacks, cause[Party](t, wrapped))
	assert.Equal(t, "it"+lacks, cause[*Party](t, wrapped))
	assert.Equal(t, "it"+lacks, cause[struct{ *Party }](t, wrapped))
	assert.Equal(t, "it"+lacks, cause[hidden](t, wrapped))
	assert.Equal(t, `the item "[1]"`+lacks, cause[[]Party](t, `[{"name": "a"}, `+wrapped+`]`))
	assert.Equal(t, `the item "[0][2]"`+lacks, cause[[1][]*Party](t, `[[null, {}, `+wrapped+`]]`))
	assert.Equal(t, `the item "*"`+lacks, cause[map[string]Party](t, `{"private": `+wrapped+`}`))
}

func TestAnObjectThatMayBeMeantIsHandled(t *testing.T) {
	const strange = `{"other": 1}`
	for _, payload := range []string{`{}`, `{"name": ""}`, `{"other": 1, "NAME": null}`, `{"serial": "0"}`, `{"boxes": [{"other": 1}]}`} {
		assert.Empty(t, cause[shipment](t, payload), payload)
	}
	assert.Empty(t, cause[struct{}](t, strange))
	assert.Empty(t, cause[any](t, strange))
	assert.Empty(t, cause[map[string]int](t, strange))
	assert.Empty(t, cause[json.RawMessage](t, strange))
	assert.Empty(t, cause[lenient](t, strange))
	assert.Empty(t, cause[struct{ lenient }](t, strange))
	assert.Empty(t, cause[[]*lenient](t, "["+strange+"]"))
	assert.Empty(t, cause[[]Party](t, `[{}, null, {"name": ""}]`))
	assert.Empty(t, cause[struct{ To Party }](t, `{"to": `+strange+`}`))
}

func TestStrangeMembersAreNamedBriefly(t *testing.T) {
	var members []string
	for i := range 1000 {
		members = append(members, fmt.Sprintf(`"%d\n%s": 1`, i, strings.Repeat("x", 500)))
	}
	text := cause[Party](t, "{"+strings.Join(members, ",")+"}")
	assert.Contains(t, text, "and 992 more")
	assert.NotContains(t, text, "\n")
	assert.Less(t, len(text), 500)
}
