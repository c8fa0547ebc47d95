package model_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/waybill-go/waybill/journal/model"
)

func TestCauseKeepsWhatTellsFailuresApart(t *testing.T) {
	for text, want := range map[string]string{
		"customer abcdefab-0c3e-4b7a-9d55-1f2e3d4c5b6a, then 0c3e4b7a-abcd-4b7a-9d55-1f2e3d4c5b6a": "customer #, then #",
		"dial tcp 10.0.3.17:5432: timeout after 1m30.5s":                                           "dial tcp #: timeout after #",
		"expired at 2026-03-01T10:00:00.123+01:00":                                                 "expired at #",
		"no account for a.b+c@shop.example (ref deadbeef)":                                         "no account for # (ref #)",
		"lines 1, 2, 30 cost -1,200.50":                                                            "lines # cost #",
		"POST https://erp.example/orders/503 answered 503":                                         "POST https://erp.example/orders/# answered 503",
		"Response status code does not indicate success: 404 (Not Found).":                         "Response status code does not indicate success: 404 (Not Found).",
		"invoking http://erp/A7 with statusCode: 500":                                              "invoking http://erp/# with statusCode: 500",
		"duplicate key 17 (SQLSTATE 23505)":                                                        "duplicate key # (SQLSTATE 23505)",
		"\r\n Order  7 is bad\r\n   at Handler.Run() line 12":                                      "Order # is bad",
	} {
		assert.Equal(t, want, model.Cause(text))
	}
}
