package apachekafka

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"strconv"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/waybill-go/waybill/internal/localstack"
)

const clusterSize = 3

// replicated lets a cluster lose any one node, and no acknowledged record with it.
var replicated = map[string]string{
	"default.replication.factor":               "3",
	"min.insync.replicas":                      "2",
	"offsets.topic.replication.factor":         "3",
	"transaction.state.log.replication.factor": "3",
	"transaction.state.log.min.isr":            "2",
	// A dead node's partitions get new leaders after this long.
	"broker.session.timeout.ms": "4000",
}

// Cluster is three nodes, each a broker and a controller, by their node ids.
type Cluster map[int32]*Broker

// StartCluster is [Start] for a cluster in temporary folders, on free ports.
func StartCluster(ctx context.Context) (Cluster, error) {
	c := Cluster{}
	err := c.configure()
	if err == nil {
		err = c.launch(ctx)
	}
	if err != nil {
		return nil, errors.Join(fmt.Errorf("start a Kafka cluster: %w", err), c.Close())
	}
	return c, nil
}

// Addrs returns the bootstrap addresses.
func (c Cluster) Addrs() (addrs []string) {
	for _, b := range c {
		addrs = append(addrs, b.Addr())
	}
	return addrs
}

// Close stops the nodes and removes their folders.
func (c Cluster) Close() (err error) {
	for _, b := range c {
		err = errors.Join(err, b.Close())
	}
	return err
}

func (c Cluster) configure() error {
	var voters []string
	for id := int32(1); id <= clusterSize; id++ {
		port, err := localstack.FreePort()
		if err != nil {
			return err
		}
		dir, err := localstack.OpenWorkDir("", "kafka")
		if err != nil {
			return err
		}
		c[id] = &Broker{cfg: Config{Properties: maps.Clone(replicated)}, dir: dir, controllerPort: port}
		voters = append(voters, fmt.Sprintf("%d@%s", id, localstack.Addr(port)))
	}
	for id, b := range c {
		b.cfg.Properties["node.id"] = strconv.Itoa(int(id))
		b.cfg.Properties["controller.quorum.voters"] = strings.Join(voters, ",")
	}
	return nil
}

// launch starts the nodes side by side, since none is ready without the others.
func (c Cluster) launch(ctx context.Context) error {
	if _, err := fetchJars(ctx, brokerPOM); err != nil { // once, and not by each node
		return err
	}
	nodes, ctx := errgroup.WithContext(ctx)
	for _, b := range c {
		nodes.Go(func() error {
			if err := b.prepare(ctx); err != nil {
				return err
			}
			return b.Restart(ctx)
		})
	}
	return nodes.Wait()
}
