package recovery

import (
	"context"

	"github.com/jackc/pgx/v5"

	"github.com/waybill-go/waybill/contract"
	"github.com/waybill-go/waybill/journal"
	"github.com/waybill-go/waybill/journal/internal/sqlbuild"
	"github.com/waybill-go/waybill/journal/model"
)

// Prior is what is known under the id of a record that is about to be published.
type Prior struct {
	// JournalID is empty if the integration has neither journalled nor admitted the id.
	JournalID model.ID
	// Logged is false while it is only admitted.
	Logged, Erased bool
	// Corrected means that an operator has resent it with a payload.
	Corrected bool
	// Payload is that of the first attempt, or nil if it is not stored.
	Payload []byte
	// Digest is that of the latest audited publish of the id, if any.
	Digest string
}

// ReadPrior looks a producer's id up for the integration.
func ReadPrior(ctx context.Context, db *journal.DB, integration, id string) (p Prior, err error) {
	const own = ` WHERE message_id IN ($2, $3) AND integration || '' = $1`
	err = db.KeyedBatch(ctx, func(b *pgx.Batch) {
		sqlbuild.ScanRow(b.Queue(`
			SELECT known.message_id, logged, EXISTS (SELECT FROM waybill_message`+own+` AND erased_at IS NOT NULL),
				EXISTS (SELECT FROM waybill_action`+own+` AND action = 'resend' AND payload_sha256 IS NOT NULL),
				(SELECT payload_bytes FROM bip_message_attempt a
					WHERE (a.message_id, a.attempt) = (known.message_id, 1) AND a.integration || '' = $1),
				coalesce((SELECT payload_sha256 FROM waybill_action`+own+` AND action IN ('publish', 'publish-correction')
					ORDER BY action_id + 0 DESC LIMIT 1), '')
			FROM (SELECT message_id, true AS logged FROM bip_message_log`+own+`
				UNION ALL SELECT message_id, false FROM waybill_message`+own+`) known
			ORDER BY logged DESC, known.message_id = $2 DESC LIMIT 1`, integration, id, contract.ScopedID(integration, id)),
			&p.JournalID, &p.Logged, &p.Erased, &p.Corrected, &p.Payload, &p.Digest)
	})
	return p, err
}
