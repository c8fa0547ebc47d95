//go:build chart

package chart

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const withSidecars = chart + "/ci/sidecar-values.yaml"

func TestSecretsAreMountedFiles(t *testing.T) {
	fromSecrets := func(overrides string) (names []string) {
		for _, v := range render(t, full, overrides).container(t, "Deployment", "orders").Env {
			if v.ValueFrom != nil {
				names = append(names, v.Name)
			}
		}
		return names
	}
	assert.Equal(t, []string{"WAYBILL_ENCRYPTION_KEYS"}, fromSecrets(""), "any other could not be rotated")
	assert.Subset(t, fromSecrets("mountSecrets: false"), []string{"POSTGRES_PASSWORD", "WAYBILL_ADMIN_TOKEN", "WAYBILL_ALERT_URL"})
	assert.Equal(t, render(t, full, "").pod(t, "Deployment", "orders").settings(),
		render(t, full, "mountSecrets: false").pod(t, "Deployment", "orders").settings())

	env := integrationEnv(t, withSidecars, "{alerts: {url: {path: /vault/chat}}, postgres: {ca: {configMap: db, key: ca.crt}}}")
	assert.Subset(t, env, map[string]string{
		"WAYBILL_ALERT_URL_FILE": "/vault/chat", "POSTGRES_USERNAME": "orders", "BASIS_MESSAGE_STORE_POSTGRES_ROOT_CERTIFICATE": "/etc/waybill/postgres/ca",
	})
}

func TestAPodMountsOnlyItsOwnSecrets(t *testing.T) {
	m := render(t, full, "console: {enabled: true}")
	assert.NotContains(t, string(m.get(t, "Deployment", "orders").Raw), "store-owner")
	for _, name := range []string{"erp", "chat", "orders-keys"} {
		assert.NotContains(t, string(m.get(t, "Deployment", "orders-console").Raw), `"name":"`+name+`"`)
	}
	for _, job := range []string{"orders-migrate", "orders-topics", "orders-token"} {
		assert.NotRegexp(t, "orders-db|orders-kafka", string(m.get(t, "Job", job).Raw))
	}
}

func TestSidecarsOutliveTheDrainAndGoWhereTheyAreNeeded(t *testing.T) {
	m := render(t, withSidecars, `{console: {enabled: true}, topics: {create: true},
		migration: {enabled: true, username: owner, password: {secret: owner, key: password}}}`)
	extras := func(pod podSpec) (found []string) {
		assert.Len(t, pod.Containers, 1, "an ordinary container would be stopped with Waybill, and keep a Job from ending")
		for _, c := range pod.InitContainers {
			assert.True(t, c.SecurityContext.ReadOnlyRootFilesystem)
			found = append(found, c.Name+" "+c.RestartPolicy)
		}
		return found
	}
	const proxy = "database-proxy Always"
	assert.Equal(t, []string{"fetch-rules ", proxy, "handler Always"}, extras(m.pod(t, "Deployment", "orders")))
	assert.Equal(t, []string{proxy}, extras(m.pod(t, "Deployment", "orders-console")))
	assert.Equal(t, []string{proxy}, extras(m.pod(t, "Job", "orders-migrate")))
	assert.Equal(t, []string{proxy}, extras(m.get(t, "Pod", "orders-test").Spec.podSpec))
	assert.Empty(t, extras(m.pod(t, "Job", "orders-topics")))
	assert.Empty(t, extras(m.pod(t, "Job", "orders-token")))

	_, err := template(t, withSidecars, "", "--kube-version=1.28.0")
	require.ErrorContains(t, err, "Kubernetes 1.29")
}

func TestServiceAccounts(t *testing.T) {
	m := render(t, full, "{serviceAccount: {annotations: {role: app}, automountToken: true}, hooks: {serviceAccount: {annotations: {role: owner}}}}")
	for want, pods := range map[string][]podSpec{
		"app":   {m.pod(t, "Deployment", "orders"), m.get(t, "Pod", "orders-test").Spec.podSpec},
		"owner": {m.pod(t, "Job", "orders-migrate"), m.pod(t, "Job", "orders-topics")},
	} {
		for _, pod := range pods {
			assert.Equal(t, want, m.get(t, "ServiceAccount", pod.ServiceAccountName).Metadata.Annotations["role"])
			assert.Equal(t, want == "app", pod.AutomountServiceAccountToken)
		}
	}
	assert.Contains(t, m.get(t, "ServiceAccount", "orders-hooks").Metadata.Annotations["helm.sh/hook"], "pre-install")
	assert.Empty(t, render(t, full, "").pod(t, "Job", "orders-migrate").ServiceAccountName)
}

func TestBadPodValuesAreRefusedByName(t *testing.T) {
	for overrides, cause := range map[string]string{
		"sidecars: [{name: integration, image: i}]":          "integration is taken",
		"sidecars: [{name: a, image: i, pods: [migration]}]": "pods",
		"admin: {tokens: {path: /tokens}}":                   "admin.tokens cannot come from a path",
		"admin: {token: {path: /token, secret: a, key: b}}":  "token",
		"admin: {token: {secret: a}}":                        "key",
		"extraEnv: [{name: POSTGRES_PASSWORD, value: x}]":    "use the value postgres.password",
	} {
		_, err := template(t, minimal, overrides)
		assert.ErrorContains(t, err, cause, overrides)
	}
}
