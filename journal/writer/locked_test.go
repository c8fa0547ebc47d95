package writer

import (
	"context"
	"fmt"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/require"

	"github.com/waybill-go/waybill/contract"
	"github.com/waybill-go/waybill/internal/runtime/offsets"
	"github.com/waybill-go/waybill/internal/testkit/testenv"
	"github.com/waybill-go/waybill/journal"
	"github.com/waybill-go/waybill/journal/model"
)

const lockLog = `SELECT FROM bip_message_log FOR UPDATE`

// begin runs SQL in a transaction of another session, and leaves that open.
func (s *store) begin(sql string) pgx.Tx {
	tx, err := s.owner.Pool.Begin(s.t.Context())
	require.NoError(s.t, err)
	s.t.Cleanup(func() { _ = tx.Rollback(context.Background()) })
	_, err = tx.Exec(s.t.Context(), `SET LOCAL application_name = 'psql'; `+sql)
	require.NoError(s.t, err)
	return tx
}

// submit returns where the result of a completed message in the key's lane will be.
func (s *store) submit(lease *Lease, key, id string, offset int64) <-chan error {
	in := incoming(id, 1, offset)
	in.Record.Value = []byte("the same payload")
	in.Digest = s.DigestOf(id, in.Record.Value)
	admitted, err := s.Admit(s.t.Context(), []model.Incoming{in})
	require.NoError(s.t, err)
	o := &model.Outcome{Entry: &admitted.Entries[0], Status: contract.StatusCompleted, Lane: model.KeyLane([]byte(key))}
	result := make(chan error, 1)
	lease.Submit(o, func(err error) { result <- err })
	return result
}

func (s *store) await(result <-chan error) error {
	testenv.Eventually(s.t, "a write to end", func() bool { return len(result) > 0 })
	return <-result
}

func (s *store) awaitLock() journal.RowLock {
	var rows []LockedRow
	testenv.Eventually(s.t, "the lock to be found", func() bool {
		rows = s.LockedRows()
		return len(rows) == 1 && rows[0].Table != ""
	})
	return rows[0].RowLock
}

func inBackground(call func() error) <-chan error {
	result := make(chan error, 1)
	go func() { result <- call() }()
	return result
}

func TestALockedOutcomeBlocksItsLaneAndNoOther(t *testing.T) {
	for name, c := range map[string]struct {
		lock    string
		certain bool
		// queued adds a session that waits for the row before we do.
		queued bool
	}{
		"locked":         {lock: lockLog, certain: true},
		"behind another": {lock: lockLog, certain: true, queued: true},
		"in a savepoint": {lock: `SAVEPOINT s; ` + lockLog + `; RELEASE s`},
	} {
		t.Run(name, func(t *testing.T) {
			s := newStore(t)
			lease, _ := s.acquire(Partition{})
			require.NoError(t, s.await(s.submit(lease, "k", "m", 0)))
			tx := s.begin(c.lock)
			if c.queued {
				go func() { _, _ = s.owner.Pool.Exec(t.Context(), lockLog) }()
				testenv.Eventually(t, "the other session to wait", func() bool {
					return len(s.lines(`SELECT '' FROM pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock'`)) > 0
				})
			}

			locked := s.submit(lease, "k", "m", 1)
			next := s.submit(lease, "k", "next", 2)
			barrier := inBackground(lease.Barrier(model.KeyLane([]byte("k"))).Wait)
			for offset := int64(3); offset < 6; offset++ {
				require.NoError(t, s.await(s.submit(lease, "other", fmt.Sprint(offset), offset)))
			}
			require.NoError(t, s.await(inBackground(lease.Barrier(model.KeyLane([]byte("other"))).Wait)))
			require.Equal(t, journal.RowLock{
				ID: "m", Table: "bip_message_log", Certain: c.certain,
				PID: int32(tx.Conn().PgConn().PID()), User: tx.Conn().Config().User, Application: "psql",
			}, s.awaitLock())
			require.Zero(t, len(locked)+len(next)+len(barrier))
			require.NoError(t, s.Trouble())
			require.Equal(t, []string{"{[0,1),[3,6)}"}, s.lines(`SELECT range_agg(offsets)::text FROM waybill_progress`))

			require.NoError(t, tx.Rollback(t.Context()))
			require.NoError(t, s.await(barrier))
			require.Equal(t, 2, len(locked)+len(next))
			require.NoError(t, <-locked)
			require.NoError(t, <-next)
			_, inherited := s.acquire(Partition{})
			require.Equal(t, offsets.Set{{First: 0, End: 6}}, inherited.Journalled)
			testenv.Eventually(t, "the report to end", func() bool { return len(s.LockedRows()) == 0 })
		})
	}
}

func TestABlockedLaneEndsWithItsLeaseOrItsWriter(t *testing.T) {
	for want, end := range map[error]func(*store, *Lease){
		context.Canceled: func(s *store, lease *Lease) { lease.writer.Release(s.t.Context(), lease) },
		ErrClosed:        func(s *store, _ *Lease) { s.Close() },
	} {
		t.Run(want.Error(), func(t *testing.T) {
			s := newStore(t)
			lease, _ := s.acquire(Partition{})
			require.NoError(t, s.await(s.submit(lease, "k", "m", 0)))
			s.begin(lockLog)
			locked := s.submit(lease, "k", "m", 1)
			barrier := inBackground(lease.Barrier(model.KeyLane([]byte("k"))).Wait)
			s.awaitLock()
			end(s, lease)
			require.ErrorIs(t, s.await(locked), want)
			require.ErrorIs(t, s.await(barrier), want)
		})
	}
}

func TestAClaimThatIsNotCommittedIsAdmittedOnceItIs(t *testing.T) {
	s := newStore(t)
	tx := s.begin(`INSERT INTO waybill_message (message_id, integration, topic, kafka_partition, kafka_offset, value_is_null)
		VALUES ('taken', 'billing', 'other', 0, 0, false)`)
	var admitted Admission
	require.NoError(t, s.await(inBackground(func() (err error) {
		admitted, err = s.Admit(t.Context(), []model.Incoming{incoming("a", 1, 0), incoming("taken", 1, 1), incoming("z", 1, 2)})
		return err
	})))
	require.Equal(t, []string{"a", "z"}, s.lines(`SELECT message_id FROM waybill_message ORDER BY 1`))
	require.NoError(t, admitted.Entries[0].Locked)
	require.NoError(t, admitted.Entries[2].Locked)

	var entry model.Entry
	ended := inBackground(func() (err error) {
		entry, err = s.AdmitLocked(t.Context(), admitted.Entries[1])
		return err
	})
	require.Contains(t, s.awaitLock().String(),
		fmt.Sprintf(`"taken" in waybill_message is locked, probably by Postgres session %d `, tx.Conn().PgConn().PID()))
	require.NoError(t, tx.Commit(t.Context()))
	require.NoError(t, s.await(ended))
	require.Equal(t, model.ScopedID("orders", "taken"), entry.ID)
}
