package contract_test

import (
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/waybill-go/waybill/contract"
)

func TestCloneSharesNothingAndKeepsNullApartFromEmpty(t *testing.T) {
	build := func() contract.Record {
		return contract.Record{Key: []byte("k"), Value: []byte("v"), Headers: contract.Headers{{Key: "null"}, {Key: "empty", Value: []byte{}}}}
	}
	original := build()
	clone := original.Clone()
	require.Equal(t, original, clone)
	clone.Key[0] = 'X'
	clone.Key = append(clone.Key, 'Y')
	assert.Equal(t, "v", string(clone.Value))
	assert.Equal(t, build(), original)
	assert.Equal(t, 11, original.Size())

	bare := (&contract.Record{Value: []byte{}}).Clone()
	assert.Nil(t, bare.Key)
	assert.NotNil(t, bare.Value)
}

func deadLetter(t *testing.T, r contract.Record) contract.DeadLetter {
	at := time.Date(2026, 3, 1, 10, 30, 0, 0, time.FixedZone("", 3600))
	return contract.DeadLetter{Integration: "orders", Envelope: envelopeOf(t, r), Consumed: &r, Error: "refused", At: at}
}

func TestDeadLetter(t *testing.T) { // DLQ-2 to DLQ-4
	consumed := contract.Record{
		Position: contract.Position{Topic: "in", Partition: 2, Offset: 9}, Key: []byte("C-7"), Value: []byte{0xff},
		Headers: headers(contract.HeaderMessageID, "m-1", "region", "north", contract.HeaderRedoSteps, `["erp"]`,
			"Authorization", "private", "callback", "https://user:private@example.com"),
	}
	before := consumed.Clone()
	parked := deadLetter(t, consumed).Record()

	assert.Equal(t, before, consumed)
	assert.Equal(t, "m-1", string(parked.Key))
	assert.Equal(t, consumed.Value, parked.Value)
	for name, want := range map[string]string{
		"region": "north", "Authorization": contract.Mask, contract.HeaderRedoSteps: "", contract.HeaderCorrelationID: "C-7",
		contract.HeaderError: "refused", contract.HeaderDLQAt: "2026-03-01T09:30:00Z", contract.HeaderDLQIntegration: "orders",
		contract.HeaderDLQTopic: "in", contract.HeaderDLQPartition: "2", contract.HeaderDLQOffset: "9",
	} {
		assert.Equal(t, want, parked.Headers.Text(name), name)
	}
	assert.NotContains(t, parked.Headers.Text("callback"), "private")
	assert.Len(t, deadLetter(t, parked).Record().Headers, len(parked.Headers), "parking it again adds no header")

	stub := deadLetter(t, consumed).Stub("the journal")
	assert.Nil(t, stub.Value)
	assert.Nil(t, stub.Headers.Get("region"))
	assert.Equal(t, "the journal", stub.Headers.Text(contract.HeaderDLQValueOmitted))
}

func TestResendHeaders(t *testing.T) { // RSD-13
	original := headers("region", "north", contract.HeaderError, "refused", contract.HeaderAttempt, "1")
	e := envelopeOf(t, contract.Record{Headers: original})
	e.Attempt = 2
	resend := contract.ResendHeaders(e, original)
	for name, want := range map[string]string{
		"region": "north", contract.HeaderError: "", contract.HeaderAttempt: "2", contract.HeaderReplay: "true",
		contract.HeaderRedoSteps: "[]", "content-type": contract.DefaultContentType, contract.HeaderMessageID: e.MessageID,
	} {
		assert.Equal(t, want, resend.Text(name), name)
	}
	assert.Equal(t, resend, contract.ResendHeaders(e, resend))
}

func TestWithoutCredentials(t *testing.T) {
	h := headers("region", "north", "X-Api-Key", "private", "session-id", "s-1", "callback", "https://user:private@example.com")
	assert.Equal(t, headers("region", "north", "session-id", "s-1"), contract.WithoutCredentials(h, []string{"Session-ID"}))
	assert.Equal(t, "X-Api-Key", h[1].Key)
}

func TestFirstReasonToWithholdAPayloadWins(t *testing.T) { // PAY-2
	policy := contract.PayloadPolicy{Mode: contract.StorageInline, MaxBytes: 10}
	assert.Empty(t, policy.Withholds(10))
	assert.Equal(t, "payload exceeds max inline size", policy.Withholds(11))
	policy.Mode = contract.StorageMetadataOnly
	assert.Equal(t, "payload storage mode is metadata-only", policy.Withholds(11))
	policy.ReplayDisabled = true
	assert.Equal(t, "replay disabled by policy", policy.Withholds(11))
}

func TestResendsKeepAPayloadForAtMostTwiceTheRetention(t *testing.T) { // PAY-4
	day := func(n int) time.Time { return time.Date(2026, 1, n, 0, 0, 0, 0, time.UTC) }
	policy := contract.PayloadPolicy{Retention: 10 * 24 * time.Hour}
	assert.Equal(t, day(11), policy.Expiry(day(1), time.Time{}))
	assert.Equal(t, day(15), policy.Expiry(day(5), day(1)))
	assert.Equal(t, day(21), policy.Expiry(day(18), day(1)))
}

func FuzzErrorText(f *testing.F) {
	for _, text := range []string{"", " ", "a\x00b\xff", strings.Repeat("é", 3000), "x" + strings.Repeat("📦", 2000), strings.Repeat("\x00", 4096)} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		stored := contract.ErrorText(text)
		require.True(t, utf8.ValidString(stored))
		require.NotContains(t, stored, "\x00")
		require.NotEmpty(t, strings.TrimSpace(stored))
		require.LessOrEqual(t, len(stored), contract.MaxErrorBytes)
		require.Equal(t, stored, contract.StorableText(stored, contract.MaxErrorBytes))
	})
}
