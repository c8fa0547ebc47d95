// Package version says which release of Waybill is running, also inside a team's own program.
package version

import (
	"cmp"
	"runtime/debug"
	"slices"
)

const (
	module = "github.com/waybill-go/waybill"
	// unknown is for a build that has neither a module version nor a git checkout.
	unknown = "devel"
)

// stamped is set by the linker: -X github.com/waybill-go/waybill/internal/version.stamped=v1.2.3
var stamped string

// String returns the version that was stamped at link time, or else the one that Go recorded for
// Waybill's module, or else "devel".
func String() string {
	info, ok := debug.ReadBuildInfo()
	if !ok {
		info = &debug.BuildInfo{}
	}
	return cmp.Or(stamped, recorded(info))
}

func recorded(info *debug.BuildInfo) string {
	for _, m := range slices.Concat(info.Deps, []*debug.Module{&info.Main}) {
		if m.Path != module {
			continue
		}
		if v := cmp.Or(m.Replace, m).Version; v != "" && v != "(devel)" {
			return v
		}
	}
	return unknown
}
