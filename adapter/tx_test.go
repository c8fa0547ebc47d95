//go:build !unit

package adapter_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/waybill-go/waybill/adapter"
	"github.com/waybill-go/waybill/adapter/adaptertest"
	"github.com/waybill-go/waybill/internal/runtime/brake"
	"github.com/waybill-go/waybill/internal/testkit/proxy"
	"github.com/waybill-go/waybill/internal/testkit/testenv"
	"github.com/waybill-go/waybill/migrations"
)

// sink is a team's own database, with a table that shows every write that has committed.
type sink struct {
	*testenv.DB
	t *testing.T
}

func newSink(t *testing.T) *sink {
	s := &sink{testenv.Database(t), t}
	s.exec(migrations.MarkersSQL + `CREATE TABLE entry (n serial, text text CHECK (text <> 'refused-value'), number int)`)
	return s
}

func (s *sink) exec(sql string) {
	_, err := s.Pool.Exec(s.t.Context(), sql)
	require.NoError(s.t, err)
}

// take returns the entries in the order of their writes, and empties the table.
func (s *sink) take() (entries []string) {
	const query = `WITH gone AS (DELETE FROM entry RETURNING *) SELECT ARRAY(SELECT text FROM gone ORDER BY n)`
	require.NoError(s.t, s.Pool.QueryRow(s.t.Context(), query).Scan(&entries))
	return entries
}

func (s *sink) open(url string, change func(*pgxpool.Config)) *pgxpool.Pool {
	config, err := pgxpool.ParseConfig(url)
	require.NoError(s.t, err)
	change(config)
	pool, err := pgxpool.NewWithConfig(s.t.Context(), config)
	require.NoError(s.t, err)
	s.t.Cleanup(pool.Close)
	return pool
}

func insertEntry(ctx context.Context, tx pgx.Tx, text string) error {
	_, err := tx.Exec(ctx, `INSERT INTO entry (text) VALUES ($1)`, text)
	return err
}

// saving writes the payload in a transactional step, and then calls more in it.
func saving(pool *pgxpool.Pool, more func(context.Context, pgx.Tx) error) *adaptertest.Harness {
	return adaptertest.New(adapter.Config{}, adapter.HandlerFunc(func(ctx context.Context, m *adapter.Message) error {
		return adapter.Tx(ctx, m, "save", pool, func(ctx context.Context, tx pgx.Tx) error {
			if err := insertEntry(ctx, tx, string(m.Payload)); err != nil || more == nil {
				return err
			}
			return more(ctx, tx)
		})
	}))
}

func executing(statements ...string) func(context.Context, pgx.Tx) error {
	return func(ctx context.Context, tx pgx.Tx) (err error) {
		for _, statement := range statements {
			if _, err := tx.Exec(ctx, statement); err != nil {
				return err
			}
		}
		return nil
	}
}

var entryOne = adaptertest.Message{ID: "m-1", Payload: []byte("one")}

