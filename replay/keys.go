package replay

import (
	"cmp"
	"context"
	"strconv"

	"github.com/waybill-go/waybill/api"
	"github.com/waybill-go/waybill/contract"
	"github.com/waybill-go/waybill/format"
	"github.com/waybill-go/waybill/internal/safetext"
	"github.com/waybill-go/waybill/journal"
	"github.com/waybill-go/waybill/journal/query"
)

// shownKey is a key in an answer, with the message that has it.
type shownKey struct {
	*api.Key
	query.MessageOf
	topic string
}

// decodeKeys adds their JSON to the keys that are in a registry format. It never fails
// an answer: it returns why some are left as bytes, or "".
func (c codec) decodeKeys(ctx context.Context, db *journal.DB, keys []shownKey) (problem string) {
	const what = "A key is shown as bytes"
	headers, err := c.keyHeaders(ctx, db, keys)
	if err != nil {
		problem = what + ": the message store failed."
	}
	ctx, cancel := context.WithTimeout(ctx, pageSchemaWait)
	defer cancel()
	for _, key := range keys {
		data := format.Data{Topic: key.topic, IsKey: true, Bytes: key.Bytes(), Headers: headers[key.MessageOf]}
		if key.KeyCut || !c.covers(data) {
			continue
		}
		decoded, err := c.decode(ctx, data)
		if err != nil {
			problem = cmp.Or(problem, withCause(what, err))
		} else if len(decoded) <= api.MaxKeyBytes {
			key.DecodedKey = decoded
		}
	}
	return problem
}

func (c codec) keyHeaders(ctx context.Context, db *journal.DB, keys []shownKey) (map[query.MessageOf]contract.Headers, error) {
	if c.format == nil || len(keys) == 0 {
		return nil, nil
	}
	messages := make([]query.MessageOf, len(keys))
	for i, key := range keys {
		messages[i] = key.MessageOf
	}
	return query.ReadKeyHeaders(ctx, db, messages)
}

func keyOfMessage(m *api.Message) shownKey {
	return shownKey{&m.Key, query.MessageOf{Integration: m.Integration, ID: m.JournalID}, m.Topic}
}

func (s *Service) shownKey(key *api.Key, messageID, topic string) shownKey {
	return shownKey{key, query.MessageOf{Integration: s.config.Integration, ID: messageID}, topic}
}

// DecodeHeldKeys adds their JSON to the page's keys that are in a registry format, or says why not.
func (s *Service) DecodeHeldKeys(ctx context.Context, page *api.HoldPage) {
	keys := make([]shownKey, len(page.Holds))
	for i, h := range page.Holds {
		keys[i] = s.shownKey(&page.Holds[i].Key, h.MessageID, h.Topic)
	}
	page.KeyError = s.codec.decodeKeys(ctx, s.db, keys)
}

func (s *Service) decodeOvertakenKeys(ctx context.Context, overtaken []api.Overtaken) {
	keys := make([]shownKey, len(overtaken))
	for i, o := range overtaken {
		keys[i] = s.shownKey(&overtaken[i].Key, o.MessageID, "")
	}
	s.codec.decodeKeys(ctx, s.db, keys) // each message's own page says why not
}

// decodeStalledKeys replaces the quoted bytes of keys in a registry format by their JSON.
func (s *Service) decodeStalledKeys(ctx context.Context, stalls []api.Stall) {
	const longest = 128
	keys := make([]shownKey, len(stalls))
	for i, stall := range stalls {
		keys[i] = s.shownKey(&api.Key{}, stall.MessageID, stall.Topic)
		key, err := strconv.Unquote(stall.Key)
		if err == nil {
			*keys[i].Key = api.KeyOf([]byte(key))
		}
	}
	s.codec.decodeKeys(ctx, s.db, keys) // each message's own page says why not
	for i, key := range keys {
		if key.DecodedKey != nil {
			stalls[i].Key = safetext.Cut(string(key.DecodedKey), longest)
		}
	}
}
