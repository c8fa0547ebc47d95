package adapter

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"maps"
	"mime"
	"net/http"
	"regexp"
	"slices"
	"strings"

	"github.com/waybill-go/waybill/contract"
)

const (
	keyHeader = "x-waybill-key"
	// maxHeaderBytes is a quarter of what many servers take for all headers together.
	maxHeaderBytes = 2048
	// cutMark is an ellipsis. It stands between the start of a long value and its digest.
	cutMark = "%E2%80%A6"
	// springContentType is the record header in which Spring's messaging states a content type.
	springContentType = "contentType"
)

// addHeaders adds what the target is told about the message and the step.
func (s Step) addHeaders(header http.Header) {
	for _, values := range header {
		for i, value := range values {
			values[i] = percentEncode(value, isNotASCII)
		}
	}
	header.Set("Idempotency-Key", HeaderValue(s.IdempotencyKey))
	if s.call.Batched { // the rest describes one message
		return
	}
	d := s.message.delivery
	for _, h := range d.Envelope.Headers() {
		header.Set(h.Key, HeaderValue(string(h.Value)))
	}
	header.Set(contract.HeaderIdempotencyKey, HeaderValue(s.call.Key))
	if d.Route.EventType != "" {
		setUnlessGiven(header, contract.HeaderEventType, HeaderValue(d.Route.EventType))
	}
	if d.Record.Key != nil {
		setUnlessGiven(header, keyHeader, HeaderValue(string(d.Record.Key)))
	}
	if event := s.message.CloudEvent; event != nil {
		if event.Type != "" {
			setUnlessGiven(header, contract.HeaderEventType, HeaderValue(event.Type))
		}
		addCloudEvent(header, event)
	}
}

// maxAttributeBytes bounds the optional attributes of a CloudEvent together.
const maxAttributeBytes = 2048

var (
	requiredAttributes = []string{"specversion", "id", "source", "type"}
	attributeName      = regexp.MustCompile(`^[a-z0-9]{1,64}$`)
)

// addCloudEvent follows the CloudEvents HTTP binding, in which Content-Type stands for
// datacontenttype. An extension that is named like a credential was meant for us, and stays here.
func addCloudEvent(header http.Header, event *contract.CloudEvent) {
	room := maxAttributeBytes
	for _, name := range slices.Sorted(maps.Keys(event.Attributes)) {
		if name == "datacontenttype" || !attributeName.MatchString(name) || contract.CredentialName(name) {
			continue
		}
		value := boundedValue(event.Attributes[name], func(c byte, _ bool) bool { return c <= ' ' || c >= 0x7f || c == '"' || c == '%' })
		if !slices.Contains(requiredAttributes, name) {
			size := len("ce-: \r\n") + len(name) + len(value)
			if size > room {
				continue
			}
			room -= size
		}
		setUnlessGiven(header, "ce-"+name, value)
	}
}

func setUnlessGiven(header http.Header, name, value string) {
	name = http.CanonicalHeaderKey(name)
	if _, given := header[name]; !given {
		header[name] = []string{value}
	}
}

// HeaderValue makes any text or bytes fit for an HTTP header, as [Step.Do] does with its own
// values. It percent-encodes "%", each byte that is not printable ASCII, and a space at either
// end, so any URL decoder that leaves "+" alone gives the original back.
//
// A result of more than 2,048 bytes is cut, and then ends in an encoded "…" and the SHA-256 of
// the original in hex, so that different values stay different.
func HeaderValue(text string) string {
	return boundedValue(text, func(c byte, atEnd bool) bool { return c == '%' || isUnsendable(c, atEnd) })
}

func boundedValue(text string, escapes func(c byte, atEnd bool) bool) string {
	value := percentEncode(text[:min(len(text), maxHeaderBytes+1)], escapes)
	if len(value) <= maxHeaderBytes {
		return value
	}
	end := maxHeaderBytes - len(cutMark) - 2*sha256.Size
	for isInsideCharacter(value, end) {
		end--
	}
	sum := sha256.Sum256([]byte(text))
	return value[:end] + cutMark + hex.EncodeToString(sum[:])
}

// isInsideCharacter reports whether a cut before encoded[i] would split an escape, or the
// escapes of one UTF-8 character.
func isInsideCharacter(encoded string, i int) bool {
	const longestCharacter = len("%F0%9F%98%80")
	inEscape := strings.Contains(encoded[i-2:i], "%")
	continues := encoded[i] == '%' && strings.IndexByte("89AB", encoded[i+1]) >= 0
	// Bytes that are not text can go on like this for good, so the search is short.
	return inEscape || continues && i > maxHeaderBytes-len(cutMark)-2*sha256.Size-longestCharacter
}

func isNotASCII(c byte, _ bool) bool { return c > 0x7f }

// isUnsendable includes a space at either end, whose loss would give two messages one key.
func isUnsendable(c byte, atEnd bool) bool { return c < ' ' || c >= 0x7f || c == ' ' && atEnd }

// percentEncode allocates nothing for a text that needs no escape.
func percentEncode(text string, escapes func(c byte, atEnd bool) bool) string {
	const digits = "0123456789ABCDEF"
	var encoded []byte
	copied := 0
	for i := range len(text) {
		if c := text[i]; escapes(c, i == 0 || i == len(text)-1) {
			encoded = append(append(encoded, text[copied:i]...), '%', digits[c>>4], digits[c&0xf])
			copied = i + 1
		}
	}
	if copied == 0 {
		return text
	}
	return string(append(encoded, text[copied:]...))
}

// ContentTypeFor returns the content type with which [Message.Post] sends a body: the one that
// the record states, also in Spring's contentType header. Without one, a JSON object or array
// is application/json, and anything else application/octet-stream.
func (m *Message) ContentTypeFor(body []byte) string {
	// A resend states the default outright, so that counts as none.
	if m.ContentType != contract.DefaultContentType {
		return percentEncode(m.ContentType, isUnsendable)
	}
	// Spring's header mapper writes the value as a JSON string.
	stated := strings.TrimSpace(m.Headers.Text(springContentType))
	var unquoted string
	if stated != "" && json.Unmarshal([]byte(stated), &unquoted) == nil {
		stated = unquoted
	}
	if isMediaType(stated) {
		return percentEncode(stated, isUnsendable)
	}
	if isJSONDocument(body) {
		return jsonContentType
	}
	return contract.DefaultContentType
}

const jsonContentType = "application/json"

func isMediaType(text string) bool {
	if !strings.Contains(text, "/") || len(text) > contract.MaxEnvelopeValueBytes {
		return false
	}
	_, _, err := mime.ParseMediaType(text)
	return err == nil
}

func isJSONDocument(body []byte) bool {
	body = bytes.TrimLeft(body, " \t\r\n")
	return len(body) > 0 && (body[0] == '{' || body[0] == '[') && json.Valid(body)
}
