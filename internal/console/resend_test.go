package console

import (
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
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
