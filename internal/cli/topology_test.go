package cli

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/waybill-go/waybill/internal/testkit/testenv"
)

// executeTopology returns the output with the error's text, and the exit status.
func executeTopology(t *testing.T, catalog string, args ...string) (string, int) {
	path := filepath.Join(t.TempDir(), "catalog.yaml")
	require.NoError(t, os.WriteFile(path, []byte(catalog), 0o600))
	t.Setenv("WAYBILL_CATALOG", path)
	var out strings.Builder
	root := newRoot()
	root.SetArgs(append([]string{"topology"}, args...))
	root.SetOut(&out)
	err := root.ExecuteContext(t.Context())
	if err == nil {
		return out.String(), 0
	}
	status, text := explain(err)
	return out.String() + text, status
}

func TestTopologyWithoutABroker(t *testing.T) {
	const file = "types: {a: command, b: }\nintegrations: {erp: {consumes: a, produces: b}}"
	t.Setenv("KAFKA_BOOTSTRAP_SERVERS", "")
	for _, c := range []struct {
		file, args, want string
		status           int
	}{
		{file, "validate", "note: nothing produces \"a\"\nnote: nothing consumes \"b\"", 0},
		{"", "validate ../../examples/catalog.yaml", "Integrations: 4, types: 6, topics: 3.", 0},
		{file, "export --format Mermaid", "t0 ==> i0", 0},
		{file, "export --format svg", "json, mermaid", 2},
		{file, "validate --catalog=", "read the catalog", 2},
		{file, "validate a.yaml b.yaml", "one catalog", 2},
		{file, "aply", "unknown command", 2},
		{file, "plan --replication-factor 0", "at least 1", 2},
		{file, "plan", "KAFKA_BOOTSTRAP_SERVERS", 2},
		{file + "\nowner: me", "apply", `line 3: unknown key "owner"`, 2},
	} {
		out, status := executeTopology(t, c.file, strings.Fields(c.args)...)
		assert.Contains(t, out, c.want, c.args)
		assert.Equal(t, c.status, status, c.args)
	}
	out, _ := executeTopology(t, file, "export")
	assert.JSONEq(t, `{"types": [
		{"name": "a", "kind": "command", "producers": [], "consumers": ["erp"]},
		{"name": "b", "kind": "event", "producers": ["erp"], "consumers": []}],
		"integrations": [{"name": "erp", "topic": {"name": "bip.erp.in"}}], "dlq": {"name": "bip.message.dlq"}}`, out)
}

func TestTopologyCreatesAndNeverChanges(t *testing.T) {
	k := testenv.Kafka(t)
	t.Setenv("KAFKA_BOOTSTRAP_SERVERS", k.Bootstrap())
	name, dlq := testenv.Name("erp-"), k.Topic(1)
	input := "bip." + name + ".in"
	run := func(integrations string, wantStatus int, args ...string) string {
		t.Helper()
		out, status := executeTopology(t, fmt.Sprintf("dlq: %s\nintegrations: {%s}", dlq, integrations), args...)
		require.Equal(t, wantStatus, status, out)
		return out
	}
	first := name + ": {topic: {partitions: 2, config: {retention.ms: 86400000}}}"
	for range 2 {
		assert.Contains(t, run(first, 7, "plan"), input+": missing\n"+dlq+": exists\n")
	}
	assert.Contains(t, run(first, 0, "apply"), input+": created\n")
	k.Produce(input, &kgo.Record{Value: []byte("kept")})
	assert.Contains(t, run(first, 0, "apply"), input+": exists\n")

	changed := name + ": {topic: {partitions: 3, config: {retention.ms: 1}}}"
	assert.Contains(t, run(changed, 7, "apply"), "  partitions is 2, not 3; left as it is\n  retention.ms is 86400000, not 1; left as it is\n")
	assert.Contains(t, run(changed, 7, "plan", "--json"), `"have": "86400000"`)
	assert.Contains(t, run("shop: {}", 0, "apply"), input+": not in the catalog")

	second, replicated := testenv.Name("in-"), testenv.Name("in-")
	large := fmt.Sprintf("a: {topic: {name: %s, replicationFactor: 99}}, b: {topic: %s}", replicated, second)
	out := run(large, 1, "apply")
	assert.Regexp(t, "INVALID_REPLICATION_FACTOR.*add --replication-factor 1", out)
	assert.Contains(t, out, second+": created\n")
	assert.Contains(t, run(large, 0, "apply", "--replication-factor", "1"), replicated+": created\n")

	run(first, 0, "plan")
	assert.Equal(t, "kept", string(k.Read(input, 1)[0].Value))
	_, err := k.Admin.DeleteTopics(t.Context(), input, second, replicated)
	require.NoError(t, err)
}
