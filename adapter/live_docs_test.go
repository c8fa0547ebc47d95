//go:build !unit

package adapter_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/stretchr/testify/assert"

	"github.com/waybill-go/waybill/adapter"
)

func TestDocumentedMetricsAreTheRegisteredOnes(t *testing.T) {
	registry := prometheus.NewRegistry()
	startLive(t, returning(nil), adapter.WithRegistry(registry))
	descriptions := make(chan *prometheus.Desc, 1000)
	registry.Describe(descriptions)
	close(descriptions)
	var registered []string
	for description := range descriptions {
		registered = append(registered, strings.Split(description.String(), `"`)[1])
	}

	slices.Sort(registered)
	registered = slices.Compact(registered)

	rows := slices.DeleteFunc(documented(t, "configuration.md"), func(name string) bool { return name != strings.ToLower(name) })
	assert.ElementsMatch(t, registered, rows, "A is registered, and B is in docs/configuration.md")
}
