package version

import (
	"runtime/debug"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestTheVersionIsWaybillsAndNotTheProgramsThatImportsIt(t *testing.T) {
	team := debug.Module{Path: "example.com/orders", Version: "v7.0.0"}
	using := func(m debug.Module) debug.BuildInfo { return debug.BuildInfo{Main: team, Deps: []*debug.Module{&m}} }
	for want, info := range map[string]debug.BuildInfo{
		"v1.2.3": {Main: debug.Module{Path: module, Version: "v1.2.3"}},
		"v1.4.0": using(debug.Module{Path: module, Version: "v1.4.0"}),
		"v1.4.1": using(debug.Module{Path: module, Version: "v1.4.0", Replace: &debug.Module{Path: "example.com/fork", Version: "v1.4.1"}}),
		"devel":  using(debug.Module{Path: module, Version: "v0.0.0", Replace: &debug.Module{Path: "../waybill", Version: "(devel)"}}),
	} {
		assert.Equal(t, want, recorded(&info))
	}
	assert.Equal(t, "devel", recorded(&debug.BuildInfo{}))
}
