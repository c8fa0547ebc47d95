package adapter_test

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/net/http2"

	"github.com/waybill-go/waybill/adapter"
	"github.com/waybill-go/waybill/adapter/adaptertest"
	"github.com/waybill-go/waybill/internal/testkit/proxy"
)

const idleConnections = 16

// transportFunc hides a transport, as a client that signs in does.
type transportFunc func(*http.Request) (*http.Response, error)

func (f transportFunc) RoundTrip(request *http.Request) (*http.Response, error) { return f(request) }

func call(ctx context.Context, m *adapter.Message, id, method, url, body string) error {
	return m.Step(ctx, id, url, func(ctx context.Context, s adapter.Step) error {
		request, err := http.NewRequestWithContext(ctx, method, url, strings.NewReader(body))
		if err != nil {
			return err
		}
		response, err := s.Do(request)
		if err != nil {
			return err
		}
		return response.Body.Close()
	})
}

// onIdleConnections makes each kind of request, in one try, with each kind of client
// and a pool of idle connections. The target reads the request, and hangs up if drops says so.
func onIdleConnections(t *testing.T, drops func(wasIdle bool) bool, check func(t *testing.T, received int32, err error)) {
	requests := map[string]struct{ method, body string }{
		"POST": {"POST", "{}"}, "empty POST": {"POST", ""}, "large PUT": {"PUT", strings.Repeat("x", 1<<20)}, "GET": {"GET", ""}, "DELETE": {"DELETE", ""},
	}
	for name, request := range requests {
		for _, kind := range []string{"own", "given", "wrapped, with TLS"} {
			t.Run(name+"/"+kind, func(t *testing.T) {
				var arriving sync.WaitGroup
				arriving.Add(idleConnections)
				var idle sync.Map
				var received atomic.Int32
				server := httptest.NewUnstartedServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
					if r.URL.Path == "/warm" {
						idle.Store(r.RemoteAddr, true)
						arriving.Done()
						arriving.Wait()
						return
					}
					body, _ := io.ReadAll(r.Body)
					assert.Len(t, body, len(request.body))
					received.Add(1)
					if _, wasIdle := idle.Load(r.RemoteAddr); drops(wasIdle) {
						panic(http.ErrAbortHandler)
					}
				}))
				client := startFor(t, server, kind)
				result := adaptertest.New(adapter.Config{MaxTries: 1}, adapter.HandlerFunc(func(ctx context.Context, m *adapter.Message) error {
					var warming sync.WaitGroup
					for i := range idleConnections {
						warming.Go(func() { assert.NoError(t, call(ctx, m, string(rune('a'+i)), "GET", server.URL+"/warm", "")) })
					}
					warming.Wait()
					return call(ctx, m, "erp", request.method, server.URL, request.body)
				}), adapter.WithHTTPClient(client)).Deliver(t.Context(), adaptertest.Message{})
				server.Close()
				check(t, received.Load(), result.Err)
			})
		}
	}
}

func startFor(t *testing.T, server *httptest.Server, kind string) *http.Client {
	t.Cleanup(server.Close)
	if kind == "wrapped, with TLS" {
		server.StartTLS()
	} else {
		server.Start()
	}
	transport := server.Client().Transport.(*http.Transport)
	transport.MaxIdleConnsPerHost = idleConnections
	return map[string]*http.Client{
		"given": {Transport: transport}, "wrapped, with TLS": {Transport: transportFunc(transport.RoundTrip)},
	}[kind]
}

func TestATargetThatHangsUpGetsOneRepeat(t *testing.T) {
	onIdleConnections(t, func(bool) bool { return true }, func(t *testing.T, received int32, err error) {
		assert.Error(t, err)
		assert.EqualValues(t, 2, received)
	})
}

func TestAPoolOfStaleConnectionsCostsNoTry(t *testing.T) {
	onIdleConnections(t, func(wasIdle bool) bool { return wasIdle }, func(t *testing.T, received int32, err error) {
		assert.NoError(t, err)
		assert.EqualValues(t, 2, received)
	})
}

// Other traffic keeps connections in use, and net/http would repeat on each of them.
func TestABusyPoolGetsOneRepeatToo(t *testing.T) {
	for _, body := range []string{"", "{}"} {
		var received atomic.Int32
		var server *httptest.Server
		server = httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
			if r.Method == http.MethodHead || received.Add(1) > 10 {
				return
			}
			other, err := server.Client().Head(server.URL)
			if assert.NoError(t, err) {
				assert.NoError(t, other.Body.Close())
			}
			panic(http.ErrAbortHandler)
		}))
		result := adaptertest.New(adapter.Config{MaxTries: 1}, adapter.HandlerFunc(func(ctx context.Context, m *adapter.Message) error {
			require.NoError(t, call(ctx, m, "warm", "HEAD", server.URL, ""))
			return call(ctx, m, "erp", "POST", server.URL, body)
		}), adapter.WithHTTPClient(server.Client())).Deliver(t.Context(), adaptertest.Message{})
		server.Close()
		assert.ErrorContains(t, result.Err, "sent twice")
		assert.EqualValues(t, 2, received.Load())
	}
}

