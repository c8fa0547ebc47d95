package dev

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestAPatternGetsTopicsThatMatchIt(t *testing.T) {
	for pattern, want := range map[string][]string{
		`orders\..*`:           {"orders.dev"},
		`^orders.(eu|us)$`:     {"orders.eu", "orders.us"},
		`shop-\d{2}|pay-[^.]+`: {"pay-a", "shop-11"},
		`é+`:                   nil,
	} {
		t.Setenv("WAYBILL_INPUT_PATTERN", pattern)
		_, topics, err := inputsFromEnv("app")
		assert.ElementsMatch(t, want, topics, pattern)
		assert.Equal(t, want == nil, err != nil, pattern)
	}
}
