// Package registrytest has a schema registry in memory, for tests and local development. It is
// franz-go's fake, which speaks Confluent's API but does not check that versions are compatible.
// Ids count up from 1 in the order of registration.
package registrytest

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"

	"github.com/twmb/franz-go/pkg/sr/srfake"

	"github.com/waybill-go/waybill/format"
	"github.com/waybill-go/waybill/registry"
)

// Fake is a registry's HTTP API.
type Fake struct {
	// URL is set by [Start].
	URL string

	handler  http.Handler
	down     atomic.Bool
	requests atomic.Int64
}

// New returns an empty registry for the caller to serve.
func New() *Fake { return &Fake{handler: srfake.NewRegistry().Handler()} }

// Start serves an empty registry on loopback until the test ends.
func Start(t testing.TB) *Fake {
	f := New()
	server := httptest.NewServer(f)
	t.Cleanup(server.Close)
	f.URL = server.URL
	return f
}

func (f *Fake) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	f.requests.Add(1)
	if f.down.Load() {
		http.Error(w, "the registry is down", http.StatusServiceUnavailable)
		return
	}
	f.handler.ServeHTTP(w, r)
}

// SetDown makes every request fail with 503, or ends that.
func (f *Fake) SetDown(down bool) { f.down.Store(down) }

// Requests counts the requests so far.
func (f *Fake) Requests() int { return int(f.requests.Load()) }

// Client returns a client of a started registry, with an empty cache.
func (f *Fake) Client(t testing.TB) *registry.Registry {
	t.Helper()
	client, err := registry.New(registry.Settings{URL: f.URL})
	if err != nil {
		t.Fatal(err)
	}
	return client
}

// Register adds a schema to a subject of a started registry, and returns its id.
func (f *Fake) Register(t testing.TB, subject string, schema registry.Schema) int {
	t.Helper()
	id, err := f.Client(t).Register(t.Context(), subject, schema)
	if err != nil {
		t.Fatalf("registering a schema for %s: %v", subject, err)
	}
	return id
}

// Encode returns a JSON document as a producer would send it with that schema, the id in front.
func (f *Fake) Encode(t testing.TB, id int, document string) []byte {
	t.Helper()
	data, err := f.Client(t).Encoder(registry.EncoderOptions{ID: id}).Encode(t.Context(), format.Data{}, json.RawMessage(document))
	if err != nil {
		t.Fatalf("encoding with the schema %d: %v", id, err)
	}
	return data.Bytes
}
