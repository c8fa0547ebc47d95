package apachekafka

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/waybill-go/waybill/internal/kafka/kafkaconn"
	"github.com/waybill-go/waybill/internal/testkit/certs"
	"github.com/waybill-go/waybill/internal/testkit/testenv"
)

// CertificateLogin returns settings that log in as User:CN=name to a broker with ClientCertificates.
func (b *Broker) CertificateLogin(t testing.TB, name string) kafkaconn.Settings {
	t.Helper()
	files := certs.NewClientFiles(t)
	b.certs.IssueClient(t, files, name, 24*time.Hour)
	return kafkaconn.Settings{
		BootstrapServers: []string{b.CertificateAddr()}, SecurityProtocol: "SSL", CALocation: b.CAFile(),
		CertificateLocation: files.Certificate, KeyLocation: files.Key,
	}
}

// Allow gives User:login rights on one resource, such as kadm.NewACLs().Topics(name). It returns when
// the broker applies them, which is after the controller has answered.
func (b *Broker) Allow(t testing.TB, login string, resource *kadm.ACLBuilder, rights ...kadm.ACLOperation) {
	t.Helper()
	admin, err := kadm.NewOptClient(kgo.SeedBrokers(b.Addr()))
	require.NoError(t, err)
	defer admin.Close()
	acls := resource.ResourcePatternType(kadm.ACLPatternLiteral).Allow("User:" + login).AllowHosts("*").Operations(rights...)
	created, err := admin.CreateACLs(t.Context(), acls)
	require.NoError(t, err)
	for _, acl := range created {
		require.NoError(t, acl.Err)
	}
	testenv.Eventually(t, "the rights of "+login, func() bool {
		found, err := admin.DescribeACLs(t.Context(), acls)
		require.NoError(t, err)
		return len(found) == len(created) && !slices.ContainsFunc(found, func(r kadm.DescribeACLsResult) bool { return len(r.Described) == 0 })
	})
}
