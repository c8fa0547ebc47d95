// Command orders is a team's integration, in a module of its own.
package main

import (
	"context"

	"github.com/waybill-go/waybill/adapter"
)

func main() {
	adapter.Main(adapter.HandlerFunc(func(ctx context.Context, m *adapter.Message) error {
		return m.Step(ctx, "book", "ledger:orders", func(context.Context, adapter.Step) error { return nil })
	}))
}
