package certify_test

import (
	"testing"

	"github.com/waybill-go/waybill/contract/certify"
)

// The other profile and tables are in profiles_test.go, which `make certify` runs.
func TestWaybillPasses(t *testing.T) {
	opts := options(t, build(t, waybillHandler))
	opts.Profile, opts.Tables = certify.Waybill, certify.AllTables
	certify.Test(t, opts)
}
