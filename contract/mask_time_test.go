//go:build !race

package contract

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

// The race detector makes this many times slower, so `make test-unit` runs it.
// At these sizes, quadratic work would outlast the test's timeout.
func TestMaskTakesLinearTime(t *testing.T) {
	for _, piece := range []string{"?token=", "&", "://", `"a://`, "a://b ", "&secret=RAW(", "?%"} {
		text := "x://" + strings.Repeat(piece, 1<<20/len(piece)) + "&token=hush"
		assert.NotContains(t, MaskEndpoint(text), "hush")
		assert.NotContains(t, MaskText(text + "\nx://h?token=hush")[3:], "\nx://h?token=hush")
	}
}
