package query_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/waybill-go/waybill/api"
	"github.com/waybill-go/waybill/internal/testkit/replaytest"
	"github.com/waybill-go/waybill/internal/testkit/testenv"
	"github.com/waybill-go/waybill/journal/counts"
	"github.com/waybill-go/waybill/journal/query"
)

func TestACursorNamesNoOtherIntegrationsMessage(t *testing.T) {
	t.Parallel()
	w := replaytest.New(t, replaytest.Options{})
	w.Fail(replaytest.Record("m", "k"))
	_, err := counts.Advance(t.Context(), w.Config.DB, "orders")
	require.NoError(t, err)
	groups := w.Rows(`SELECT group_id FROM waybill_failure`)
	require.Len(t, groups, 1)

	for source, s := range map[string]query.Selection{
		"group":       {Filter: api.Filter{Group: groups[0], State: api.StateFailed}},
		"id":          {Filter: api.Filter{MessageID: "m"}},
		"correlation": {Filter: api.Filter{CorrelationID: "k"}},
		"key":         {KeyBytes: []byte("k")},
		"any":         {Filter: api.Filter{Any: "k"}},
		"status":      {Filter: api.Filter{Status: "DLQ"}},
		"state":       {Filter: api.Filter{State: api.StateFailed}},
		"log":         {},
	} {
		for _, reader := range []string{"orders", "billing"} {
			s.Integrations = []string{reader}
			cursor, err := query.FirstStop(t.Context(), w.Config.DB, s)
			require.NoError(t, err, source)
			assert.Equal(t, reader == "orders", cursor != nil, "%s, for %s", source, reader)
		}
	}
}

func TestMain(m *testing.M) { testenv.Main(m) }
