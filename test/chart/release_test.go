//go:build chart

package chart

import (
	"crypto/rand"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"regexp"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/waybill-go/waybill/internal/kafka/topics"
	"github.com/waybill-go/waybill/internal/testkit/proxy"
	"github.com/waybill-go/waybill/internal/testkit/testenv"
)

const (
	replicas      = "app.kubernetes.io/component=integration"
	operatorToken = "0123456789abcdef0123456789abcdef"
	// routeID must reach the journal as it is, through YAML and Kubernetes's expansion of $(NAME).
	routeID = `$(APP_NAME) $$ "quoted": #text`
)

// release is the chart installed against Kafka, Postgres and a target.
type release struct {
	*node
	kafka       *testenv.Broker
	store       *testenv.DB
	link        *proxy.Proxy // between the replicas and Postgres
	integration string
	values      string
	delivered   sync.Map // payloads that the target got
}

func newRelease(t *testing.T, in namespace) *release {
	r := &release{kafka: testenv.Kafka(t), store: testenv.Database(t), integration: testenv.Name("orders-")}
	runtime := r.store.Restricted(t) // with no rights until the hook grants them
	var err error
	r.link, err = proxy.Start(proxy.Config{Target: r.store.Addr()})
	require.NoError(t, err)
	t.Cleanup(func() { r.link.Close() })
	target := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, request *http.Request) {
		payload, _ := io.ReadAll(request.Body)
		r.delivered.Store(string(payload), true)
	}))
	t.Cleanup(target.Close)

	in.createSecret("db", map[string]string{"runtime": runtime.URLVia(r.link.Addr()), "owner": r.store.URL})
	in.createSecret("operators", map[string]string{"tokens": "ann " + operatorToken + " operator:*"})
	in.createSecret("leftovers", map[string]string{"BASIS_MESSAGE_STORE_STEP_OUTCOME_STORE": "noop", "BASIS_MESSAGE_STORE_SINK": "log", "WAYBILL_ADMIN_TOKEN": "stale"})
	r.values = write(t, t.TempDir(), "values.yaml", fmt.Sprintf(`
integration: {name: %s, routeId: %q}
target: {url: %q}
kafka: {bootstrapServers: %q, dlqTopic: %[1]s.dlq}
postgres: {connectionString: {secret: db, key: runtime}}
migration: {enabled: true, connectionString: {secret: db, key: owner}, grant: [%[5]s]}
topics: {create: true, input: {partitions: 4, config: {retention.ms: 604800000}}}
admin: {tokensFile: {secret: operators, key: tokens}}
extraEnvFrom: [{secretRef: {name: leftovers}}]
networkPolicy: {enabled: true}
`, r.integration, routeID, target.URL, r.kafka.Bootstrap(), runtime.Pool.Config().ConnConfig.User))
	r.node = startNode(t, in)
	return r
}

func (r *release) topic() string { return "bip." + r.integration + ".in" }

func (r *release) must(args ...string) string {
	r.t.Helper()
	out, err := r.helm(args...)
	require.NoError(r.t, err)
	return out
}

// replicas waits until just two are left, and returns their names.
func (r *release) replicas() (names []string) {
	testenv.Eventually(r.t, "two replicas", func() bool {
		pods, err := r.pods(replicas)
		require.NoError(r.t, err)
		names = nil
		for _, pod := range pods {
			names = append(names, pod.Metadata.Name)
		}
		return len(names) == 2
	})
	// Those that were replaced may still be draining, with the settings of before.
	r.addrs.Range(func(pod, _ any) bool {
		if name := fmt.Sprint(pod); name != names[0] && name != names[1] {
			testenv.Eventually(r.t, name+" to stop", func() bool { status, _ := r.request(name, "GET", "/healthz", ""); return status == 0 })
		}
		return true
	})
	return names
}

func (r *release) adminToken() string {
	secret, err := r.secret("orders-admin")
	require.NoError(r.t, err)
	return secret["token"]
}

func (r *release) waitCompleted(id string, attempt int) {
	testenv.Eventually(r.t, id+" to complete", func() bool {
		var done bool
		require.NoError(r.t, r.store.Pool.QueryRow(r.t.Context(), `SELECT EXISTS (SELECT FROM bip_message_attempt
			WHERE message_id = $1 AND attempt = $2 AND status = 'COMPLETED')`, id, attempt).Scan(&done))
		return done
	})
}