func TestTxTakesEffectOnceAndOnceMoreForARedo(t *testing.T) {
	s := newSink(t)
	pools := map[string]*pgxpool.Pool{}
	for _, mode := range []pgx.QueryExecMode{pgx.QueryExecModeCacheStatement, pgx.QueryExecModeDescribeExec} {
		pools[mode.String()] = s.open(s.URL, func(c *pgxpool.Config) { c.ConnConfig.DefaultQueryExecMode = mode })
	}
	bouncer := s.ViaPgBouncer(t, testenv.ResetAlways)
	for _, mode := range []pgx.QueryExecMode{pgx.QueryExecModeCacheDescribe, pgx.QueryExecModeExec, pgx.QueryExecModeSimpleProtocol} {
		pools["PgBouncer, "+mode.String()] = s.open(bouncer, func(c *pgxpool.Config) { c.ConnConfig.DefaultQueryExecMode = mode })
	}
	for name, pool := range pools {
		t.Run(name, func(t *testing.T) {
			var results []int
			runs := 0
			h := adaptertest.New(adapter.Config{}, adapter.HandlerFunc(func(ctx context.Context, m *adapter.Message) error {
				result, err := adapter.TxResult(ctx, m, "save", pool, func(ctx context.Context, tx pgx.Tx) (int, error) {
					runs++
					return runs, insertEntry(ctx, tx, string(m.Payload))
				})
				results = append(results, result)
				return err
			}))
			first := h.Deliver(t.Context(), entryOne)
			require.Equal(t, []string{"save DELIVERED"}, first.Trail(), first.Reason)
			assert.Regexp(t, `^postgres://[^@]+/`+s.Name+`$`, first.Steps[0].EndpointURI)
			assert.Equal(t, []string{"save SKIPPED"}, h.Deliver(t.Context(), entryOne).Trail())
			assert.Equal(t, []string{"save SKIPPED"}, h.Resend(t.Context(), "m-1").Trail())
			assert.Equal(t, []string{"one"}, s.take())
			assert.Equal(t, []string{"save DELIVERED"}, h.Resend(t.Context(), "m-1", "save").Trail())
			assert.Equal(t, []string{"one"}, s.take())
			assert.Equal(t, []int{1, 1, 1, 2}, results)
		})
	}
}

func TestTxWhoseCommitGetsNoAnswerIsNotRepeated(t *testing.T) {
	s := newSink(t)
	link, err := proxy.Start(proxy.Config{Target: s.Addr()})
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, link.Close()) })
	for _, level := range []string{"read committed", "repeatable read", "serializable"} {
		pool := s.open(s.URLVia(link.Addr()), func(c *pgxpool.Config) { c.ConnConfig.RuntimeParams["default_transaction_isolation"] = level })
		var result string
		runs := 0
		h := adaptertest.New(adapter.Config{}, adapter.HandlerFunc(func(ctx context.Context, m *adapter.Message) (err error) {
			result, err = adapter.TxResult(ctx, m, "save", pool, func(ctx context.Context, tx pgx.Tx) (used string, err error) {
				runs++
				link.CutAtAnswer([]byte("COMMIT\x00"))
				err = tx.QueryRow(ctx, `SHOW transaction_isolation`).Scan(&used)
				return fmt.Sprint(used, " ", runs), errors.Join(err, insertEntry(ctx, tx, "one"))
			})
			return err
		}))
		first := h.Deliver(t.Context(), entryOne)
		assert.Equal(t, []string{"save DELIVERED"}, first.Trail(), first.Reason)
		assert.Equal(t, level+" 1", result)
		assert.Equal(t, []string{"save DELIVERED"}, h.Resend(t.Context(), "m-1", "save").Trail())
		assert.Equal(t, level+" 2", result)
		assert.Equal(t, []string{"one", "one"}, s.take())
	}
	assert.EqualValues(t, 6, link.AnswersCut())
}

