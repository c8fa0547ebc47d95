package e2e_test

import (
	"context"
	"encoding/json"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/waybill-go/waybill/adapter"
	"github.com/waybill-go/waybill/api"
	"github.com/waybill-go/waybill/contract"
	"github.com/waybill-go/waybill/internal/testkit/testenv"
)

// alsoReading gives the integration one more input, which is somebody else's. The world
// that it returns has that topic as its input.
func (w *world) alsoReading(partitions int) *world {
	other := *w
	other.input = testenv.Name("theirs-")
	w.kafka.CreateTopic(other.input, partitions)
	w.config.InputTopic += "," + other.input
	return &other
}

// withTopic posts each payload with the topic that the handler saw.
func (g *target) withTopic(ctx context.Context, m *adapter.Message) error {
	m.Payload = []byte(string(m.Payload) + " from " + m.Position.Topic)
	return g.post(ctx, m)
}

func TestAResendReturnsToTheTopicThatItCameFrom(t *testing.T) {
	w := newWorld(t, layout{})
	eu, us := w.alsoReading(1), w.alsoReading(3)
	w.config.OnFailure = "hold-key"
	g := w.newTarget()
	r := w.start(g.withTopic)
	for _, in := range []*world{w, eu, us} {
		in.produce(valued("k", "first-"+in.input, "bad"), valued("k", "second-"+in.input, "next"))
	}
	w.waitCount(contract.StatusDLQ, 3)
	w.waitCount(contract.StatusReceived, 3)
	g.mend()

	var want []string
	for _, in := range []*world{us, w, eu} {
		receipt := ask[api.ResendReceipt](&r.observed, "messages/first-"+in.input+"/resend", "{}")
		require.Equal(t, in.input, receipt.Topic)
		require.Equal(t, in.way(), receipt.Through)
		w.waitStatus("second-"+in.input, 1, contract.StatusCompleted)
		want = append(want, "bad from "+in.input, "next from "+in.input)
		require.Equal(t, want, g.got(), "the same key is still held on the other topics")
	}
	require.Equal(t, []int64{3, 2, 2}, []int64{w.kafka.Count(w.input), w.kafka.Count(eu.input), w.kafka.Count(us.input)})
}

func TestAJobSpansTopicsAndBothWays(t *testing.T) {
	w := newWorld(t, layout{})
	eu, us := w.alsoReading(2), w.alsoReading(1)
	w.config.Brake = "off"
	g := w.newTarget()
	r := w.start(g.withTopic)
	for _, n := range []string{"1", "2", "3"} {
		for _, in := range []*world{w, eu, us} {
			in.produce(valued("k", n+in.input, "bad "+n))
		}
	}
	w.waitCount(contract.StatusDLQ, 9)
	us.produce(valued("k", "newer", "newer"))
	w.waitCount(contract.StatusCompleted, 1)
	g.mend()

	preview := ask[api.Preview](&r.observed, "I/jobs/preview", `{"action": "resend"}`)
	require.EqualValues(t, 3, preview.Overtaken, "a key is overtaken only in its own topic")
	require.ElementsMatch(t, []api.Origin{
		{Topic: w.input, Examined: 3, ResendTopic: w.input, Through: api.ThroughKafka},
		{Topic: eu.input, Examined: 3, ResendTopic: eu.input, Through: api.ThroughJournal},
		{Topic: us.input, Examined: 3, ResendTopic: us.input, Through: api.ThroughJournal},
	}, preview.Origins)
	require.Empty(t, preview.Topic+string(preview.Through))
	job := ask[api.Job](&r.observed, "I/jobs", `{"action": "resend", "unthrottled": true}`)
	require.Equal(t, api.Progress{Total: 9, Published: 6, Completed: 6, Left: 3}, r.waitJobDone(job.ID))

	job = ask[api.Job](&r.observed, "I/jobs", `{"action": "resend", "leaveOvertaken": false, "filter": {"topic": " `+us.input+`"}}`)
	require.Equal(t, api.Progress{Total: 3, Published: 3, Completed: 3}, r.waitJobDone(job.ID))
	got := map[string][]string{}
	for _, body := range g.got() {
		payload, topic, _ := strings.Cut(body, " from ")
		got[topic] = append(got[topic], payload)
	}
	inOrder := []string{"bad 1", "bad 2", "bad 3"}
	require.Equal(t, map[string][]string{w.input: inOrder, eu.input: inOrder, us.input: append([]string{"newer"}, inOrder...)}, got)
	eu.requireNoResendInTopic()
	us.requireNoResendInTopic()

	_, answer := r.get("/admin/messages?topic=" + eu.input)
	var page api.MessagePage
	require.NoError(t, json.Unmarshal([]byte(answer), &page), answer)
	require.Len(t, page.Messages, 3)
	require.Equal(t, eu.input, page.Messages[0].Topic)
}

func TestAMessageOfATopicThatIsNoLongerReadIsRefused(t *testing.T) {
	w := newWorld(t, layout{})
	dropped := w.alsoReading(1)
	g := w.newTarget()
	r := w.start(g.post)
	w.produce(valued("k", "ours", "bad"))
	dropped.produce(valued("k", "theirs", "bad"))
	w.waitCount(contract.StatusDLQ, 2)
	r.stop()
	g.mend()

	w.config.InputTopic = w.input
	r = w.start(g.post)
	status, answer := r.act("theirs", "resend", "")
	require.Equal(t, http.StatusConflict, status)
	require.Contains(t, answer, dropped.input+", which the integration no longer reads")
	require.EqualValues(t, 1, ask[api.Preview](&r.observed, "I/jobs/preview", `{"action": "resend"}`).Eligible)
	job := ask[api.Job](&r.observed, "I/jobs", `{"action": "resend"}`)
	require.Equal(t, api.Progress{Total: 2, Published: 1, Completed: 1, Left: 1}, r.waitJobDone(job.ID))
	require.Zero(t, scalar[int](w, `SELECT count(*) FROM waybill_inbox`))
	r.stop()

	w.config.ResendTopicPattern = "bip.%s.in"
	w.start(g.post).resend("theirs", "")
	w.waitCount(contract.StatusCompleted, 2)
	require.Equal(t, []string{"bad", "bad"}, g.got())
	require.EqualValues(t, 3, w.kafka.Count(w.input))
}

func TestTheContractsTablesDoNotKnowWhichOfSeveralTopics(t *testing.T) {
	w := newWorld(t, layout{contractOnly: true})
	theirs := w.alsoReading(1)
	r := w.start(refuseFirstAttempt)
	theirs.produce(record("k", "m"))
	w.waitCount(contract.StatusDLQ, 1)
	status, answer := r.act("m", "resend", "")
	require.Equal(t, http.StatusConflict, status)
	require.Contains(t, answer, "BASIS_MESSAGE_STORE_REPLAY_INPUT_TOPIC_PATTERN")
	require.Zero(t, w.kafka.Count(w.input))
}

func TestHealthSaysThatNobodyReadsTheResendTopic(t *testing.T) {
	w := newWorld(t, layout{})
	reader := w.neighbour(layout{})
	w.config.ResendTopicPattern = reader.input
	r := w.start(succeed)
	w.eventually("the reason in the integration's health", func() bool {
		_, answer := r.get("/admin/integrations/" + w.name)
		return strings.Contains(answer, `"health":"stuck"`) && strings.Contains(answer, "Resends go to "+reader.input)
	})
}
