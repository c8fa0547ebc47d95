//go:build !unit

package journal_test

import (
	"context"
	"sync"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/waybill-go/waybill/internal/config/pgconf"
	"github.com/waybill-go/waybill/internal/config/setting"
	"github.com/waybill-go/waybill/internal/testkit/proxy"
	"github.com/waybill-go/waybill/internal/testkit/testenv"
	"github.com/waybill-go/waybill/journal"
)

// fullPool opens the store behind a proxy, with all of its connections made.
func fullPool(t *testing.T, size int32) (*journal.DB, *proxy.Proxy) {
	database := testenv.Database(t)
	link, err := proxy.Start(proxy.Config{Target: database.Addr()})
	require.NoError(t, err)
	config, err := pgconf.Settings{ConnectionString: setting.Secret(database.URLVia(link.Addr()))}.PoolConfig()
	require.NoError(t, err)
	config.MaxConns = size
	db, err := journal.Open(config, journal.Options{})
	require.NoError(t, err)
	t.Cleanup(db.Close)
	t.Cleanup(func() { assert.NoError(t, link.Close()) })
	var begun, ended sync.WaitGroup
	begun.Add(db.MaxConns())
	for range size {
		ended.Go(func() {
			assert.NoError(t, db.Transaction(t.Context(), func(context.Context, pgx.Tx) error {
				begun.Done()
				begun.Wait()
				return nil
			}))
		})
	}
	ended.Wait()
	return db, link
}

func askTime(t *testing.T, db *journal.DB, timeout time.Duration) error {
	ctx, cancel := context.WithTimeout(t.Context(), timeout)
	defer cancel()
	_, err := db.Now(ctx)
	return err
}

func TestOneTimeoutReplacesAPoolOfSilentConnections(t *testing.T) {
	t.Parallel()
	db, link := fullPool(t, 8)
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Second)
	defer cancel()
	require.ErrorIs(t, db.Transaction(ctx, func(ctx context.Context, tx pgx.Tx) error {
		link.Silence()
		_, err := tx.Exec(ctx, `SELECT`)
		return err
	}), context.DeadlineExceeded)
	require.NoError(t, askTime(t, db, 10*time.Second))
}

func TestAnIdleConnectionThatWentSilentCostsNoCall(t *testing.T) {
	t.Parallel()
	db, link := fullPool(t, 1)
	link.Silence()
	time.Sleep(1100 * time.Millisecond) // the pool checks a connection that has been idle for a second
	require.NoError(t, askTime(t, db, 10*time.Second))
}

func TestTheServerIsAskedToNoticeALostClient(t *testing.T) {
	t.Parallel()
	db, _ := fullPool(t, 1)
	var seconds int
	require.NoError(t, db.Transaction(t.Context(), func(ctx context.Context, tx pgx.Tx) error {
		return tx.QueryRow(ctx, `SELECT current_setting('tcp_keepalives_idle')::int +
			current_setting('tcp_keepalives_interval')::int * current_setting('tcp_keepalives_count')::int`).Scan(&seconds)
	}))
	assert.Equal(t, 30, seconds)
}
