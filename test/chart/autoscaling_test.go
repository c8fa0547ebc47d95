//go:build chart

package chart

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func specOf(t *testing.T, o object) string {
	var whole struct{ Spec json.RawMessage }
	require.NoError(t, json.Unmarshal(o.Raw, &whole))
	return string(whole.Spec)
}

func TestAnHPAShrinksByOneReplicaForEachDrain(t *testing.T) {
	m := render(t, minimal, "{autoscaling: {kind: hpa}, handling: {drainTimeout: 2m}}")
	assert.Nil(t, m.get(t, "Deployment", "orders").Spec.Replicas)
	assert.JSONEq(t, `{
		"scaleTargetRef": {"apiVersion": "apps/v1", "kind": "Deployment", "name": "orders"}, "minReplicas": 2, "maxReplicas": 6,
		"behavior": {"scaleDown": {"stabilizationWindowSeconds": 300, "policies": [{"type": "Pods", "value": 1, "periodSeconds": 145}]}},
		"metrics": [{"type": "ContainerResource", "containerResource": {
			"name": "cpu", "container": "integration", "target": {"type": "Utilization", "averageUtilization": 75}}}]}`,
		specOf(t, m.get(t, "HorizontalPodAutoscaler", "orders")))

	m = render(t, minimal, "autoscaling: {kind: hpa, behavior: {scaleDown: {stabilizationWindowSeconds: 0}}}")
	assert.Contains(t, specOf(t, m.get(t, "HorizontalPodAutoscaler", "orders")), `"stabilizationWindowSeconds":0`)
}

func TestKEDAWatchesTheGroupWithTheIntegrationsLogin(t *testing.T) {
	triggers := func(m manifest) string {
		var spec struct{ Triggers json.RawMessage }
		require.NoError(t, json.Unmarshal([]byte(specOf(t, m.get(t, "ScaledObject", "orders"))), &spec))
		return string(spec.Triggers)
	}
	m := render(t, full, "{autoscaling: {kind: keda, keda: {lagRecords: 1000000}}, kafka: {startFrom: latest}}")
	assert.Nil(t, m.get(t, "Deployment", "orders").Spec.Replicas)
	assert.JSONEq(t, `[{"type": "kafka", "authenticationRef": {"name": "orders"}, "metadata": {
		"bootstrapServers": "kafka-1:9093,kafka-2:9093", "consumerGroup": "orders-to-erp", "lagThreshold": "1000000",
		"offsetResetPolicy": "latest", "excludePersistentLag": "true", "tls": "enable", "sasl": "scram_sha512"}}]`, triggers(m))
	const username = "BASIS_MESSAGE_STORE_KAFKA_SASL_USERNAME"
	assert.JSONEq(t, `{"env": [{"parameter": "username", "name": "`+username+`", "containerName": "integration"}], "secretTargetRef": [
		{"parameter": "ca", "name": "kafka-ca", "key": "ca.crt"}, {"parameter": "password", "name": "orders-kafka", "key": "password"}]}`,
		specOf(t, m.get(t, "TriggerAuthentication", "orders")))
	assert.Equal(t, "orders", m.container(t, "Deployment", "orders").values()[username])

	m = render(t, minimal, "{autoscaling: {kind: keda}, kafka: {bootstrapServers: 'a.kafka, b.kafka:1'}}")
	assert.JSONEq(t, `[{"type": "kafka", "metadata": {"bootstrapServers": "a.kafka:9092,b.kafka:1", "consumerGroup": "orders",
		"lagThreshold": "1000", "offsetResetPolicy": "earliest", "excludePersistentLag": "true"}}]`, triggers(m))

	m = render(t, ownImage, "autoscaling: {kind: keda, keda: {authenticationRef: {name: mine}}}")
	assert.Contains(t, triggers(m), `"authenticationRef":{"name":"mine"}`)
}

func TestKEDAAndClientCertificates(t *testing.T) {
	m := render(t, minimal, "{autoscaling: {kind: keda}, kafka: {securityProtocol: SSL, certificate: {secret: user, key: crt}, key: {secret: user, key: pem}}}")
	assert.JSONEq(t, `{"secretTargetRef": [{"parameter": "cert", "name": "user", "key": "crt"}, {"parameter": "key", "name": "user", "key": "pem"}]}`,
		specOf(t, m.get(t, "TriggerAuthentication", "orders")))
	_, err := template(t, minimal, "{autoscaling: {kind: keda}, kafka: {securityProtocol: SSL, keystore: {secret: user, key: p12}}}")
	assert.ErrorContains(t, err, "KEDA cannot log in with kafka.keystore")
}

func TestBadAutoscalingIsRefusedByName(t *testing.T) {
	for overrides, cause := range map[string]string{
		"autoscaling: {kind: keda}":                                      "set autoscaling.keda.authenticationRef",
		"autoscaling: {kind: hpa, minReplicas: 0}":                       "minReplicas",
		"autoscaling: {kind: hpa, minReplicas: 7}":                       "may not exceed",
		"{autoscaling: {kind: hpa}, resources: {requests: {cpu: null}}}": "resources.requests.cpu",
	} {
		_, err := template(t, ownImage, overrides)
		assert.ErrorContains(t, err, cause, overrides)
	}
}
