package kafkaconn

import (
	"bytes"
	"log/slog"
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/waybill-go/waybill/internal/localstack/fakekafka"
	"github.com/waybill-go/waybill/internal/testkit/certs"
)

// testdata has one throw-away key, with the password hush, as OpenSSL writes it:
//
//	aes128.p12     pkcs12 -export -certpbe aes-128-cbc -keypbe aes-128-cbc -macalg sha256, as Strimzi does
//	legacy.p12     pkcs12 -export -legacy, which is the default of OpenSSL 1.1
//	encrypted.key  pkcs8 -topk8
func TestCertificatesMadeByOpenSSL(t *testing.T) {
	for name, s := range map[string]Settings{
		"AES-128":   {KeystoreLocation: "testdata/aes128.p12", KeystorePassword: "hush"},
		"legacy":    {KeystoreLocation: "testdata/legacy.p12", KeystorePassword: "hush"},
		"encrypted": {CertificateLocation: "testdata/user.crt", KeyLocation: "testdata/encrypted.key", KeyPassword: "hush"},
	} {
		s.BootstrapServers, s.SecurityProtocol = []string{"a"}, "SSL"
		require.NoError(t, s.Validate(), name)
		assert.Equal(t, "CN=orders", ClientCertificate(s).Subject.String(), name)
	}
}

func TestUnusableCertificates(t *testing.T) {
	bundle, _ := authority(t)
	other := certs.NewClientFiles(t)
	bundle.IssueClient(t, other, "other", time.Hour)
	const certificate, key = "testdata/user.crt", "testdata/encrypted.key"
	for want, s := range map[string]Settings{
		varKeystorePassword + " does not open": {KeystoreLocation: "testdata/aes128.p12", KeystorePassword: "hush-wrong"},
		varKeystore + " must name a PKCS12":    {KeystoreLocation: certificate},
		varKeyPassword + " is required":        {CertificateLocation: certificate, KeyLocation: key},
		varKeyPassword + " does not open":      {CertificateLocation: certificate, KeyLocation: key, KeyPassword: "hush-wrong"},
		varKey + " must name":                  {CertificateLocation: certificate},
		"does not match":                       {CertificateLocation: certificate, KeyLocation: other.Key},
		"as a PKCS12 store is":                 {CertificateLocation: other.Keystore},
	} {
		s.BootstrapServers, s.SecurityProtocol = []string{"a"}, "SSL"
		err := s.Validate()
		require.ErrorContains(t, err, want)
		assert.NotContains(t, err.Error(), "hush")
	}
}

func TestEachConnectionReadsTheCertificateAgain(t *testing.T) {
	bundle, ca := authority(t)
	stranger, _ := authority(t)
	broker, err := fakekafka.Start(fakekafka.Config{Options: []kfake.Opt{kfake.TLS(bundle.MutualTLS())}})
	require.NoError(t, err)
	defer broker.Close()
	files := certs.NewClientFiles(t)
	bundle.IssueClient(t, files, "orders", -time.Minute)
	s := Settings{BootstrapServers: []string{broker.Addr()}, SecurityProtocol: "SSL", CALocation: ca, CertificateLocation: files.Certificate, KeyLocation: files.Key}
	var log bytes.Buffer
	connection, err := s.Connection("test", slog.New(slog.NewTextHandler(&log, nil)))
	require.NoError(t, err)
	connect := func() error { return pingWith(t, append(connection.Options, kgo.RequestRetries(0))) }

	require.ErrorContains(t, connect(), varCertificate+" names a certificate that expired")
	stranger.IssueClient(t, files, "orders", time.Hour)
	require.Error(t, connect())
	bundle.IssueClient(t, files, "orders", time.Hour)
	require.NoError(t, connect())

	require.NoError(t, os.WriteFile(files.Key, stranger.KeyPEM, 0o600))
	require.NoError(t, os.Remove(ca))
	require.NoError(t, connect(), "halfway through a rotation, the last good files serve")
	assert.Contains(t, log.String(), "does not match")
	assert.Contains(t, log.String(), varCA)
}

func TestTheHostNameIsChecked(t *testing.T) {
	bundle, ca := authority(t)
	broker, err := fakekafka.Start(fakekafka.Config{Options: []kfake.Opt{kfake.TLS(bundle.ServerTLS())}})
	require.NoError(t, err)
	defer broker.Close()
	// The dialer takes any name to the broker, whose certificate is for localhost.
	s := Settings{SecurityProtocol: "SSL", CALocation: ca, ClientOptions: []kgo.Opt{kgo.Dialer(dialOnly(broker.Addr()))}}
	for host, want := range map[string]string{"other.invalid": "not other.invalid", "127.0.0.2": "not 127.0.0.2"} {
		s.BootstrapServers = []string{host}
		require.ErrorContains(t, ping(t, s), want)
	}
	s.BootstrapServers = []string{"localhost:1"}
	require.NoError(t, ping(t, s))
}
