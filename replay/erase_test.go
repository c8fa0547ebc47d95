package replay_test

import (
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/waybill-go/waybill/api"
	"github.com/waybill-go/waybill/contract"
	"github.com/waybill-go/waybill/internal/testkit/replaytest"
	"github.com/waybill-go/waybill/internal/testkit/testenv"
	"github.com/waybill-go/waybill/journal/model"
	"github.com/waybill-go/waybill/replay"
)

const secret = "private"

// rowsWith looks through every column of every table, as text and as bytes.
func rowsWith(w *replaytest.World, text string) map[string][]string {
	found := map[string][]string{}
	for _, table := range w.Rows(`SELECT tablename FROM pg_tables WHERE schemaname = current_schema()`) {
		rows := w.Rows(`SELECT t::text FROM `+table+` t WHERE t::text ~ ($1 || '|' || encode(convert_to($1, 'UTF8'), 'hex')) ORDER BY 1`, text)
		if len(rows) > 0 {
			found[table] = rows
		}
	}
	return found
}

func tablesWithSecret(w *replaytest.World) []string {
	return slices.Sorted(maps.Keys(rowsWith(w, secret)))
}

func secretRecord(id string) *kgo.Record {
	r := replaytest.Record(id, secret)
	r.Value, r.Headers = []byte(secret), append(r.Headers, kgo.RecordHeader{Key: "name", Value: []byte(secret)})
	return r
}

func failWithSecrets(t *testing.T, w *replaytest.World, e *model.Entry) {
	step := contract.StepEntry{Step: "erp", Status: contract.StepDelivered, IdempotencyKey: string(e.ID) + ":erp", TargetRef: new(secret), EndpointURI: "erp://" + secret}
	require.NoError(t, w.Lease.RecordStep(model.StepOutcome{Entry: e, StepEntry: step, Result: []byte(secret)}))
	failed := contract.StepEntry{Step: "crm", Status: contract.StepFailed, IdempotencyKey: string(e.ID) + ":crm", OccurredAt: time.Now()}
	require.NoError(t, w.Lease.RecordStep(model.StepOutcome{Entry: e, StepEntry: failed, ErrorBody: &model.ErrorBody{Text: secret}}))
	w.Write(&model.Outcome{
		Tags:  []contract.Tag{{Name: "customer", Value: secret}},
		Entry: e, Status: contract.StatusDLQ, Error: secret, Steps: []contract.StepEntry{step}, Disposition: model.DispositionUnsupported, DispositionReason: secret,
	})
}

func TestErasureLeavesNothingInAnyTable(t *testing.T) {
	c, ctx := newConsole(t), t.Context()
	w, actor := c.w, replay.Actor{Reason: secret}
	failWithSecrets(t, w, w.Produce(secretRecord("failed")))
	w.Park(secretRecord("waiting"), model.WaitQueued)
	running := w.Produce(secretRecord("running"))
	w.Fail(replaytest.Record("bystander", "k"))
	require.NoError(t, w.Service.Comment(ctx, "failed", actor))
	_, err := w.Service.Resend(ctx, actor, replay.Request{MessageID: "failed", Payload: []byte(secret)})
	require.NoError(t, err)
	w.Exec(`INSERT INTO waybill_correction VALUES (gen_random_uuid(), 'failed', 'private')`)
	_, err = w.Service.StartJob(ctx, replay.Actor{}, api.BulkRequest{Action: api.BulkSkip, Filter: api.Filter{Key: secret, State: api.StateSkipped}})
	require.NoError(t, err)
	c.waitCounts(w.Service, api.Counts{Failed: 2, Waiting: 1}, "1 private", "1 No error was recorded.")

	request := api.EraseRequest{Key: secret, DryRun: true}
	planned, err := w.Service.Erase(ctx, replay.Actor{}, request)
	require.NoError(t, err)
	require.Equal(t, []string{
		"bip_message_attempt", "bip_message_log", "bip_message_replay_audit", "bip_step_outcome", "waybill_action", "waybill_correction",
		"waybill_error_body", "waybill_group", "waybill_job", "waybill_mark", "waybill_message", "waybill_step_result", "waybill_tag", "waybill_waiting",
	}, tablesWithSecret(w))

	request.DryRun, planned.DryRun = false, false
	erased, err := w.Service.Erase(ctx, replay.Actor{}, request)
	require.NoError(t, err)
	assert.Empty(t, tablesWithSecret(w))
	assert.Equal(t, planned, erased)
	assert.Equal(t, []string{"failed", "running", "waiting"}, erased.MessageIDs)
	assert.EqualValues(t, 1, erased.Waiting)
	assert.Equal(t, []api.KafkaCopy{
		{MessageID: "failed", Kind: "input", Topic: w.Config.Topic, Partition: new(int32(replaytest.Partition)), Offset: new(int64(0))},
		{MessageID: "failed", Kind: "resend", Topic: w.Config.Topic},
		{MessageID: "failed", Kind: "dead-letter", Topic: "bip.message.dlq"},
	}, erased.Remaining[:3])

	failWithSecrets(t, w, running)
	failWithSecrets(t, w, w.Produce(secretRecord("failed")))
	assert.Empty(t, tablesWithSecret(w), "after an outcome and a redelivery")
	assert.Equal(t, []string{"waiting"}, w.Take(secret))
	_, err = w.Service.Payload(ctx, "failed", 1)
	assert.Equal(t, replay.CodeNoPayload, replay.CodeOf(err))
	kept, err := w.Service.Payload(ctx, "bystander", 0)
	require.NoError(t, err)
	assert.Equal(t, "payload of bystander", string(kept.Bytes))
	assert.Len(t, w.Rows(`SELECT 1 FROM waybill_action WHERE action = 'erase'`), 3)
}

