package dev

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"sync"

	"github.com/waybill-go/waybill/internal/localstack"
	"github.com/waybill-go/waybill/registry/registrytest"
)

const (
	registryFile    = "registry.jsonl"
	maxRegistryBody = 4 << 20
)

// schemaRegistry serves an in-memory registry. The topics outlast a run, so its schemas must keep
// their ids: each request that can change it is logged, and the next run repeats them in order.
type schemaRegistry struct {
	url    string
	fake   http.Handler
	server *http.Server

	// mu keeps the log in the order of the changes.
	mu  sync.Mutex
	log *os.File
}

// registryChange is a line of the log.
type registryChange struct {
	Method string `json:"method"`
	URI    string `json:"uri"`
	Body   string `json:"body"`
}

func (s *servers) startRegistry(ctx context.Context) (err error) {
	r := &schemaRegistry{url: "http://" + localstack.Addr(s.ports.registry), fake: registrytest.New()}
	r.server = &http.Server{Handler: r, ReadTimeout: readyTimeout}
	r.log, err = os.OpenFile(s.data.path(registryFile), os.O_RDWR|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	s.registry = r
	if err := r.restore(ctx); err != nil {
		return fmt.Errorf("read %s: %w", r.log.Name(), err)
	}
	listener, err := net.Listen("tcp", localstack.Addr(s.ports.registry))
	if err != nil {
		return err
	}
	go func() { _ = r.server.Serve(listener) }() // close ends it
	return nil
}

func (r *schemaRegistry) close() {
	_ = r.server.Close()
	_ = r.log.Close()
}

func (r *schemaRegistry) restore(ctx context.Context) error {
	for lines := json.NewDecoder(r.log); lines.More(); {
		var change registryChange
		if err := lines.Decode(&change); err != nil {
			return err
		}
		request, err := http.NewRequestWithContext(ctx, change.Method, r.url+change.URI, bytes.NewReader([]byte(change.Body)))
		if err != nil {
			return err
		}
		request.Header.Set("Content-Type", "application/json")
		r.fake.ServeHTTP(httptest.NewRecorder(), request)
	}
	return nil
}

func (r *schemaRegistry) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	if request.Method == http.MethodGet {
		r.fake.ServeHTTP(w, request)
		return
	}
	body, err := io.ReadAll(http.MaxBytesReader(w, request.Body, maxRegistryBody))
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if err := json.NewEncoder(r.log).Encode(registryChange{request.Method, request.URL.RequestURI(), string(body)}); err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
		return
	}
	request.Body = io.NopCloser(bytes.NewReader(body))
	r.fake.ServeHTTP(w, request)
}