func TestAnHTTP2TargetThatResetsStreamsGetsOneRepeat(t *testing.T) {
	for _, body := range []string{"", "{}"} {
		var received atomic.Int32
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		require.NoError(t, err)
		go func() {
			for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
				context.AfterFunc(t.Context(), func() { _ = conn.Close() }) // the client may keep one that it never used
				go resetStreams(conn, &received)
			}
		}()
		transport := &http.Transport{Protocols: new(http.Protocols)}
		transport.Protocols.SetUnencryptedHTTP2(true)
		result := adaptertest.New(adapter.Config{MaxTries: 1}, adapter.HandlerFunc(func(ctx context.Context, m *adapter.Message) error {
			return call(ctx, m, "erp", "POST", "http://"+listener.Addr().String(), body)
		}), adapter.WithHTTPClient(&http.Client{Transport: transport})).Deliver(t.Context(), adaptertest.Message{})
		require.NoError(t, listener.Close())
		transport.CloseIdleConnections()
		assert.ErrorContains(t, result.Err, "sent twice")
		assert.EqualValues(t, 2, received.Load())
	}
}

// resetStreams answers each request with the error that net/http repeats it for.
func resetStreams(conn net.Conn, received *atomic.Int32) {
	defer conn.Close()
	frames := http2.NewFramer(conn, conn)
	_, err := io.CopyN(io.Discard, conn, int64(len(http2.ClientPreface)))
	if err == nil {
		err = frames.WriteSettings()
	}
	for err == nil {
		var frame http2.Frame
		frame, err = frames.ReadFrame()
		if headers, ok := frame.(*http2.HeadersFrame); ok {
			received.Add(1)
			err = frames.WriteRSTStream(headers.StreamID, http2.ErrCodeProtocol)
		}
	}
}

func TestAClientMayMakeRequestsOfItsOwnToSignIn(t *testing.T) {
	url := serve(t, func(http.ResponseWriter, *http.Request) {})
	signingIn := transportFunc(func(request *http.Request) (*http.Response, error) {
		for range 3 {
			token, err := http.NewRequestWithContext(request.Context(), http.MethodGet, url, nil)
			require.NoError(t, err)
			response, err := http.DefaultTransport.RoundTrip(token)
			require.NoError(t, err)
			require.NoError(t, response.Body.Close())
		}
		return http.DefaultTransport.RoundTrip(request)
	})
	h := adaptertest.New(adapter.Config{MaxTries: 1}, posting(url), adapter.WithHTTPClient(&http.Client{Transport: signingIn}))
	require.NoError(t, h.Deliver(t.Context(), adaptertest.Message{}).Err)
}

func TestSilentConnectionsCostOneTry(t *testing.T) {
	for _, kind := range []string{"own", "given, with HTTP/2"} {
		t.Run(kind, func(t *testing.T) {
			var arriving sync.WaitGroup
			arriving.Add(idleConnections)
			server := httptest.NewUnstartedServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
				if r.URL.Path == "/warm" {
					arriving.Done()
					arriving.Wait()
				}
			}))
			link, err := proxy.Start(proxy.Config{Target: server.Listener.Addr().String()})
			require.NoError(t, err)
			var client *http.Client
			url := "http://" + link.Addr()
			if kind == "own" {
				server.Start()
			} else {
				server.EnableHTTP2 = true
				server.StartTLS()
				client, url = server.Client(), "https://"+link.Addr()
			}
			defer server.Close()
			defer link.Close()
			result := adaptertest.New(adapter.Config{MaxTries: 2}, adapter.HandlerFunc(func(ctx context.Context, m *adapter.Message) error {
				timeout := 10 * time.Second
				if m.Try == 1 {
					var warming sync.WaitGroup
					for i := range idleConnections {
						warming.Go(func() { assert.NoError(t, call(ctx, m, string(rune('a'+i)), "GET", url+"/warm", "")) })
					}
					warming.Wait()
					link.Silence()
					timeout = 50 * time.Millisecond
				}
				ctx, cancel := context.WithTimeout(ctx, timeout)
				defer cancel()
				return m.Post(ctx, "erp", url, nil, nil)
			}), adapter.WithHTTPClient(client)).Deliver(t.Context(), adaptertest.Message{})
			assert.NoError(t, result.Err)
		})
	}
}

func TestABodyThatStallsDoesNotHoldTheStep(t *testing.T) {
	for _, status := range []int{http.StatusOK, http.StatusUnprocessableEntity} {
		for _, http2 := range []bool{false, true} {
			t.Run(fmt.Sprint(status, " HTTP2=", http2), func(t *testing.T) {
				t.Parallel()
				server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
					w.WriteHeader(status)
					_, _ = io.WriteString(w, "the start")
					assert.NoError(t, http.NewResponseController(w).Flush())
					<-r.Context().Done()
				}))
				server.EnableHTTP2 = http2
				server.StartTLS()
				defer server.Close()
				result := adaptertest.New(adapter.Config{MaxTries: 1}, adapter.HandlerFunc(func(ctx context.Context, m *adapter.Message) error {
					ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
					defer cancel()
					err := m.Post(ctx, "erp", server.URL, nil, nil)
					assert.NoError(t, ctx.Err(), "the step took its whole timeout")
					return err
				}), adapter.WithHTTPClient(server.Client())).Deliver(t.Context(), adaptertest.Message{})
				if status == http.StatusOK {
					assert.NoError(t, result.Err)
					return
				}
				var answer *adapter.StatusError
				require.ErrorAs(t, result.Err, &answer)
				assert.Equal(t, "the start", string(answer.Body))
			})
		}
	}
}
