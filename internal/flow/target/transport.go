package target

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"strings"
	"sync"

	"github.com/waybill-go/waybill/internal/config/setting"
	"github.com/waybill-go/waybill/internal/httpconn"
)

// transportKey is the context's key for a target's own transport.
type transportKey struct{}

// Transports is the one transport that an adapter has for all steps. It hands each request to that of
// its target, so that no target sees another's client certificate.
type Transports struct {
	// Shared is for the targets without one of their own.
	Shared http.RoundTripper
	Own    []http.RoundTripper
}

// RoundTrip sends the request.
func (t *Transports) RoundTrip(request *http.Request) (*http.Response, error) {
	if own, ok := request.Context().Value(transportKey{}).(http.RoundTripper); ok {
		return own.RoundTrip(request)
	}
	return t.Shared.RoundTrip(request)
}

// CloseIdleConnections is what [http.Client.CloseIdleConnections] calls.
func (t *Transports) CloseIdleConnections() {
	closeIdle(t.Shared)
	for _, own := range t.Own {
		closeIdle(own)
	}
}

func closeIdle(transport http.RoundTripper) {
	(&http.Client{Transport: transport}).CloseIdleConnections()
}

// TLS has PEM texts. The source of one that is not given is empty.
type TLS struct {
	Target               string
	Certificate, Key, CA *setting.Source
	IdlePerHost          int
	Log                  *slog.Logger
}

type pemTexts struct{ certificate, key, ca setting.Secret }

func (t TLS) current() pemTexts {
	return pemTexts{t.Certificate.Current(), t.Key.Current(), t.CA.Current()}
}

// Open returns a transport that makes new connections when the texts change.
func (t TLS) Open() (http.RoundTripper, error) {
	texts := t.current()
	config, err := texts.config()
	if err != nil {
		return nil, err
	}
	return &renewed{tls: t, seen: texts, transport: httpconn.NewTLS(t.IdlePerHost, config)}, nil
}

func (p pemTexts) config() (*tls.Config, error) {
	config := &tls.Config{MinVersion: tls.VersionTLS12}
	if p.ca != "" {
		text, err := setting.TidyPEM([]byte(p.ca))
		if err != nil {
			return nil, fmt.Errorf("the ca %w", err)
		}
		config.RootCAs = x509.NewCertPool()
		if !config.RootCAs.AppendCertsFromPEM(text) {
			return nil, errors.New("the ca has no certificate in it")
		}
	}
	if p.certificate == "" {
		return config, nil
	}
	text, err := setting.TidyPEM([]byte(p.certificate + "\n" + p.key))
	if err != nil {
		return nil, fmt.Errorf("the certificate %w", err)
	}
	if strings.Contains(string(text), "ENCRYPTED PRIVATE KEY") || strings.Contains(string(text), "Proc-Type: 4,ENCRYPTED") {
		return nil, errors.New("the key is encrypted: decrypt it with `openssl pkey`")
	}
	certificate, err := tls.X509KeyPair(text, text)
	if err != nil {
		return nil, fmt.Errorf("the certificate and its key cannot be used: %w", err)
	}
	// Given as Certificates, one from an authority that the server does not list would be left out.
	config.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return &certificate, nil }
	return config, nil
}

// renewed keeps its last good transport while the texts are unusable, as they are when only the key has
// been replaced so far.
type renewed struct {
	tls TLS

	mu        sync.Mutex
	seen      pemTexts
	transport http.RoundTripper
}

func (r *renewed) RoundTrip(request *http.Request) (*http.Response, error) {
	return r.current().RoundTrip(request)
}

func (r *renewed) CloseIdleConnections() { closeIdle(r.current()) }

func (r *renewed) current() http.RoundTripper {
	r.mu.Lock()
	defer r.mu.Unlock()
	texts := r.tls.current()
	if texts == r.seen {
		return r.transport
	}
	r.seen = texts
	config, err := texts.config()
	if err != nil {
		r.tls.Log.Warn("a target's TLS files are not taken up", "target", r.tls.Target, "cause", err.Error())
		return r.transport
	}
	closeIdle(r.transport)
	r.transport = httpconn.NewTLS(r.tls.IdlePerHost, config)
	return r.transport
}
