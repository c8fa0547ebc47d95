package journal

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"
	"golang.org/x/sync/semaphore"

	"github.com/waybill-go/waybill/journal/internal/sqlbuild"
	"github.com/waybill-go/waybill/journal/model"
)

// Options are the settings that each transaction runs under (DB-5).
type Options struct {
	// SearchPath is a ready value for search_path. Empty leaves it alone.
	SearchPath string
	// A zero timeout leaves the server's own in force.
	StatementTimeout time.Duration
	LockTimeout      time.Duration
}

// DB is the message store. Call [DB.Check] before anything else.
type DB struct {
	pool    *pgxpool.Pool
	options Options
	session atomic.Pointer[session]
	checked atomic.Bool
	// hashesPayloads means that the log and attempt tables have payload_ref and payload_sha256.
	hashesPayloads atomic.Bool
	// longTransactions limits the connections that long statements hold.
	longTransactions *semaphore.Weighted
}

// session is what Check found out, and the preambles that follow from it.
type session struct {
	features model.Features
	// preamble starts every transaction. keyedPreamble starts those that only look
	// rows up by key, and adds enable_seqscan = off: see the package's documentation.
	preamble, keyedPreamble string
	// keptPlanPreamble starts those that run a prepared statement.
	keptPlanPreamble string
}

const (
	// clientGrace is how much longer than the server we wait for a statement.
	clientGrace = 10 * time.Second
	// idleTimeout ends the transaction of a frozen process, and frees its locks.
	idleTimeout = 10 * time.Second
	warnedKey   = "waybill.warned"
)

// Open makes the connection pool. It does not connect.
func Open(config *pgxpool.Config, options Options) (*DB, error) {
	config = config.Copy()
	boundSilence(config)
	config.AfterConnect = func(ctx context.Context, conn *pgx.Conn) error {
		// pgx has no prepared statement to tell it a parameter's type.
		conn.TypeMap().RegisterDefaultPgType(model.ID(""), "text")
		conn.TypeMap().RegisterDefaultPgType([]model.ID(nil), "_text")
		direct, err := isDirect(ctx, conn)
		if err != nil || !direct {
			return err
		}
		allowPreparing(conn)
		return askForKeepalives(ctx, conn)
	}
	config.ConnConfig.OnNotice = func(conn *pgconn.PgConn, notice *pgconn.Notice) {
		if notice.SeverityUnlocalized == "WARNING" {
			conn.CustomData()[warnedKey] = notice.Message
		}
	}
	pool, err := pgxpool.NewWithConfig(context.Background(), config)
	if err != nil {
		return nil, fmt.Errorf("open the journal: %w", err)
	}
	db := &DB{pool: pool, options: options, longTransactions: semaphore.NewWeighted(max(1, int64(config.MaxConns)/3))}
	db.setSession(model.Features{}, false)
	return db, nil
}

// Close closes the pool.
func (db *DB) Close() { db.pool.Close() }

// Checked reports whether [DB.Check] has passed.
func (db *DB) Checked() bool { return db.checked.Load() }

// Features returns what the store's tables can do, as of the last [DB.Check].
func (db *DB) Features() model.Features { return db.session.Load().features }

// HashesPayloads reports whether the log and attempt tables have payload_ref and payload_sha256.
func (db *DB) HashesPayloads() bool { return db.hashesPayloads.Load() }

// MaxConns returns the size of the pool.
func (db *DB) MaxConns() int { return int(db.pool.Config().MaxConns) }

