package adapter_test

import (
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/waybill-go/waybill/adapter"
	"github.com/waybill-go/waybill/internal/config/setting"
)

var quotedName = regexp.MustCompile("`(\\w+)`")

// documented returns the names in the first column of the pages' tables.
func documented(t *testing.T, pages ...string) (names []string) {
	for _, page := range pages {
		text, err := os.ReadFile("../docs/" + page)
		require.NoError(t, err)
		for line := range strings.Lines(inFull(string(text))) {
			if cells := strings.Split(line, "|"); len(cells) > 2 {
				for _, match := range quotedName.FindAllStringSubmatch(cells[1], -1) {
					names = append(names, match[1])
				}
			}
		}
	}
	return names
}

func TestEveryVariableIsDocumented(t *testing.T) {
	variables := setting.Names[adapter.Config]()
	require.Contains(t, variables, "KAFKA_BOOTSTRAP_SERVERS")
	rows := documented(t, "configuration.md", "connections.md", "kafka-logins.md")
	for _, name := range variables {
		assert.True(t, slices.Contains(rows, name), "%s has no row in docs/configuration.md", name)
	}
}