func TestTxCannotBeEndedByItsFunction(t *testing.T) {
	s := newSink(t)
	ignoring := func(statement string) func(context.Context, pgx.Tx) error {
		return func(ctx context.Context, tx pgx.Tx) error {
			_, _ = tx.Exec(ctx, statement)
			return nil
		}
	}
	const ended = "tried to end its transaction"
	for name, c := range map[string]struct {
		do   func(context.Context, pgx.Tx) error
		want string
	}{
		"Commit":             {func(ctx context.Context, tx pgx.Tx) error { return tx.Commit(ctx) }, ended},
		"deferred Rollback":  {func(ctx context.Context, tx pgx.Tx) error { defer func() { _ = tx.Rollback(ctx) }(); return nil }, ended},
		"COMMIT":             {executing("COMMIT"), ended},
		"COMMIT, ignored":    {ignoring("COMMIT"), ended},
		"COMMIT AND CHAIN":   {executing("COMMIT AND CHAIN"), ended},
		"ROLLBACK":           {executing("ROLLBACK"), ended},
		"ROLLBACK and BEGIN": {executing("ROLLBACK", "BEGIN", "INSERT INTO entry (text) VALUES ('late')"), ended},
		"an ignored failure": {ignoring("SELECT 1/0"), "ignored a statement that failed"},
		"open rows":          {func(ctx context.Context, tx pgx.Tx) error { _, err := tx.Query(ctx, "SELECT 1"); return err }, "left rows or a batch open"},
		"a panic":            {func(context.Context, pgx.Tx) error { panic("oh") }, "panicked"},
	} {
		t.Run(name, func(t *testing.T) {
			do := c.do
			h := saving(s.Pool, func(ctx context.Context, tx pgx.Tx) error { return do(ctx, tx) })
			result := h.Deliver(t.Context(), entryOne)
			assert.Equal(t, adaptertest.DeadLettered, result.Outcome)
			assert.Contains(t, result.Reason, c.want)
			assert.Empty(t, s.take())

			do = func(ctx context.Context, tx pgx.Tx) error { // a savepoint is the function's own to end
				assert.Error(t, pgx.BeginFunc(ctx, tx, func(tx pgx.Tx) error { return insertEntry(ctx, tx, "refused-value") }))
				return pgx.BeginFunc(ctx, tx, func(tx pgx.Tx) error { return insertEntry(ctx, tx, "two") })
			}
			assert.Equal(t, adaptertest.Completed, h.Resend(t.Context(), "m-1").Outcome)
			assert.Equal(t, []string{"one", "two"}, s.take())
		})
	}
}

func TestTxRetriesConflictsWithoutUsingATry(t *testing.T) {
	s := newSink(t)
	s.exec(`CREATE TABLE counter AS SELECT id, 0 AS n FROM generate_series(0, 1) id`)
	for name, setting := range map[string][2]string{
		"deadlock":              {"deadlock_timeout", "20ms"},
		"serialization failure": {"default_transaction_isolation", "serializable"},
	} {
		t.Run(name, func(t *testing.T) {
			pool := s.open(s.URL, func(c *pgxpool.Config) { c.ConnConfig.RuntimeParams[setting[0]] = setting[1] })
			var runs atomic.Int32
			var both, met sync.WaitGroup
			met.Add(2)
			for side := range 2 {
				meet := sync.OnceFunc(func() {
					met.Done()
					met.Wait()
				})
				first := `UPDATE counter SET n = n + 1 WHERE id = %d`
				if name != "deadlock" {
					first = `SELECT FROM counter WHERE id = %d`
				}
				both.Go(func() {
					result := saving(pool, func(ctx context.Context, tx pgx.Tx) error {
						runs.Add(1)
						err := executing(fmt.Sprintf(first, side))(ctx, tx)
						meet()
						if err != nil {
							return err
						}
						return executing(fmt.Sprintf(`UPDATE counter SET n = n + 1 WHERE id = %d`, 1-side))(ctx, tx)
					}).Deliver(t.Context(), entryOne)
					assert.Equal(t, []string{"save DELIVERED"}, result.Trail(), result.Reason)
				})
			}
			both.Wait()
			assert.Greater(t, runs.Load(), int32(2))
			assert.Equal(t, []string{"one", "one"}, s.take())
		})
	}
}

