package adapter_test

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/waybill-go/waybill/adapter"
	"github.com/waybill-go/waybill/adapter/adaptertest"
	"github.com/waybill-go/waybill/contract"
)

// headersAt returns a target's URL, and the headers of its latest request.
func headersAt(t *testing.T) (string, *http.Header) {
	var got http.Header
	return serve(t, func(_ http.ResponseWriter, r *http.Request) {
		got = r.Header
		for name, values := range r.Header {
			assert.Regexp(t, `^[ -~]*$`, strings.Join(values, ""), name)
		}
	}), &got
}

func TestTheTargetGetsTheTypeAndTheKeyInASCII(t *testing.T) {
	target, got := headersAt(t)
	h := adaptertest.New(adapter.Config{}, posting(target))
	var everyByte []byte
	for c := range 256 {
		everyByte = append(everyByte, byte(c))
	}
	for _, key := range []string{"Zürich", "Z%C3%BCrich", " a+b ", string(everyByte)} {
		require.NoError(t, h.Deliver(t.Context(), adaptertest.Message{Type: "größe.geändert", Key: key}).Err)
		assert.Equal(t, "gr%C3%B6%C3%9Fe.ge%C3%A4ndert", got.Get("x-waybill-event-type"))
		decoded, err := url.PathUnescape(got.Get("x-waybill-key"))
		require.NoError(t, err)
		assert.Equal(t, key, decoded)
	}
	require.NoError(t, h.Deliver(t.Context(), adaptertest.Message{}).Err)
	assert.NotContains(t, *got, "X-Waybill-Key")
	assert.NotContains(t, *got, "X-Waybill-Event-Type")
}

func TestALongHeaderValueIsCutAndStaysDistinct(t *testing.T) {
	assert.Len(t, adapter.HeaderValue(strings.Repeat("a", 2048)), 2048)
	for _, unit := range []string{"a", "ü", "€", "😀", "%", "\x80"} {
		for shift := range 12 {
			text := strings.Repeat("x", shift) + strings.Repeat(unit, 2049)
			value := adapter.HeaderValue(text)
			assert.InDelta(t, 2038, len(value), 10)
			decoded, err := url.PathUnescape(value)
			require.NoError(t, err)
			start, cut := strings.CutSuffix(decoded, fmt.Sprintf("…%x", sha256.Sum256([]byte(text))))
			assert.True(t, cut && strings.HasPrefix(text, start), value)
			assert.Equal(t, utf8.ValidString(text), utf8.ValidString(start))
		}
	}
}

func TestAHandlersOwnHeadersWinAndKeepTheirPercentSigns(t *testing.T) {
	target, got := headersAt(t)
	header := http.Header{"Authorization": {"Bearer a%2Fb"}, "X-City": {"Zürich"}, "X-Waybill-Key": {"mine"}}
	h := adaptertest.New(adapter.Config{}, adapter.HandlerFunc(func(ctx context.Context, m *adapter.Message) error {
		return m.Step(ctx, "erp", target, func(ctx context.Context, s adapter.Step) error {
			request, err := http.NewRequestWithContext(ctx, http.MethodPut, target, strings.NewReader(`{"a": 1}`))
			require.NoError(t, err)
			request.Header = header
			response, err := s.Do(request)
			require.NoError(t, err)
			return response.Body.Close()
		})
	}))
	require.NoError(t, h.Deliver(t.Context(), adaptertest.Message{Key: "theirs"}).Err)
	for name, want := range map[string]string{
		"Authorization": "Bearer a%2Fb", "X-City": "Z%C3%BCrich", "X-Waybill-Key": "mine", "Content-Type": "application/json",
	} {
		assert.Equal(t, want, got.Get(name))
	}
	assert.Equal(t, "Zürich", header.Get("X-City"), "the handler's request was changed")
}

func TestContentTypeAtTheTarget(t *testing.T) {
	target, got := headersAt(t)
	h := adaptertest.New(adapter.Config{}, posting(target))
	for _, c := range []struct{ header, value, payload, want string }{
		{"other", "", ` {"a": 1}`, "application/json"},
		{"other", "", `[1]`, "application/json"},
		{"other", "", `{"a": `, "application/octet-stream"},
		{"other", "", `12`, "application/octet-stream"},
		{"contentType", "text/xml", `<a/>`, "text/xml"},
		{"contentType", `"text/plain;charset=UTF-8"`, `{}`, "text/plain;charset=UTF-8"},
		{"contentType", `{"type":"application","subtype":"json"}`, `{}`, "application/json"},
		{"content-type", "text/csv", `[1]`, "text/csv"},
	} {
		first := h.Deliver(t.Context(), adaptertest.Message{Payload: []byte(c.payload), Headers: contract.Headers{}.With(c.header, c.value)})
		assert.Equal(t, c.want, got.Get("Content-Type"), c)
		*got = nil
		h.Resend(t.Context(), first.ID, "erp")
		assert.Equal(t, c.want, got.Get("Content-Type"), "resent: %v", c)
	}
}

func TestTheTargetGetsTheAttributesOfACloudEvent(t *testing.T) {
	target, got := headersAt(t)
	attributes := map[string]string{
		"specversion": "1.0", "id": "7", "source": "/shop", "type": "order.placed", "subject": `Zürich "Süd"`,
		"authtoken": "private", "not a name": "x", "long": strings.Repeat("x", 3000),
	}
	binary := contract.Headers{}.With("content-type", "application/json")
	for name, value := range attributes {
		binary = binary.With("ce_"+name, value)
	}
	whole, err := json.Marshal(attributes)
	require.NoError(t, err)
	for _, m := range []adaptertest.Message{
		{Headers: binary, Payload: []byte(`{}`)},
		{Headers: contract.Headers{}.With("content-type", "application/cloudevents+json"), Payload: whole},
	} {
		require.NoError(t, adaptertest.New(adapter.Config{}, posting(target)).Deliver(t.Context(), m).Err)
		assert.Equal(t, m.Headers.Text("content-type"), got.Get("Content-Type"))
		assert.Equal(t, "order.placed", got.Get("x-waybill-event-type"))
		maps.DeleteFunc(*got, func(name string, _ []string) bool { return !strings.HasPrefix(name, "Ce-") })
		assert.Equal(t, http.Header{
			"Ce-Specversion": {"1.0"}, "Ce-Id": {"7"}, "Ce-Source": {"/shop"}, "Ce-Type": {"order.placed"},
			"Ce-Subject": {"Z%C3%BCrich%20%22S%C3%BCd%22"},
		}, *got)
	}
}
