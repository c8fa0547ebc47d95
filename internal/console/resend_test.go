package console

import (
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
)

// overtake fails the message "old", completes "new" on its key, and mends the cause.
func (w *world) overtake(u user) {
	w.kafka.Produce(w.topics["orders"], record("old", "k", order("north")), record("new", "k", order("south")))
	u.await(messageLink("orders", "new"), "COMPLETED, attempt 1")
	w.mended.Store(true)
}

func TestAJobLeavesWhatIsOvertakenUnlessTold(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.integration("orders")
	u := w.signedIn(operatorToken)
	w.orders("orders", "north", 1, 2)
	u.await("/", "<b>2</b> failed")
	w.overtake(u)
	u.await("/", "<b>3</b> failed")

	const preview = "/integrations/orders/bulk?action=resend&count=now"
	start := u.get(preview).is(http.StatusOK, "<b>1</b> overtaken", "Resend 2, and leave the overtaken", "Resend all 3, overtaken too", "bip.orders.in").find(postsTo)
	u.await(u.post(start+"&overtaken=send").at.Path, "badge done").
		is(http.StatusOK, "<b>2</b> completed", "<b>1</b> left alone", "<b>1</b> A newer message of its key has completed", "It leaves messages")
	u.get(messageLink("orders", "old")).is(http.StatusOK, "DLQ, attempt 1")

	u.await("/", "<b>1</b> failed")
	rest := u.get(preview).is(http.StatusOK, "<b>0</b> to resend", "Resend all 1, overtaken too")
	assert.NotContains(t, rest.body, `id="start"`)
	u.await(u.post(rest.find(postsTo), "overtaken", "send").at.Path, "badge done").is(http.StatusOK, "<b>1</b> completed", "It also sends")
}

func TestOneOvertakenMessageIsNotSentUnasked(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.integration("orders")
	u, page := w.signedIn(operatorToken), messageLink("orders", "old")
	w.overtake(u)
	assert.Equal(t, messageLink("orders", "new"), u.get(page).find(`id="overtaken"[^>]*><a href="([^"]+)"`))
	u.post(page, "do", "resend", "reason", "typed").is(http.StatusConflict, "Nothing was sent", "Resend it all the same", `value="typed"`)
	assert.EqualValues(t, 2, w.kafka.Count(w.topics["orders"]))
	u.post(page, "do", "resend", "overtaken", "send").is(http.StatusOK, "The resend is published")
	u.await(page, "COMPLETED, attempt 2")
}

func TestARedoIsTheSameRequestOrANewOne(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.integration("orders")
	w.orders("orders", "north", 1, 1)
	u, page := w.signedIn(operatorToken), messageLink("orders", "orders-1")
	erp := u.await(page, "DLQ, attempt 1").is(http.StatusOK, "It keeps its idempotency key").find(`name="redo" value="([^"]+)"`)
	key := func() string {
		latest, _ := w.keys.Load("orders-1")
		return latest.(string)
	}
	first := key()

	u.post(page, "do", "resend", "request", "new").is(http.StatusBadRequest, "Tick the steps", `value="new" checked`)
	u.post(page, "do", "resend", "redo", erp, "request", "same")
	assert.NotContains(t, u.await(page, "DLQ, attempt 2").body, ">new request<")
	assert.Equal(t, first, key())
	u.post(page, "do", "resend", "redo", erp, "request", "new")
	u.await(page, "DLQ, attempt 3").is(http.StatusOK, ">new request<")
	assert.NotEqual(t, first, key())

	assert.NotContains(t, u.get(page+"&view=edit").is(http.StatusOK, "A corrected payload is a new request").body, `name="request"`)
	u.post(page, "do", "resend", "payload", order("south"))
	u.await(page, "COMPLETED, attempt 4").is(http.StatusOK, "its key has changed")
	u.post(page, "do", "resend", "payload", order("west")).is(http.StatusConflict, "tick the steps that are to get it", "west")
}

func TestAnothersTopicIsNeverWrittenTo(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.integrationOn("db.public.orders", "orders")
	w.orders("orders", "north", 1, 1)
	u, page := w.signedIn(operatorToken), messageLink("orders", "orders-1")
	u.await("/", "<b>1</b> failed")
	w.mended.Store(true)
	u.get("/integrations/orders/bulk?action=resend&count=now").is(http.StatusOK, "They go through the journal", "Resend 1")
	u.post(page, "do", "resend").is(http.StatusOK, "queued in the journal")
	assert.NotRegexp(t, "(?i)published", u.await(page, "COMPLETED, attempt 2").is(http.StatusOK, "through the journal").body)

	u.post("/integrations/orders/publish", "payload", "typed").is(http.StatusConflict, "db.public.orders", "Other consumers may read that topic", "typed")
	assert.EqualValues(t, 1, w.kafka.Count(w.topics["orders"]))
}