func (db *DB) setSession(features model.Features, lz4 bool) {
	var calls []string
	set := func(name, value string) string {
		quoted := strings.NewReplacer(`'`, `''`, `\`, `\\`).Replace(value)
		calls = append(calls, fmt.Sprintf("set_config('%s', E'%s', true)", name, quoted))
		return "SELECT " + strings.Join(calls, ", ")
	}
	millis := func(d time.Duration) string { return strconv.FormatInt(d.Milliseconds(), 10) }
	if db.options.SearchPath != "" {
		set("search_path", db.options.SearchPath)
	}
	if db.options.StatementTimeout > 0 {
		set("statement_timeout", millis(db.options.StatementTimeout))
		set("lock_timeout", millis(db.options.LockTimeout))
	}
	if lz4 {
		set("default_toast_compression", "lz4")
	}
	set("idle_in_transaction_session_timeout", millis(idleTimeout))
	set("jit", "off")
	f := &session{features: features, preamble: set("client_min_messages", "warning")}
	f.keyedPreamble = set("enable_seqscan", "off")
	f.keptPlanPreamble = set("plan_cache_mode", "force_generic_plan")
	db.session.Store(f)
}

// withConn runs one transaction on a pooled connection. A commit that comes
// with a warning counts as failed: a cancelled wait for a synchronous standby
// looks like that (DB-6).
func (db *DB) withConn(ctx context.Context, transact func(context.Context, *pgx.Conn) error) error {
	ctx, cancel := context.WithTimeout(ctx, max(db.options.StatementTimeout, clientGrace)+clientGrace)
	defer cancel()
	return db.pool.AcquireFunc(ctx, func(conn *pgxpool.Conn) error {
		notes := conn.Conn().PgConn().CustomData()
		delete(notes, warnedKey)
		if err := transact(ctx, conn.Conn()); err != nil {
			if class, _ := Classify(err); class == ClassReadOnly {
				// After a failover, only a new connection reaches the new primary.
				_ = conn.Conn().Close(ctx)
			}
			if errors.Is(ctx.Err(), context.DeadlineExceeded) {
				db.pool.Reset() // if this connection has gone silent, so have the others
			}
			return err
		}
		if warning, warned := notes[warnedKey]; warned {
			return &pgconn.PgError{Severity: "ERROR", Code: "08007", Message: fmt.Sprint("the commit is in doubt: ", warning)}
		}
		return nil
	})
}

// Batch runs the queued statements as one transaction in one round trip.
func (db *DB) Batch(ctx context.Context, queue func(*pgx.Batch)) error {
	return db.send(ctx, db.session.Load().preamble, queue)
}

// KeyedBatch is Batch for statements that find all their rows by an index.
func (db *DB) KeyedBatch(ctx context.Context, queue func(*pgx.Batch)) error {
	return db.send(ctx, db.session.Load().keyedPreamble, queue)
}

func (db *DB) send(ctx context.Context, preamble string, queue func(*pgx.Batch)) error {
	return db.withConn(ctx, func(ctx context.Context, conn *pgx.Conn) error {
		var b pgx.Batch
		b.Queue(preamble)
		queue(&b)
		return conn.SendBatch(ctx, &b).Close()
	})
}

// Transaction runs work that decides what to write from what it reads.
func (db *DB) Transaction(ctx context.Context, work func(context.Context, pgx.Tx) error) error {
	return db.withConn(ctx, func(ctx context.Context, conn *pgx.Conn) error {
		begin := pgx.TxOptions{BeginQuery: "BEGIN; " + db.session.Load().preamble}
		return pgx.BeginTxFunc(ctx, conn, begin, func(tx pgx.Tx) error { return work(ctx, tx) })
	})
}

// UseIndexes makes the rest of a transaction plan as a [DB.KeyedBatch] does.
func (db *DB) UseIndexes(ctx context.Context, tx pgx.Tx) error {
	_, err := tx.Exec(ctx, db.session.Load().keyedPreamble)
	return err
}

// Now returns the database's time.
func (db *DB) Now(ctx context.Context) (now time.Time, err error) {
	err = db.Batch(ctx, func(b *pgx.Batch) { sqlbuild.ScanRow(b.Queue(`SELECT now()`), &now) })
	return now, err
}

// longTimeout bounds work that grows with the journal.
const longTimeout = 10 * time.Minute

// LongTransaction runs a transaction whose statements may outlast the usual timeout.
// At most a third of the pool runs such work, and further callers wait.
func (db *DB) LongTransaction(ctx context.Context, work func(pgx.Tx) error) error {
	if err := db.longTransactions.Acquire(ctx, 1); err != nil {
		return err
	}
	defer db.longTransactions.Release(1)
	ctx, cancel := context.WithTimeout(ctx, longTimeout+clientGrace)
	defer cancel()
	begin := pgx.TxOptions{BeginQuery: "BEGIN; " + db.session.Load().keyedPreamble +
		"; SET LOCAL statement_timeout = '10min'; SET LOCAL work_mem = '32MB'; SET LOCAL max_parallel_workers_per_gather = 0"}
	return pgx.BeginTxFunc(ctx, db.pool, begin, work)
}
