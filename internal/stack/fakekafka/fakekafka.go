// Package fakekafka runs franz-go's in-process broker, kfake, on loopback.
//
// It starts in milliseconds and needs no Java, which suits `waybill dev` and
// quick tests. Delivery guarantees are confirmed on package apachekafka.
package fakekafka

import (
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"

	"github.com/waybill-go/waybill/internal/stack"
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
	var err error
	if cfg.Port == 0 {
		if cfg.Port, err = stack.FreePort(); err != nil {
			return nil, err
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
	return &Broker{Cluster: cluster, port: cfg.Port}, nil
}

// Port returns the loopback port.
func (b *Broker) Port() int { return b.port }

// Addr returns the bootstrap address.
func (b *Broker) Addr() string { return stack.Addr(b.port) }
