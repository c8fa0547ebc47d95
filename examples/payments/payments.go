// Package payments is an example integration that books payments in the ERP. Its records
// are Avro, with their schemas in a registry. Nothing in the handler depends on that.
package payments

import (
	"context"
	_ "embed"
	"errors"
	"slices"
	"time"

	"github.com/waybill-go/waybill/adapter"
)

// The producer's schemas. The integration reads them from the registry; these are for whoever sends it samples.
var (
	//go:embed payment.avsc
	Schema string
	//go:embed key.avsc
	KeySchema string
)

// Payment has those fields of the record shop.Payment that the ERP takes.
type Payment struct {
	Invoice  string    `json:"invoice"`
	Cents    int64     `json:"cents"`
	Currency string    `json:"currency"`
	PaidAt   time.Time `json:"paid_at"`
}

// Service holds the ERP's address.
type Service struct {
	ERPURL string `env:"ERP_URL,notEmpty"`
}

// Router returns the integration's handler. A record without an event type has its schema's name as one.
func (s Service) Router() *adapter.Router {
	var router adapter.Router
	adapter.On(&router, "shop.Payment", s.book)
	return &router
}

func (s Service) book(ctx context.Context, m *adapter.Message, payment Payment) error {
	if !slices.Contains([]string{"EUR", "USD"}, payment.Currency) {
		return adapter.Permanent(errors.New("the currency is neither EUR nor USD"))
	}
	if payment.Invoice == "" {
		return adapter.Permanent(errors.New("the payment names no invoice"))
	}
	return m.PostJSON(ctx, "erp", s.ERPURL, payment)
}
