package registryconf

import (
	"bytes"
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"log/slog"
	"net/http"
	"slices"
	"sync"

	"github.com/waybill-go/waybill/internal/config/setting"
	"github.com/waybill-go/waybill/internal/httpconn"
)

const idleConnections = 4

// tlsFiles is what the files of authorities and of the client's certificate hold.
type tlsFiles struct {
	roots       *x509.CertPool
	certificate tls.Certificate
}

func (s Settings) readTLS() (files tlsFiles, problems setting.Problems) {
	var err error
	if s.CAFile != "" {
		files.roots, err = setting.Certificates(s.CAFile)
		if err != nil {
			problems.Add(varCA, err.Error())
		}
	}
	if s.CertificateFile != "" {
		files.certificate = s.readCertificate(&problems)
	} else if s.KeyFile != "" {
		problems.Addf(varKey, "is set, but %s is not", varCertificate)
	}
	return files, problems
}

func (s Settings) readCertificate(problems *setting.Problems) (certificate tls.Certificate) {
	chain, err := setting.ReadPEM(s.CertificateFile)
	if err != nil {
		problems.Addf(varCertificate, "names a file that %v", err)
		return certificate
	}
	key, err := setting.ReadPEM(cmp.Or(s.KeyFile, s.CertificateFile))
	if err != nil {
		problems.Addf(varKey, "names a file that %v", err)
		return certificate
	}
	certificate, err = tls.X509KeyPair(chain, key)
	switch {
	case err != nil && bytes.Contains(key, []byte("ENCRYPTED")):
		problems.Add(varKey, "names an encrypted key: decrypt it with `openssl pkey`")
	case err != nil:
		problems.Addf(varCertificate, "and its key cannot be used: %v", err)
	}
	return certificate
}

func (f tlsFiles) equal(other tlsFiles) bool {
	return f.roots.Equal(other.roots) && slices.EqualFunc(f.certificate.Certificate, other.certificate.Certificate, bytes.Equal)
}

func (f tlsFiles) transport() http.RoundTripper {
	return httpconn.NewTLS(idleConnections, &tls.Config{
		MinVersion: tls.VersionTLS12, RootCAs: f.roots,
		// Given as Certificates, one from an authority that the server does not list would be left out.
		GetClientCertificate: func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return &f.certificate, nil },
	})
}

// rotating starts on new connections when the files change. While they are unusable, as a certificate
// is when only its key has been replaced so far, the last good ones serve.
type rotating struct {
	read func() (tlsFiles, setting.Problems)

	mu      sync.Mutex
	files   tlsFiles
	current http.RoundTripper
	fault   setting.Problem
}

func (s Settings) transport(problems *setting.Problems) http.RoundTripper {
	files, faults := s.readTLS()
	problems.Merge(faults.Err())
	return &rotating{read: s.readTLS, files: files, current: files.transport()}
}

func (r *rotating) RoundTrip(request *http.Request) (*http.Response, error) {
	return r.refresh().RoundTrip(request)
}

func (r *rotating) refresh() http.RoundTripper {
	r.mu.Lock()
	defer r.mu.Unlock()
	files, faults := r.read()
	if len(faults) > 0 {
		if faults[0] != r.fault {
			slog.Warn("the registry's certificates are not renewed from their files", "variable", faults[0].Variable, "cause", faults[0].Cause)
		}
		r.fault = faults[0]
		return r.current
	}
	r.fault = setting.Problem{}
	if !files.equal(r.files) {
		r.files = files
		r.current = files.transport()
	}
	return r.current
}
