//go:build chart

package chart

import (
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/waybill-go/waybill/internal/config/setting"
	"github.com/waybill-go/waybill/internal/console"
)

const consoleOnly = chart + "/examples/console-values.yaml"

func TestAReleaseWithOnlyTheConsole(t *testing.T) {
	_, err := output(tool(t, "helm", "lint", "--strict", chart, "-f", consoleOnly))
	require.NoError(t, err)
	text, err := template(t, consoleOnly, "networkPolicy: {enabled: true}")
	require.NoError(t, err)
	assert.NotContains(t, text, "name: integration")

	m := render(t, consoleOnly, "networkPolicy: {enabled: true}")
	for _, kind := range []string{"Service", "Ingress", "NetworkPolicy"} {
		m.get(t, kind, "orders-console")
	}
	assert.Contains(t, m.container(t, "Job", "orders-session").Args, "orders-session")
	env := m.pod(t, "Deployment", "orders-console").settings()
	assert.Equal(t, "orders-session/token", env["WAYBILL_CONSOLE_SESSION_KEY"])
	env["WAYBILL_CONSOLE_SESSION_KEY"] = strings.Repeat("k", 52)
	var environ []string
	for name, value := range env {
		environ = append(environ, name+"="+value)
	}
	var settings console.Settings
	require.NoError(t, setting.Parse(&settings, environ))
	assert.Equal(t, []string{"https://waybill.example", "profile,email,groups"}, []string{settings.URL, settings.Scopes})

	for overrides, cause := range map[string]string{
		"console: {enabled: false}": "console.only needs", "topics: {create: true}": "topics.create is for an integration",
		"console: {ingress: {enabled: false}}": "console.oidcClientId needs", "console: {sessionKey: in-the-clear}": "sessionKey",
	} {
		_, err := template(t, consoleOnly, overrides)
		assert.ErrorContains(t, err, cause)
	}
}

func TestAConsoleBesideAnIntegrationGetsOnlyItsOwnVariables(t *testing.T) {
	m := render(t, full, "{console: {enabled: true, sessionKey: {secret: a, key: b}}, admin: {auth: none}, ingress: {enabled: false}}")
	env := m.pod(t, "Deployment", "orders-console").settings()
	assert.Subset(t, append(setting.Names[console.Settings](), "GOMEMLIMIT"), slices.Collect(maps.Keys(env)))
	assert.NotContains(t, env, "WAYBILL_ADMIN_AUTH")
	assert.NotContains(t, env, "BASIS_MESSAGE_STORE_REPLAY_INPUT_TOPIC_PATTERN")
	assert.Equal(t, "a/b", env["WAYBILL_CONSOLE_SESSION_KEY"])
	assert.NotContains(t, m.pod(t, "Deployment", "orders").settings(), "WAYBILL_CONSOLE_SESSION_KEY")
}
