package query

import (
	"context"

	"github.com/jackc/pgx/v5"

	"github.com/waybill-go/waybill/api"
	"github.com/waybill-go/waybill/journal"
	"github.com/waybill-go/waybill/journal/internal/sqlbuild"
)

const actionFields = `action_id, acted_at, integration, action, coalesce(message_id, ''), coalesce(attempt, 0), coalesce(job_id, 0),
	identity, coalesce(requested_by, ''), coalesce(reason, '')`

func actionDest(a *api.Action) []any {
	return []any{&a.ID, &a.At, &a.Integration, &a.Action, &a.MessageID, &a.Attempt, &a.JobID, &a.Identity, &a.RequestedBy, &a.Reason}
}

// auditWindow is how many entries a page looks through.
const auditWindow = 20000

// ReadAudit returns up to limit entries below the id before, or the newest for 0.
// next is where to go on, or 0 at the end. Nil integrations stand for all.
func ReadAudit(ctx context.Context, db *journal.DB, integrations []string, f api.AuditFilter, before int64, limit int) (actions []api.Action, next int64, err error) {
	source := sqlbuild.ListedAction
	switch {
	case f.MessageID != "":
		source = `message_id = ANY(ARRAY(` + byID("message").Query + `))`
	case f.JobID != 0:
		source = `job_id = @job`
	}
	args := pgx.NamedArgs{
		"integrations": integrations, "message": f.MessageID, "job": f.JobID, "action": f.Action, "identity": f.Identity,
		"before": before, "windowSize": auditWindow, "limit": limit + 1,
	}
	if len(integrations) == 1 { // ANY would not get the index's order
		source += ` AND integration = @integration`
		args["integration"] = integrations[0]
	} else if integrations != nil {
		source += ` AND integration = ANY(@integrations)`
	}
	window := ` FROM waybill_action WHERE ` + source + ` AND (@before::bigint = 0 OR action_id < @before) ORDER BY action_id DESC`
	actions = []api.Action{}
	var a api.Action
	err = db.KeyedBatch(ctx, func(b *pgx.Batch) {
		sqlbuild.ScanRows(b.Queue(`
			SELECT `+actionFields+` FROM (SELECT *`+window+` LIMIT @windowSize) a
			WHERE @action IN ('', action) AND @identity IN ('', identity) AND (@job::bigint = 0 OR job_id = @job)
			ORDER BY action_id DESC LIMIT @limit`, args), func() { actions = append(actions, a) }, actionDest(&a)...)
		sqlbuild.ScanRow(b.Queue(`SELECT action_id`+window+` OFFSET @windowSize - 1 LIMIT 1`, args), &next)
	})
	if len(actions) > limit {
		actions = actions[:limit]
		next = actions[limit-1].ID
	}
	return actions, next, err
}
