package dev

import (
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestNoRealServerGetsAMadeUpSecret(t *testing.T) {
	t.Setenv("SET_URL", "https://erp.example")
	for target, want := range map[string]string{
		"{url: {env: A_URL}, bearer: {env: A_TOKEN}}":                                                         "A_URL | A_TOKEN",
		"{url: {env: SET_URL}, bearer: {env: A_TOKEN}}":                                                       " | ",
		"{url: 'https://erp.example', bearer: {env: A_TOKEN}}":                                                " | ",
		"{url: {env: A_URL}, oauth2: {tokenUrl: {env: A_LOGIN}, clientId: a, clientSecret: {env: A_SECRET}}}": "A_LOGIN A_URL | A_SECRET",
		"{url: {env: A_URL}, oauth2: {tokenUrl: {env: SET_URL}, clientId: a, clientSecret: {env: A_SECRET}}}": "A_URL | ",
	} {
		path := filepath.Join(t.TempDir(), "orders.yaml")
		require.NoError(t, os.WriteFile(path, []byte("steps: [{id: a}]\ntargets:\n  a: "+target), 0o600))
		p, err := newFlowProgram(Config{Program: path}, io.Discard)
		require.NoError(t, err)
		require.NoError(t, p.prepare(t.Context(), nil))
		assert.Equal(t, want, strings.Join(p.urls, " ")+" | "+strings.Join(p.secrets, " "), target)
	}
}

func TestAFlowsMistakeIsReportedBeforeTheServersStart(t *testing.T) {
	path := filepath.Join(t.TempDir(), "flow.yaml")
	require.NoError(t, os.WriteFile(path, []byte("stpes: []"), 0o600))
	var out strings.Builder
	assert.ErrorContains(t, Run(t.Context(), Config{Data: t.TempDir(), Program: path}, &out), "flow.yaml:1:")
	assert.Empty(t, out.String())
}
