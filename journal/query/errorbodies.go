package query

import (
	"context"
	"slices"

	"github.com/jackc/pgx/v5"

	"github.com/waybill-go/waybill/api"
	"github.com/waybill-go/waybill/contract"
	"github.com/waybill-go/waybill/journal"
	"github.com/waybill-go/waybill/journal/internal/sqlbuild"
	"github.com/waybill-go/waybill/journal/model"
)

// keptErrorBodies selects the latest error bodies of the message $1 in the integration $2. As
// with a payload, one that has expired is still shown while its message waits.
const keptErrorBodies = ` FROM waybill_error_body t WHERE message_id = $1 AND integration = $2
	AND (expires_at > now() OR EXISTS (SELECT FROM waybill_waiting w WHERE w.message_id = $1 OFFSET 0))
	AND NOT EXISTS (SELECT FROM bip_message_log l WHERE l.message_id = $1 AND l.payload_deleted_at IS NOT NULL OFFSET 0)
	AND ` + notErased + ` ORDER BY occurred_at DESC LIMIT 200`

// ReadErrorBodies returns a message's error bodies, oldest first.
func ReadErrorBodies(ctx context.Context, db *journal.DB, integration string, id model.ID) ([]api.ErrorBody, error) {
	bodies := []api.ErrorBody{}
	var row api.ErrorBody
	var stored []byte
	add := func() {
		body := row
		if contract.IsSealed(stored) {
			body.Encrypted = stored
		} else {
			body.Text = string(stored)
		}
		bodies = append(bodies, body)
	}
	err := db.KeyedBatch(ctx, func(b *pgx.Batch) {
		sqlbuild.ScanRows(b.Queue(`SELECT attempt, step_id, occurred_at, status_code, cut, body`+keptErrorBodies, id, integration),
			add, &row.Attempt, &row.Step, &row.OccurredAt, &row.StatusCode, &row.Cut, &stored)
	})
	slices.Reverse(bodies)
	return bodies, err
}

// markErrorBodies must be queued after the attempts, whose steps it marks.
func markErrorBodies(b *pgx.Batch, integration string, id model.ID, d *api.MessageDetail) {
	var body api.ErrorBody
	mark := func() {
		for _, event := range d.Timeline {
			if a := event.Attempt; a != nil {
				for i, step := range a.Steps {
					a.Steps[i].HasErrorBody = step.HasErrorBody || body.IsOf(a.Number, step)
				}
			}
		}
	}
	sqlbuild.ScanRows(b.Queue(`SELECT attempt, step_id, occurred_at`+keptErrorBodies, id, integration), mark, &body.Attempt, &body.Step, &body.OccurredAt)
}
