package adapter

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"time"

	"github.com/go-chi/chi/v5"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/waybill-go/waybill/internal/runtime/health"
)

// Handler serves /healthz, /readyz, /metrics and /admin/, for a program that
// sets HTTPAddr to off and mounts them on a server of its own.
func (a *Adapter) Handler() http.Handler {
	router := chi.NewRouter()
	// Liveness never depends on Kafka or Postgres: a restart mends neither.
	router.Get("/healthz", func(w http.ResponseWriter, _ *http.Request) { _, _ = fmt.Fprintln(w, "ok") })
	router.Get("/readyz", func(w http.ResponseWriter, _ *http.Request) {
		if err := a.ready(); err != nil {
			http.Error(w, "not ready: "+err.Error(), http.StatusServiceUnavailable)
			return
		}
		_, _ = fmt.Fprintln(w, "ready")
	})
	router.Method(http.MethodGet, "/metrics", promhttp.HandlerFor(a.registry, promhttp.HandlerOpts{}))
	serveAdmin := func(w http.ResponseWriter, r *http.Request) {
		running, err := a.running()
		if err != nil {
			http.Error(w, err.Error(), http.StatusServiceUnavailable)
			return
		}
		// The admin's router starts from the whole path, not from where ours left off.
		running.admin.ServeHTTP(w, r.WithContext(context.WithValue(r.Context(), chi.RouteCtxKey, nil)))
		if e := running.engine.Load(); e != nil && r.Method == http.MethodPost {
			e.Nudge()
		}
	}
	router.HandleFunc("/admin", serveAdmin)
	router.HandleFunc("/admin/*", serveAdmin)
	return router
}

func (a *Adapter) ready() error {
	running, err := a.running()
	if err != nil {
		return err
	}
	if reasons := health.NotReady(running.health.Reasons()); len(reasons) > 0 {
		return errors.New(health.Explain(reasons))
	}
	return nil
}

const (
	readTimeout = 30 * time.Second
	// shutdownTimeout lets requests finish that are under way at the end of the drain.
	shutdownTimeout = 2 * time.Second
)

func (a *Adapter) serve() (stop func(), err error) {
	if a.config.HTTPAddr == off {
		return func() {}, nil
	}
	listener, err := net.Listen("tcp", a.config.HTTPAddr)
	if err != nil {
		return nil, fmt.Errorf("WAYBILL_HTTP_ADDR: %w", err)
	}
	server := &http.Server{
		Handler: a.Handler(), ReadTimeout: readTimeout, IdleTimeout: 2 * time.Minute, MaxHeaderBytes: 64 << 10,
		ErrorLog: slog.NewLogLogger(a.logger.Handler(), slog.LevelWarn),
	}
	a.logger.Info("serving HTTP", "addr", listener.Addr().String())
	served := make(chan struct{})
	go func() {
		defer close(served)
		_ = server.Serve(listener)
	}()
	return func() {
		ctx, cancel := context.WithTimeout(context.Background(), shutdownTimeout)
		defer cancel()
		if server.Shutdown(ctx) != nil {
			_ = server.Close()
		}
		<-served
	}, nil
}
