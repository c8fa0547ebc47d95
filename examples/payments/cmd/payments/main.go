// Command payments books payments in the ERP. Besides Waybill's variables, with
// WAYBILL_SCHEMA_REGISTRY_URL among them, it reads ERP_URL.
package main

import (
	"log"

	"github.com/caarlos0/env/v11"

	"github.com/waybill-go/waybill/adapter"
	"github.com/waybill-go/waybill/examples/payments"
	_ "github.com/waybill-go/waybill/registry"
)

func main() {
	service, err := env.ParseAs[payments.Service]()
	if err != nil {
		log.Fatal(err)
	}
	adapter.Main(service.Router())
}
