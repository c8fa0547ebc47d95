package e2e_test

import (
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/waybill-go/waybill/adapter"
	"github.com/waybill-go/waybill/contract"
	"github.com/waybill-go/waybill/internal/localstack"
	"github.com/waybill-go/waybill/internal/localstack/fakekafka"
	"github.com/waybill-go/waybill/internal/testkit/testenv"
)

func TestStoreThatDoesNotFitStopsStartup(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		contractOnly bool
		sql, setting string
		reason       []string
	}{
		"another major":     {sql: `UPDATE bip_contract SET contract_major = 2`, reason: []string{"contract major 2"}},
		"a missing column":  {sql: `ALTER TABLE bip_message_attempt DROP steps_json`, reason: []string{"bip_message_attempt.steps_json"}},
		"a missing table":   {sql: `DROP TABLE waybill_waiting`, reason: []string{"waybill_waiting", "waybill migrate"}},
		"an empty database": {sql: `DROP SCHEMA public CASCADE`, reason: []string{"bip_message_log", "waybill migrate"}},
		"hold-key on the contract's tables": {
			contractOnly: true, setting: "WAYBILL_ON_FAILURE=hold-key", reason: []string{"WAYBILL_ON_FAILURE", "waybill migrate"},
		},
		"bad settings": {
			setting: "BASIS_MESSAGE_STORE_SINK=log WAYBILL_CONCURRENCY=many WAYBILL_ORDERING=random",
			reason:  []string{"BASIS_MESSAGE_STORE_SINK", "WAYBILL_CONCURRENCY", "WAYBILL_ORDERING"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, layout{contractOnly: c.contractOnly})
			w.exec(c.sql)
			w.produce(record("k", "order"))
			var seen calls
			p := w.spawnWith(seen.of(succeed), append(w.platformEnv(), strings.Fields(c.setting)...))

			require.Equal(t, 1, p.exitCode())
			_, message, _ := strings.Cut(p.log(), "waybill: ")
			for _, text := range c.reason {
				require.Contains(t, message, text)
			}
			require.Empty(t, seen.ids())
			require.Empty(t, w.kafka.Committed(w.name, w.input))
		})
	}
}

func TestUnversionedStoreWarnsAndRuns(t *testing.T) {
	w := newWorld(t, layout{contractOnly: true})
	w.exec(`DROP TABLE bip_contract`)
	r := w.start(succeed)
	w.produce(record("k", "order"))

	w.waitStatus("order", 1, contract.StatusCompleted)
	require.Contains(t, r.waitLog("bip_contract is missing"), `"level":"WARN"`)
	require.Equal(t, 1, strings.Count(r.log(), "only the contract's tables"))
}

func TestReplicaWaitsForWhatDoesNotExistYet(t *testing.T) {
	w := newWorld(t, layout{})
	port, err := localstack.FreePort()
	require.NoError(t, err)
	w.config.Kafka.BootstrapServers = []string{localstack.Addr(port)}
	elsewhere := testenv.Database(t)
	rename := func(from, to string) {
		_, err := elsewhere.Pool.Exec(t.Context(), `ALTER DATABASE `+from+` RENAME TO `+to)
		require.NoError(t, err)
	}
	rename(w.db.Name, w.db.Name+"_later")
	r := w.launch(adapter.HandlerFunc(refuseFirstAttempt))

	require.Contains(t, r.waitNotReady("does not exist"), w.db.Name)
	status, _ := r.get("/healthz")
	require.Equal(t, http.StatusOK, status)
	rename(w.db.Name+"_later", w.db.Name)

	require.Contains(t, r.waitNotReady("connection refused"), localstack.Addr(port))
	broker, err := fakekafka.Start(fakekafka.Config{Port: port})
	require.NoError(t, err)
	t.Cleanup(broker.Close)
	w.kafka = testenv.KafkaAt(t, broker.Addr())

	require.Contains(t, r.waitNotReady("UNKNOWN_TOPIC"), w.input)
	w.kafka.CreateTopic(w.input, 1)
	w.kafka.CreateTopic(w.dlq, 1)
	r.waitReady()
	w.produce(record("k", "order"))
	w.waitStatus("order", 1, contract.StatusDLQ)
	r.stop()
}

func TestMissingTopicsAreWaitedFor(t *testing.T) {
	w := newWorld(t, layout{})
	w.input, w.dlq = testenv.Name("later-"), testenv.Name("later-")
	w.config.InputTopic, w.config.DLQTopic = w.input, w.dlq
	var c calls
	r := w.launch(c.of(refuseFirstAttempt))
	r.waitNotReady(w.input)
	w.kafka.CreateTopic(w.input, 1)

	w.produce(record("k", "order"))
	require.Contains(t, r.waitNotReady("dead-letter topic"), w.dlq)
	require.Empty(t, w.logRow("order").Status, "the journal says DLQ only once the broker has the record")
	require.Zero(t, w.committed(0))
	w.kafka.CreateTopic(w.dlq, 1)

	w.waitStatus("order", 1, contract.StatusDLQ)
	r.waitReady()
	require.Equal(t, 1, c.count("order"))
}
