// Package fakekafka runs franz-go's in-process broker, kfake, on loopback.
//
// It starts in milliseconds and needs no Java, which suits `waybill dev` and
// quick tests. Delivery guarantees are confirmed on package apachekafka.
package fakekafka

import (
	"errors"
	"fmt"
	"syscall"
	"time"

	"github.com/google/uuid"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/waybill-go/waybill/internal/localstack"
)

// Config describes a broker. The zero value is one in memory, on a free port.
type Config struct {
	// DataDir keeps topics and committed offsets from one start to the next.
	DataDir string
	// Port is the loopback port. Zero picks a free one.
	Port int
	// Options are passed on to kfake, for example for TLS or SASL.
	Options []kfake.Opt
}

// Broker is a one-node cluster that creates no topics by itself. The embedded
// Cluster has Close, and Control for injecting faults.
type Broker struct {
	*kfake.Cluster
	port int
}

// Start returns a broker that is taking connections.
func Start(cfg Config) (*Broker, error) {
	for cfg.Port == 0 {
		picked := cfg
		var err error
		picked.Port, err = localstack.FreePort()
		if err != nil {
			return nil, err
		}
		// Another process may take the port before we do.
		if broker, err := Start(picked); !errors.Is(err, syscall.EADDRINUSE) {
			return broker, err
		}
	}
	opts := []kfake.Opt{
		kfake.Ports(cfg.Port),
		kfake.DefaultNumPartitions(1),
		kfake.GroupMinSessionTimeout(500 * time.Millisecond),
	}
	if cfg.DataDir != "" {
		opts = append(opts, kfake.DataDir(cfg.DataDir))
	}
	cluster, err := kfake.NewCluster(append(opts, cfg.Options...)...)
	if err != nil {
		return nil, fmt.Errorf("start the embedded broker: %w", err)
	}
	askForNoMetrics(cluster)
	return &Broker{Cluster: cluster, port: cfg.Port}, nil
}

// askForNoMetrics makes the broker answer as Apache Kafka does by default. kfake
// subscribes to all client metrics, and compressing those takes each client megabytes.
func askForNoMetrics(cluster *kfake.Cluster) {
	cluster.ControlKey(int16(kmsg.GetTelemetrySubscriptions), func(request kmsg.Request) (kmsg.Response, error, bool) {
		cluster.KeepControl()
		response := request.ResponseKind().(*kmsg.GetTelemetrySubscriptionsResponse)
		response.ClientInstanceID = uuid.New()
		response.PushIntervalMillis = int32(time.Hour / time.Millisecond)
		return response, nil, true
	})
}

// Port returns the loopback port.
func (b *Broker) Port() int { return b.port }

// Addr returns the bootstrap address.
func (b *Broker) Addr() string { return localstack.Addr(b.port) }
