package certify_test

import (
	"context"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/waybill-go/waybill/contract/certify"
	"github.com/waybill-go/waybill/internal/localstack/fakekafka"
	"github.com/waybill-go/waybill/internal/testkit/testenv"
)

func TestBadOptionsAreAllNamed(t *testing.T) {
	_, err := certify.Run(t.Context(), certify.Options{
		Command: []string{"./no-such-adapter"}, Profile: "strict", Tables: "none",
		Env:     []string{"POSTGRES_CONNECTION_STRING=Password=hunter2", "hunter2"},
		Samples: []certify.Sample{{Name: "big", Payload: make([]byte, certify.MaxSampleBytes+1)}},
	})
	for _, part := range []string{"no-such-adapter", `"strict"`, `"none"`, "POSTGRES_CONNECTION_STRING cannot be set", "setting 2", `"big"`} {
		require.ErrorContains(t, err, part)
	}
	assert.NotContains(t, err.Error(), "hunter2")

	_, err = certify.Run(t.Context(), certify.Options{Command: []string{"sh"}, Only: regexp.MustCompile("nothing-like-it")})
	require.ErrorContains(t, err, "no scenario")
}

func TestAdapterThatDiesIsReportedWithItsOutput(t *testing.T) {
	t.Setenv("POSTGRES_CONNECTION_STRING", "production")
	opts := options(t, "sh", "-c", `echo "[$POSTGRES_CONNECTION_STRING] [$EXTRA]"; exit 3`)
	opts.Only, opts.Env = regexp.MustCompile("journal/completed"), []string{"EXTRA=given"}
	report, err := certify.Run(t.Context(), opts)
	require.NoError(t, err)
	assert.Equal(t, 1, report.Failed())
	assert.Equal(t, "the adapter ended: exit status 3", report.Results[0].Checks[0].Actual)
	assert.Equal(t, []string{"[] [given]"}, report.Results[0].Output)
}

func TestGivenServersAreLeftAsTheyWereAfterAnInterrupt(t *testing.T) {
	broker, err := fakekafka.Start(fakekafka.Config{})
	require.NoError(t, err)
	t.Cleanup(broker.Close)
	kafka, db := testenv.KafkaAt(t, broker.Addr()), testenv.Database(t)
	theirs := kafka.Topic(1)

	// The login has no more rights than the documentation asks for.
	login := testenv.Name("tester")
	_, err = db.Pool.Exec(t.Context(), `CREATE ROLE "`+login+`" LOGIN CREATEDB CREATEROLE PASSWORD 'p'`)
	require.NoError(t, err)
	address, err := url.Parse(db.URL)
	require.NoError(t, err)
	address.User = url.UserPassword(login, "p")

	ctx, interrupt := context.WithCancel(t.Context())
	defer interrupt()
	roleFile, done := filepath.Join(t.TempDir(), "role"), make(chan error)
	command := []string{"sh", "-c", `printf %s "$POSTGRES_USERNAME" >"$0"; exec "$1"`, roleFile, build(t, reference)}
	go func() {
		_, err := certify.Run(ctx, certify.Options{Command: command, Brokers: kafka.Addrs, PostgresURL: address.String(), Parallel: 1})
		done <- err
	}()
	testenv.Eventually(t, "the adapter's group", func() bool {
		groups, err := kafka.Admin.ListGroups(t.Context())
		return err == nil && len(groups) > 0
	})
	role, err := os.ReadFile(roleFile)
	require.NoError(t, err)
	interrupt()
	require.EqualError(t, <-done, context.Canceled.Error())

	topics, err := kafka.Admin.ListTopics(t.Context())
	require.NoError(t, err)
	assert.Equal(t, []string{theirs}, topics.Names())
	groups, err := kafka.Admin.ListGroups(t.Context())
	require.NoError(t, err)
	assert.Empty(t, groups)
	var roles int
	require.NoError(t, db.Pool.QueryRow(t.Context(), "SELECT count(*) FROM pg_roles WHERE rolname = $1", string(role)).Scan(&roles))
	assert.Zero(t, roles)
	_, err = db.Pool.Exec(t.Context(), `DROP ROLE "`+login+`"`)
	require.NoError(t, err, "the login still owns a database")
}
