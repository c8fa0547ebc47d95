package topics_test

import (
	"context"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"golang.org/x/sync/errgroup"

	"github.com/waybill-go/waybill/internal/kafka/topics"
	"github.com/waybill-go/waybill/internal/testkit/testenv"
)

func newSpec(t *testing.T, k *testenv.Broker) topics.Spec {
	spec := topics.Spec{Name: testenv.Name("test-"), Partitions: 3, Configs: map[string]string{"retention.ms": "604800000"}}
	t.Cleanup(func() { _, _ = k.Admin.DeleteTopic(context.Background(), spec.Name) })
	return spec
}

func TestOfManyAtOnceOneCreatesTheTopic(t *testing.T) {
	k := testenv.Kafka(t)
	spec := newSpec(t, k)
	before, err := topics.Compare(t.Context(), k.Admin, spec)
	require.NoError(t, err)
	require.Equal(t, topics.Missing, before.Outcome)

	var group errgroup.Group
	results := make([]topics.Result, 3)
	for i := range results {
		group.Go(func() (err error) {
			results[i], err = topics.Ensure(t.Context(), k.Admin, spec)
			return err
		})
	}
	require.NoError(t, group.Wait())
	assert.ElementsMatch(t, []topics.Result{{Outcome: topics.Created}, {Outcome: topics.Exists}, {Outcome: topics.Exists}}, results)
}

func TestManyTopicsEachGetTheirOwnShape(t *testing.T) {
	k := testenv.Kafka(t)
	specs := []topics.Spec{newSpec(t, k), newSpec(t, k), newSpec(t, k), newSpec(t, k), newSpec(t, k), {Name: k.Topic(1)}}
	specs[2].Partitions, specs[3].Configs["retention.ms"], specs[4].ReplicationFactor = 1, "86400000", 99
	created := topics.CreateMany(t.Context(), k.Admin, specs)
	for _, spec := range specs[:4] {
		require.True(t, created[spec.Name])
		result, err := topics.AwaitCreated(t.Context(), k.Admin, spec)
		require.NoError(t, err)
		assert.Equal(t, topics.Result{Outcome: topics.Created}, result)
	}
	assert.False(t, created[specs[4].Name] || created[specs[5].Name])
}

func TestDriftIsReportedAndTheTopicLeftAlone(t *testing.T) {
	k := testenv.Kafka(t)
	name := k.Topic(2, "retention.ms=86400000", "cleanup.policy=compact,delete")
	k.Produce(name, kgo.KeyStringRecord("k", "kept"))
	spec := topics.Spec{Name: name, Partitions: 6, ReplicationFactor: 3,
		Configs: map[string]string{"retention.ms": "1", "cleanup.policy": "delete, compact"}}

	for range 2 {
		result, err := topics.Ensure(t.Context(), k.Admin, spec)
		require.NoError(t, err)
		assert.Equal(t, topics.Result{Outcome: topics.Exists, Drift: []topics.Drift{
			{Setting: "partitions", Want: "6", Have: "2"},
			{Setting: "replication factor", Want: "3", Have: "1"},
			{Setting: "retention.ms", Want: "1", Have: "86400000"},
		}}, result)
	}
	assert.Equal(t, "kept", string(k.Read(name, 1)[0].Value))
}

func TestARefusalNamesTheTopic(t *testing.T) {
	k := testenv.Kafka(t)
	spec := newSpec(t, k)
	spec.ReplicationFactor = 99
	_, err := topics.Ensure(t.Context(), k.Admin, spec)
	require.ErrorIs(t, err, kerr.InvalidReplicationFactor)
	assert.ErrorContains(t, err, spec.Name)
}
