package recovery

import (
	"context"
	"time"

	"github.com/google/uuid"

	"github.com/waybill-go/waybill/journal"
	"github.com/waybill-go/waybill/journal/internal/sqlbuild"
	"github.com/waybill-go/waybill/journal/model"
)

// Queued is a resend for the inbox. Its record's position has the partition that is
// to run it, and the offset of the record that it repeats, or -1. It has that record's
// timestamp if it was read from Kafka, and otherwise none.
type Queued struct {
	ReplayID uuid.UUID
	model.Stored
	// Size is that of the whole record.
	Size int
	// Single means that it is not a job's.
	Single bool
}

var queuedColumns = []sqlbuild.Column[Queued]{
	sqlbuild.UUIDColumn("replay_id", func(q Queued) uuid.UUID { return q.ReplayID }),
	sqlbuild.IntColumn("kafka_partition", func(q Queued) int32 { return q.Record.Partition }),
	sqlbuild.IntColumn("kafka_offset", func(q Queued) int64 { return q.Record.Offset }),
	sqlbuild.TimeColumn("record_timestamp", func(q Queued) time.Time { return q.Record.Timestamp }),
	sqlbuild.IntColumn("record_size", func(q Queued) int { return q.Size }),
	sqlbuild.BoolColumn("single", func(q Queued) bool { return q.Single }),
	sqlbuild.BoolColumn("by_position", func(q Queued) bool { return q.ByPosition }),
	sqlbuild.BoolColumn("lacks_headers", func(q Queued) bool { return q.LacksHeaders }),
	sqlbuild.BytesColumn("record_key", func(q Queued) []byte { return q.Record.Key }),
	sqlbuild.BytesColumn("headers", func(q Queued) []byte { return sqlbuild.EncodeHeaders(q.Record.Headers) }),
	sqlbuild.BytesColumn("record_value", func(q Queued) []byte { return q.Record.Value }),
}

// QueueResends puts those resends into the inbox that are still REQUESTED, in the
// order given, and makes them PUBLISHED. A repeat therefore adds nothing.
func QueueResends(ctx context.Context, db *journal.DB, resends []Queued) error {
	const columns = `single, kafka_partition, kafka_offset, record_timestamp, record_size,
		by_position, lacks_headers, record_key, headers, record_value`
	s := sqlbuild.New()
	s.With("given", `SELECT *, row_number() OVER () AS n FROM %s`, sqlbuild.Table(s, resends, queuedColumns))
	s.With("published", `
		UPDATE bip_message_replay_audit t SET status = 'PUBLISHED', published_at = now() WHERE %s
		RETURNING replay_id, integration, target_topic, message_id, replay_attempt`, givenWhere("true")+stillRequested)
	_, err := db.Run(ctx, s, `
		INSERT INTO waybill_inbox (integration, topic, message_id, attempt, `+columns+`)
		SELECT integration, target_topic, message_id, replay_attempt, `+columns+` FROM given JOIN published USING (replay_id) ORDER BY n`)
	return err
}
