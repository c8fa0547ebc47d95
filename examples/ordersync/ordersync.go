// Package ordersync is an example integration. It books each order of a web
// shop in an ERP, reserves each line in a warehouse, and saves the order in the
// team's own database.
//
// Each of those is a step. When the warehouse refuses the third line, a resend
// books no second order and reserves the first two lines no second time.
package ordersync

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"

	"github.com/waybill-go/waybill/adapter"
)

// Sync holds what the handler talks to.
type Sync struct {
	ERPURL       string
	WarehouseURL string
	Orders       Store
}

// Store keeps the business data. A crash can repeat a call, so Save is idempotent.
type Store interface {
	Save(ctx context.Context, order Order, erpNumber string) error
}

// Router returns the integration's handler.
func (s *Sync) Router() *adapter.Router {
	var router adapter.Router
	adapter.On(&router, "order.placed", s.placed)
	return &router
}

func (s *Sync) placed(ctx context.Context, m *adapter.Message, order Order) error {
	// On a later try or a resend this step is skipped, and gives the number that it recorded.
	number, err := adapter.StepResult(ctx, m, "erp", s.ERPURL, func(ctx context.Context, step adapter.Step) (string, error) {
		return s.book(ctx, step, order)
	})
	if err != nil {
		return err
	}
	for _, line := range order.Lines {
		// The id comes from the line itself, so it also fits a resend with corrected lines.
		id := fmt.Sprintf("line-%d", line.Number)
		if err := m.PostJSON(ctx, id, s.WarehouseURL, Reservation{number, line.SKU, line.Quantity}); err != nil {
			return err
		}
	}
	return m.Step(ctx, "save", "postgres:orders", func(ctx context.Context, _ adapter.Step) error {
		return s.Orders.Save(ctx, order, number)
	})
}

// Reservation is what the warehouse is sent for each line.
type Reservation struct {
	ERPNumber string `json:"erpNumber"`
	SKU       string `json:"sku"`
	Quantity  int    `json:"quantity"`
}

// Booking is the ERP's answer.
type Booking struct {
	Number string `json:"number"`
}

// book creates the order in the ERP, and returns the number that the ERP gave it.
func (s *Sync) book(ctx context.Context, step adapter.Step, order Order) (string, error) {
	body, err := json.Marshal(order)
	if err != nil {
		return "", err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, s.ERPURL, bytes.NewReader(body))
	if err != nil {
		return "", err
	}
	request.Header.Set("Content-Type", "application/json")
	response, err := step.Do(request) // adds the idempotency key, and turns the status into an outcome
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	var booking Booking
	if json.NewDecoder(response.Body).Decode(&booking) != nil || booking.Number == "" {
		return "", errors.New("the ERP's answer has no order number")
	}
	step.SetTargetRef(booking.Number)
	return booking.Number, nil
}
