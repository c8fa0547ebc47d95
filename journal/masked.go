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
