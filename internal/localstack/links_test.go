package localstack_test

import (
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// depguard sees direct imports only. This follows them through internal too.
func TestRuntimeLinksNoLocalServerCLIOrCloudSDK(t *testing.T) {
	runtime := regexp.MustCompile(`/waybill/(adapter|admin|debezium|journal|publish|replay)$`)
	banned := regexp.MustCompile(`^cel.dev/|^github.com/aws/|/twmb/avro|/protocompile|/franz-go/pkg/sr|/waybill/registry|/kfake$|/embedded-postgres$|/cobra$|/waybill/internal/(cli|flow|console|localstack|testkit)(/|$)`)
	out, err := exec.CommandContext(t.Context(), "go", "list", "-f", `{{.ImportPath}} {{join .Deps " "}}`, "../../...").Output()
	require.NoError(t, err)

	checked := 0
	for line := range strings.Lines(string(out)) {
		paths := strings.Fields(line)
		if !runtime.MatchString(paths[0]) {
			continue
		}
		checked++
		for _, dependency := range paths[1:] {
			assert.NotRegexp(t, banned, dependency, "linked by %s", paths[0])
		}
	}
	require.NotZero(t, checked)
}
