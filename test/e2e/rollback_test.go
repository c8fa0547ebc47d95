package e2e_test

import (
	"strconv"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/require"

	"github.com/waybill-go/waybill/contract"
	"github.com/waybill-go/waybill/migrations"
)

// snapshot copies the store, and returns what puts the copy in its place, as a
// failover to a standby that stopped here would.
func (w *world) snapshot() (failOver func()) {
	tables := query(w, pgx.RowTo[string], `SELECT tablename FROM pg_tables WHERE schemaname = current_schema()`)
	save, restore := `SET TRANSACTION ISOLATION LEVEL REPEATABLE READ; CREATE SCHEMA standby;`, `SET LOCAL session_replication_role = replica;`
	for _, table := range tables {
		save += `CREATE TABLE standby.` + table + ` AS TABLE ` + table + `;`
		restore += `DELETE FROM ` + table + `; INSERT INTO ` + table + ` OVERRIDING SYSTEM VALUE TABLE standby.` + table + `;`
	}
	w.exec(save)
	return func() {
		w.eventually("the failover", func() bool { // it can lose a deadlock with a replica
			_, err := w.db.Pool.Exec(w.t.Context(), restore)
			return err == nil
		})
	}
}

func TestWhatTheStoreLostIsReadAgain(t *testing.T) {
	t.Parallel()
	for _, running := range []bool{true, false} {
		t.Run("running="+strconv.FormatBool(running), func(t *testing.T) {
			w := newWorld(t, layout{partitions: 2})
			w.config.OnFailure = "hold-key"
			var c calls
			r := w.start(c.of(refusing("first")))
			w.produceTo(0, record("k0", "early"), record("k0", "first"))
			w.produceTo(1, record("other", "untouched"))
			w.waitCaughtUp()
			failOver := w.snapshot()
			parked := series(20, 1)
			w.produceTo(0, parked...)
			w.waitCaughtUp()
			if !running {
				r.stop()
			}
			failOver()
			if !running {
				r = w.start(c.of(refusing("first")))
			}

			r.waitLog("the journal has lost writes")
			w.produceTo(0, record("k0", "last"))
			w.waitCount(contract.StatusReceived, len(parked)+1)
			require.EqualValues(t, 1, r.metric("waybill_store_rollbacks_total"))
			r.resend("first", "")
			w.waitStatus("last", 1, contract.StatusCompleted)
			want := []string{"early", "first", "first"}
			for _, r := range parked {
				want = append(want, string(r.Value))
			}
			require.Equal(t, append(want, "last"), c.ids("k0"))
			require.Equal(t, 1, c.count("untouched"))
		})
	}
}

func TestAReplicaFromBeforeTheMigrationRespectsHeldKeys(t *testing.T) {
	w := newWorld(t, layout{contractOnly: true, partitions: 2})
	var c calls
	before := w.start(c.of(refusing("a1", "b1")))
	w.migrate(migrations.Options{})
	w.role = w.db.Restricted(t)
	w.exec(`GRANT ` + w.roleName() + ` TO ` + scalar[string](w, `SELECT substring($1 from '//([^:]+):')`, string(w.config.Postgres.ConnectionString)))
	w.config.OnFailure = "hold-key"
	after := w.start(c.of(refusing("a1", "b1")))
	w.waitMembers(2)
	after.waitLog("partition assigned")
	w.produceTo(0, record("a", "a1"))
	w.produceTo(1, record("b", "b1"))
	w.waitCount(contract.StatusDLQ, 2)
	held := scalar[string](w, `SELECT left(message_id, 1) FROM waybill_waiting`)
	after.stop()

	w.produceTo(int32(held[0]-'a'), record(held, "behind"))
	w.waitStatus("behind", 1, contract.StatusReceived)
	before.resend(held+"1", "")
	w.waitStatus("behind", 1, contract.StatusCompleted)
	require.Equal(t, []string{held + "1", held + "1", "behind"}, c.ids(held))
}

func TestAWaitingRecordIsCheckedWhenItIsReadAgain(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		change string
		want   []string
	}{
		"its offset was used again": {`UPDATE waybill_waiting SET kafka_offset = 2 WHERE message_id = 'second'`, []string{"first", "other"}},
		"topics had no ids": {
			`UPDATE waybill_waiting SET topic_id = '00000000-0000-0000-0000-000000000000';
			UPDATE waybill_partition SET topic_id = '00000000-0000-0000-0000-000000000000'`, []string{"first", "other", "second"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, layout{})
			w.config.OnFailure, w.config.PayloadMode, w.config.Concurrency = "hold-key", "metadata-only", 1
			var seen calls
			r := w.start(seen.of(refusing("first")))
			w.produce(record("k", "first"), record("k", "second"), record("x", "other"))
			w.waitCaughtUp()
			r.stop()
			w.exec(c.change)

			w.start(seen.of(succeed)).operate("messages/first/skip", "")
			w.waitNothingParked()
			require.Equal(t, c.want, seen.ids())
			require.Equal(t, len(c.want) == 3, w.logRow("second").Status == contract.StatusCompleted)
		})
	}
}

func TestAResendThatTheStoreLostDoesNotRemoveAnother(t *testing.T) {
	w := newWorld(t, layout{foreign: true})
	r := w.start(refuseFirstAttempt)
	w.produce(record("a", "a"), record("b", "b"))
	w.waitCaughtUp()
	r.pause()
	failOver := w.snapshot()
	r.resend("a", "")
	r.waitMetric(admittedSeries, 3)
	failOver()
	w.exec(`ALTER TABLE waybill_inbox ALTER seq RESTART`)
	r.resend("b", "")
	r.resume()
	w.waitCount(contract.StatusCompleted, 2)
}
