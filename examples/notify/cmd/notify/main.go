// Command notify runs the notification service. Besides Waybill's variables it
// reads MAIL_URL and SMS_URL.
package main

import (
	"log"
	"log/slog"

	"github.com/caarlos0/env/v11"

	"github.com/waybill-go/waybill/adapter"
	"github.com/waybill-go/waybill/examples/notify"
)

func main() {
	service, err := env.ParseAs[notify.Service]()
	if err != nil {
		log.Fatal(err)
	}
	adapter.Main(service.Router(), notify.Options(slog.Default())...)
}
