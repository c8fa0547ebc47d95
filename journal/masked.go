package journal

import (
	"regexp"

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

// errorMatches looks for text in the log row's error. A match must not confirm a
// guess at a credential, so both sides are masked first.
var errorMatches = `CASE WHEN strpos(l.error, '://') = 0 THEN strpos(lower(l.error), lower(@error)) > 0
	ELSE strpos(lower(regexp_replace(regexp_replace(l.error, '` + userInfoPattern + `', '://` + contract.Mask + `@', 'g'),
		'` + parameterPattern + `', '\1` + contract.Mask + `', 'gi')), lower(@maskedError)) > 0 END`

const userInfoPattern = `://(?:[^\s:]*:\S*|[^\s/?#]*)@`

var (
	parameterPattern    = `([?&;#]` + contract.SecretParameterPattern() + `=)(?:RAW[({]\S*|[^&\s]*)`
	userInfo, parameter = regexp.MustCompile(userInfoPattern), regexp.MustCompile(`(?i)` + parameterPattern)
)

// maskedLikeErrors does to the text that is looked for what errorMatches does to the error.
func maskedLikeErrors(text string) string {
	return parameter.ReplaceAllString(userInfo.ReplaceAllLiteralString(text, "://"+contract.Mask+"@"), "${1}"+contract.Mask)
}
