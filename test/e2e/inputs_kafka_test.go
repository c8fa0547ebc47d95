//go:build kafka

package e2e_test

import (
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/waybill-go/waybill/api"
	"github.com/waybill-go/waybill/contract"
)

func TestTwoHundredTopicsOfTwelvePartitions(t *testing.T) {
	w := buildWorld(t, layout{}) // alone, so that the time in its log means something
	const topics, partitions = 200, 12
	var names []string
	defer func() { // so many partitions would slow the broker down for the other tests
		_, err := w.kafka.Admin.DeleteTopics(t.Context(), names...)
		require.NoError(t, err)
	}()
	for i := range topics {
		name := w.theirTopic(strconv.Itoa(i))
		names = append(names, name)
		w.kafka.CreateTopic(name, partitions)
		w.produceOn(name, record("k"+strconv.Itoa(i), "m"+strconv.Itoa(i)))
	}
	w.config.InputTopic, w.config.InputPattern = "", w.theirTopic(".*")
	began := time.Now()
	r := w.start(succeed)
	w.waitCount(contract.StatusCompleted, topics)
	t.Logf("from the start to a completed message in every topic: %s", time.Since(began))

	began = time.Now()
	r.stop()
	t.Logf("the stop: %s", time.Since(began))
	var released int
	require.NoError(t, w.db.Pool.QueryRow(t.Context(), `SELECT count(*) FROM waybill_partition WHERE released`).Scan(&released))
	require.Equal(t, topics*partitions, released)
}

func TestThreeForeignTopicsUnderReadRightsAlone(t *testing.T) {
	t.Parallel()
	w := buildACLWorld(t, startAuthorizer(t))
	from := time.Now().Add(-time.Hour).Truncate(time.Second)
	var topics, want []string
	for _, name := range []string{"orders", "returns", "customers"} {
		w.consume(w.theirTopic(name), []kadm.ACLOperation{kadm.OpRead})
		w.requireWriteRefused()
		old, failing := theirs("k", `{"id":"old-`+name+`"}`), theirs("k", `{"id":"`+name+`"}`)
		old.Timestamp = from.Add(-time.Second)
		w.produce(old, failing)
		topics = append(topics, w.input)
		want = append(want, name+":erp "+string(failing.Value))
	}
	w.config.InputTopic, w.config.StartFrom = strings.Join(topics, ","), from.Format(time.RFC3339)
	w.setRefusing(true)
	r := w.start(w.post, idFromPayload)
	w.waitCount(contract.StatusDLQ, len(topics))
	w.setRefusing(false)

	console := w.openConsole()
	for _, id := range []string{"orders", "returns", "customers"} {
		require.Equal(t, api.ThroughJournal, ask[api.ResendReceipt](console, "messages/"+id+"/resend", "{}").Through)
		w.waitStatus(id, 2, contract.StatusCompleted)
	}
	require.Equal(t, want, w.taken())
	for _, topic := range topics {
		require.EqualValues(t, 2, w.kafka.Count(topic), "nothing was written to %s", topic)
	}
	require.NotContains(t, r.log(), "AUTHORIZATION_FAILED")
}
