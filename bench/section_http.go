package main

import (
	"context"
	"io"
	"net/http"
	"net/http/httptest"
)

func init() { register(section{"http", "`waybill run` to a loopback target", measureHTTP}) }

func measureHTTP(ctx context.Context, r *rig, _ *row) error {
	target := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		_, _ = io.Copy(io.Discard, request.Body)
		w.WriteHeader(http.StatusNoContent)
	}))
	defer target.Close()
	return r.contest(ctx, smallBacklog, load{targetURL: target.URL}, nil)
}
