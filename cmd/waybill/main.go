// Command waybill runs, provisions, certifies and operates integrations.
package main

import (
	"os"

	"github.com/waybill-go/waybill/internal/cli"
)

func main() { os.Exit(cli.Main()) }
