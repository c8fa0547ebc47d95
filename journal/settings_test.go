//go:build !unit

package journal_test

import (
	"context"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/waybill-go/waybill/internal/localstack/pgserver"
	"github.com/waybill-go/waybill/internal/testkit/testenv"
	"github.com/waybill-go/waybill/journal"
)

func openURL(t *testing.T, url string) *journal.DB {
	config, err := pgxpool.ParseConfig(url)
	require.NoError(t, err)
	db, err := journal.Open(config, journal.Options{})
	require.NoError(t, err)
	t.Cleanup(db.Close)
	return db
}

func TestADatabaseInAnotherEncodingIsRefused(t *testing.T) {
	t.Parallel()
	for _, encoding := range []string{"LATIN1", "SQL_ASCII"} {
		_, err := openURL(t, testenv.Encoded(t, encoding).URL).Check(t.Context(), journal.Needs{})
		require.ErrorAs(t, err, new(*journal.MismatchError))
		require.ErrorContains(t, err, "encoding is "+encoding)
	}
}

func TestACommitThatStopsWaitingForItsStandbyIsInDoubt(t *testing.T) {
	t.Parallel()
	server, err := pgserver.Start(t.Context(), pgserver.Config{Fast: true, Settings: map[string]string{
		"synchronous_standby_names": "absent", "synchronous_commit": "local", "client_min_messages": "error",
	}})
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, server.Close()) })
	db := openURL(t, server.URL("postgres"))
	operator, err := pgx.Connect(t.Context(), server.URL("postgres"))
	require.NoError(t, err)
	defer func() { _ = operator.Close(context.Background()) }()

	write := func(ctx context.Context, tx pgx.Tx) error {
		_, err := tx.Exec(ctx, `SET LOCAL synchronous_commit = on; SELECT lo_create(0)`)
		return err
	}
	for _, transact := range []func(context.Context, func(context.Context, pgx.Tx) error) error{db.Transaction, db.LongTransaction} {
		ended := make(chan error, 1)
		go func() { ended <- transact(t.Context(), write) }()
		testenv.Eventually(t, "the commit to end", func() bool {
			_, err := operator.Exec(t.Context(), `SELECT pg_cancel_backend(pid) FROM pg_stat_activity WHERE wait_event = 'SyncRep'`)
			require.NoError(t, err)
			return len(ended) > 0
		})
		require.ErrorContains(t, <-ended, "the commit is in doubt")
	}
}
