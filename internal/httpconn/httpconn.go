// Package httpconn keeps HTTP clients off connections that have gone silent, as they
// do when a firewall or a load balancer forgets them without a reset.
//
// net/http goes on using such an HTTP/2 connection, and tries each such idle HTTP/1
// connection in turn, for a whole timeout each.
package httpconn

import (
	"cmp"
	"crypto/tls"
	"errors"
	"net"
	"net/http"
	"sync/atomic"
	"time"
)

const (
	idleTimeout      = 90 * time.Second
	handshakeTimeout = 10 * time.Second
	// An HTTP/2 connection is pinged after pingAfter without a frame. That ends the
	// requests on a silent one, however long their own timeouts are.
	pingAfter   = 10 * time.Second
	pingTimeout = 10 * time.Second
)

// New returns a transport that keeps up to idlePerHost connections to each host.
func New(idlePerHost int) http.RoundTripper { return NewTLS(idlePerHost, nil) }

// NewTLS is [New] with authorities or a client certificate of its own.
func NewTLS(idlePerHost int, config *tls.Config) http.RoundTripper {
	return Adopt(&http.Transport{
		TLSClientConfig: config,
		Proxy:           http.ProxyFromEnvironment, ForceAttemptHTTP2: true, MaxIdleConnsPerHost: idlePerHost,
		IdleConnTimeout: idleTimeout, TLSHandshakeTimeout: handshakeTimeout,
		HTTP2: &http.HTTP2Config{SendPingTimeout: pingAfter, PingTimeout: pingTimeout},
	})
}

// Adopt uses given until a request gets no answer in its time, and then a copy with
// no connections. Nil means [http.DefaultTransport]. Anything but an [*http.Transport]
// hides its connections, and is returned as it is.
func Adopt(given http.RoundTripper) http.RoundTripper {
	if given == nil {
		given = http.DefaultTransport
	}
	transport, ok := given.(*http.Transport)
	if !ok {
		return given
	}
	r := new(renewing)
	r.current.Store(transport)
	return r
}

// renewing leaves all of a transport's connections behind at once, since they go silent
// together. It breaks no request that is under way, for the server may only be slow.
type renewing struct {
	current atomic.Pointer[http.Transport]
}

func (r *renewing) RoundTrip(request *http.Request) (*http.Response, error) {
	used := r.current.Load()
	response, err := used.RoundTrip(request)
	if err != nil && gaveUp(request, err) {
		r.current.CompareAndSwap(used, successor(used))
		used.CloseIdleConnections()
	}
	return response, err
}

// CloseIdleConnections is what [http.Client.CloseIdleConnections] calls.
func (r *renewing) CloseIdleConnections() { r.current.Load().CloseIdleConnections() }

// gaveUp reports whether it was our side that ended a failed request.
func gaveUp(request *http.Request, err error) bool {
	// A client's Timeout can end the request a moment before its context says so.
	deadline, limited := request.Context().Deadline()
	failure, ok := errors.AsType[net.Error](err)
	return request.Context().Err() != nil || limited && !time.Now().Before(deadline) || ok && failure.Timeout()
}

func successor(old *http.Transport) *http.Transport {
	next := old.Clone()
	// This closes the connections that are busy when next is left behind in its turn.
	next.IdleConnTimeout = cmp.Or(next.IdleConnTimeout, idleTimeout)
	if old.TLSNextProto["h2"] != nil {
		// A plain clone can share the old HTTP/2 connections, or offer HTTP/2 and not speak it.
		next.TLSNextProto, next.ForceAttemptHTTP2 = nil, true
	}
	return next
}
