//go:build chart

package chart

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/waybill-go/waybill/adapter"
	"github.com/waybill-go/waybill/internal/config/setting"
)

// Reading the file takes no container engine.
func TestTheComposeFileIsValidAndStaysOnLoopback(t *testing.T) {
	read := func(environ ...string) (string, error) {
		cmd := tool(t, "docker-compose", "--file=../../compose.yaml", "--env-file=/dev/null", "config", "--format=json")
		cmd.Env = append(append(cmd.Env, "DOCKER_HOST=unix://"+t.TempDir()+"/none"), environ...)
		return output(cmd)
	}
	_, err := read()
	require.ErrorContains(t, err, "WAYBILL_ADMIN_TOKEN", "there is no default token")
	text, err := read("WAYBILL_ADMIN_TOKEN=" + operatorToken)
	require.NoError(t, err)
	var project struct {
		Services map[string]struct {
			Environment map[string]string
			Ports       []struct {
				HostIP string `json:"host_ip"`
			}
		}
	}
	require.NoError(t, json.Unmarshal([]byte(text), &project))
	for name, service := range project.Services {
		for _, port := range service.Ports {
			assert.Equal(t, "127.0.0.1", port.HostIP, name)
		}
	}
	var environ []string
	for name, value := range project.Services["orders"].Environment {
		environ = append(environ, name+"="+value)
	}
	assert.NoError(t, setting.Parse(&adapter.Config{}, environ))
}