// push sends a message through, checks its journal and ledger rows, and returns the stored payload.
func (r *release) push(id string) (stored []byte) {
	r.kafka.Produce(r.topic(), &kgo.Record{Value: []byte(id), Headers: []kgo.RecordHeader{{Key: "x-bip-message-id", Value: []byte(id)}}})
	r.waitCompleted(id, 1)
	var route, step string
	require.NoError(r.t, r.store.Pool.QueryRow(r.t.Context(), `SELECT a.payload_bytes, a.route_id, s.status
		FROM bip_message_attempt a JOIN bip_step_outcome s USING (message_id) WHERE message_id = $1`, id).Scan(&stored, &route, &step))
	assert.Equal(r.t, routeID, route)
	assert.Equal(r.t, "DELIVERED", step)
	_, delivered := r.delivered.Load(id)
	assert.True(r.t, delivered)
	return stored
}

func TestARelease(t *testing.T) {
	c := startCluster(t)
	requireExamplesAreAdmitted(t, c)
	r := newRelease(t, c.namespace("shop"))

	t.Log("install")
	notes := r.must("install", "orders", chart, "-f", r.values, "--wait")
	assert.Contains(t, notes, "get secret orders-admin")
	token, first := r.adminToken(), r.replicas()
	assert.GreaterOrEqual(t, len(token), 32)
	assert.Error(t, r.call("GET", "/apis/rbac.authorization.k8s.io/v1/namespaces/shop/rolebindings/orders-token", "", nil), "the hook's rights go with it")
	topic, err := topics.Compare(t.Context(), r.kafka.Admin, topics.Spec{Name: r.topic(), Partitions: 4, Configs: map[string]string{"retention.ms": "604800000"}})
	require.NoError(t, err)
	assert.Equal(t, topics.Result{Outcome: topics.Exists}, topic)
	assert.Equal(t, "captured", string(r.push("captured")))
	r.must("test", "orders")
	assert.Contains(t, r.log("orders-test"), "no right to create or drop tables")
	t.Log(r.log("orders-test"))
	requireRealMetrics(t, r.scrape(first))

	t.Log("switch capture off")
	r.must("upgrade", "orders", chart, "-f", r.values, "--set", "payloadCapture.mode=metadata-only", "--wait")
	second := r.replicas()
	assert.NotContains(t, first, second[0])
	assert.NotContains(t, first, second[1])
	assert.Nil(t, r.push("uncaptured"))
	assert.Contains(t, r.log("orders-token-*"), "Kept the Secret")

	t.Log("roll back")
	r.must("rollback", "orders", "1", "--wait")
	pod := r.replicas()[0]
	assert.Equal(t, "again", string(r.push("again")))
	for attempt, bearer := range []string{token, operatorToken} {
		status, body := r.request(pod, "POST", "/admin/messages/captured/resend", bearer)
		require.Equal(t, http.StatusAccepted, status, body)
		r.waitCompleted("captured", attempt+2)
	}

	t.Log("lose Postgres")
	r.requireOutageRestartsNothing(pod, token)

	t.Log("rotate the admin token")
	token = r.requireRotationRestartsNothing(pod, token)

	t.Log("uninstall")
	r.must("uninstall", "orders")
	assert.Equal(t, token, r.adminToken())
}

