//go:build chaos

package chaos

import (
	"github.com/stretchr/testify/require"

	"github.com/waybill-go/waybill/internal/testkit/testenv"
)

// These need a cluster.
var (
	leaderKill = fault{name: "leader kill -9", harm: Disruptive, shared: true, prepare: (*run).mendCluster, inflict: func(r *run, _ *replica) {
		led := r.partitionsLed()
		delete(led, r.coordinator())
		var busiest int32
		for node, count := range led {
			if count > led[busiest] {
				busiest = node
			}
		}
		if busiest == 0 { // earlier kills have left all partitions with the coordinator
			busiest = r.coordinator()
		}
		r.killNode(busiest)
	}}
	coordinatorKill = fault{name: "coordinator kill -9", harm: Disruptive, shared: true, prepare: (*run).mendCluster, inflict: func(r *run, _ *replica) {
		r.killNode(r.coordinator())
	}}
)

// killNode leaves the node down until the next is to be killed.
func (r *run) killNode(node int32) {
	require.NoError(r.t, r.cluster[node].Kill())
	r.deadNode = r.cluster[node]
	testenv.Eventually(r.t, "other nodes to take over", func() bool { return r.partitionsLed()[node] == 0 && r.coordinator() != node })
	r.awaitRecovery()
}

func (r *run) coordinator() (node int32) {
	testenv.Eventually(r.t, "a coordinator", func() bool {
		found := r.kafka.Admin.FindGroupCoordinators(r.t.Context(), r.name)[r.name]
		node = found.NodeID
		return found.Err == nil
	})
	return node
}

// partitionsLed counts the input's partitions by their leader.
func (r *run) partitionsLed() (led map[int32]int) {
	testenv.Eventually(r.t, "each partition to have a leader", func() bool {
		topics, err := r.kafka.Admin.ListTopics(r.t.Context(), r.topic())
		led = map[int32]int{}
		for _, p := range topics[r.topic()].Partitions {
			led[p.Leader]++
		}
		return err == nil && len(topics[r.topic()].Partitions) == partitions && led[-1] == 0
	})
	return led
}

// mendCluster returns when the cluster can lose a node.
func (r *run) mendCluster() {
	if r.deadNode != nil {
		require.NoError(r.t, r.deadNode.Restart(r.t.Context()))
	}
	testenv.Eventually(r.t, "all replicas of all partitions to be in sync", func() bool {
		topics, err := r.kafka.Admin.ListTopicsWithInternal(r.t.Context())
		inSync := err == nil
		for _, topic := range topics {
			for _, p := range topic.Partitions {
				inSync = inSync && len(p.ISR) == len(r.cluster)
			}
		}
		return inSync
	})
}