func TestTxFailuresAreBlamedAndQuoteNoValue(t *testing.T) {
	s := newSink(t)
	s.exec(`CREATE FUNCTION refuse(v text) RETURNS void LANGUAGE plpgsql AS $$ BEGIN RAISE check_violation USING MESSAGE = v; END $$`)
	const value = "refused-value"
	with := func(sql string, argument any) func(context.Context, pgx.Tx) error {
		return func(ctx context.Context, tx pgx.Tx) error { return tx.QueryRow(ctx, sql, argument).Scan(new(int)) }
	}
	for want, c := range map[string]struct {
		do    func(context.Context, pgx.Tx) error
		blame brake.Blame
	}{
		`violates check constraint "entry_text_check"`: {with(`INSERT INTO entry (text) VALUES ($1)`, value), brake.Message},
		"invalid syntax for its type (SQLSTATE 22P02)": {with(`SELECT $1::text::int`, value), brake.Message},
		"can quote a value (SQLSTATE 23514)":           {with(`SELECT refuse($1)`, value), brake.Message},
		"can quote a value (SQLSTATE 42601)":           {with(`SELECT to_tsquery($1)`, value+" &&"), brake.Message},
		"args[0]: the value does not fit":              {with(`SELECT $1::int`, []string{value}), brake.Either},
		"dest[0]":                                      {with(`SELECT $1::text::varchar`, value), brake.Either},
		`relation "missing" does not exist`:            {executing(`TABLE missing`), brake.Target},
		"terminating connection":                       {executing(`SELECT pg_terminate_backend(pg_backend_pid())`), brake.Target},
		"read-only transaction":                        {executing(`SET TRANSACTION READ ONLY`, `DELETE FROM entry`), brake.TargetOnly},
	} {
		result := saving(s.Pool, c.do).Deliver(t.Context(), entryOne)
		assert.Contains(t, result.Reason, want)
		assert.NotContains(t, result.Reason, value)
		assert.Equal(t, c.blame, brake.Classify(result.Err, brake.Either).Blame, want)
	}
	assert.Empty(t, s.take())

	result := saving(s.Pool, with(`SELECT refuse($1)`, value)).Deliver(t.Context(), entryOne)
	server, found := errors.AsType[*pgconn.PgError](result.Err)
	require.True(t, found)
	assert.Equal(t, value, server.Message, "the handler can still read the whole error")

	latin := testenv.Encoded(t, "LATIN1")
	_, err := latin.Pool.Exec(t.Context(), migrations.MarkersSQL)
	require.NoError(t, err)
	utf8 := s.open(latin.URL, func(c *pgxpool.Config) { c.ConnConfig.RuntimeParams["client_encoding"] = "UTF8" })
	result = saving(utf8, nil).Deliver(t.Context(), adaptertest.Message{ID: "注文"})
	assert.Equal(t, brake.Message, brake.Classify(result.Err, brake.Either).Blame, "an id that the marker cannot hold")

	wrongLogin := s.open(s.URL, func(c *pgxpool.Config) { c.ConnConfig.User = "nobody" })
	assert.Equal(t, brake.TargetOnly, brake.Classify(saving(wrongLogin, nil).Deliver(t.Context(), entryOne).Err, brake.Either).Blame)
}

func TestTxWaitsForItsTableAndItsRights(t *testing.T) {
	s := newSink(t)
	s.exec(`DROP TABLE waybill_marker; GRANT ALL ON entry, entry_n_seq TO public`)
	role := s.Restricted(t)
	h := saving(role.Pool, nil)
	expectStall := func(remedy string) {
		result := h.Deliver(t.Context(), entryOne)
		assert.Equal(t, adaptertest.Stalled, result.Outcome)
		assert.Zero(t, result.Tries)
		assert.Contains(t, result.Reason, remedy)
	}
	owner := s.Pool.Config().ConnConfig
	expectStall("create it with `waybill migrate --markers`")
	require.NoError(t, migrations.UpMarkers(t.Context(), owner))
	expectStall("`waybill migrate --markers --grant ROLE`")
	require.NoError(t, migrations.UpMarkers(t.Context(), owner, role.Pool.Config().ConnConfig.User))
	assert.Equal(t, adaptertest.Completed, h.Deliver(t.Context(), entryOne).Outcome)
	assert.Equal(t, []string{"one"}, s.take())
}

func TestTxResultThatCannotBeStoredRollsBack(t *testing.T) {
	s := newSink(t)
	result := adaptertest.New(adapter.Config{}, adapter.HandlerFunc(func(ctx context.Context, m *adapter.Message) error {
		_, err := adapter.TxResult(ctx, m, "save", s.Pool, func(ctx context.Context, tx pgx.Tx) (string, error) {
			return strings.Repeat("x", 5000), insertEntry(ctx, tx, "one")
		})
		return err
	})).Deliver(t.Context(), entryOne)
	assert.Equal(t, adaptertest.DeadLettered, result.Outcome)
	assert.Contains(t, result.Reason, "5002 bytes, over the 4096-byte limit")
	assert.Empty(t, s.take())
}
