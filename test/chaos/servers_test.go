//go:build chaos

package chaos

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/waybill-go/waybill/internal/localstack"
	"github.com/waybill-go/waybill/internal/localstack/pgserver"
	"github.com/waybill-go/waybill/internal/testkit/apachekafka"
	"github.com/waybill-go/waybill/internal/testkit/proxy"
)

// servers are what a run works on. Kafka is a cluster, or else one broker behind kafkaLink.
type servers struct {
	postgres  *pgserver.Server
	broker    *apachekafka.Broker
	kafkaLink *proxy.Proxy
	cluster   apachekafka.Cluster
}

// sharedServers starts each server when a run first needs it, and keeps it until owner ends.
type sharedServers struct {
	servers
	owner *testing.T
}

// serversFor gives a run servers of its own where it needs other ones, or uses them up.
func (shared *sharedServers) serversFor(t *testing.T, p profile) (s servers) {
	if p.threeBrokers {
		s.cluster = startCluster(t)
	} else {
		if shared.broker == nil {
			shared.startBroker(t)
		}
		s.broker, s.kafkaLink = shared.broker, shared.kafkaLink
	}
	if p.failovers {
		s.postgres = startPostgres(t, t)
	} else {
		if shared.postgres == nil {
			shared.postgres = startPostgres(t, shared.owner)
		}
		s.postgres = shared.postgres
	}
	return s
}

func (shared *sharedServers) startBroker(t *testing.T) {
	port, err := localstack.FreePort()
	require.NoError(t, err)
	link, err := proxy.Start(proxy.Config{Target: localstack.Addr(port)})
	require.NoError(t, err)
	shared.owner.Cleanup(func() { assert.NoError(shared.owner, link.Close()) })
	broker, err := apachekafka.Start(t.Context(), apachekafka.Config{Port: port, AdvertisedAddr: link.Addr()})
	require.NoError(t, err)
	shared.owner.Cleanup(func() { assert.NoError(shared.owner, broker.Close()) })
	shared.broker, shared.kafkaLink = broker, link
}

func startCluster(t *testing.T) apachekafka.Cluster {
	cluster, err := apachekafka.StartCluster(t.Context())
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, cluster.Close()) })
	return cluster
}

func startPostgres(t, owner *testing.T) *pgserver.Server {
	// A short log keeps recovery from a crash to seconds. A standby's copy needs some of it kept.
	settings := map[string]string{"shared_buffers": "512MB", "max_wal_size": "512MB", "wal_keep_size": "128MB"}
	server, err := pgserver.Start(t.Context(), pgserver.Config{Settings: settings})
	require.NoError(t, err)
	owner.Cleanup(func() { assert.NoError(owner, server.Close()) })
	return server
}

func startLink(t *testing.T, target string) *proxy.Proxy {
	link, err := proxy.Start(proxy.Config{Target: target})
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, link.Close()) })
	return link
}

// bootstrap is where the replicas find Kafka.
func (s servers) bootstrap() []string {
	if s.cluster != nil {
		return s.cluster.Addrs()
	}
	return []string{s.kafkaLink.Addr()}
}