func TestErasureCoversAnotherAdaptersRowsAndWhatItWritesBack(t *testing.T) {
	c := newConsole(t)
	billing := c.journalElsewhere("billing", 10)
	c.journalElsewhere("stock", 10)
	const store = `UPDATE bip_message_log SET correlation_id = 'private', payload_bytes = 'private', payload_deleted_at = NULL
		WHERE message_id = 'billing:5'`
	// Camel 0.4's columns, and its ledger row for an id with a colon.
	c.w.Exec(`UPDATE bip_message_log SET message_id = 'billing:5' WHERE message_id = 'billing-5';` + store + `;
		ALTER TABLE bip_step_outcome ADD checkpoint_storage text, ADD checkpoint_body_bytes bytea, ADD checkpoint_body_sha256 text,
			ADD checkpoint_headers_json jsonb, ADD checkpoint_properties_json jsonb;
		INSERT INTO bip_step_outcome (idempotency_key, message_id, step_id, status, error, occurred_at, checkpoint_body_bytes)
		VALUES ('billing:5:erp', 'billing', 'erp', 'FAILED', 'private', now(), 'private')`)
	erased, err := billing.Erase(t.Context(), replay.Actor{}, api.EraseRequest{CorrelationID: secret})
	require.NoError(t, err)
	assert.Equal(t, []api.KafkaCopy{{MessageID: "billing:5", Kind: "input", Topic: c.prefix + "billing"}}, erased.Remaining)
	assert.Empty(t, tablesWithSecret(c.w))

	c.w.Exec(store + `; UPDATE waybill_tally SET check_due_at = now()`)
	testenv.Eventually(t, "a second erasure", func() bool { return len(tablesWithSecret(c.w)) == 0 })

	_, err = billing.Erase(t.Context(), replay.Actor{}, api.EraseRequest{CorrelationID: "c1"})
	require.NoError(t, err)
	assert.Equal(t, []string{"stock"}, c.w.Rows(`SELECT DISTINCT integration FROM bip_message_log WHERE correlation_id = 'c1'`))
}

func TestWhatAnEarlierReleasesErasureLeavesIsHiddenAndThenRemoved(t *testing.T) {
	w, ctx := world(t, replaytest.Options{}), t.Context()
	for id, leftover := range map[string]string{
		"tagged":  `INSERT INTO waybill_tag VALUES ('tagged', 'customer', gen_random_uuid(), 'orders', 'private')`,
		"refused": `INSERT INTO waybill_error_body VALUES ('refused', 1, 'erp', 'orders', now(), now() + '1 day', 400, 'private', false)`,
	} {
		w.Fail(record(id, "k"))
		_, err := w.Service.Erase(ctx, replay.Actor{}, api.EraseRequest{MessageID: id})
		require.NoError(t, err)
		w.Exec(leftover)
		detail, err := w.Service.Message(ctx, id)
		require.NoError(t, err)
		assert.Empty(t, detail.Tags)
		kept, err := w.Service.ErrorBodies(ctx, id)
		require.NoError(t, err)
		assert.Empty(t, kept.Bodies)
	}
	require.NoError(t, w.Service.EraseRestored(ctx))
	assert.Empty(t, tablesWithSecret(w))
}

func TestAnErasureOutwaitsAStepsWrite(t *testing.T) {
	w, ctx := world(t, replaytest.Options{}), t.Context()
	w.Fail(record("m", "k"))
	write, err := w.Owner.Pool.Begin(ctx)
	require.NoError(t, err)
	_, err = write.Exec(ctx, `INSERT INTO bip_step_outcome (idempotency_key, message_id, step_id, status, endpoint_uri, occurred_at)
		VALUES ('m:erp', 'm', 'erp', 'DELIVERED', 'https://erp.example/customers/17', now())`)
	require.NoError(t, err)

	erased := make(chan error)
	go func() {
		_, err := w.Service.Erase(ctx, replay.Actor{}, api.EraseRequest{MessageID: "m"})
		erased <- err
	}()
	testenv.Eventually(t, "the erasure to have had time for its second pass", func() bool {
		return len(w.Rows(`SELECT 1 FROM waybill_message WHERE erased_at < now() - interval '300 milliseconds'`)) > 0
	})
	require.NoError(t, write.Commit(ctx))
	require.NoError(t, <-erased)
	assert.Equal(t, []string{"-"}, w.Rows(`SELECT endpoint_uri FROM bip_step_outcome`))
}
