package journal

import (
	"context"
	"encoding/json"
	"slices"
	"strings"
	"time"

	"github.com/google/uuid"
	"github.com/jackc/pgx/v5"

	"github.com/waybill-go/waybill/api"
	"github.com/waybill-go/waybill/contract"
)

// Resend is a row of bip_message_replay_audit (RSD-10). NULL reads as "".
type Resend struct {
	ReplayID            uuid.UUID
	MessageID           string
	Attempt             int32
	RequestedBy, Reason string
	RedoSteps           []string
	Topic               string
	Status              contract.ResendStatus
	Error               string
	// Withdrawn means that it is FAILED, and its record does not run even if it arrives.
	Withdrawn   bool
	RequestedAt time.Time
	ResendDetail
	// Correction is the corrected payload, where it may be stored until it is
	// published.
	Correction []byte
}

// ResendDetail is what a resend's [Action] keeps, since the contract's row cannot.
type ResendDetail struct {
	// PayloadSHA256 is set when the operator gave a payload.
	PayloadSHA256  string
	ThroughJournal bool
	// NewPayload gives all steps new idempotency keys, and NewRequest those that are redone.
	NewPayload, NewRequest bool
	UnlessOvertaken        bool
	// PayloadSince, if set, is from when on a step that another attempt delivers has had the wrong payload.
	PayloadSince *time.Time
	LostHeaders  []string
}

// Way says how the resend reaches its integration.
func (d ResendDetail) Way() api.Way {
	if d.ThroughJournal {
		return api.ThroughJournal
	}
	return api.ThroughKafka
}

// resendRows gives a FROM item of audit rows r, each with its action a. That is a
// row of NULLs for another adapter's resend, and on the contract's tables alone.
func resendRows(ownTables bool) string {
	action := `
		SELECT NULL::text AS payload_sha256, false AS through_journal, false AS new_payload, false AS new_request,
			false AS unless_overtaken, NULL::timestamptz AS payload_since, NULL::timestamptz AS started_at, NULL::jsonb AS lost_headers`
	if ownTables {
		action = `
			SELECT payload_sha256, through_journal, new_payload, new_request, unless_overtaken, payload_since, started_at, lost_headers,
				identity, job_id
			FROM waybill_action WHERE message_id = r.message_id AND replay_id = r.replay_id AND action = 'resend' LIMIT 1`
	}
	return `bip_message_replay_audit r LEFT JOIN LATERAL (` + action + `) a ON true`
}

const (
	redoList = `ARRAY(SELECT coalesce(step, '') FROM jsonb_array_elements_text(
		CASE jsonb_typeof(redo_steps) WHEN 'array' THEN redo_steps END) step)`
	resendColumns = `replay_id, message_id, replay_attempt, coalesce(requested_by, ''), coalesce(reason, ''), ` + redoList + `,
		target_topic, status, coalesce(error, ''), status = 'FAILED' AND ` + isWithdrawal + ` IS TRUE, requested_at,
		coalesce(a.payload_sha256, ''), a.through_journal IS TRUE, a.new_payload IS TRUE, a.new_request IS TRUE,
		a.unless_overtaken IS TRUE, a.payload_since, nullif(ARRAY(SELECT jsonb_array_elements_text(a.lost_headers)), '{}')`
)

func (r *Resend) fields() []any {
	return []any{
		(*[16]byte)(&r.ReplayID), &r.MessageID, &r.Attempt, &r.RequestedBy, &r.Reason, &r.RedoSteps, &r.Topic, &r.Status,
		masked(&r.Error), &r.Withdrawn, &r.RequestedAt, &r.PayloadSHA256, &r.ThroughJournal, &r.NewPayload, &r.NewRequest,
		&r.UnlessOvertaken, &r.PayloadSince, &r.LostHeaders,
	}
}

var (
	replayID       = uuidColumn("replay_id", func(r *Resend) uuid.UUID { return r.ReplayID })
	requestColumns = []column[*Resend]{
		replayID,
		textColumn("message_id", func(r *Resend) string { return r.MessageID }),
		intColumn("attempt", func(r *Resend) int32 { return r.Attempt }),
		textColumn("requested_by", func(r *Resend) string { return r.RequestedBy }),
		textColumn("reason", func(r *Resend) string { return r.Reason }),
		textColumn("redo_steps", func(r *Resend) string {
			list, _ := json.Marshal(append([]string{}, r.RedoSteps...)) // strings always encode
			return string(list)
		}),
		textColumn("topic", func(r *Resend) string { return r.Topic }),
		bytesColumn("correction", func(r *Resend) []byte { return r.Correction }),
	}
	endColumns = []column[*Resend]{
		replayID,
		textColumn("status", func(r *Resend) string { return string(r.Status) }),
		textColumn("error", func(r *Resend) string { return r.Error }),
	}
)

