package journal

import (
	"strings"
	"unicode/utf8"

	"github.com/jackc/pgx/v5"

	"github.com/waybill-go/waybill/api"
	"github.com/waybill-go/waybill/contract"
)

// Selection is a checked filter on some integrations. Its texts are storable.
type Selection struct {
	api.Filter
	// KeyBytes stands for both of the filter's forms of a key. Nil matches any.
	KeyBytes     []byte
	Integrations []string
	// among, unless nil, has the only ids that a preview is to consider.
	among []string
}

const (
	// messageRows is what a selection's conditions are about.
	messageRows = `bip_message_log l LEFT JOIN waybill_message m ON m.message_id = l.message_id AND m.integration = l.integration`
	// chosenRows is messageRows for each row of a FROM item named c, by one look-up each.
	chosenRows = `CROSS JOIN LATERAL (SELECT * FROM bip_message_log WHERE message_id = c.message_id OFFSET 0) l
		LEFT JOIN LATERAL (SELECT * FROM waybill_message WHERE message_id = c.message_id AND integration = l.integration OFFSET 0) m ON true`
	// arrival orders the messages of a key. Camel moves the log's occurred_at (JRN-10).
	arrival = `coalesce(m.received_at, (SELECT min(occurred_at) FROM bip_message_attempt a WHERE a.message_id = l.message_id), l.occurred_at)`
)

// lookup is a condition that an index serves. query yields the ids of all the
// rows that meet it, and may yield others.
type lookup struct{ query, condition string }

// byID also finds the conflicts that came under the id.
func byID(name string) lookup {
	conflicts := `SELECT message_id FROM waybill_conflict WHERE reused_id = @` + name
	return lookup{
		`SELECT @` + name + `::text AS message_id UNION ALL SELECT message_id FROM waybill_message WHERE original_id = @` + name +
			` UNION ALL ` + conflicts,
		`(@` + name + ` IN (l.message_id, m.original_id) OR l.message_id IN (` + conflicts + `))`,
	}
}

func byCorrelation(name string) lookup {
	return lookup{`SELECT message_id FROM bip_message_log WHERE correlation_id = @` + name, `l.correlation_id = @` + name}
}

// byKey takes the correlation id for the key of another adapter's message, as a
// resend does (HDR-3, RSD-12).
func byKey(name string) lookup {
	return lookup{
		`SELECT message_id FROM waybill_message WHERE key_hash = @` + name + `Hash UNION ALL ` + byCorrelation(name).query,
		`(m.record_key = @` + name + `Bytes OR m.message_id IS NULL AND l.correlation_id = @` + name + `)`,
	}
}

func (s Selection) lookups() (lookups []lookup) {
	if s.MessageID != "" {
		lookups = append(lookups, byID("id"))
	}
	if s.CorrelationID != "" {
		lookups = append(lookups, byCorrelation("correlation"))
	}
	if s.KeyBytes != nil {
		lookups = append(lookups, byKey("key"))
	}
	if s.Any != "" {
		id, correlation, key := byID("any"), byCorrelation("any"), byKey("any")
		lookups = append(lookups, lookup{
			id.query + ` UNION ALL ` + key.query, `(` + id.condition + ` OR ` + correlation.condition + ` OR ` + key.condition + `)`,
		})
	}
	return lookups
}

// where gives the whole condition on [messageRows]. The tally only ever proposes
// rows: the log decides.
func (s Selection) where() string {
	conditions := []string{`l.integration || '' = ANY(@integrations)`}
	for _, l := range s.lookups() {
		conditions = append(conditions, l.condition)
	}
	add := func(given bool, condition string) {
		if given {
			conditions = append(conditions, condition)
		}
	}
	add(s.State != "", stateOfLog+` = @state`)
	add(s.Status != "", `l.status || '' = @status`)
	add(s.Type != "", `m.event_type = @type`)
	add(s.Error != "", errorMatches)
	add(s.Group != "", `(SELECT group_id FROM waybill_failure f WHERE (f.message_id, f.attempt) = (l.message_id, l.last_attempt)) = @group`)
	return strings.Join(conditions, " AND ") + s.period("l.")
}

// period gives the conditions on a table's occurred_at, each after an AND.
func (s Selection) period(table string) (conditions string) {
	if !s.Since.IsZero() {
		conditions += ` AND ` + table + `occurred_at >= @since`
	}
	if !s.Until.IsZero() {
		conditions += ` AND ` + table + `occurred_at < @until`
	}
	return conditions
}

// talliedStates lists the states that a match can have, or nil if it can be completed.
func (s Selection) talliedStates() []api.State {
	switch {
	case s.State == api.StateCompleted || s.Status == contract.StatusCompleted:
		return nil
	case s.State != "":
		return []api.State{s.State}
	case s.Status == contract.StatusReceived:
		return []api.State{api.StateWaiting}
	case s.Status != "" || s.Error != "":
		return []api.State{api.StateFailed, api.StateSkipped, api.StateWaiting}
	}
	return nil
}

func (s Selection) args() pgx.NamedArgs {
	var keyText *string
	if text := string(s.KeyBytes); utf8.ValidString(text) && !strings.Contains(text, "\x00") {
		keyText = &text
	}
	return pgx.NamedArgs{
		"integrations": s.Integrations, "id": s.MessageID, "correlation": s.CorrelationID,
		"key": keyText, "keyBytes": s.KeyBytes, "keyHash": keyHash(s.KeyBytes),
		"any": s.Any, "anyBytes": []byte(s.Any), "anyHash": keyHash([]byte(s.Any)),
		"state": string(s.State), "status": string(s.Status), "type": s.Type, "error": s.Error, "group": s.Group,
		"since": s.Since, "until": s.Until, "among": s.among,
	}
}

// all gives a FROM and a WHERE clause for every match. Only a group is taken
// from the tally, so the rest is complete even while that is behind.
func (s Selection) all() string {
	source := ""
	switch lookups := s.lookups(); {
	case s.among != nil:
		source = `SELECT unnest(@among::text[]) AS message_id`
	case len(lookups) > 0:
		source = `SELECT DISTINCT message_id FROM (` + lookups[0].query + `) found`
	case s.Group != "":
		source = `SELECT message_id, attempt FROM waybill_failure WHERE group_id = @group` + s.period("") +
			` ORDER BY message_id || ''` // so that the look-ups go through their indexes once
		s.Group = "" // no need to look it up a second time
		return ` FROM (` + source + `) c ` + chosenRows + ` WHERE c.attempt = l.last_attempt AND ` + s.where()
	case s.talliedStates() != nil:
		return ` FROM ` + messageRows + ` WHERE l.integration = ANY(@integrations) AND l.status IN ('RECEIVED', 'FAILED', 'DLQ') AND ` + s.where()
	default:
		return ` FROM ` + messageRows + ` WHERE l.integration = ANY(@integrations) AND ` + s.where()
	}
	return ` FROM (` + source + `) c ` + chosenRows + ` WHERE ` + s.where()
}
