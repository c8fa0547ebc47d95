//go:build chaos

package chaos

import (
	"net/url"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/waybill-go/waybill/internal/localstack/pgserver"
	"github.com/waybill-go/waybill/internal/testkit/proxy"
	"github.com/waybill-go/waybill/internal/testkit/testenv"
	"github.com/waybill-go/waybill/migrations"
)

// accounts is the target of the balance profiles: a Postgres of its own, behind a link.
type accounts struct {
	t      *testing.T
	server *pgserver.Server
	link   *proxy.Proxy
	pool   *pgxpool.Pool
	// url goes through the link.
	url string
}

func startAccounts(t *testing.T) *accounts {
	const database = "accounts"
	a := &accounts{t: t, server: startPostgres(t, t)}
	require.NoError(t, a.server.EnsureDatabase(t.Context(), database))
	address, err := url.Parse(a.server.URL(database))
	require.NoError(t, err)
	a.pool, err = pgxpool.New(t.Context(), address.String())
	require.NoError(t, err)
	t.Cleanup(a.pool.Close)
	_, err = a.pool.Exec(t.Context(), migrations.MarkersSQL+accountsSQL)
	require.NoError(t, err)

	a.link = startLink(t, address.Host)
	address.Host = a.link.Addr()
	address.RawQuery = "sslmode=disable&pool_max_conns=12"
	a.url = address.String()
	return a
}

// These two take a database that is down for one that shows no progress.

func (a *accounts) messagesReached() (count int) {
	_ = a.pool.QueryRow(a.t.Context(), `SELECT sum(applied) FROM account`).Scan(&count)
	return count
}

func (a *accounts) calledSince(p Process, since Instant) (called bool) {
	_ = a.pool.QueryRow(a.t.Context(), `SELECT EXISTS (SELECT FROM account WHERE process = $1 AND written > $2)`, p, since).Scan(&called)
	return called
}

var (
	sinkCrash = fault{name: "target's Postgres crash", harm: Disruptive, shared: true, prepare: (*run).awaitFullFlow, inflict: func(r *run, _ *replica) {
		require.NoError(r.t, r.accounts.server.Crash())
		require.NoError(r.t, r.accounts.server.Restart(r.t.Context()))
		r.accounts.pool.Reset()
	}}
	// The outage is longer than the waits between all of a message's tries.
	sinkOutage = fault{name: "target's Postgres unreachable", harm: Disruptive, shared: true, prepare: (*run).awaitFullFlow, inflict: func(r *run, _ *replica) {
		sever(r.accounts.link, (maxTries+1)*retryDelay)
	}}
	lostAnswers = fault{name: "answers to commits lost", harm: Disruptive, shared: true, inflict: func(r *run, _ *replica) {
		link := r.accounts.link
		for range 20 {
			before := link.AnswersCut()
			link.CutAtAnswer([]byte("COMMIT\x00"))
			testenv.Eventually(r.t, "a commit to lose its answer", func() bool { return link.AnswersCut() > before })
		}
	}}
)

type account struct {
	Key, Applied int32
	Balance      int64
}

// checkBalances holds the accounts and the journal against the scripts.
func (r *run) checkBalances(took time.Duration) column {
	t := r.t
	want := make([]account, keys)
	var poison []string
	for _, s := range r.load.scripts {
		a := &want[s.Message%keys]
		if s.Fate == Poison {
			poison = append(poison, messageID(int(s.Message)))
			continue
		}
		*a = account{s.Message % keys, a.Applied + 1, (a.Balance*balanceFactor + amountOf(s.Message)) % balanceModulus}
	}
	rows, _ := r.accounts.pool.Query(t.Context(), `SELECT key, applied, balance FROM account ORDER BY key`)
	got, err := pgx.CollectRows(rows, pgx.RowToStructByPos[account])
	require.NoError(t, err)
	require.Len(t, got, keys)
	wrong := 0
	for key := range want {
		if got[key] == want[key] {
			continue
		}
		wrong++
		if wrong <= 3 {
			t.Errorf("an account is %+v, and should be %+v", got[key], want[key])
		}
	}

	var completed, recorded, found int
	var failed []string
	require.NoError(t, r.connect().QueryRow(t.Context(), `
		SELECT count(*) FILTER (WHERE status = 'COMPLETED'), array_agg(message_id) FILTER (WHERE status <> 'COMPLETED'),
			(SELECT count(*) FROM bip_step_outcome WHERE status = 'DELIVERED')
		FROM bip_message_log`).Scan(&completed, &failed, &recorded))
	assert.Equal(t, len(poison), len(failed), "messages that did not complete")
	assert.Subset(t, poison, failed[:min(len(failed), len(poison))], "messages that did not complete")
	assert.Equal(t, r.load.count()-len(poison), completed, "completed messages")
	assert.Equal(t, completed, recorded, "steps in the ledger")
	require.NoError(t, r.accounts.pool.QueryRow(t.Context(), `SELECT count(*) FROM waybill_marker WHERE repeats > 0`).Scan(&found))
	assert.Positive(t, found, "repeats that only a marker has stopped")
	return column{r.name, []figure{
		{"messages", r.load.count()},
		{"faults", len(r.faults)},
		{"  of them kill -9 of a replica", r.dealt(kill)},
		{"commits whose answer was lost", int(r.accounts.link.AnswersCut())},
		{"repeats that only a marker stopped", found},
		{"scripted dead letters", len(poison)},
		{"wrong balances", wrong},
		{"seconds", int(took.Seconds())},
	}}
}
