package journal

import (
	"cmp"
	"context"
	"time"

	"github.com/google/uuid"
	"github.com/jackc/pgx/v5"
)

// Change is an operator's transaction on one integration: it locks messages,
// reads them, and writes what the caller decides, with its audit.
type Change struct {
	ctx         context.Context
	tx          pgx.Tx
	integration string
	ownTables   bool
}

// Change runs work as one transaction. After a deadlock it runs work again, so
// work must start from nothing each time. It must not wait for anything but the
// store.
func (db *DB) Change(ctx context.Context, integration string, work func(*Change) error) error {
	const deadlock, tries = "40P01", 3
	for try := 1; ; try++ {
		err := db.transaction(ctx, func(ctx context.Context, tx pgx.Tx) error {
			return work(&Change{ctx: ctx, tx: tx, integration: integration, ownTables: db.OwnTables()})
		})
		if serverError(err).Code != deadlock || try == tries {
			return err
		}
	}
}

// batch sends statements that find all their rows by an index.
func (c *Change) batch(queue func(*pgx.Batch)) error {
	var b pgx.Batch
	b.Queue(`SET LOCAL enable_seqscan = off`)
	queue(&b)
	return c.tx.SendBatch(c.ctx, &b).Close()
}

// run executes the statement, ending in the given write, and gives it up.
func (c *Change) run(s *statement, write string) error {
	defer statements.Put(s)
	_, err := c.tx.Conn().PgConn().
		ExecParams(c.ctx, s.sql(write), s.values(), s.oids, []int16{pgx.BinaryFormatCode}, nil).Close()
	return err
}

// ActionKind names a change in waybill_action.
type ActionKind string

// The changes that operators and outside jobs make.
const (
	ActionResend            ActionKind = "resend"
	ActionSupersede         ActionKind = "supersede"
	ActionSkip              ActionKind = "skip"
	ActionRelease           ActionKind = "release"
	ActionCompleteHandoff   ActionKind = "complete-handoff"
	ActionFailHandoff       ActionKind = "fail-handoff"
	ActionPause             ActionKind = "pause"
	ActionResume            ActionKind = "resume"
	ActionRetryNow          ActionKind = "retry-now"
	ActionComment           ActionKind = "comment"
	ActionErase             ActionKind = "erase"
	ActionBulkResend        ActionKind = "bulk-resend"
	ActionBulkSkip          ActionKind = "bulk-skip"
	ActionPublish           ActionKind = "publish"
	ActionPublishCorrection ActionKind = "publish-correction"
	ActionPublishFailed     ActionKind = "publish-failed"
	ActionCancelJob         ActionKind = "cancel-job"
)

// Action is a row of waybill_action. Zero values are stored as NULL.
type Action struct {
	Kind      ActionKind
	MessageID string
	Attempt   int32
	ReplayID  uuid.UUID
	JobID     int64
	// Identity was authenticated; RequestedBy was only claimed.
	Identity, RequestedBy, Reason string
	// A publish has only the PayloadSHA256 of these.
	ResendDetail
}

var actionColumns = []column[Action]{
	textColumn("action", func(a Action) string { return string(a.Kind) }),
	textColumn("message_id", func(a Action) string { return a.MessageID }),
	intColumn("attempt", func(a Action) int32 { return a.Attempt }),
	uuidColumn("replay_id", func(a Action) uuid.UUID { return a.ReplayID }),
	intColumn("job_id", func(a Action) int64 { return a.JobID }),
	textColumn("identity", func(a Action) string { return a.Identity }),
	textColumn("requested_by", func(a Action) string { return a.RequestedBy }),
	textColumn("reason", func(a Action) string { return a.Reason }),
	textColumn("payload_sha256", func(a Action) string { return a.PayloadSHA256 }),
	boolColumn("through_journal", func(a Action) bool { return a.ThroughJournal }),
	boolColumn("new_payload", func(a Action) bool { return a.NewPayload }),
	boolColumn("new_request", func(a Action) bool { return a.NewRequest }),
	boolColumn("unless_overtaken", func(a Action) bool { return a.UnlessOvertaken }),
	timeColumn("payload_since", func(a Action) time.Time { return *cmp.Or(a.PayloadSince, &time.Time{}) }),
	textColumn("lost_headers", func(a Action) string { return namesJSON(a.LostHeaders) }),
}

// Audit records the actions. On the contract's tables alone there is nowhere to
// record them, and a resend's own audit row has to do.
func (c *Change) Audit(actions []Action) error {
	if !c.ownTables || len(actions) == 0 {
		return nil
	}
	s := newStatement()
	s.with("given", `SELECT * FROM %s`, table(s, actions, actionColumns))
	return c.run(s, `
		INSERT INTO waybill_action (integration, action, message_id, attempt, replay_id, identity, requested_by, reason, payload_sha256, job_id,
			through_journal, new_payload, new_request, unless_overtaken, payload_since, lost_headers)
		SELECT `+s.text(c.integration)+`, action, nullif(message_id, ''), nullif(attempt, 0), nullif(replay_id, '`+uuid.Nil.String()+`'),
			identity, nullif(requested_by, ''), nullif(reason, ''), nullif(payload_sha256, ''), nullif(job_id, 0),
			through_journal, new_payload, new_request, unless_overtaken, payload_since, nullif(lost_headers, '')::jsonb
		FROM given`)
}
