package contract_test

import (
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/google/uuid"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/waybill-go/waybill/contract"
)

// headers takes names and values in turn.
func headers(pairs ...string) (h contract.Headers) {
	for i := 0; i < len(pairs); i += 2 {
		h = h.With(pairs[i], pairs[i+1])
	}
	return h
}

func envelopeOf(t *testing.T, r contract.Record) contract.Envelope {
	t.Helper()
	e, err := contract.ReadEnvelope("orders", &r)
	require.NoError(t, err)
	return e
}

func TestEnvelopeFallbacks(t *testing.T) {
	e := envelopeOf(t, contract.Record{Headers: headers(contract.HeaderMessageID, " ", contract.HeaderSourceSystem, "")})
	require.NoError(t, uuid.Validate(e.MessageID))
	assert.Equal(t, contract.Envelope{
		MessageID: e.MessageID, CorrelationID: e.MessageID, ContentType: "application/octet-stream",
		SourceSystem: "unknown", TargetSystem: "orders", Attempt: 1, SchemaVersion: 1,
	}, e)
	assert.Equal(t, "text/csv", envelopeOf(t, contract.Record{Headers: headers("Content-Type", "text/csv")}).ContentType)
}

func TestLastHeaderWinsInAnyCaseAndUntrimmed(t *testing.T) {
	h := headers(contract.HeaderMessageID, "first", "X-BIP-Message-ID", " l\xff\xfest ", "x-bip-meſſage-id", "a look-alike")
	assert.Equal(t, " l\uFFFD\uFFFDst ", envelopeOf(t, contract.Record{Headers: h}).MessageID)
}

func TestKeyIsTheCorrelationIDIfItIsText(t *testing.T) {
	for key, want := range map[string]string{"C-7": "C-7", "": "", "\xff": "m-1", "a\x00": "m-1", strings.Repeat("k", 1025): "m-1"} {
		r := contract.Record{Key: []byte(key), Headers: headers(contract.HeaderMessageID, "m-1")}
		assert.Equal(t, want, envelopeOf(t, r).CorrelationID, key)
	}
}

func TestNumbers(t *testing.T) { // HDR-7, HDR-8, HDR-11
	for text, version := range map[string]int32{
		"2": 2, " 2\r\n": 2, "+2": 2, "002": 2, "0": 0, "-3": -3, "2147483647": 2147483647,
		"": 1, "2.0": 1, "0x2": 1, "2_0": 1, "2147483648": 1, "٢": 1, "\u00a02": 1,
	} {
		e := envelopeOf(t, contract.Record{Headers: headers(contract.HeaderAttempt, text, contract.HeaderSchemaVersion, text)})
		assert.Equal(t, version, e.SchemaVersion, text)
		assert.Equal(t, max(version, 1), e.Attempt, text)
	}
}

func TestMalformedRedoListMeansNoRedo(t *testing.T) { // HDR-10
	for text, want := range map[string][]string{`["a", "b"]`: {"a", "b"}, `a,b`: nil, `["a", 1]`: nil, `{}`: nil, ` `: nil} {
		e := envelopeOf(t, contract.Record{Headers: headers(contract.HeaderRedoSteps, text, contract.HeaderReplay, " TRUE ")})
		assert.Equal(t, want, e.RedoSteps, text)
		assert.True(t, e.Replay)
	}
}

func TestUnstorableEnvelopeIsRefusedWithoutQuotingIt(t *testing.T) { // BAD-2, BAD-6
	for _, name := range []string{
		contract.HeaderMessageID, contract.HeaderCorrelationID, contract.HeaderContentType,
		contract.HeaderSourceSystem, contract.HeaderTargetSystem, "content-type",
	} {
		envelopeOf(t, contract.Record{Headers: headers(name, strings.Repeat("x", 1024))})
		for _, value := range []string{"private\x00", "private" + strings.Repeat("é", 509)} {
			r := contract.Record{Position: contract.Position{Topic: "in", Offset: 4}, Headers: headers(contract.HeaderMessageID, "m-1", name, value)}
			e, err := contract.ReadEnvelope("orders", &r)
			require.ErrorContains(t, err, name)
			assert.ErrorContains(t, err, "in/0@4")
			assert.NotContains(t, err.Error(), "private")
			assert.Equal(t, name == contract.HeaderMessageID, e.MessageID == contract.PositionID("orders", r.Position))
		}
	}
}

func TestPositionID(t *testing.T) { // BAD-3
	id := func(integration, topic string, partition int32, offset int64) string {
		return contract.PositionID(integration, contract.Position{Topic: topic, Partition: partition, Offset: offset})
	}
	assert.Equal(t, "d7431daf-3b19-51d8-968b-020679b335a5", id("order-pipeline", "bip.order-pipeline.in", 0, 42))
	assert.Equal(t, "3421dcd0-bbee-5491-8683-1fc2b8cbfd84", id("order-pipeline", "bip.order-pipeline.in", 3, 0))
	assert.Equal(t, "f3b505ba-d509-5a06-9d6f-fd595e79c844", id("invoice-\u00e9", "bip.invoice.in", 11, 9007199254740993))
}

func TestDerivedIDIsStableAndBelongsToOneRecord(t *testing.T) {
	assert.Equal(t, envelopeOf(t, contract.Record{}), envelopeOf(t, contract.Record{}))
	seen := map[string]bool{}
	for _, r := range []contract.Record{
		{}, {TopicID: uuid.UUID{1}}, {Timestamp: time.UnixMilli(1)},
		{Position: contract.Position{Topic: "in"}}, {Position: contract.Position{Partition: 1}}, {Position: contract.Position{Offset: 1}},
	} {
		seen[envelopeOf(t, r).MessageID] = true
	}
	assert.Len(t, seen, 6)
}

// Whatever the bytes, the envelope can be stored, and a resend has the same one.
func FuzzEnvelope(f *testing.F) {
	f.Add([]byte("C-7"), "m-1", contract.HeaderCorrelationID, "c-1")
	f.Add([]byte{0xff, 0}, "a\x00", contract.HeaderAttempt, "-1")
	f.Add([]byte("k"), "\xff\xfe", "content-type", strings.Repeat("x", 2000))
	f.Add([]byte("k"), strings.Repeat("\xff", 400), contract.HeaderRedoSteps, `["\u0000"]`)
	f.Add([]byte("k"), "m-1", contract.HeaderSourceSystem, strings.Repeat("\xe2\x82\uFFFD\u00e9", 140))
	f.Fuzz(func(t *testing.T, key []byte, id, name, value string) {
		r := contract.Record{Key: key, Headers: headers(contract.HeaderMessageID, id, name, value)}
		e, _ := contract.ReadEnvelope("orders", &r)
		require.NotEmpty(t, strings.TrimSpace(e.MessageID))
		require.Positive(t, e.Attempt)
		for _, text := range []string{e.MessageID, e.CorrelationID, e.ContentType, e.SourceSystem, e.TargetSystem} {
			require.True(t, utf8.ValidString(text), "%q", text)
			require.NotContains(t, text, "\x00")
			require.LessOrEqual(t, utf8.RuneCountInString(text), contract.MaxEnvelopeValueBytes)
		}
		r.Headers = contract.ResendHeaders(e, r.Headers)
		resent := envelopeOf(t, r)
		resent.Replay, resent.RedoSteps = e.Replay, e.RedoSteps
		require.Equal(t, e, resent)
	})
}
