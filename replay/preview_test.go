package replay_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/waybill-go/waybill/api"
)

func TestAQuickPreviewSaysWhatItHasNotExamined(t *testing.T) {
	c, ctx := newConsole(t), t.Context()
	billing := c.journalElsewhere("billing", 2500)
	c.waitCounts(billing, api.Counts{Completed: 2000, Failed: 500}, "250 order # timed out", "250 no stock for #")
	c.w.Exec(`UPDATE bip_message_log SET payload_expires_at = now() WHERE message_id IN ('billing-5', 'billing-2495')`)
	groups, err := billing.Groups(ctx, api.Page{})
	require.NoError(t, err)
	stock := groups.Groups[0]
	if stock.Cause != "no stock for #" {
		stock = groups.Groups[1]
	}

	type counts struct {
		partial                          bool
		matched, examined, notReplayable int64
	}
	lastHour := time.Now().Add(-time.Hour)
	for name, test := range map[string]struct {
		filter api.Filter
		want   counts
	}{
		"a group has a running count":   {api.Filter{Group: stock.ID}, counts{true, 250, 200, 1}},
		"so has a state":                {api.Filter{}, counts{true, 500, 200, 1}},
		"an error text has none":        {api.Filter{Error: "o"}, counts{true, 200, 200, 1}},
		"nor has a part of a group":     {api.Filter{Group: stock.ID, Until: lastHour}, counts{true, 200, 200, 0}},
		"a small part is examined":      {api.Filter{Group: stock.ID, Until: stock.FirstAt.Add(time.Second)}, counts{false, 1, 1, 1}},
		"so is a message":               {api.Filter{MessageID: "billing-10"}, counts{false, 1, 1, 0}},
		"the log may have more to show": {api.Filter{Error: "for 2495"}, counts{true, 1, 1, 1}},
	} {
		request := api.BulkRequest{Action: api.BulkResend, Filter: test.filter}
		quick, err := billing.QuickPreview(ctx, request)
		require.NoError(t, err, name)
		assert.Equal(t, test.want, counts{quick.Partial, quick.Matched, quick.Examined, quick.NotReplayable}, name)
		request.AsOf = quick.AsOf
		whole, err := billing.Preview(ctx, request)
		require.NoError(t, err, name)
		assert.False(t, whole.Partial, name)
		assert.Equal(t, whole.Matched, whole.Examined, name)
		if !quick.Partial {
			assert.Equal(t, whole, quick, name)
		}
	}
}

func TestAQuickPreviewOfACommonKeyDoesNotTrustTheTally(t *testing.T) {
	c := newConsole(t)
	billing := c.journalElsewhere("billing", 10)
	c.w.Exec(`INSERT INTO bip_message_log (message_id, integration, correlation_id, schema_version, status, occurred_at, last_attempt)
		SELECT n, 'billing', 'c1', 1, 'COMPLETED', now(), 1 FROM generate_series(1, 5000) n`)
	quick, err := billing.QuickPreview(t.Context(), api.BulkRequest{Action: api.BulkSkip, Filter: api.Filter{CorrelationID: "c1"}})
	require.NoError(t, err)
	assert.True(t, quick.Partial)
}