func TestAFailureOnEachOfThreeForeignTopicsIsMended(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	shop, crm, erp := w.kafka.Topic(1), w.kafka.Topic(2), w.kafka.Topic(3)
	w.integrationOn("unread", "orders", "APP_KAFKA_INPUT_TOPIC="+shop+","+crm+","+erp, "WAYBILL_ON_FAILURE=hold-key")
	u := w.signedIn(operatorToken)
	u.await("/", "orders")
	for _, topic := range []string{shop, crm, erp} {
		w.kafka.Produce(topic, record("from-"+topic, "customer", order("north")))
	}
	u.await("/", "<b>3</b> failed")
	w.mended.Store(true)
	u.await("/integrations/orders", "<h2>Topics</h2>").is(http.StatusOK, shop, crm, erp)
	u.get("/holds").is(http.StatusOK, shop+", partition 0", crm+", partition ", erp+", partition ")
	assert.NotContains(t, u.get("/messages?topic="+crm).is(http.StatusOK, "from-"+crm).body, "from-"+erp)

	u.post(messageLink("orders", "from-"+shop), "do", "resend").is(http.StatusOK, "queued in the journal")
	u.await(messageLink("orders", "from-"+shop), "COMPLETED, attempt 2")
	for _, preview := range []string{"action=resend&count=now&topic=" + crm, "action=resend&count=now"} {
		start := u.get("/integrations/orders/bulk?"+preview).is(http.StatusOK, "They go through the journal", "Resend 1").find(postsTo)
		u.await(u.post(start).at.Path, "badge done").is(http.StatusOK, "<b>1</b> completed")
	}
	assert.Equal(t, []int64{1, 1, 1}, []int64{w.kafka.Count(shop), w.kafka.Count(crm), w.kafka.Count(erp)})
}

func TestWhatOnlyKafkaHasIsResentOrNamed(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.integration("orders", "BASIS_MESSAGE_STORE_PAYLOAD_MAX_BYTES=10")
	u, large, small := w.signedIn(operatorToken), messageLink("orders", "large"), messageLink("orders", "small")
	w.failAndForget(u, "small")
	w.kafka.Produce(w.topics["orders"], record("large", "k2", order("north")))
	u.await(large, "DLQ, attempt 1").is(http.StatusOK, "It can still be resent", `value="resend"`)
	w.mended.Store(true)
	u.post(large, "do", "resend")
	u.await(large, "COMPLETED, attempt 2")
	sent, _ := w.payloads.Load("large")
	assert.Equal(t, order("north"), sent)

	assert.Regexp(t, `The latest resend went without these headers[^<]+<code>session_id</code>(?s:.*)It went without`, u.post(small, "do", "resend").body)
}

// failAndForget fails a message with a header that is not stored, and has Kafka delete its record.
func (w *world) failAndForget(u user, id string) {
	topic, r := w.topics["orders"], record(id, id, "north")
	r.Headers = append(r.Headers, kgo.RecordHeader{Key: "session_id", Value: []byte("17")})
	w.kafka.Produce(topic, r)
	u.await(messageLink("orders", id), "DLQ, attempt 1")
	var ends kadm.Offsets
	for partition, end := range w.kafka.EndOffsets(topic) {
		ends.AddOffset(topic, partition, end, -1)
	}
	_, err := w.kafka.Admin.DeleteRecords(w.t.Context(), ends)
	require.NoError(w.t, err)
}

func TestAReusedIDIsLinkedBothWays(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.integration("orders")
	w.kafka.Produce(w.topics["orders"], record("7", "k", order("south")), record("7", "k", order("west")))
	u, first := w.signedIn(operatorToken), messageLink("orders", "7")
	conflict := u.await(first, "Other payloads came under this id").find(`(?s)id="conflicts".*?href="([^"]+)"`)
	assert.Equal(t, first, u.get(conflict).is(http.StatusOK, "Resending runs this one as a new message").find(`id="reused".*?href="([^"]+)"`))
	u.post(conflict, "do", "resend")
	u.await(conflict, "COMPLETED, attempt 2")
	assert.EqualValues(t, 2, w.booked.Load())
}

func TestARunningMessageIsFoundAndSkipped(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.integration("orders")
	u, page := w.signedIn(operatorToken), messageLink("orders", "slow")
	w.kafka.Produce(w.topics["orders"], record("slow", "k", "hang"), record("next", "k", order("south")))
	u.await("/messages?q=k", "slow")
	assert.NotContains(t, u.await(page, "stored with its first outcome").body, `value="resend"`)
	u.post(page, "do", "skip", "reason", "it hangs").is(http.StatusOK, "Skipped by an operator: it hangs", "<b>interrupt</b>")
	u.await(messageLink("orders", "next"), "COMPLETED, attempt 1")
}
