package contract

import (
	"encoding/json"
	"slices"
)

var rebuiltOnResend = slices.Concat(replacedOnParking, []string{HeaderAttempt, HeaderSchemaVersion, HeaderReplay})

// ProducerHeaders returns the headers that a resend has to carry over: all but
// those that [ResendHeaders] writes anew.
func ProducerHeaders(h Headers) Headers {
	return h.Without(rebuiltOnResend...)
}

// WithoutCredentials returns h less the headers that may not be stored: those
// with a credential-like name (MSK-1) or a credential in a URL, unless exempt
// names them.
func WithoutCredentials(h Headers, exempt []string) Headers {
	secret := func(header Header) bool {
		text := string(header.Value)
		return (CredentialName(header.Key) || MaskText(text) != text) && !hasName(exempt, header.Key)
	}
	if !slices.ContainsFunc(h, secret) {
		return h
	}
	return slices.DeleteFunc(slices.Clone(h), secret)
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
