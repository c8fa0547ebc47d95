package certify

import (
	"bytes"
	"encoding/json"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/waybill-go/waybill/schemas"
)

// adapterClient talks to the adapter and to nothing else: it takes no proxy from
// the environment and follows no redirect.
var adapterClient = &http.Client{
	Transport:     &http.Transport{DisableKeepAlives: true},
	CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
}

// An answer is the adapter's HTTP response, with the members of either adapter's
// resend body.
type answer struct {
	code     int
	location string
	body     []byte

	Status      string  `json:"status"`
	MessageID   string  `json:"messageId"`
	Integration string  `json:"integration"`
	Topic       string  `json:"topic"`
	TargetTopic string  `json:"targetTopic"`
	Attempt     int     `json:"attempt"`
	ReplayID    string  `json:"replayId"`
	ErrorCode   *string `json:"code"`
	Error       *string `json:"error"`
}

func resendPath(id string) string { return "/admin/messages/" + url.PathEscape(id) + "/resend" }

func (t *trial) request(method, path, body string, edits ...func(*http.Request)) answer {
	request, err := http.NewRequestWithContext(t.ctx, method, "http://"+t.address()+path, strings.NewReader(body))
	t.must(err, "build a request")
	request.Header.Set("Authorization", "Bearer "+t.token)
	if body != "" {
		request.Header.Set("Content-Type", "application/json")
	}
	for _, edit := range edits {
		edit(request)
	}
	response, err := adapterClient.Do(request)
	t.must(err, "call the adapter")
	defer response.Body.Close()
	a := answer{code: response.StatusCode, location: response.Header.Get("Location")}
	a.body, err = io.ReadAll(io.LimitReader(response.Body, 4<<20))
	t.must(err, "read the adapter's answer")
	_ = json.Unmarshal(a.body, &a) // The schema judges the bodies that must be JSON.
	return a
}

// resend asks for a resend, and checks the answer's body against the schema.
func (t *trial) resend(id, body string, edits ...func(*http.Request)) answer {
	a := t.request(http.MethodPost, resendPath(id), body, edits...)
	t.conforms("resend response", schemas.ResendResponse, a.body)
	return a
}

// resent is resend for a well-formed request that must succeed.
func (t *trial) resent(id, body string, edits ...func(*http.Request)) answer {
	if body != "" {
		t.must(t.testbed.validators.validate(schemas.ResendRequest, []byte(body)), "write a valid resend request")
	}
	a := t.resend(id, body, edits...)
	if a.code/100 != 2 {
		t.abort("resend: HTTP status", "success", show(a.code)+" "+string(bytes.TrimSpace(a.body)))
	}
	t.either("resend: HTTP status", a.code, http.StatusAccepted, http.StatusOK)
	return a
}

// refused checks that a resend gets 409 and leaves no trace. Adapters that answer
// with a code also agree on the text.
func (t *trial) refused(id, body, text string) {
	a := t.resend(id, body)
	t.equal("resend: HTTP status", http.StatusConflict, a.code)
	if t.either("resend: code", a.ErrorCode, "NOT_REPLAYABLE", nil) && a.ErrorCode != nil && text != "" {
		t.equal("resend: error", text, a.Error)
	}
	t.untouched(id)
}

// untouched checks that a message has neither an audit row nor a replay.
func (t *trial) untouched(id string) {
	t.equal("audit rows", 0, len(t.audits(id)))
	t.equal("replay records", 0, len(t.replays(t.input, id)))
}

func (t *trial) replays(topic, id string) []*kgo.Record {
	return slices.DeleteFunc(t.records(topic, id), func(r *kgo.Record) bool { return headersOf(r)["x-bip-replay"] != "true" })
}

// replay returns the replay record of an attempt, checked against the schema.
func (t *trial) replay(id string, attempt int) *kgo.Record {
	record := one(t, "replay records for attempt "+show(attempt), slices.DeleteFunc(t.replays(t.input, id),
		func(r *kgo.Record) bool { return headersOf(r)["x-bip-attempt"] != show(attempt) }))
	t.headersConform("replay headers", schemas.Envelope, headersOf(record))
	return record
}

// redeliver resends a message and waits until the adapter is done with the replay.
func (t *trial) redeliver(id, body string) *kgo.Record {
	record := t.replay(id, t.resent(id, body).Attempt)
	t.awaitCommit(record)
	return record
}
