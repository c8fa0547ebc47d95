package testenv_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/waybill-go/waybill/internal/testkit/testenv"
	"github.com/waybill-go/waybill/migrations"
)

func TestMain(m *testing.M) { testenv.Main(m) }

func TestDatabasesAreSeparate(t *testing.T) {
	for _, name := range []string{"one", "two", "three"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			_, err := testenv.Database(t).Pool.Exec(t.Context(), "CREATE TABLE same_name (n int)")
			require.NoError(t, err)
		})
	}
}

func TestMigratedDatabasesAreSeparateAndHaveTheirTables(t *testing.T) {
	for _, contractOnly := range []bool{false, true, false, true} {
		t.Run(fmt.Sprint("contract only ", contractOnly), func(t *testing.T) {
			t.Parallel()
			pool := testenv.Migrated(t, migrations.Options{ContractOnly: contractOnly}).Pool
			_, err := pool.Exec(t.Context(), "DROP TABLE bip_message_log CASCADE")
			require.NoError(t, err)
			var absent bool
			require.NoError(t, pool.QueryRow(t.Context(), "SELECT to_regclass($1) IS NULL", migrations.VersionTable).Scan(&absent))
			require.Equal(t, contractOnly, absent)
		})
	}
}

func TestRestrictedHasOnlyTheRuntimeGrants(t *testing.T) {
	t.Parallel()
	owner := testenv.Database(t)
	_, err := owner.Pool.Exec(t.Context(),
		"CREATE TABLE bip_a (n int); CREATE TABLE waybill_a (id serial, n int); CREATE TABLE other (n int)")
	require.NoError(t, err)
	pool := owner.Restricted(t).Pool

	for _, sql := range []string{
		"INSERT INTO bip_a VALUES (1)", "UPDATE bip_a SET n = n + 1",
		"INSERT INTO waybill_a (n) VALUES (1)", "DELETE FROM waybill_a",
	} {
		_, err := pool.Exec(t.Context(), sql)
		require.NoError(t, err, sql)
	}
	for _, sql := range []string{"DELETE FROM bip_a", "TRUNCATE waybill_a", "SELECT FROM other", "CREATE TABLE mine ()"} {
		_, err := pool.Exec(t.Context(), sql)
		require.ErrorContains(t, err, "permission denied", sql)
	}
}

func TestKafkaRecordsAndLag(t *testing.T) {
	t.Parallel()
	kafka := testenv.Kafka(t)
	topic, group := kafka.Topic(3, "cleanup.policy=compact"), testenv.Name("group-")
	kafka.ProduceTo(topic, 2, kgo.KeyStringRecord("a", "1"), kgo.KeyStringRecord("b", "2"))

	records := kafka.Read(topic, 2)
	require.Len(t, records, 2)
	require.Equal(t, "2", string(records[1].Value))
	require.Empty(t, kafka.Committed(group, topic))
	require.EqualValues(t, 2, kafka.Lag(group, topic))

	require.NoError(t, kafka.Admin.CommitAllOffsets(t.Context(), group, kadm.OffsetsFromRecords(*records[1])))
	require.Equal(t, map[int32]int64{2: 2}, kafka.Committed(group, topic))
	kafka.WaitCaughtUp(group, topic)

	kafka.Produce(topic, kgo.KeyStringRecord("c", "3"))
	require.EqualValues(t, 1, kafka.Lag(group, topic))
}
