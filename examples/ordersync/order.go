package ordersync

import (
	"errors"
	"fmt"
	"time"
)

// Order is the payload of order.placed.
type Order struct {
	ID       string    `json:"id"`
	Customer string    `json:"customer"`
	PlacedAt time.Time `json:"placedAt"`
	Lines    []Line    `json:"lines"`
}

// Line is one article of an order.
type Line struct {
	// Number tells the lines of an order apart, also when they share an SKU.
	Number   int    `json:"number"`
	SKU      string `json:"sku"`
	Quantity int    `json:"quantity"`
}

// Validate runs before the handler. Its errors are journalled, so they name
// fields and leave the values out.
func (o Order) Validate() error {
	if o.ID == "" || o.Customer == "" || o.PlacedAt.IsZero() || len(o.Lines) == 0 {
		return errors.New("id, customer, placedAt and lines are required")
	}
	seen := map[int]bool{}
	for i, line := range o.Lines {
		switch {
		case line.Number < 1 || seen[line.Number]:
			return fmt.Errorf("lines[%d].number must be positive and unique", i)
		case line.SKU == "":
			return fmt.Errorf("lines[%d].sku is required", i)
		case line.Quantity < 1:
			return fmt.Errorf("lines[%d].quantity must be at least 1", i)
		}
		seen[line.Number] = true
	}
	return nil
}
