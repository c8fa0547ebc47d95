//go:build kafka

package e2e_test

import (
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/waybill-go/waybill/api"
	"github.com/waybill-go/waybill/contract"
	"github.com/waybill-go/waybill/internal/kafka/topicname"
	"github.com/waybill-go/waybill/internal/testkit/apachekafka"
)

// Each role logs in with a certificate of its own, and has exactly its row of "Rights" in
// docs/connections.md. A command is first seen to fail without its last right.
func TestEachRoleWithItsDocumentedRightsOnApacheKafka(t *testing.T) {
	t.Parallel()
	broker := startAuthorizer(t)
	binary := filepath.Join(t.TempDir(), "waybill")
	built, err := exec.CommandContext(t.Context(), "go", "build", "-o", binary, "../../cmd/waybill").CombinedOutput()
	require.NoError(t, err, string(built))

	w := buildACLWorld(t, broker)
	w.input, w.config.InputTopic = topicname.Input(w.name), topicname.Input(w.name)
	input := func() *kadm.ACLBuilder { return kadm.NewACLs().Topics(w.input) }
	waybill := func(role string, args ...string) (string, error) {
		login := broker.CertificateLogin(t, role)
		const prefix = "BASIS_MESSAGE_STORE_KAFKA_"
		command := exec.CommandContext(t.Context(), binary, args...)
		command.Env = []string{
			"APP_NAME=" + w.name, "APP_KAFKA_DLQ_TOPIC=" + w.dlq, "POSTGRES_CONNECTION_STRING=" + w.db.URL,
			"KAFKA_BOOTSTRAP_SERVERS=" + broker.CertificateAddr(), prefix + "SECURITY_PROTOCOL=SSL", prefix + "SSL_CA_LOCATION=" + login.CALocation,
			prefix + "SSL_CERTIFICATE_LOCATION=" + login.CertificateLocation, prefix + "SSL_KEY_LOCATION=" + login.KeyLocation,
		}
		out, err := command.CombinedOutput()
		return string(out), err
	}
	needs := func(role string, resource *kadm.ACLBuilder, right kadm.ACLOperation, args ...string) string {
		t.Helper()
		out, err := waybill(role, args...)
		require.Error(t, err, out)
		require.Regexp(t, "AUTHORIZATION_FAILED|may not", out)
		w.allow(role, resource, right)
		out, err = waybill(role, args...)
		require.NoError(t, err, out)
		return out
	}

	w.allow("topics", kadm.NewACLs().Topics(w.input, w.dlq), kadm.OpCreate, kadm.OpDescribe)
	created, err := waybill("topics", "topics", "create")
	require.NoError(t, err, created)
	require.Contains(t, created, w.input+": created")
	needs("topics", input(), kadm.OpDescribeConfigs, "topics", "create", "--config", "retention.ms=604800000")

	needs("publisher", input(), kadm.OpWrite, "publish", "--to", w.name, "--type", "order.placed", "--id", "order", "--key", "k", "{}")

	w.allow(integrationLogin, input(), kadm.OpWrite, kadm.OpDescribeConfigs)
	found := needs(integrationLogin, input(), kadm.OpRead, "doctor")
	require.Contains(t, found, "CN="+integrationLogin+" is valid")
	require.Contains(t, found, "they are published to "+w.input)

	w.setRefusing(true)
	r := w.start(w.post)
	w.waitCount(contract.StatusDLQ, 1)
	w.deadLetters(1)
	w.setRefusing(false)
	w.allow(consoleLogin, input(), kadm.OpRead, kadm.OpWrite, kadm.OpDescribeConfigs)
	require.Equal(t, api.ThroughKafka, ask[api.ResendReceipt](w.openConsole(), "messages/order/resend", "{}").Through)
	w.waitStatus("order", 2, contract.StatusCompleted)
	w.waitCaughtUp()
	r.stop()
	require.NotContains(t, r.log(), "AUTHORIZATION_FAILED")

	needs("pruner", input(), kadm.OpDescribe, "prune", "--older-than", "90d", w.name)
}

// startAuthorizer starts a broker on which a login is a certificate, and has no rights.
func startAuthorizer(t *testing.T) *apachekafka.Broker {
	broker, err := apachekafka.Start(t.Context(), apachekafka.Config{ClientCertificates: true, Authorizer: true})
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, broker.Close()) })
	return broker
}