// RequestResends writes REQUESTED rows. Their time is the database's, because
// the runtime compares it with the ledger's to redo a step only once.
func (c *Change) RequestResends(resends []*Resend) error {
	if len(resends) == 0 {
		return nil
	}
	s := newStatement()
	s.with("given", `SELECT * FROM %s`, table(s, resends, requestColumns))
	if c.ownTables {
		s.with("kept", `
			INSERT INTO waybill_correction (replay_id, message_id, payload)
			SELECT replay_id, message_id, correction FROM given WHERE correction IS NOT NULL`)
	}
	return c.run(s, `
		INSERT INTO bip_message_replay_audit
			(replay_id, message_id, integration, replay_attempt, requested_by, reason, redo_steps, target_topic, status, requested_at)
		SELECT replay_id, message_id, `+s.text(c.integration)+`, attempt, nullif(requested_by, ''), nullif(reason, ''),
			redo_steps::jsonb, topic, 'REQUESTED', clock_timestamp()
		FROM given`)
}

// IsClosedToResend reports the refusal of a platform's recovery triggers (DB-7).
func IsClosedToResend(err error) bool {
	return strings.Contains(serverError(err).Message, "RECOVERY_SOURCE_CLOSED_OR_REMOVED")
}

// SupersedeResends fails the audit rows with [SupersededResend], so that their
// records do not run.
func (c *Change) SupersedeResends(resends []*Resend) error {
	if len(resends) == 0 {
		return nil
	}
	s := givenResends(resends, c.ownTables)
	return c.run(s, `
		UPDATE bip_message_replay_audit t SET status = 'FAILED', error = `+s.text(SupersededResend)+` WHERE `+givenWhere("true"))
}

// EndResends gives rows that are still REQUESTED their Status and Error.
func (db *DB) EndResends(ctx context.Context, resends []*Resend) error {
	if len(resends) == 0 {
		return nil
	}
	s := givenResends(resends, db.OwnTables())
	s.with("failed", `
		UPDATE bip_message_replay_audit t SET status = 'FAILED', error = given.error
		FROM given WHERE t.replay_id = given.replay_id AND %s`, givenWhere(`status = 'FAILED'`)+stillRequested)
	_, err := db.run(ctx, s, `
		UPDATE bip_message_replay_audit t SET status = 'PUBLISHED', published_at = now() WHERE `+givenWhere(`status = 'PUBLISHED'`)+stillRequested)
	return err
}

const stillRequested = ` AND CASE t.status WHEN 'REQUESTED' THEN true END`

// givenWhere picks audit rows by their index. The table grows faster than its
// statistics in a bulk job, and a plain join would read all of it for each batch.
func givenWhere(condition string) string {
	return `t.replay_id = ANY(ARRAY(SELECT replay_id FROM given WHERE ` + condition + `))`
}

// givenResends starts a statement that ends resends, and so drops their corrections.
func givenResends(resends []*Resend, ownTables bool) *statement {
	s := newStatement()
	s.with("given", `SELECT * FROM %s`, table(s, resends, endColumns))
	if ownTables && slices.ContainsFunc(resends, func(r *Resend) bool { return r.PayloadSHA256 != "" }) {
		s.with("dropped", `DELETE FROM waybill_correction WHERE replay_id IN (SELECT replay_id FROM given)`)
	}
	return s
}

// ReadResend reads one audit row with its correction, and says whether the
// attempt that it asked for is journalled.
func (db *DB) ReadResend(ctx context.Context, id uuid.UUID) (r Resend, journalled bool, err error) {
	err = db.keyedBatch(ctx, func(b *pgx.Batch) {
		scanRow(b.Queue(`
			SELECT `+resendColumns+`,
				EXISTS (SELECT FROM bip_message_attempt t WHERE (t.message_id, t.attempt) = (r.message_id, r.replay_attempt))
			FROM `+resendRows(db.OwnTables())+` WHERE replay_id = $1`, id), append(r.fields(), &journalled)...)
		if db.OwnTables() {
			scanRow(b.Queue(`SELECT payload FROM waybill_correction WHERE replay_id = $1`, id), &r.Correction)
		}
	})
	return r, journalled, err
}

// RequestedResends lists the REQUESTED rows in the next stretch of a walk over
// an integration's audit rows, oldest first.
func (db *DB) RequestedResends(ctx context.Context, integration string, w Walk) (ids []uuid.UUID, next Walk, err error) {
	next, err = db.stride(ctx, "bip_message_replay_audit", "requested_at", integration, w)
	if err != nil || next.After.Equal(w.After) {
		return nil, next, err
	}
	var id uuid.UUID
	err = db.keyedBatch(ctx, func(b *pgx.Batch) {
		scanRows(b.Queue(`
			SELECT replay_id FROM bip_message_replay_audit
			WHERE integration = $1 AND requested_at > $2 AND requested_at <= $3 AND status = 'REQUESTED'
			ORDER BY requested_at`, integration, w.After, next.After),
			func() { ids = append(ids, id) }, &id)
	})
	return ids, next, err
}
