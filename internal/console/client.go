package console

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net/http"

	"github.com/waybill-go/waybill/api"
	"github.com/waybill-go/waybill/internal/auth"
)

// get calls the API as the user, with pairs of name and value for its query. The path is the part after /admin.
func get[T any](v *visit, path string, pairs ...string) (T, error) {
	return call[T](v, http.MethodGet, link(path, pairs...), nil)
}

func post[T, B any](v *visit, path string, body B) (answer T, err error) {
	data, err := json.Marshal(body)
	if err != nil {
		return answer, err
	}
	return call[T](v, http.MethodPost, path, data)
}

func call[T any](v *visit, method, path string, body []byte) (answer T, err error) {
	r, err := v.apiRequest(method, "/admin"+path, body)
	if err != nil {
		return answer, err
	}
	return exchange[T](v, r.WithContext(auth.With(r.Context(), v.user)))
}

func (v *visit) apiRequest(method, path string, body []byte) (*http.Request, error) {
	r, err := http.NewRequestWithContext(v.r.Context(), method, path, bytes.NewReader(body))
	if err == nil {
		r.RemoteAddr = v.r.RemoteAddr
	}
	return r, err
}

// exchange returns the API's failure as a [*refusal].
func exchange[T any](v *visit, r *http.Request) (answer T, err error) {
	w := &recorder{header: http.Header{}, status: http.StatusOK}
	v.api.ServeHTTP(w, r)
	if w.status < http.StatusMultipleChoices {
		err = json.Unmarshal(w.Bytes(), &answer)
		return answer, err
	}
	refused := &refusal{status: w.status}
	if err := json.Unmarshal(w.Bytes(), refused); err != nil {
		return answer, fmt.Errorf("the API answered %d: %w", w.status, err)
	}
	return answer, refused
}

// recorder keeps an answer in memory. Package httptest has one too, but would link package testing.
type recorder struct {
	bytes.Buffer
	header http.Header
	status int
}

func (r *recorder) Header() http.Header    { return r.header }
func (r *recorder) WriteHeader(status int) { r.status = status }

func (v *visit) integrations() ([]api.Integration, error) {
	all, err := get[api.Integrations](v, "/integrations")
	return all.Integrations, err
}

// passOn returns the page's own parameters of those names, as pairs for [get].
func (v *visit) passOn(names ...string) (pairs []string) {
	for _, name := range names {
		pairs = append(pairs, name, v.r.FormValue(name))
	}
	return pairs
}

func (v *visit) requester() api.Requester { return api.Requester{Reason: v.r.PostFormValue("reason")} }
