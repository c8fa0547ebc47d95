package e2e_test

import (
	"context"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/waybill-go/waybill/adapter"
	"github.com/waybill-go/waybill/contract"
	"github.com/waybill-go/waybill/journal"
	"github.com/waybill-go/waybill/journal/retention"
	"github.com/waybill-go/waybill/migrations"
	"github.com/waybill-go/waybill/publish"
)

func TestDerivedIDSurvivesARestartButNotANewTopic(t *testing.T) {
	onBothStores(t, layout{}, func(t *testing.T, w *world) {
		var handled, steps calls
		handler := handled.of(inStep("erp", steps.of(succeed)))
		original := kgo.KeyStringRecord("k", "order")
		w.produce(original)
		r := w.start(handler)
		w.waitCaughtUp()
		r.stop()

		w.resetOffset(0)
		w.start(handler)
		w.waitCaughtUp()
		id := steps.ids()[0]
		require.Equal(t, []string{id, id}, handled.ids())
		require.Equal(t, []string{id}, steps.ids())

		w.recreate(w.input)
		// It is the same in every byte, its offset and its timestamp.
		w.produce(&kgo.Record{Key: original.Key, Value: original.Value, Timestamp: original.Timestamp})
		w.waitCount(contract.StatusCompleted, 2)
		require.Len(t, steps.ids(), 2)
		require.Equal(t, 1, steps.count(id))
	})
}

func TestTwoIntegrationsKeepTheirOwnHistoryOfOneID(t *testing.T) {
	first := newWorld(t, layout{})
	requireSeparateHistories(first, first.neighbour(layout{}))
}

func requireSeparateHistories(first, second *world) {
	t := first.t
	t.Helper()
	var firstSteps, secondSteps calls
	first.start(inStep("erp", firstSteps.of(succeed)))
	r := second.start(inStep("erp", secondSteps.of(refuseFirstAttempt)))
	first.produce(record("k", "order"))
	before := first.waitStatus("order", 1, contract.StatusCompleted)

	second.produce(record("k", "order"))
	scoped := contract.ScopedID(second.name, "order")
	require.Equal(t, second.name, second.waitStatus(scoped, 1, contract.StatusDLQ).Integration)
	r.resend("order", "")
	require.Equal(t, []string{"erp DELIVERED"}, second.waitStatus(scoped, 2, contract.StatusCompleted).steps())

	require.Equal(t, []string{"order", "order"}, secondSteps.ids(), "the handler sees the producer's id")
	require.Equal(t, []string{"order"}, firstSteps.ids())
	require.Equal(t, []row{before}, first.attempts("order"))
}

func TestContractTablesDeadLetterAnotherIntegrationsID(t *testing.T) {
	first := newWorld(t, layout{contractOnly: true})
	requireForeignIDIsDeadLettered(first, first.neighbour(layout{}))
}

func requireForeignIDIsDeadLettered(first, second *world) {
	t := first.t
	t.Helper()
	var c calls
	first.start(inStep("erp", succeed))
	r := second.start(inStep("erp", c.of(succeed)))
	first.produce(record("k", "order"))
	before := first.waitStatus("order", 1, contract.StatusCompleted)

	second.produce(record("k", "order"), record("k", "next"))
	second.waitCaughtUp()
	require.Equal(t, 1, second.count(contract.StatusDLQ))
	require.Contains(t, headersOf(second.deadLetters(1)[0]).Text(contract.HeaderError), "another integration")
	require.Equal(t, []string{"next"}, c.ids())
	require.Equal(t, []row{before}, first.attempts("order"))

	// The reason's advice works.
	r.stop()
	second.migrate(migrations.Options{})
	require.NoError(t, migrations.Grant(t.Context(), second.db.Pool.Config().ConnConfig, second.roleName()))
	second.start(inStep("erp", c.of(succeed))).resend("order", "")
	second.waitStatus(contract.ScopedID(second.name, "order"), 2, contract.StatusCompleted)
	require.Equal(t, []string{"next", "order"}, c.ids())
	require.Equal(t, []row{before}, first.attempts("order"))
}

func TestSameIDTwiceInOneBatchRunsItsStepOnce(t *testing.T) {
	onBothStores(t, layout{}, func(t *testing.T, w *world) {
		var c calls
		w.produce(record("a", "order"), record("b", "order"), record("a", "order"), record("c", "other"))
		r := w.start(inStep("erp", c.of(succeed)))
		w.waitCaughtUp()

		require.ElementsMatch(t, []string{"order", "other"}, c.ids())
		require.Len(t, w.attempts("order"), 1)
		require.Equal(t, 2, w.count(contract.StatusCompleted))
		require.NotContains(t, r.log(), "ERROR")
	})
}

// As text, each stray byte takes three (BAD-1), which is over the limit of a header.
func TestAnEnvelopeOfStrayBytesCanBeResentAndPublishedFrom(t *testing.T) {
	w := newWorld(t, layout{})
	next := w.kafka.Topic(1)
	r := w.start(func(ctx context.Context, m *adapter.Message) error {
		if err := m.Publish(ctx, "announce", publish.Event{Topic: next}); err != nil {
			return err
		}
		return refuseFirstAttempt(ctx, m)
	})
	raw, id := strings.Repeat("\xfe", contract.MaxEnvelopeValueBytes), strings.Repeat("\uFFFD", contract.MaxEnvelopeValueBytes)
	w.produce(record("k", raw, contract.HeaderCorrelationID, raw))
	require.Equal(t, []string{"announce DELIVERED"}, w.waitStatus(id, 1, contract.StatusDLQ).steps())
	r.resend(id, "")
	w.waitCaughtUp()
	require.Equal(t, contract.StatusCompleted, w.logRow(id).Status)
}

// Were it scoped, the id would be free at its next delivery, and lose its history.
func TestAnIDThatIsBeingPrunedIsNotScoped(t *testing.T) {
	first := newWorld(t, layout{})
	second := first.neighbour(layout{})
	first.start(inStep("erp", succeed))
	var c calls
	second.start(inStep("erp", c.of(succeed)))
	first.produce(record("k", "order"))
	first.waitCaughtUp()

	db, err := journal.Open(first.db.Pool.Config(), journal.Options{})
	require.NoError(t, err)
	defer db.Close()
	_, err = db.Check(t.Context(), journal.Needs{})
	require.NoError(t, err)
	waiters := func() int {
		return scalar[int](first, `SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock'`)
	}
	finishPrune := first.holdOpen(`SELECT FROM bip_step_outcome FOR UPDATE`)
	pruned := make(chan error, 1)
	go func() {
		soon := time.Now().Add(time.Hour)
		_, _, err := retention.PruneMessages(t.Context(), db, retention.Pruning{Integration: first.name, Before: soon, InKafkaSince: soon}, retention.PruneCursor{})
		pruned <- err
	}()
	first.eventually("the prune to be removing the id", func() bool { return waiters() > 0 })
	second.produce(record("k", "order"))
	second.eventually("the id to be admitted", func() bool {
		return scalar[bool](second, `SELECT count(original_id) > 0 FROM waybill_message`) && (waiters() > 1 || c.count("order") > 0)
	})
	finishPrune()
	require.NoError(t, await(first, "the prune", pruned))
	require.Zero(t, first.count(contract.StatusCompleted))
	second.waitCaughtUp()

	second.produce(record("k", "order"))
	second.waitCaughtUp()
	require.Equal(t, 1, c.count("order"), "calls of the step")
	require.Equal(t, 1, scalar[int](second, `SELECT count(*) FROM waybill_message`))
}
