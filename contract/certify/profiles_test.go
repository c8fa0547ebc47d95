//go:build certify

package certify_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/waybill-go/waybill/contract/certify"
)

func TestWaybillPassesInOtherSetups(t *testing.T) {
	program := build(t, waybillHandler)
	for _, c := range []struct {
		profile certify.Profile
		tables  certify.Tables
	}{
		{certify.Contract, certify.AllTables},
		{certify.Waybill, certify.ContractTables},
	} {
		t.Run(string(c.profile)+" profile on "+string(c.tables)+" tables", func(t *testing.T) {
			opts := options(t, program)
			opts.Profile, opts.Tables = c.profile, c.tables
			certify.Test(t, opts)
		})
	}
}

func TestSamples(t *testing.T) {
	samples := []certify.Sample{{Name: "order", ContentType: "application/json", Payload: []byte(`{"order": 17}`)}}
	t.Run("waybill run passes", func(t *testing.T) {
		opts := options(t, build(t, "../../cmd/waybill"), "run")
		opts.Samples = append([]certify.Sample{{Name: "empty"}}, samples...)
		certify.Test(t, opts)
	})
	t.Run("a call outside any step is caught", func(t *testing.T) {
		opts := options(t, build(t, reference), "calls-outside-a-step")
		opts.Samples = samples
		assert.Contains(t, failedChecks(t, opts, "sample/order"), "calls to the suite's target after the redelivery")
	})
}
