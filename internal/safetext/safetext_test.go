package safetext_test

import (
	"encoding/json"
	"os/exec"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/waybill-go/waybill/internal/safetext"
)

func TestTextStaysText(t *testing.T) {
	t.Parallel()
	const text = "å 注文 \"a\\b\"\x1b[2J\u009b\u202e\u2028\x7f\U000e0041\r\n\t"
	assert.Equal(t, `å 注文 "a\b"\x1b[2J\u009b\u202e\u2028\x7f\U000e0041\r\n\t\xff`, safetext.Line(text+"\xff"))
	assert.Equal(t, "a\n\tb\\rc", safetext.Block("a\r\n\tb\rc"))
	assert.Equal(t, "注文…", safetext.Cut("注文注文", 3))

	data, err := json.Marshal(text)
	require.NoError(t, err)
	data = safetext.JSON(data)
	assert.Equal(t, string(data), safetext.Line(string(data)))
	var back string
	require.NoError(t, json.Unmarshal(data, &back))
	assert.Equal(t, text, back)
}

func TestWordsSurviveAShell(t *testing.T) {
	t.Parallel()
	words := []string{"order-1", "", "a b", "it's", "$(echo x)", "`echo x`", "*", "~", "=ls", "a;b", "#", "\x1b[31m'\\n!\n\u202e\xff"}
	script := `printf '%s\0'`
	for _, word := range words {
		script += " " + safetext.Word(word)
	}
	assert.Equal(t, script, safetext.Line(script))
	out, err := exec.CommandContext(t.Context(), "bash", "-c", script).Output()
	require.NoError(t, err)
	assert.Equal(t, strings.Join(words, "\x00")+"\x00", string(out))
}
