package httpconn

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"net/http"
	"net/http/httptest"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/net/http2"

	"github.com/waybill-go/waybill/internal/testkit/proxy"
)

const (
	poolSize = 8
	patience = 10 * time.Second
)

// site is a server behind a proxy. It holds requests for /held until release is closed.
type site struct {
	link    *proxy.Proxy
	roots   *x509.CertPool
	held    chan struct{}
	release chan struct{}
}

func startSite(t *testing.T, major int) *site {
	s := &site{roots: x509.NewCertPool(), held: make(chan struct{}, poolSize), release: make(chan struct{})}
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		assert.Equal(t, major, r.ProtoMajor)
		if r.URL.Path == "/held" {
			s.held <- struct{}{}
			<-s.release
		}
	}))
	server.EnableHTTP2 = major == 2
	server.StartTLS()
	t.Cleanup(server.Close)
	s.roots.AddCert(server.Certificate())
	var err error
	s.link, err = proxy.Start(proxy.Config{Target: server.Listener.Addr().String()})
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, s.link.Close()) })
	return s
}

func (s *site) get(client *http.Client, path string, timeout time.Duration) error {
	ctx, cancel := context.WithTimeout(context.Background(), timeout)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "https://"+s.link.Addr()+path, nil)
	if err != nil {
		return err
	}
	response, err := client.Do(request)
	if err != nil {
		return err
	}
	return response.Body.Close()
}

// hold has count requests under way. They must succeed once release is called.
func (s *site) hold(t *testing.T, client *http.Client, count int) (release func()) {
	var requests sync.WaitGroup
	for range count {
		requests.Go(func() { assert.NoError(t, s.get(client, "/held", patience)) })
		<-s.held
	}
	return func() {
		close(s.release)
		requests.Wait()
	}
}

func (s *site) ownTransport() http.RoundTripper {
	transport := New(poolSize)
	transport.(*renewing).current.Load().TLSClientConfig = &tls.Config{RootCAs: s.roots}
	return transport
}

func eachTransport(t *testing.T, test func(*testing.T, *site, *http.Client)) {
	for name, build := range map[string]func(*site) http.RoundTripper{
		"own": (*site).ownTransport,
		"given, with HTTP/2 by default": func(s *site) http.RoundTripper {
			given := &http.Transport{MaxIdleConnsPerHost: poolSize}
			given.CloseIdleConnections() // which sets up HTTP/2, as a first request would
			given.TLSClientConfig.RootCAs = s.roots
			return Adopt(given)
		},
		"given, with HTTP/2 from x/net": func(s *site) http.RoundTripper {
			given := &http.Transport{MaxIdleConnsPerHost: poolSize, TLSClientConfig: &tls.Config{RootCAs: s.roots}}
			require.NoError(t, http2.ConfigureTransport(given)) //nolint:staticcheck // applications still do
			return Adopt(given)
		},
	} {
		for protocol, major := range map[string]int{"HTTP1": 1, "HTTP2": 2} {
			t.Run(name+"/"+protocol, func(t *testing.T) {
				t.Parallel()
				s := startSite(t, major)
				test(t, s, &http.Client{Transport: build(s)})
			})
		}
	}
}

func TestOneTimeoutLeavesAllSilentConnectionsBehind(t *testing.T) {
	eachTransport(t, func(t *testing.T, s *site, client *http.Client) {
		s.hold(t, client, poolSize)()
		for range 2 {
			s.link.Silence()
			require.ErrorIs(t, s.get(client, "/", 50*time.Millisecond), context.DeadlineExceeded)
			require.NoError(t, s.get(client, "/", patience))
		}
	})
}

func TestAClientsOwnTimeoutCountsToo(t *testing.T) {
	eachTransport(t, func(t *testing.T, s *site, client *http.Client) {
		s.hold(t, client, poolSize)()
		s.link.Silence()
		hasty := &http.Client{Transport: client.Transport, Timeout: 50 * time.Millisecond}
		require.Error(t, s.get(hasty, "/", patience))
		require.NoError(t, s.get(client, "/", patience))
	})
}

func TestATimeoutBreaksNoOtherRequest(t *testing.T) {
	eachTransport(t, func(t *testing.T, s *site, client *http.Client) {
		defer s.hold(t, client, 1)()
		assert.ErrorIs(t, s.get(client, "/held", 50*time.Millisecond), context.DeadlineExceeded)
	})
}

func TestAPingEndsALongRequestOnASilentConnection(t *testing.T) {
	s := startSite(t, 2)
	client := &http.Client{Transport: s.ownTransport()}
	pings := client.Transport.(*renewing).current.Load().HTTP2
	pings.SendPingTimeout /= 20
	pings.PingTimeout /= 20
	require.NoError(t, s.get(client, "/", patience))
	s.link.Silence()
	require.ErrorContains(t, s.get(client, "/", patience), "connection lost")
	require.NoError(t, s.get(client, "/", patience))
}
