package health

import (
	"encoding/json"
	"errors"
	"os"
	"regexp"
	"strconv"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/waybill-go/waybill/api"
)

func TestDocsListEveryKind(t *testing.T) {
	page, err := os.ReadFile("../../../docs/health.md")
	require.NoError(t, err)
	for _, k := range Kinds {
		row := regexp.MustCompile("(?m)^\\| `" + string(k.Code) + "` .*").FindString(string(page))
		assert.Contains(t, row, "| `"+string(k.Health)+"` |", k.Code)
		if k.Rule.Alert != "" {
			ready := map[bool]string{true: "no", false: "yes"}[k.NotReady]
			assert.Contains(t, row, "| "+ready+" | `"+k.Rule.Alert+"`", k.Code)
		}
	}
}

func TestAnEventIsAReasonOnlyWhileItIsRecent(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m := NewMonitor(func() []api.Reason { return nil }, func(Event) {})
		m.Note(Event{Code: api.ReasonMessagesFailed, Count: 2})
		time.Sleep(9 * time.Minute)
		m.Note(Event{Code: api.ReasonMessagesFailed, Count: 1})
		time.Sleep(9 * time.Minute)
		assert.Equal(t, "Failed messages since 2000-01-01 00:00:00 UTC: 3.", m.Reasons()[0].Text)
		time.Sleep(time.Minute)
		assert.Empty(t, m.Reasons())
		m.Note(Event{Code: api.ReasonMessagesFailed, Count: 1})
		assert.Equal(t, "Failed messages since 2000-01-01 00:19:00 UTC: 1.", m.Reasons()[0].Text)
	})
}

func TestAReasonThatFlapsKeepsItsAge(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		outage := Failure(api.ReasonPostgresUnavailable, errors.New("dial postgres://app:hush@db failed"))
		m := NewMonitor(func() []api.Reason { return []api.Reason{outage} }, func(Event) {})
		first := m.Reasons()[0]
		assert.NotContains(t, first.Error, "hush")
		time.Sleep(memory)
		assert.Equal(t, first.Since, m.Reasons()[0].Since)
		time.Sleep(memory + time.Second)
		assert.Equal(t, time.Now(), m.Reasons()[0].Since)
	})
}

func TestManyBrakedTargetsHideNoOtherReason(t *testing.T) {
	m := NewMonitor(func() []api.Reason {
		reasons := []api.Reason{KeysHeld(1)}
		for i := range 1000 {
			reasons = append(reasons, Braked("tenant-"+strconv.Itoa(i), time.Now(), "m", "answered 429"))
		}
		return reasons
	}, func(Event) {})
	reasons := m.Reasons()
	require.Len(t, reasons, maxPerCode+1)
	assert.Equal(t, api.ReasonKeysHeld, reasons[maxPerCode].Code)
}

func TestMostlyFailing(t *testing.T) {
	type step struct {
		after             time.Duration
		failed, succeeded int64
	}
	slowly := func(count int, s step) (steps []step) {
		for range count {
			steps = append(steps, s)
		}
		return steps
	}
	for name, c := range map[string]struct {
		steps []step
		want  bool
	}{
		"four failures alone":            {[]step{{0, 4, 0}}, false},
		"exactly half":                   {[]step{{0, 50, 50}}, false},
		"a burst in busy traffic":        {[]step{{0, 0, 1000}, {5 * time.Second, 100, 0}}, false},
		"a good day hides no bad minute": {[]step{{0, 0, 1_000_000}, {2 * time.Minute, 60, 40}}, true},
		"one failure every ten minutes":  {slowly(5, step{10 * time.Minute, 1, 0}), true},
		"no traffic since":               {[]step{{0, 100, 0}, {59 * time.Minute, 0, 0}}, true},
		"no traffic for an hour":         {[]step{{0, 100, 0}, {time.Hour, 0, 0}}, false},
		"five successes in a row end it": {[]step{{0, 1000, 0}, {time.Second, 0, 5}}, false},
		"a past outage is forgotten":     {[]step{{0, 1000, 0}, {2 * time.Minute, 1, 9}}, false},
		"one success does not end it":    {[]step{{0, 1000, 0}, {2 * time.Minute, 0, 1}}, true},
	} {
		var window FailureWindow
		var now time.Time
		var failed, all int64
		var got bool
		for _, s := range c.steps {
			now = now.Add(s.after)
			failed += s.failed
			all += s.failed + s.succeeded
			_, _, got = window.Observe(now, func() (int64, int64) { return failed, all })
		}
		assert.Equal(t, c.want, got, name)
	}
}

func TestAssessReadsHeartbeatsOfOtherReleases(t *testing.T) {
	const oldStall = `"stalls": [{"messageId": "m", "since": "2027-01-01T00:00:00Z", "state": "is running"}], "seenAt": "2027-01-01T00:02:00Z"`
	for heartbeat, want := range map[string]api.Health{
		`{}`: api.HealthOK,
		`{"trouble": "postgres: connection refused"}`: api.HealthTrouble,
		`{"brakedSince": "2027-01-01T00:00:00Z"}`:     api.HealthBraked,
		`{` + oldStall + `}`:                          api.HealthStuck,
		`{"reasons": [], ` + oldStall + `}`:           api.HealthOK,
		`{"reasons": [{"code": "record_stuck", "health": "stuck"}, {"code": "from_the_future", "health": "trouble"}]}`: api.HealthTrouble,
	} {
		i := api.Integration{LastSeen: new(time.Now()), Replicas: make([]api.Replica, 1)}
		require.NoError(t, json.Unmarshal([]byte(heartbeat), &i.Replicas[0]))
		Assess(&i, nil)
		assert.Equal(t, want, i.Health, heartbeat)
	}
}
