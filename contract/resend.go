package contract

import (
	"encoding/json"
	"slices"
)

var rebuiltOnResend = slices.Concat(replacedOnDeadLetter, []string{HeaderAttempt, HeaderSchemaVersion, HeaderReplay})

// ProducerHeaders returns the headers that a resend has to carry over: all but
// those that [ResendHeaders] writes anew.
func ProducerHeaders(h Headers) Headers {
	return h.Without(rebuiltOnResend...)
}

// WithoutCredentials returns h less the headers that may not be stored: those
// with a credential-like name (MSK-1) or a credential in a URL, unless exempt
// names them.
func WithoutCredentials(h Headers, exempt []string) Headers {
	secret := func(header Header) bool { return isCredential(header, exempt) }
	if !slices.ContainsFunc(h, secret) {
		return h
	}
	return slices.DeleteFunc(slices.Clone(h), secret)
}

// CredentialNames names the headers that [WithoutCredentials] leaves out: up to
// 50, as text that can be stored.
func CredentialNames(h Headers, exempt []string) (names []string) {
	const mostNames, longestName = 50, 200
	for _, header := range h {
		if len(names) == mostNames || !isCredential(header, exempt) {
			continue
		}
		if name := StorableText(header.Key, longestName); !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	return names
}

func isCredential(h Header, exempt []string) bool {
	text := string(h.Value)
	return (CredentialName(h.Key) || MaskText(text) != text) && !hasName(exempt, h.Key)
}

// ResendHeaders returns the headers of a resend (RSD-13): the producer's own,
// then the envelope with its new attempt and redo list.
func ResendHeaders(e Envelope, original Headers) Headers {
	headers := ProducerHeaders(original)
	if headers.Get(headerPlainContentType) == nil {
		headers = headers.With(headerPlainContentType, e.ContentType)
	}
	redo, _ := json.Marshal(append([]string{}, e.RedoSteps...)) // strings always encode
	return append(headers, e.Headers()...).
		With(HeaderReplay, "true").
		With(HeaderRedoSteps, string(redo))
}
