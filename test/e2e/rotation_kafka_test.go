//go:build kafka

package e2e_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/waybill-go/waybill/adapter"
	"github.com/waybill-go/waybill/contract"
	"github.com/waybill-go/waybill/internal/testkit/apachekafka"
	"github.com/waybill-go/waybill/internal/testkit/certs"
	"github.com/waybill-go/waybill/internal/testkit/oidctest"
	"github.com/waybill-go/waybill/internal/testkit/testenv"
)

// In each case the broker stops taking the old credential before the replica has the new one, so the
// replica must both outlast a refusal and read its files again.
func TestKafkaLoginsRotateOnApacheKafka(t *testing.T) {
	t.Parallel()
	provider := oidctest.Start(t)
	broker, err := apachekafka.Start(t.Context(), apachekafka.Config{
		Users: []apachekafka.User{{Name: "orders", Password: "hush-old"}}, JWKSURL: provider.URL + "/keys", ClientCertificates: true,
		Properties: map[string]string{"connections.max.reauth.ms": "3000", "sasl.oauthbearer.expected.issuer": provider.URL},
	})
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, broker.Close()) })
	withSASL := func(mechanism string) adapter.KafkaConfig {
		return adapter.KafkaConfig{
			BootstrapServers: []string{broker.SecureAddr()}, SecurityProtocol: "SASL_SSL", CALocation: broker.CAFile(), SASLMechanism: mechanism,
		}
	}

	t.Run("a password", func(t *testing.T) {
		login := withSASL("SCRAM-SHA-512")
		login.SASLUsername, login.SASLPasswordFile = "orders", filepath.Join(t.TempDir(), "password")
		putText(t, login.SASLPasswordFile, "hush-old\n")
		r := startRotation(t, broker, login)
		altered, err := r.w.kafka.Admin.AlterUserSCRAMs(t.Context(), nil,
			[]kadm.UpsertSCRAM{{User: "orders", Mechanism: kadm.ScramSha512, Iterations: 4096, Password: "hush-new"}})
		require.NoError(t, err)
		require.NoError(t, altered.Error())
		r.refused("SASL_AUTHENTICATION_FAILED")
		putText(t, login.SASLPasswordFile, "hush-new\n")
		r.requireNothingLost()
	})

	t.Run("a client secret", func(t *testing.T) {
		grant := provider.StartClientGrant("hush-old", 8*time.Second)
		login := withSASL("OAUTHBEARER")
		login.OAuth = adapter.KafkaOAuthConfig{TokenEndpointURL: grant.URL, ClientID: "orders", ClientSecretFile: filepath.Join(t.TempDir(), "secret")}
		putText(t, login.OAuth.ClientSecretFile, "hush-old")
		r := startRotation(t, broker, login)
		grant.Secret.Store(new("hush-new"))
		r.refused("invalid_client")
		putText(t, login.OAuth.ClientSecretFile, "hush-new")
		r.requireNothingLost()
	})

	t.Run("a token file", func(t *testing.T) {
		login := withSASL("OAUTHBEARER")
		login.OAuth.TokenFile = filepath.Join(t.TempDir(), "token")
		issue := func(life time.Duration) {
			putText(t, login.OAuth.TokenFile, provider.Token(oidctest.Claims{"iat": time.Now().Unix(), "exp": time.Now().Add(life).Unix()})+"\n")
		}
		issue(time.Hour)
		r := startRotation(t, broker, login)
		issue(2 * time.Second)
		r.refused("invalid_token")
		issue(time.Hour)
		r.requireNothingLost()
	})

	t.Run("client certificates and the authority", func(t *testing.T) {
		files, ca := certs.NewClientFiles(t), filepath.Join(t.TempDir(), "ca.crt")
		putText(t, ca, string(broker.Certs().CAPEM))
		broker.Certs().IssueClient(t, files, "orders", time.Hour)
		asPEM := adapter.KafkaConfig{BootstrapServers: []string{broker.CertificateAddr()}, SecurityProtocol: "SSL", CALocation: ca}
		asPKCS12 := asPEM
		asPEM.CertificateLocation, asPEM.KeyLocation = files.Certificate, files.Key
		asPKCS12.KeystoreLocation, asPKCS12.KeystorePasswordFile = files.Keystore, files.KeystorePassword
		both := []*rotation{startRotation(t, broker, asPEM), startRotation(t, broker, asPKCS12)}

		require.NoError(t, broker.ReplaceAuthority(t.Context()))
		for _, r := range both {
			r.refused("unknown authority")
		}
		putText(t, ca, string(broker.Certs().CAPEM))
		for _, r := range both {
			r.refused("remote error: tls")
		}
		broker.Certs().IssueClient(t, files, "orders", time.Hour)
		for _, r := range both {
			r.requireNothingLost()
		}
	})
}

func putText(t *testing.T, path, text string) {
	t.Helper()
	require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
}

// rotation is one replica, which gets traffic before, during and after a change of its credentials.
type rotation struct {
	*replica
	rounds int

	mu sync.Mutex
	// handled has the ids that reached the target, in order.
	handled, want []string
}

func startRotation(t *testing.T, broker *apachekafka.Broker, login adapter.KafkaConfig) *rotation {
	w := buildWorld(t, layout{kafka: testenv.KafkaAt(t, broker.Addr())})
	w.config.Kafka = login
	r := new(rotation)
	r.replica = w.start(func(ctx context.Context, m *adapter.Message) error {
		if string(m.Key) == "bad" {
			return refuseFirstAttempt(ctx, m)
		}
		r.mu.Lock()
		defer r.mu.Unlock()
		r.handled = append(r.handled, m.ID)
		return nil
	})
	r.feed()
	w.waitCaughtUp()
	return r
}

// feed sends ten good records of one key, and one that must be written to the DLQ.
func (r *rotation) feed() {
	r.rounds++
	for i := range 10 {
		id := fmt.Sprintf("good-%d-%d", r.rounds, i)
		r.want = append(r.want, id)
		r.w.produce(record("good", id))
	}
	r.w.produce(record("bad", fmt.Sprint("bad-", r.rounds)))
}

// refused waits until the replica gives the reason, and sends traffic on both sides of that moment.
func (r *rotation) refused(reason string) {
	r.feed()
	require.Contains(r.w.t, r.waitNotReady(reason), "kafka_denied")
	r.feed()
}

func (r *rotation) requireNothingLost() {
	t := r.w.t
	r.waitReady()
	r.feed()
	r.w.waitCount(contract.StatusCompleted, len(r.want))
	r.w.waitCount(contract.StatusDLQ, r.rounds)
	r.w.deadLetters(r.rounds)
	r.w.waitCaughtUp()
	r.stop()
	require.Equal(t, r.want, r.handled)
	require.NotContains(t, r.log(), "hush")
}
