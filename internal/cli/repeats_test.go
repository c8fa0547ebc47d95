package cli

import (
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/waybill-go/waybill/internal/cli/operate"
)

func TestEraseRefusesTwoIDs(t *testing.T) {
	_, err := executeWithInput(t, "", "erase", "--id", "A", "--id", "B", "--yes")
	require.Error(t, err)
	status, text := explain(err)
	assert.Equal(t, operate.ExitUsage, status)
	assert.Equal(t, "--id takes one value, but was given two; give one, or run waybill erase once for each", text)
}

func TestNoFlagDropsAValue(t *testing.T) {
	byType := map[string][2]string{"bool": {"true", "false"}, "duration": {"1s", "2s"}, "time": {"1h", "2h"}}
	byName := map[string][2]string{"state": {"failed", "waiting"}, "status": {"DLQ", "FAILED"}, "holders": {"keep", "skip"}}
	byName["timestamp"] = [2]string{"2026-03-01", "2026-03-02"}
	checked := 0
	var check func(*cobra.Command)
	check = func(command *cobra.Command) {
		command.LocalFlags().VisitAll(func(flag *pflag.Flag) {
			values, ok := byName[flag.Name]
			if !ok {
				values, ok = byType[flag.Value.Type()]
			}
			if !ok {
				values = [2]string{"1", "2"}
			}
			if command.Name() == "items" && flag.Name == "state" {
				values[0] = "left"
			}
			name := command.CommandPath() + " --" + flag.Name
			first, second := "--"+flag.Name+"="+values[0], "--"+flag.Name+"="+values[1]
			require.NoError(t, command.ParseFlags([]string{first, first}), name)
			err := command.ParseFlags([]string{second})
			if list, collects := flag.Value.(pflag.SliceValue); collects {
				assert.Equal(t, []string{"1", "1", "2"}, list.GetSlice(), name)
			} else {
				assert.ErrorIs(t, err, errRepeated, name)
			}
			checked++
		})
		for _, sub := range command.Commands() {
			check(sub)
		}
	}
	check(newRoot())
	assert.Greater(t, checked, 100)
}

func TestARepeatIsRefusedInAnySpellingAndQuotesNoValue(t *testing.T) {
	for line, want := range map[string]string{
		"pause -i a --integration=b":                                      "--integration takes one value",
		"certify --postgres postgres://u:pw1@a --postgres postgres://pw2": "--postgres takes one value",
		"topics create --config retention.ms=1 --config Retention.ms=2":   "retention.ms is given two values",
	} {
		t.Setenv("APP_NAME", "orders")
		t.Setenv("KAFKA_BOOTSTRAP_SERVERS", "127.0.0.1:1")
		_, err := executeWithInput(t, "", strings.Fields(line)...)
		require.ErrorContains(t, err, want)
		assert.NotContains(t, err.Error(), "pw")
	}
}

func TestCompletionWorksAfterAFlag(t *testing.T) {
	out, err := executeWithInput(t, "", "__complete", "search", "--key", "k", "--state", "")
	require.NoError(t, err)
	assert.Contains(t, out, "waiting\n")
}
