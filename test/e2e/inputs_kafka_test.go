//go:build kafka

package e2e_test

import (
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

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
