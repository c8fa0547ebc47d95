package duties_test

import (
	"sync"
	"testing"

	"github.com/google/uuid"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/waybill-go/waybill/api"
	"github.com/waybill-go/waybill/internal/runtime/duties"
	"github.com/waybill-go/waybill/internal/testkit/replaytest"
	"github.com/waybill-go/waybill/internal/testkit/testenv"
	"github.com/waybill-go/waybill/journal/counts"
	"github.com/waybill-go/waybill/journal/query"
	"github.com/waybill-go/waybill/replay"
)

func TestMain(m *testing.M) { testenv.Main(m) }

func TestLagIsMeasuredWhileNoReplicaRuns(t *testing.T) {
	for name, c := range map[string]struct {
		commit, deleteBefore  int64
		otherAdapter, pattern bool
		want                  int64
	}{
		"after a commit":                 {commit: 20, want: 500},
		"of all that a pattern matches":  {commit: 20, pattern: true, want: 501},
		"before any commit":              {want: 520},
		"after retention has passed it":  {commit: 20, deleteBefore: 120, want: 400},
		"of another adapter's own group": {commit: 20, otherAdapter: true, want: 500},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			ctx, integration := t.Context(), testenv.Name("orders")
			w := replaytest.New(t, replaytest.Options{}).Neighbour(integration)
			db, topic := w.Config.DB, w.Config.Topic
			w.Fail(replaytest.Record("m", "k"))
			backlog := make([]*kgo.Record, 519)
			for i := range backlog {
				backlog[i] = &kgo.Record{Value: []byte("x")}
			}
			w.Kafka.ProduceTo(topic, replaytest.Partition, backlog...)
			at := func(offset int64) (offsets kadm.Offsets) {
				offsets.AddOffset(topic, replaytest.Partition, offset, -1)
				return offsets
			}
			if c.commit > 0 {
				require.NoError(t, w.Kafka.Admin.CommitAllOffsets(ctx, integration, at(c.commit)))
			}
			if c.deleteBefore > 0 {
				_, err := w.Kafka.Admin.DeleteRecords(ctx, at(c.deleteBefore))
				require.NoError(t, err)
			}
			profile := query.Profile{Group: integration, InputTopic: topic, ResendTopic: topic}
			if c.pattern {
				second := w.Kafka.Topic(1)
				w.Kafka.Produce(second, &kgo.Record{})
				profile = query.Profile{Group: integration, InputPattern: topic + "|" + second}
			}
			if !c.otherAdapter {
				require.NoError(t, query.WriteHeartbeat(ctx, db, query.Heartbeat{
					ReplicaID: uuid.New(), Integration: integration, Stopped: true, Profile: profile,
				}))
			}
			_, err := counts.Advance(ctx, db, integration) // so that the first measurement has a row to go to
			require.NoError(t, err)

			var console sync.WaitGroup
			t.Cleanup(console.Wait)
			directory := replay.NewDirectory(replay.DirectoryConfig{DB: db, Broker: w.Config.Broker, Logger: w.Config.Logger})
			console.Go(func() { duties.MaintainAll(ctx, directory, w.Config.Logger) })
			var described api.Integration
			testenv.Eventually(t, "a lag", func() bool {
				described, err = w.Service.Describe(ctx)
				return err == nil && described.Lag != nil
			})
			assert.Equal(t, c.want, *described.Lag)
		})
	}
}
