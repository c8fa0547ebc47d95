//go:build chart

package chart

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/waybill-go/waybill/adapter"
	"github.com/waybill-go/waybill/internal/cli/scaffold"
	"github.com/waybill-go/waybill/internal/cli/tryflow"
	"github.com/waybill-go/waybill/internal/config/setting"
	"github.com/waybill-go/waybill/publish"
)

const withFlow = chart + "/ci/flow-values.yaml"

// mounted returns what the first container has at a path, as NAME/KEY.
func (p podSpec) mounted(path string) string {
	p.Containers = []container{{VolumeMounts: p.Containers[0].VolumeMounts, Env: []variable{{Name: "X", Value: path}}}}
	return p.settings()["X"]
}

// flowText returns the file that the pods are told to run.
func (m manifest) flowText(t *testing.T) string {
	pod := m.pod(t, "Deployment", "orders")
	require.Len(t, pod.Containers[0].Args, 2)
	name, key, _ := strings.Cut(pod.mounted(pod.Containers[0].Args[1]), "/")
	return m.get(t, "ConfigMap", name).Data[key]
}

func TestAFlowInYAMLKeepsItsMeaning(t *testing.T) {
	m := render(t, withFlow, `
flow:
  steps:
    - id: order
      status: {409: delivered}
      body:
        braces: "{{ .Release.Name }} <no value> $(HOME)"
        digits: "007"
        exact: ${9007199254740993}
        large: 9007199254740991
        million: 1000000
        text: |
          ${payload.n + 1}: æ
`)
	trial, err := tryflow.New(tryflow.Config{Path: write(t, t.TempDir(), "orders.yaml", m.flowText(t)), Script: tryflow.Script{Answers: []string{"order=409"}}})
	require.NoError(t, err)
	report := trial.Deliver(t.Context(), 1, publish.Event{Payload: []byte(`{"n": 1}`)})
	require.False(t, report.Failed(), report.Reason)
	var body map[string]json.RawMessage
	require.NoError(t, json.Unmarshal([]byte(report.Steps[0].Request.Body), &body))
	for name, want := range map[string]string{"exact": "9007199254740993", "large": "9007199254740991", "million": "1000000"} {
		assert.Equal(t, want, string(body[name]))
	}
	for name, want := range map[string]string{"braces": `"{{ .Release.Name }} <no value> $(HOME)"`, "digits": `"007"`, "text": `"2: æ\n"`} {
		assert.JSONEq(t, want, string(body[name]))
	}
}

func TestAFlowFromAFileArrivesAsItIs(t *testing.T) {
	dir := t.TempDir()
	_, err := scaffold.Project{Name: "orders", Flow: true}.Write(t.Context(), dir)
	require.NoError(t, err)
	written, err := os.ReadFile(filepath.Join(dir, "orders", "flow.yaml"))
	require.NoError(t, err)
	text := "\uFEFF---\r\n" + string(written) + "# {{ fail }} <no value> 9007199254740993 NO\t😀 \\n\n\n"

	m := render(t, filepath.Join(dir, "orders", "values.yaml"), "", "--set-file", "flow="+write(t, dir, "flow.yaml", text))

	assert.Equal(t, text, m.flowText(t))
	assert.Subset(t, m.pod(t, "Deployment", "orders").settings(), map[string]string{"ERP_URL": "https://erp.example", "ERP_TOKEN": "orders-erp/token"})
}

func TestOnlyAChangedFlowRollsThePods(t *testing.T) {
	pod := func(overrides string) podSpec { return render(t, withFlow, overrides).pod(t, "Deployment", "orders") }
	first := pod("")
	assert.Equal(t, first, pod("replicas: 7"))
	assert.NotEqual(t, first, pod("flow: {filter: payload.paid}"))
}

func TestAFlowsSecretsAreFilesOrVariables(t *testing.T) {
	const values = `
flowEnv: {LIMIT: 1000000, VAULT: {path: /vault/erp}, CA: {configMap: erp-ca, key: ca.crt}}
flowFiles: {certs/erp.key: {secret: erp-client, key: tls.key}}
console: {enabled: true}
topics: {create: true}
`
	for more, token := range map[string]string{"": "ERP_TOKEN_FILE", "mountSecrets: false": "ERP_TOKEN"} {
		m := render(t, withFlow, values+more)
		pod := m.pod(t, "Deployment", "orders")
		assert.Subset(t, pod.settings(), map[string]string{"ERP_TOKEN": "erp/token", "LIMIT": "1000000", "VAULT_FILE": "/vault/erp", "CA": "erp-ca/ca.crt"})
		assert.Contains(t, pod.Containers[0].values(), token)
		assert.Equal(t, "erp-client/tls.key", pod.mounted("/etc/waybill/flow/certs/erp.key"))
		assert.NotContains(t, string(m.get(t, "Deployment", "orders-console").Raw), "erp")
		assert.NotContains(t, string(m.get(t, "Job", "orders-topics").Raw), "erp")

		var doctors []string
		for name, value := range m.get(t, "Pod", "orders-test").Spec.Containers[0].values() {
			doctors = append(doctors, name+"="+value)
		}
		assert.Empty(t, setting.Unknown[adapter.Config](doctors))
	}
}

func TestConflictsWithAFlowAreRefused(t *testing.T) {
	for overrides, cause := range map[string]string{
		"target: {timeout: 5s}":                               "only one of flow and target",
		"image: {repository: example/orders, tag: v1}":        "only one of flow and image.repository",
		"console: {enabled: true, only: true}":                "only one of flow and console.only",
		"flow: flow.yaml":                                     "--set-file",
		"flow: {steps: [{body: {id: 9007199254740993}}]}":     "flow.steps.0.body.id is a number that Helm would round",
		"flowEnv: {ACCOUNT: -9007199254740993}":               "put quotes around it",
		"flowEnv: {ERP_SECRET: hunter2}":                      "flowEnv.ERP_SECRET holds a credential",
		"flowEnv: {ERP_URL: 'https://ann:pw@erp.example'}":    "flowEnv.ERP_URL holds a credential",
		"flowEnv: {BASIS_MESSAGE_STORE_SINK: noop}":           "Waybill's own",
		"flowEnv: {APP_NAME: other}":                          "Waybill's own",
		"flowEnv: {ERP_TOKEN_FILE: /vault/erp}":               "only one of flowEnv.ERP_TOKEN and",
		"flowEnv: {ERP_KEY: {secret: erp}}":                   "key",
		"extraEnv: [{name: ERP_TOKEN, value: x}]":             "flowEnv has it",
		"flowFiles: {flow.yaml: {secret: a, key: b}}":         "the flow itself",
		"flowFiles: {../erp.key: {secret: a, key: b}}":        "erp.key",
		"{flow: null, target: {url: 'https://erp.example/'}}": "need a flow",
	} {
		_, err := template(t, withFlow, overrides)
		assert.ErrorContains(t, err, cause, overrides)
	}
}
