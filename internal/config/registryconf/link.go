package registryconf

import (
	"github.com/waybill-go/waybill/format"
	"github.com/waybill-go/waybill/internal/config/setting"
)

// Format returns the registry, or nil if none is set.
func (s Settings) Format() (format.Format, error) {
	switch {
	case !s.IsSet():
		return nil, nil
	case Open == nil:
		return nil, setting.Problems{{
			Variable: "WAYBILL_SCHEMA_REGISTRY_URL",
			Cause:    `is set, but this program cannot use a registry: add import _ "github.com/waybill-go/waybill/registry"`,
		}}
	}
	return Open(s)
}
