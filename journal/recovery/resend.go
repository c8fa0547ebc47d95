package recovery

import (
	"context"
	"encoding/json"
	"slices"
	"strings"

	"github.com/google/uuid"
	"github.com/jackc/pgx/v5"

	"github.com/waybill-go/waybill/journal"
	"github.com/waybill-go/waybill/journal/internal/sqlbuild"
	"github.com/waybill-go/waybill/journal/model"
)

var (
	replayID       = sqlbuild.UUIDColumn("replay_id", func(r *model.Resend) uuid.UUID { return r.ReplayID })
	requestColumns = []sqlbuild.Column[*model.Resend]{
		replayID,
		sqlbuild.IDColumn(func(r *model.Resend) model.ID { return r.MessageID }),
		sqlbuild.IntColumn("attempt", func(r *model.Resend) int32 { return r.Attempt }),
		sqlbuild.TextColumn("requested_by", func(r *model.Resend) string { return r.RequestedBy }),
		sqlbuild.TextColumn("reason", func(r *model.Resend) string { return r.Reason }),
		sqlbuild.TextColumn("redo_steps", func(r *model.Resend) string {
			list, _ := json.Marshal(append([]string{}, r.RedoSteps...)) // strings always encode
			return string(list)
		}),
		sqlbuild.TextColumn("topic", func(r *model.Resend) string { return r.Topic }),
		sqlbuild.BytesColumn("correction", func(r *model.Resend) []byte { return r.Correction }),
	}
	endColumns = []sqlbuild.Column[*model.Resend]{
		replayID,
		sqlbuild.TextColumn("status", func(r *model.Resend) string { return string(r.Status) }),
		sqlbuild.TextColumn("error", func(r *model.Resend) string { return r.Error }),
	}
)

// RequestResends writes REQUESTED rows. Their time is the database's, because
// the runtime compares it with the ledger's to redo a step only once.
func RequestResends(c *journal.Change, resends []*model.Resend) error {
	if len(resends) == 0 {
		return nil
	}
	s := sqlbuild.New()
	s.With("given", `SELECT * FROM %s`, sqlbuild.Table(s, resends, requestColumns))
	if c.Features.Operations {
		s.With("kept", `
			INSERT INTO waybill_correction (replay_id, message_id, payload)
			SELECT replay_id, message_id, correction FROM given WHERE correction IS NOT NULL`)
	}
	return c.Run(s, `
		INSERT INTO bip_message_replay_audit
			(replay_id, message_id, integration, replay_attempt, requested_by, reason, redo_steps, target_topic, status, requested_at)
		SELECT replay_id, message_id, `+s.Text(c.Integration)+`, attempt, nullif(requested_by, ''), nullif(reason, ''),
			redo_steps::jsonb, topic, 'REQUESTED', clock_timestamp()
		FROM given`)
}

// IsClosedToResend reports the refusal of a platform's recovery triggers (DB-7).
func IsClosedToResend(err error) bool {
	return strings.Contains(journal.ServerError(err).Message, "RECOVERY_SOURCE_CLOSED_OR_REMOVED")
}

// SupersedeResends fails the audit rows with [model.SupersededResend], so that their
// records do not run.
func SupersedeResends(c *journal.Change, resends []*model.Resend) error {
	if len(resends) == 0 {
		return nil
	}
	s := givenResends(resends, c.Features.Operations)
	return c.Run(s, `
		UPDATE bip_message_replay_audit t SET status = 'FAILED', error = `+s.Text(model.SupersededResend)+` WHERE `+givenWhere("true"))
}

// EndResends gives rows that are still REQUESTED their Status and Error.
func EndResends(ctx context.Context, db *journal.DB, resends []*model.Resend) error {
	if len(resends) == 0 {
		return nil
	}
	s := givenResends(resends, db.Features().Operations)
	s.With("failed", `
		UPDATE bip_message_replay_audit t SET status = 'FAILED', error = given.error
		FROM given WHERE t.replay_id = given.replay_id AND %s`, givenWhere(`status = 'FAILED'`)+stillRequested)
	_, err := db.Run(ctx, s, `
		UPDATE bip_message_replay_audit t SET status = 'PUBLISHED', published_at = now() WHERE `+givenWhere(`status = 'PUBLISHED'`)+stillRequested)
	return err
}

// stillRequested tests the status in a form that no index serves.
const stillRequested = ` AND CASE t.status WHEN 'REQUESTED' THEN true END`

// givenWhere picks the audit rows of those rows of "given" that meet the condition.
func givenWhere(condition string) string {
	return `t.replay_id = ANY(ARRAY(SELECT replay_id FROM given WHERE ` + condition + `))`
}

// givenResends starts a statement that ends resends, and so drops their corrections.
func givenResends(resends []*model.Resend, keepsCorrections bool) *sqlbuild.Statement {
	s := sqlbuild.New()
	s.With("given", `SELECT * FROM %s`, sqlbuild.Table(s, resends, endColumns))
	if keepsCorrections && slices.ContainsFunc(resends, func(r *model.Resend) bool { return r.PayloadSHA256 != "" }) {
		s.With("dropped", `DELETE FROM waybill_correction WHERE replay_id IN (SELECT replay_id FROM given)`)
	}
	return s
}

// ReadResend reads one audit row with its correction, and says whether the
// attempt that it asked for is journalled.
func ReadResend(ctx context.Context, db *journal.DB, id uuid.UUID) (r model.Resend, journalled bool, err error) {
	err = db.KeyedBatch(ctx, func(b *pgx.Batch) {
		sqlbuild.ScanRow(b.Queue(`
			SELECT `+sqlbuild.ResendColumns+`,
				EXISTS (SELECT FROM bip_message_attempt t WHERE (t.message_id, t.attempt) = (r.message_id, r.replay_attempt))
			FROM `+sqlbuild.ResendRows(db.Features().Operations)+` WHERE replay_id = $1`, id), append(sqlbuild.ResendFields(&r), &journalled)...)
		if db.Features().Operations {
			sqlbuild.ScanRow(b.Queue(`SELECT payload FROM waybill_correction WHERE replay_id = $1`, id), &r.Correction)
		}
	})
	return r, journalled, err
}

// RequestedResends lists the REQUESTED rows in the next page of a walk over
// an integration's audit rows, oldest first.
func RequestedResends(ctx context.Context, db *journal.DB, integration string, w journal.Walk) (ids []uuid.UUID, next journal.Walk, err error) {
	next, err = db.AdvanceWalk(ctx, "bip_message_replay_audit", "requested_at", integration, w)
	if err != nil || next.After.Equal(w.After) {
		return nil, next, err
	}
	var id uuid.UUID
	err = db.KeyedBatch(ctx, func(b *pgx.Batch) {
		sqlbuild.ScanRows(b.Queue(`
			SELECT replay_id FROM bip_message_replay_audit
			WHERE integration = $1 AND requested_at > $2 AND requested_at <= $3 AND status = 'REQUESTED'
			ORDER BY requested_at`, integration, w.After, next.After),
			func() { ids = append(ids, id) }, &id)
	})
	return ids, next, err
}
