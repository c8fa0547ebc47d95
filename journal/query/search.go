package query

import (
	"context"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/waybill-go/waybill/api"
	"github.com/waybill-go/waybill/journal"
	"github.com/waybill-go/waybill/journal/internal/sqlbuild"
	"github.com/waybill-go/waybill/journal/model"
)

const (
	// searchBudget is how long a page goes on to further rows.
	searchBudget = 80 * time.Millisecond
	// maxChunk is how many rows a search tests at a time.
	maxChunk = 1500
	// maxLookedUp is how many rows of one key are still quick to sort. A key with
	// more is so common that a scan in time order finds it soon.
	maxLookedUp = 5000
)

// SearchCursor is a place in a search. Its zero value is the start.
type SearchCursor struct {
	At time.Time
	ID model.ID
}

// Found is a page of a search.
type Found struct {
	Messages []api.Message
	// Next is nil on the last page.
	Next *SearchCursor
	// Current is false if the candidates came from the counts, and those are behind the log.
	Current bool
	// fromCounts means that the candidates came from waybill_failure, which package counts keeps.
	fromCounts bool
}

// Search returns up to limit matches after the cursor, newest first. Where no
// index has just the matches, it stops when its time is up, and may return a
// short page with a cursor.
func Search(ctx context.Context, db *journal.DB, s Selection, after SearchCursor, limit int) (Found, error) {
	start := time.Now()
	found := Found{Messages: []api.Message{}, Current: true}
	ids, err := lookUp(ctx, db, s)
	if err != nil {
		return found, err
	}
	chunk := limit + 1
	if ids != nil && len(s.Lookups()) > 0 {
		chunk = maxLookedUp // each round would sort them all again
	}
	for ; ; chunk = max(min(4*chunk, maxChunk), limit+1) {
		last, err := searchChunk(ctx, db, s, ids, after, chunk, limit+1-len(found.Messages), &found)
		switch {
		case err != nil:
			return found, err
		case len(found.Messages) > limit:
			found.Messages = found.Messages[:limit]
			found.Next = &SearchCursor{found.Messages[limit-1].OccurredAt, model.ID(found.Messages[limit-1].JournalID)}
			return found, nil
		case last == nil || time.Since(start) > searchBudget:
			found.Next = last
			return found, nil
		}
		after = *last
	}
}

// lookUp returns the ids that an index gives for the selection, or nil if none
// gives few enough.
func lookUp(ctx context.Context, db *journal.DB, s Selection) ([]model.ID, error) {
	lookups := s.Lookups()
	if s.Status != "" {
		lookups = append(lookups, Lookup{Query: `SELECT message_id FROM bip_message_log WHERE integration = ANY(@integrations) AND status = @status`})
	}
	for _, l := range lookups {
		var ids []model.ID
		args := s.Args()
		args["most"] = maxLookedUp
		err := db.KeyedBatch(ctx, func(b *pgx.Batch) {
			b.Queue(sqlbuild.InIndexOrder)
			sqlbuild.ScanRow(b.Queue(`
				SELECT CASE WHEN count(*) < @most THEN coalesce(array_agg(message_id), '{}') END FROM (`+l.Query+` LIMIT @most) found`, args), &ids)
		})
		if err != nil || ids != nil {
			return ids, err
		}
	}
	return nil, nil
}

const newestFirst = ` ORDER BY occurred_at DESC, message_id COLLATE "C" DESC LIMIT @chunk`

