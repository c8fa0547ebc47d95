package health

import (
	"flag"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

var update = flag.Bool("update", false, "write the chart's rules")

const chartRules = "../../../charts/waybill/files/reasons.yaml"

func (k Kind) expression() string {
	series := fmt.Sprintf("waybill_reason{$PODS, reason=%q}", k.Code)
	switch {
	case k.NotReady:
		// One alert for each pod. The range keeps a service that works now and then from resetting the wait.
		return "max_over_time(" + series + "[2m]) == 1"
	case k.Rule.And != "":
		return k.Rule.And + " and max(" + series + ") == 1"
	}
	return "max(" + series + ") == 1"
}

func TestChartRules(t *testing.T) {
	var rules strings.Builder
	rules.WriteString("# An alert for each reason that a replica reports. `make generate` writes this file\n" +
		"# from internal/runtime/health/kinds.go. alerts.yaml explains the $NAMES.\n")
	for _, k := range Kinds {
		if k.Rule.Alert == "" {
			continue
		}
		severity := "warning"
		if k.Rule.Critical {
			severity = "critical"
		}
		fmt.Fprintf(&rules, "\n- alert: %s\n  expr: %s\n  for: %.0fm\n  labels: {severity: %s, reason: %s}\n"+
			"  annotations:\n    summary: %q\n    description: %q\n",
			k.Rule.Alert, k.expression(), k.Rule.For.Minutes(), severity, k.Code, k.Summary, k.Advice)
	}
	if *update {
		require.NoError(t, os.WriteFile(chartRules, []byte(rules.String()), 0o600))
	}
	written, err := os.ReadFile(chartRules)
	require.NoError(t, err)
	assert.Equal(t, rules.String(), string(written), "run make generate")
}
