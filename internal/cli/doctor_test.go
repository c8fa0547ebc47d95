package cli

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/waybill-go/waybill/internal/testenv"
)

func TestDoctorReadsTheEnvironmentAsAnIntegrationDoes(t *testing.T) {
	base := []string{"APP_NAME= orders ", "KAFKA_BOOTSTRAP_SERVERS=kafka", "POSTGRES_CONNECTION_STRING=Host=db;Username=orders"}
	env := doctorsEnvironment(base)
	require.NoError(t, env.Invalid, "a team's own program needs no target")
	assert.Equal(t, []string{"bip.orders.in", "bip.orders.in", "bip.message.dlq", "orders"}, []string{env.Input, env.Resend, env.DLQ, env.Group})
	assert.EqualValues(t, 1<<20, env.PayloadMaxBytes)

	env = doctorsEnvironment(append(base, "WAYBILL_TARGET_URL=erp", "WAYBILL_ON_FAILURE=HOLD_KEY", "BASIS_MESSAGE_STORE_PAYLOAD_MODE=metadata_only"))
	assert.ErrorContains(t, env.Invalid, "WAYBILL_TARGET_URL")
	assert.Len(t, env.OwnTables, 1)
	assert.Negative(t, env.PayloadMaxBytes)
}

func TestTopicsCreate(t *testing.T) {
	k := testenv.Kafka(t)
	input, dlq := testenv.Name("in-"), k.Topic(1)
	t.Setenv("KAFKA_BOOTSTRAP_SERVERS", k.Bootstrap())
	t.Setenv("APP_KAFKA_INPUT_TOPIC", input)
	t.Setenv("APP_KAFKA_DLQ_TOPIC", dlq)
	create := func(flags ...string) (string, error) {
		var out strings.Builder
		command := newTopics()
		command.SetArgs(append([]string{"create"}, flags...))
		command.SetOut(&out)
		command.SetErr(&out)
		err := command.ExecuteContext(t.Context())
		return out.String(), err
	}

	_, err := create("--config", "retention.ms")
	require.ErrorContains(t, err, "not name=value")
	out, err := create("--check")
	require.Error(t, err)
	assert.Contains(t, out, input+": missing")

	out, err = create("--partitions=2", "--config=retention.ms = 604800000", "--dlq-partitions=3")
	require.NoError(t, err)
	assert.Equal(t, input+": created\n"+dlq+": exists\n  partitions is 1, not 3; left as it is\n", out)
	_, err = create("--check", "--partitions=2", "--config=retention.ms=604800000")
	require.NoError(t, err)
	_, err = k.Admin.DeleteTopic(t.Context(), input)
	require.NoError(t, err)
}
