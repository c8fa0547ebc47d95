//go:build chart

package chart

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/waybill-go/waybill/internal/config/registryconf"
	"github.com/waybill-go/waybill/internal/config/setting"
	"github.com/waybill-go/waybill/internal/testkit/certs"
)

var registryLogins = map[string]string{
	"PASSWORD": `schemaRegistry: {url: ["https://a.example", "https://b.example"], username: orders,
  password: {secret: user, key: user.password}, timeout: 5s}`,
	"TOKEN": `schemaRegistry: {url: "https://a.example", token: {secret: user, key: user.password}}`,
	"KEY": `schemaRegistry: {url: "https://a.example", ca: {configMap: sso, key: ca.crt},
  certificate: {secret: user, key: user.crt}, key: {secret: user, key: user.key}}`,
}

func TestTheIntegrationAndTheConsoleMountTheRegistrysLogin(t *testing.T) {
	bundle, err := certs.New()
	require.NoError(t, err)
	user := certs.NewClientFiles(t)
	bundle.IssueClient(t, user, "orders", time.Hour)
	files := map[string]string{
		"user/user.crt": user.Certificate, "user/user.key": user.Key, "user/user.password": write(t, t.TempDir(), "password", "secret"),
		"sso/ca.crt": write(t, t.TempDir(), "ca", string(bundle.CAPEM)),
	}
	for variable, login := range registryLogins {
		for _, more := range []string{"", "mountSecrets: false", "extraEnvFrom: [{secretRef: {name: more}}]"} {
			m := render(t, minimal, login+"\nconsole: {enabled: true}\n"+more)
			for _, name := range []string{"orders", "orders-console"} {
				pod := m.pod(t, "Deployment", name)
				settings := pod.settings()
				assert.Contains(t, files, settings["WAYBILL_SCHEMA_REGISTRY_"+variable], name)
				var environ []string
				for name, value := range pod.Containers[0].values() {
					if strings.HasPrefix(name, "WAYBILL_SCHEMA_REGISTRY_") {
						assert.Contains(t, setting.Names[registryconf.Settings](), name, more)
						if strings.HasSuffix(name, "_FILE") {
							value = files[settings[strings.TrimSuffix(name, "_FILE")]]
						}
						environ = append(environ, name+"="+value)
					}
				}
				var parsed registryconf.Settings
				require.NoError(t, setting.Parse(&parsed, environ), "%s %s", name, more)
				assert.Contains(t, parsed.URL, "https://a.example", name)
			}
		}
	}
}
