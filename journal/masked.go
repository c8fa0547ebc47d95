package journal

import (
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/waybill-go/waybill/api"
	"github.com/waybill-go/waybill/contract"
)

// Camel up to 0.3.6 and .NET 0.3.1 store error texts and endpoints with their
// credentials, so whatever comes from the contract's tables is masked as it is read.

// maskedText scans an error text or a target's reference.
type maskedText string

func (t *maskedText) ScanText(value pgtype.Text) error {
	*t = maskedText(contract.MaskText(value.String))
	return nil
}

func masked(text *string) *maskedText { return (*maskedText)(text) }

func maskedStep(s api.Step) api.Step {
	s.EndpointURI = contract.MaskEndpoint(s.EndpointURI)
	s.TargetRef, s.Error = contract.MaskText(s.TargetRef), contract.MaskText(s.Error)
	return s
}

// errorMatches looks for text in the log row's error as it is shown. A match must not
// confirm a guess at a credential, so this follows [contract.MaskText] in SQL: a URL
// ends at white space or, if it is in quotes, at the closing one.
var errorMatches = `strpos(lower(CASE WHEN strpos(l.error, '://') = 0 THEN l.error
	WHEN l.error ~ '"[\w+.:-]*://' THEN ` + maskedError(`"\n`) + ` ELSE ` + maskedError(`\s`) + ` END), lower(@error)) > 0`

// maskedError gives l.error without its credentials. end has the characters that end a URL.
func maskedError(end string) string {
	text := `l.error`
	for _, rule := range []struct{ pattern, replacement string }{
		{`(://)(?:[^` + end + `:]*:[^` + end + `]*|[^` + end + `/?#]*)@`, `\1` + contract.Mask + `@`},
		{`([?&;#]` + contract.SecretParameterPattern() + `=)(?:RAW\([^)]*\)|RAW\{[^}]*\})?[^&` + end + `]*`, `\1` + contract.Mask},
		{`(invalid (?:port|URL escape) )"(?:[^"\\]|\\.)*"`, `\1"` + contract.Mask + `"`},
	} {
		text = `regexp_replace(` + text + `, '` + rule.pattern + `', '` + rule.replacement + `', 'gi')`
	}
	return text
}
