package contract

import (
	"fmt"
	"math/rand/v2"
	"net/url"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestCredentialName(t *testing.T) {
	for _, name := range strings.Fields(`Authorization WWW-Authenticate Cookie set-cookie X-Api-Key signing_key
		client_assertion PrivateKey x-jwt bearer x-bip-token SessionId passwd`) {
		assert.True(t, CredentialName(name), name)
	}
	for _, name := range strings.Fields(`Idempotency-Key X-BIP-Idempotency-Key x-bip-message-id content-type key
		monkey cookies user traceparent`) {
		assert.False(t, CredentialName(name), name)
	}
}

var maskedEndpoints = map[string]string{
	"":                                                "",
	"https://erp.example:8443/v1?batch=7":             "https://erp.example:8443/v1?batch=7",
	"https://erp.example/@ann/tokens?to=a@b":          "https://erp.example/@ann/tokens?to=a@b",
	"sftp://ann:pw@files.example/out":                 "sftp://xxxxxx@files.example/out",
	"//ann@files.example/out":                         "//xxxxxx@files.example/out",
	"sftp://ann:p/w?@x@files.example/out":             "sftp://ann:xxxxxx@files.example/out",
	"https://erp.example/v1?code=abc&batch=7":         "https://erp.example/v1?code=xxxxxx&batch=7",
	"https://erp.example/v1?userId=9&batch=7":         "https://erp.example/v1?userId=xxxxxx&batch=7",
	"https://erp.example/v1?token=abc#top":            "https://erp.example/v1?token=xxxxxx",
	"https://erp.example/v1?sig=abc#top":              "https://erp.example/v1?sig=xxxxxx",
	"https://erp.example/v1?token&batch=7":            "https://erp.example/v1?token&batch=xxxxxx",
	"https://erp.example/v1?secret=RAW(a&b)&batch=7":  "https://erp.example/v1?secret=xxxxxx&batch=7",
	"https://erp.example/v1?%70wd=abc":                "https://erp.example/v1?%70wd=xxxxxx",
	"https://erp.example/v1#access_token=abc":         "https://erp.example/v1#access_token=xxxxxx",
	"jdbc:sqlserver://db;password=abc":                "jdbc:sqlserver://db;password=xxxxxx",
	"https://erp.example:8443/v1?to=ann@mail.example": "https://erp.example:xxxxxx@mail.example",
}

func TestMaskEndpoint(t *testing.T) {
	for given, want := range maskedEndpoints {
		assert.Equal(t, want, MaskEndpoint(given))
		assertHidesThreePasses(t, given)
	}
}

func TestMaskText(t *testing.T) {
	for given, want := range map[string]string{
		"no token=1 here: a@b":                             "no token=1 here: a@b",
		"GET https://h/?code=abc failed: a@b":              "GET https://h/?code=xxxxxx failed: a@b",
		"<amqp://u:p@h> and 'ftp://h?pwd=abc'.":            "<amqp://xxxxxx@h> and 'ftp://h?pwd=xxxxxx'.",
		"https://h/?next=https://u:p@inner/?sig=abc ended": "https://h/?next=https:xxxxxx@inner/?sig=xxxxxx ended",
		`{"url":"https://h/?token=abc","status":401}`:      `{"url":"https://h/?token=xxxxxx","status":401}`,
		"cut \"https://h/?token=a b\nnext line":            "cut \"https://h/?token=xxxxxx\nnext line",
	} {
		assert.Equal(t, want, MaskText(given))
	}
}

func TestMaskTextHidesWhatURLErrorsQuote(t *testing.T) {
	failure := &url.Error{Op: "Post", URL: `https://h/v1?code=dum my": <dummy>`, Err: assert.AnError}
	assert.Equal(t, `Post "https://h/v1?code=xxxxxx": `+assert.AnError.Error(), MaskText(failure.Error()))

	for _, raw := range []string{"https://ann:hush/hush@h/", "https://ann:hush hush@h/", "https://ann:%hush@h/"} {
		_, err := url.Parse(raw)
		require.Error(t, err)
		assert.NotContains(t, MaskText(err.Error()), "hu")
	}
}

func TestMaskAllocatesNothingForInnocentInput(t *testing.T) {
	const endpoint = "https://erp.example:8443/v1/orders?Batch=7&ids%5B%5D=1"
	text := fmt.Sprintf("Post %q: refused", endpoint)
	assert.Zero(t, testing.AllocsPerRun(10, func() {
		MaskEndpoint(endpoint)
		MaskText(text)
		CredentialName("Content-Type")
	}))
}

func TestMaskEndpointHidesWhatThreePassesHide(t *testing.T) {
	pieces := strings.Fields(`:// // : @ / ? & = = # ; % %70wd %4Bey RAW( RAW{ ) } https a code sig key -key _key
		cookie idempotency-key Auth TOKEN jwt`)
	pieces = append(pieces, "\n", " ", "\xff")
	words := strings.Split(oracleCamelWords.String(), "|")
	random := rand.New(rand.NewPCG(1, 2)) //nolint:gosec // seeded on purpose
	for range 20_000 {
		var endpoint strings.Builder
		for range random.IntN(24) {
			from := pieces
			if random.IntN(12) == 0 {
				from = words
			}
			endpoint.WriteString(from[random.IntN(len(from))])
		}
		assertHidesThreePasses(t, endpoint.String())
	}
}

func FuzzMask(f *testing.F) {
	for endpoint := range maskedEndpoints {
		f.Add(endpoint)
	}
	f.Fuzz(func(t *testing.T, s string) {
		assertHidesThreePasses(t, s)
		if masked := MaskText(s); masked != s {
			require.Contains(t, masked, Mask)
		}
	})
}

// assertHidesThreePasses checks that what MaskEndpoint shows can be spelled, in order, from the
// bytes that MSK-3 shows.
func assertHidesThreePasses(t *testing.T, endpoint string) {
	t.Helper()
	hidden, masked := threePasses(endpoint), MaskEndpoint(endpoint)
	shown := strings.ReplaceAll(masked, Mask, "")
	for i := range len(endpoint) {
		if !hidden[i] && shown != "" && shown[0] == endpoint[i] {
			shown = shown[1:]
		}
	}
	require.Empty(t, shown, "%q became %q", endpoint, masked)
}