// candidates gives a query for the next rows in time order that can match, and
// says whether they come from waybill_failure. All are of the selection's integrations,
// since any of them may become the cursor.
func (s Selection) candidates(lookedUp, resumed bool) (query string, fromCounts bool) {
	rest := s.period("")
	if resumed {
		rest += ` AND occurred_at <= @at AND (occurred_at, message_id COLLATE "C") < (@at, @after)`
	}
	const columns = `SELECT message_id, occurred_at FROM `
	var parts []string
	switch states := s.countedStates(); {
	case lookedUp:
		return columns + `(` + columns + `bip_message_log WHERE message_id = ANY(@ids) AND integration || '' = ANY(@integrations) OFFSET 0) l
			WHERE true` + rest + newestFirst, false
	case s.Group != "": // a group has one integration, so one row answers for all
		return columns + `waybill_failure WHERE group_id = @group AND state = @state AND
			(SELECT integration FROM waybill_failure WHERE group_id = @group ORDER BY state LIMIT 1) = ANY(@integrations)` + rest + newestFirst, true
	case states == nil:
		parts = []string{columns + `bip_message_log WHERE integration = name` + rest + newestFirst}
	default:
		for _, state := range states {
			parts = append(parts, columns+`waybill_failure WHERE integration = name AND state = '`+string(state)+`'`+rest+newestFirst)
		}
		fromCounts = true
	}
	return columns + `unnest(@integrations::text[]) name, LATERAL ((` + strings.Join(parts, `) UNION ALL (`) + `)) part` + newestFirst, fromCounts
}

// searchChunk adds up to want matches from the next chunk of candidates. It
// returns the chunk's end, or nil if there are no more.
func searchChunk(ctx context.Context, db *journal.DB, s Selection, ids []model.ID, after SearchCursor, chunk, want int, found *Found) (*SearchCursor, error) {
	args := s.Args()
	args["ids"] = ids
	args["at"] = after.At
	args["after"] = after.ID
	args["chunk"] = chunk
	args["want"] = want
	query, fromCounts := s.candidates(ids != nil, after != SearchCursor{})
	var last SearchCursor
	var next []model.ID
	err := db.KeyedBatch(ctx, func(b *pgx.Batch) {
		b.Queue(sqlbuild.InIndexOrder)
		sqlbuild.ScanRows(b.Queue(query, args), func() { next = append(next, last.ID) }, &last.ID, &last.At)
		found.fromCounts = fromCounts
		if fromCounts {
			sqlbuild.ScanRow(b.Queue(`
				SELECT coalesce(bool_and((`+sqlbuild.Freshness+`->'current')::boolean), true)
				FROM unnest($1::text[]) name LEFT JOIN waybill_tally t ON t.integration = name`, s.Integrations), &found.Current)
		}
	})
	if err != nil || len(next) == 0 {
		return nil, err
	}
	args["ids"] = next
	var m messageRow
	err = db.KeyedBatch(ctx, func(b *pgx.Batch) {
		sqlbuild.ScanRows(b.Queue(`
			SELECT `+messageColumns+` FROM unnest(@ids::text[]) WITH ORDINALITY c (message_id, n) `+sqlbuild.ChosenRows+`
			WHERE `+s.where()+` ORDER BY n LIMIT @want`, args),
			func() { found.Messages = append(found.Messages, m.message()) }, m.fields()...)
	})
	if err != nil || len(next) < chunk {
		return nil, err
	}
	return &last, nil
}

// messageColumns reads one byte more of a key than [api.MaxKeyBytes], which shows that it goes on.
const messageColumns = `coalesce(m.original_id, l.message_id), l.message_id, l.integration, coalesce(l.correlation_id, ''),
	substr(m.record_key, 1, 4097), coalesce(m.event_type, ''), coalesce(m.topic, ''), ` + sqlbuild.StateOfLog + `, l.status, l.last_attempt, coalesce(l.error, ''),
	l.occurred_at, l.updated_at, CASE WHEN m.erased_at IS NOT NULL THEN true WHEN l.payload_deleted_at IS NULL THEN false ELSE EXISTS (
		SELECT FROM waybill_action a WHERE a.message_id = l.message_id AND a.integration || '' = l.integration AND action = 'erase' OFFSET 0) END`

// messageRow scans messageColumns.
type messageRow struct {
	api.Message
	key []byte
}

func (m *messageRow) fields() []any {
	return []any{
		&m.MessageID, &m.JournalID, &m.Integration, &m.CorrelationID, &m.key, &m.Type, &m.Topic, &m.State, &m.Status, &m.Attempt, sqlbuild.Masked(&m.Error),
		&m.OccurredAt, &m.UpdatedAt, &m.Erased,
	}
}

func (m *messageRow) message() api.Message {
	m.Key = api.KeyOf(m.key)
	return m.Message
}
