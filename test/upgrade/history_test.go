//go:build upgrade

package upgrade

import (
	"encoding/json"
	"fmt"
	"net/url"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/waybill-go/waybill/api"
)

// document is a JSON value. It is untyped so that it keeps whatever an old version says.
type document = any

// snapshot is answers of the API, in the order in which to ask again.
type snapshot []answer

type answer struct {
	route string
	body  document
}

func (r *replica) document(route string) (body document) {
	r.w.t.Helper()
	require.NoError(r.w.t, json.Unmarshal([]byte(must(r.page(r.w.t.Context(), route))(r)), &body))
	return body
}

// readHistory asks for each journalled message and each of its payloads. Reading a
// payload adds to the timeline, so the timelines are read last here, and first later.
func (w *world) readHistory(r *replica) snapshot {
	var details, payloads snapshot
	for _, m := range r.search(api.Filter{}) {
		route := "/admin/messages/" + url.PathEscape(m.JournalID)
		if must(r.api.Message(w.t.Context(), w.integration, m.JournalID))(r).Payload.Available {
			for attempt := range m.Attempt {
				payload := fmt.Sprint(route, "/payload?attempt=", attempt+1)
				payloads = append(payloads, answer{payload, r.document(payload)})
			}
		}
		details = append(details, answer{route, r.document(route)})
	}
	assert.Len(w.t, details, len(w.messages))
	assert.Equal(w.t, w.captureOff, len(payloads) == 0, "whether no payload is stored")
	return append(details, payloads...)
}

// checkAgainst wants the same answers from another version, which may add members.
func (s snapshot) checkAgainst(r *replica) {
	for _, old := range s {
		assert.Equal(r.w.t, old.body, withoutAdditions(r.document(old.route), old.body), "%s", old.route)
	}
}

func withoutAdditions(got, old document) document {
	switch got := got.(type) {
	case map[string]document:
		members, _ := old.(map[string]document)
		kept := map[string]document{}
		for name, value := range members {
			kept[name] = withoutAdditions(got[name], value)
		}
		return kept
	case []document:
		items, _ := old.([]document)
		for i := range min(len(got), len(items)) {
			got[i] = withoutAdditions(got[i], items[i])
		}
	}
	return got
}
