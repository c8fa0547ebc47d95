//go:build chart

package chart

import (
	"encoding/json"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

type rule struct {
	Alert  string `json:"alert,omitempty"`
	Record string `json:"record,omitempty"`
	Expr   string `json:"expr"`
}

// monitoring returns the rule file that Prometheus gets, its alerts, and the dashboard's queries.
func monitoring(t *testing.T) (file string, alerts, queries []rule) {
	m := render(t, minimal, "{prometheusRule: {enabled: true, alertLabels: {team: shop}}, dashboard: {enabled: true}}")
	raw := m.get(t, "PrometheusRule", "orders").Spec.Groups
	var groups []struct{ Rules []rule }
	require.NoError(t, json.Unmarshal(raw, &groups))
	var dashboard struct{ Panels []struct{ Targets []rule } }
	for _, text := range m.get(t, "ConfigMap", "orders-dashboard").Data {
		require.NoError(t, json.Unmarshal([]byte(text), &dashboard))
	}
	for _, panel := range dashboard.Panels {
		for _, target := range panel.Targets {
			queries = append(queries, rule{Record: "panel", Expr: strings.ReplaceAll(target.Expr, "$__rate_interval", "1m")})
		}
	}
	require.NotEmpty(t, queries)
	return `{"groups": ` + string(raw) + "}", groups[0].Rules, queries
}

func TestAlertsAndDashboardUnderPromtool(t *testing.T) {
	file, alerts, queries := monitoring(t)
	cases, err := os.ReadFile("testdata/alerts.yaml")
	require.NoError(t, err)
	for _, alert := range alerts {
		if !strings.Contains(alert.Expr, "reason=") { // those have a case in test/e2e
			assert.Contains(t, string(cases), `alertname="`+alert.Alert+`"`, "each alert has a case that fires it")
		}
	}
	panels, err := json.Marshal(queries)
	require.NoError(t, err)
	dir := t.TempDir()
	_, err = output(tool(t, "promtool", "check", "rules", "--lint=none", write(t, dir, "rules.json", file),
		write(t, dir, "panels.json", `{"groups": [{"name": "panels", "rules": `+string(panels)+`}]}`)))
	require.NoError(t, err)
	_, err = output(tool(t, "promtool", "test", "rules", write(t, dir, "alerts.yaml", string(cases))))
	require.NoError(t, err)
}

var (
	selectorInQuery = regexp.MustCompile(`(\w+)\{namespace="shop", service="orders"(?:, (\w+)=~?"([^"]*)")?\}`)
	groupingInQuery = regexp.MustCompile(`by \(([^)]*)\)`)
)

// requireRealMetrics checks the names and labels in alerts and dashboard against a replica's /metrics.
func requireRealMetrics(t *testing.T, scraped string) {
	_, alerts, queries := monitoring(t)
	scraped += "\nup 1\n" // Prometheus adds it
	for _, r := range append(alerts, queries...) {
		selectors := selectorInQuery.FindAllStringSubmatch(r.Expr, -1)
		require.Len(t, selectors, strings.Count(r.Expr, "{"), r.Expr)
		require.NotEmpty(t, selectors, r.Expr)
		for _, selector := range selectors {
			series := strings.Join(regexp.MustCompile(`(?m)^`+selector[1]+`[{ ].*`).FindAllString(scraped, -1), "\n")
			assert.NotEmpty(t, series, "no metric %s", selector[1])
			for value := range strings.FieldsSeq(strings.ReplaceAll(selector[3], "|", " ")) {
				assert.Contains(t, series, selector[2]+`="`+value+`"`)
			}
			for _, grouping := range groupingInQuery.FindAllStringSubmatch(r.Expr, -1) {
				for label := range strings.SplitSeq(grouping[1], ", ") {
					assert.Contains(t, series, label+`="`, r.Expr)
				}
			}
		}
	}
}