func TestAReleaseOfAFlow(t *testing.T) {
	r := newRelease(t, startCluster(t).namespace("shop"))
	values, err := os.ReadFile(r.values)
	require.NoError(t, err)
	r.createSecret("erp", map[string]string{"token": "t-1"})
	withVariables := regexp.MustCompile(`target: \{url: (.*)\}`).ReplaceAllString(string(values), "flowEnv: {ERP_URL: $1, ERP_TOKEN: {secret: erp, key: token}}")
	r.values = write(t, t.TempDir(), "values.yaml", withVariables)

	for _, version := range []string{"first", "second"} {
		flow := "targets: {erp: {url: {env: ERP_URL}, bearer: {env: ERP_TOKEN}}}\nsteps: [{id: order, body: '" + version + " ${id}'}]"
		r.must("upgrade", "--install", "orders", chart, "-f", r.values, "--set-file", "flow="+write(t, t.TempDir(), "flow.yaml", flow), "--wait")
		r.replicas()
		r.kafka.Produce(r.topic(), &kgo.Record{Value: []byte("{}"), Headers: []kgo.RecordHeader{{Key: "x-bip-message-id", Value: []byte(version)}}})
		r.waitCompleted(version, 1)
		_, delivered := r.delivered.Load(version + " " + version)
		assert.True(t, delivered, version)
	}
	r.must("test", "orders")
	assert.NotRegexp(t, `(?m)^problem|ERP_|WAYBILL_TARGET`, r.log("orders-test"))
	t.Log(r.log("orders-test"))
}

func (r *release) scrape(pods []string) (metrics string) {
	for _, pod := range pods {
		status, body := r.request(pod, "GET", "/metrics", "")
		require.Equal(r.t, http.StatusOK, status)
		metrics += body
	}
	return metrics
}

func (r *release) requireRotationRestartsNothing(pod, old string) (token string) {
	token = rand.Text()
	require.NoError(r.t, r.call("PATCH", r.path+"/secrets/orders-admin", fmt.Sprintf(`{"stringData": {"token": %q}}`, token), nil))
	r.remount()
	testenv.Eventually(r.t, "the new token to work", func() bool {
		status, _ := r.request(pod, "GET", "/admin/whoami", token)
		return status == http.StatusOK
	})
	status, _ := r.request(pod, "GET", "/admin/whoami", old)
	assert.Equal(r.t, http.StatusUnauthorized, status)
	return token
}

func (r *release) requireOutageRestartsNothing(pod, token string) {
	probes := render(r.t, r.values, "").container(r.t, "Deployment", "orders")
	r.link.Refuse()
	defer r.link.Resume()
	testenv.Eventually(r.t, "the replica to be not ready", func() bool {
		status, _ := r.request(pod, "GET", probes.ReadinessProbe.HTTPGet.Path, "")
		return status == http.StatusServiceUnavailable
	})
	for _, path := range []string{probes.LivenessProbe.HTTPGet.Path, "/metrics", "/admin/openapi.json"} {
		status, body := r.request(pod, "GET", path, token)
		assert.Equal(r.t, http.StatusOK, status, body)
	}
	_, err := r.helm("test", "orders")
	assert.Error(r.t, err)
	assert.Regexp(r.t, `problem +database`, r.log("orders-test"))
}

// requireExamplesAreAdmitted installs each example where no node runs it, until a pod is admitted.
func requireExamplesAreAdmitted(t *testing.T, c *cluster) {
	for _, kind := range []string{"ServiceMonitor", "PrometheusRule"} {
		require.NoError(t, c.call("POST", "/apis/apiextensions.k8s.io/v1/customresourcedefinitions", fmt.Sprintf(`{
			"metadata": {"name": "%[1]ss.monitoring.coreos.com"},
			"spec": {"group": "monitoring.coreos.com", "scope": "Namespaced", "names": {"plural": "%[1]ss", "kind": %[2]q},
				"versions": [{"name": "v1", "served": true, "storage": true,
					"schema": {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}}}]}}`, strings.ToLower(kind), kind), nil))
		testenv.Eventually(t, kind+" to be served", func() bool {
			return c.call("GET", "/apis/monitoring.coreos.com/v1/"+strings.ToLower(kind)+"s", "", nil) == nil
		})
	}
	in := c.namespace("examples")
	for i, file := range examples(t) {
		name := fmt.Sprint("example-", i)
		_, err := in.helm("install", name, chart, "-f", file, "--no-hooks")
		require.NoError(t, err, file)
		testenv.Eventually(t, "a pod of "+file, func() bool {
			pods, err := in.pods("app.kubernetes.io/instance=" + name)
			return err == nil && len(pods) > 0
		})
	}
	assert.ErrorContains(t, in.call("POST", in.path+"/pods", `{"metadata": {"name": "plain"},
		"spec": {"serviceAccountName": "example-0", "containers": [{"name": "c", "image": "i"}]}}`, nil), "violates PodSecurity")
}
