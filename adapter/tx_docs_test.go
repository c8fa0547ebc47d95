package adapter_test

import (
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestTheExamplesOfTransactionalStepsAreTheCompiledOnes(t *testing.T) {
	page, err := os.ReadFile("../docs/sinks.md")
	require.NoError(t, err)
	source, err := os.ReadFile("example_tx_test.go")
	require.NoError(t, err)
	plain := strings.NewReplacer("\t", "", "func ExampleTx()", "func main()").Replace
	const examples = 3
	blocks := regexp.MustCompile("(?s)```go\n(.*?)```").FindAllStringSubmatch(string(page), examples)
	require.Len(t, blocks, examples)
	for _, block := range blocks {
		assert.Contains(t, plain(string(source)), plain(block[1]))
	}
}
