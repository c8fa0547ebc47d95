package replay_test

import (
	"strings"
	"testing"

	"github.com/google/uuid"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/waybill-go/waybill/api"
	"github.com/waybill-go/waybill/contract"
	"github.com/waybill-go/waybill/journal/query"
	"github.com/waybill-go/waybill/replay"
)

// stoppedReplica leaves the heartbeat of a replica that stopped an hour ago.
func (c console) stoppedReplica(name string, profile query.Profile) {
	beat := query.Heartbeat{ReplicaID: uuid.New(), Integration: name, Profile: profile, Stopped: true}
	require.NoError(c.t, query.WriteHeartbeat(c.t.Context(), c.w.Config.DB, beat))
	c.w.Exec(`UPDATE waybill_replica SET seen_at = now() - interval '1 hour' WHERE integration = $1`, name)
}

func (c console) service(name string) *replay.Service {
	service, err := c.For(c.t.Context(), name)
	require.NoError(c.t, err)
	return service
}

func (c console) health(name string) api.Health {
	described, err := c.service(name).Describe(c.t.Context())
	require.NoError(c.t, err)
	return described.Health
}

func TestAnotherAdapterCannotBePaused(t *testing.T) {
	c := newConsole(t)
	billing := c.journalElsewhere("billing", 10)
	refused(t, billing.Pause(t.Context(), operator), replay.CodeOtherAdapter, "Nothing was paused")
	assert.Empty(t, c.w.Rows(`SELECT 1 FROM waybill_integration WHERE paused_at IS NOT NULL UNION ALL SELECT 1 FROM waybill_action`))
}

func TestAnIntegrationThatWasSwitchedBackIsNeitherDownNorPaused(t *testing.T) {
	c, ctx := newConsole(t), t.Context()
	foreign := c.w.Config.Topic
	c.stoppedReplica("orders", query.Profile{ResendTopic: foreign, InputTopic: foreign, Inbox: true, Group: "orders"})
	c.w.Fail(record("ours", "k"))
	assert.Equal(t, api.HealthDown, c.health("orders"), "a message that Waybill journalled is no sign of another adapter")
	require.NoError(t, c.service("orders").Pause(ctx, operator))

	orders := c.journalElsewhere("orders", 10)
	diagnosis, err := orders.Diagnose(ctx)
	require.NoError(t, err)
	assert.Equal(t, api.HealthUnknown, diagnosis.Health)
	reasons := strings.Join(diagnosis.Reasons, " ")
	assert.Contains(t, reasons, "Another adapter runs it")
	assert.Contains(t, reasons, "ignores it")
	assert.NotContains(t, reasons, "No message starts")
	_, err = orders.Resend(ctx, operator, replay.Request{MessageID: "ours"})
	refused(t, err, replay.CodeForeignTopic, "another adapter runs")
	require.NoError(t, orders.Resume(ctx, operator))

	c.w.Exec(`UPDATE waybill_replica SET seen_at = now()`)
	assert.Equal(t, api.HealthDown, c.health("orders"), "Waybill has run it since")
}

func TestCamelsAuditOnlyRowsAreNotFailures(t *testing.T) {
	c, ctx := newConsole(t), t.Context()
	billing := c.journalElsewhere("billing", 20)
	c.waitCounts(billing, api.Counts{Completed: 16, Failed: 4}, "2 order # timed out", "2 no stock for #")
	// Rows that have been counted as failed are counted again.
	c.w.Exec(`UPDATE bip_message_log SET status = 'FAILED', replayable = false,
			replay_disabled_reason = 'delivery audit only; replay the original input instead' WHERE error LIKE 'no stock%';
		UPDATE bip_message_log SET status = 'FAILED' WHERE message_id = 'billing-10';
		UPDATE waybill_tally SET check_due_at = now()`)
	c.waitCounts(billing, api.Counts{Completed: 16, Failed: 2, AuditOnly: 2}, "2 order # timed out")

	assert.Equal(t, []string{"billing-20", "billing-10"}, c.search(nil, api.Filter{State: api.StateFailed}, 10))
	assert.ElementsMatch(t, []string{"billing-5", "billing-15"}, c.search(nil, api.Filter{State: "Audit-Only"}, 10))
	assert.Len(t, c.search(nil, api.Filter{Status: contract.StatusFailed}, 10), 3)
	preview, err := billing.Preview(ctx, api.BulkRequest{Action: api.BulkSkip})
	require.NoError(t, err)
	assert.EqualValues(t, 2, preview.Matched)
}
