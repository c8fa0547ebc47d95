// Package registryconf has the settings of a schema registry, for programs that may not link package registry.
package registryconf

import (
	"strings"

	"github.com/waybill-go/waybill/format"
)

// Settings say how to reach a schema registry. docs/registry.md describes them.
type Settings struct {
	URL string `env:"WAYBILL_SCHEMA_REGISTRY_URL"`
}

// IsSet reports whether there is a registry.
func (s Settings) IsSet() bool { return strings.TrimSpace(s.URL) != "" }

// Open is nil unless the program imports package registry, which sets it. It connects to nothing.
var Open func(Settings) (format.Format, error)
