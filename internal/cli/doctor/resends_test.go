package doctor_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/waybill-go/waybill/internal/cli/doctor"
	"github.com/waybill-go/waybill/internal/config/setting"
	"github.com/waybill-go/waybill/internal/kafka/topicname"
	"github.com/waybill-go/waybill/internal/localstack/fakekafka"
	"github.com/waybill-go/waybill/internal/testkit/testenv"
	"github.com/waybill-go/waybill/migrations"
)

func TestWhichWayResendsGo(t *testing.T) {
	k, name := testenv.Kafka(t), testenv.Name("orders-")
	own, plain, compacted, dlq := topicname.Input(name), k.Topic(1), k.Topic(1, "cleanup.policy=compact,delete"), k.Topic(1)
	k.CreateTopic(own, 1)
	for _, c := range []struct{ input, named, want string }{
		{own, "", "published to " + own},
		{plain, plain, "published to " + plain},
		{compacted, plain, "published to " + plain},
		{plain, "", "through the journal and write to no topic, since " + plain + " is not the integration's own"},
		{compacted, compacted, "through the journal and write to no topic, since " + compacted + " is compacted"},
	} {
		env := onKafka(k.Addrs, c.input, dlq)
		env.Name, env.Resend = name, c.named
		examine(t, env).has(t, "resends", doctor.OK, c.want)
	}
}

func TestResendsThroughTheJournalNeedOurTables(t *testing.T) {
	k, db := testenv.Kafka(t), testenv.Database(t)
	env := onKafka(k.Addrs, k.Topic(1), k.Topic(1))
	env.Postgres.ConnectionString = setting.Secret(db.URL)
	require.NoError(t, migrations.Up(t.Context(), db.Pool.Config().ConnConfig, migrations.Options{ContractOnly: true}))
	examine(t, env).has(t, "resends", doctor.Warning, "refused", "waybill migrate", "REPLAY_INPUT_TOPIC_PATTERN")

	require.NoError(t, migrations.Up(t.Context(), db.Pool.Config().ConnConfig, migrations.Options{}))
	examine(t, env).has(t, "resends", doctor.OK, "through the journal")
}

func TestWriteIsAskedForOnlyWhereResendsArePublished(t *testing.T) {
	const own, foreign = "bip.orders.in", "customers"
	allow := func(operation kmsg.ACLOperation) (acls []kfake.ACL) {
		for _, topic := range []string{own, foreign} {
			acls = append(acls, kfake.ACL{
				Resource: kmsg.ACLResourceTypeTopic, Name: topic, Pattern: kmsg.ACLResourcePatternTypeLiteral, Operation: operation, Allow: true,
			})
		}
		return acls
	}
	broker, err := fakekafka.Start(fakekafka.Config{Options: []kfake.Opt{
		kfake.EnableSASL(), kfake.EnableACLs(), kfake.SeedTopics(1, own, foreign, "dlq"),
		kfake.User("SCRAM-SHA-512", "reader", "hush", allow(kmsg.ACLOperationRead)...),
		kfake.User("SCRAM-SHA-512", "describer", "hush", append(allow(kmsg.ACLOperationRead), allow(kmsg.ACLOperationDescribeConfigs)...)...),
	}})
	require.NoError(t, err)
	defer broker.Close()
	as := func(login, input string) findings {
		env := onKafka([]string{broker.Addr()}, input, "dlq")
		env.Kafka.SecurityProtocol, env.Kafka.SASLUsername, env.Kafka.SASLPassword = "SASL_PLAINTEXT", login, "hush"
		return examine(t, env)
	}

	as("describer", own).has(t, "input topic", doctor.Problem, "Write on the topic "+own)
	for _, c := range []struct{ login, input, reason string }{
		{"reader", own, "cannot see whether " + own + " is compacted"},
		{"reader", foreign, "not the integration's own"},
		{"describer", foreign, "not the integration's own"},
	} {
		found := as(c.login, c.input)
		found.has(t, "resends", doctor.OK, "through the journal", c.reason)
		assert.NotContains(t, fmt.Sprint(found), "Write on the topic "+c.input)
	}
}
