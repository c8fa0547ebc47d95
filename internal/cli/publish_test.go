package cli

import (
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/waybill-go/waybill/adapter/adaptertest"
	"github.com/waybill-go/waybill/contract"
	"github.com/waybill-go/waybill/internal/kafka/fetch"
	"github.com/waybill-go/waybill/internal/testkit/testenv"
	"github.com/waybill-go/waybill/registry"
	"github.com/waybill-go/waybill/registry/registrytest"
)

func executeWithInput(t *testing.T, input string, args ...string) (string, error) {
	var out strings.Builder
	command := newRoot()
	command.SetArgs(args)
	command.SetIn(strings.NewReader(input))
	command.SetOut(&out)
	err := command.ExecuteContext(t.Context())
	return out.String(), err
}

func TestPublishTakesAnArgumentStandardInputOrLines(t *testing.T) {
	k, name := testenv.Kafka(t), testenv.Name("orders")
	topic, file := "bip."+name+".in", filepath.Join(t.TempDir(), "orders.JSONL")
	k.CreateTopic(topic, 1)
	require.NoError(t, os.WriteFile(file, []byte("3\n4\n"), 0o600))
	t.Setenv("KAFKA_BOOTSTRAP_SERVERS", k.Bootstrap())
	for _, args := range [][]string{{"1"}, {}, {"--file", file}} {
		out, err := executeWithInput(t, "2\n", append([]string{"publish", "--to", name, "-H", "tenant=a=b"}, args...)...)
		require.NoError(t, err)
		assert.Regexp(t, `^Acknowledged: \S+ on `+topic+"\n$", out)
	}
	var written []string
	for _, r := range k.Read(topic, 4) {
		written = append(written, string(r.Value)+" "+fetch.Copy(r).Headers.Text("tenant"))
	}
	assert.Equal(t, []string{"1 a=b", "2 a=b", "3 a=b", "4 a=b"}, written)

	_, err := executeWithInput(t, "", "publish", "--type", "order.placed", "1")
	status, text := explain(err)
	assert.Contains(t, text, "say where it goes")
	assert.Equal(t, 2, status)
	for _, format := range []string{"--lines", "--lines=false"} {
		_, err = executeWithInput(t, "", "publish", "--to", name+"-misspelt", format, "1")
		assert.ErrorContains(t, err, "The topic does not exist", format)
	}
}

func TestPublishEncodesWithSubjects(t *testing.T) {
	k := testenv.Kafka(t)
	topic := k.Topic(1)
	fake := registrytest.Start(t)
	key := fake.Register(t, "ids", registry.Schema{Type: registry.Avro, Text: `"long"`})
	row := fake.Register(t, "rows", registry.Schema{Type: registry.Avro, Text: `{"type": "record", "name": "Row", "fields": [{"name": "id", "type": "long"}]}`})
	t.Setenv("KAFKA_BOOTSTRAP_SERVERS", k.Bootstrap())
	publish := func(input string, args ...string) error {
		_, err := executeWithInput(t, input, append([]string{"publish", "--topic", topic, "--subject", "rows", "--key-subject", "ids"}, args...)...)
		return err
	}
	assert.ErrorContains(t, publish(`{"id": 1}`, "--key", "1"), "WAYBILL_SCHEMA_REGISTRY_URL")
	t.Setenv("WAYBILL_SCHEMA_REGISTRY_URL", fake.URL)
	assert.Regexp(t, "nothing was published: line 2 .*colour", publish("{\"id\": 9}\n{\"id\": 9, \"colour\": 1}", "--key-field", "id").Error())
	require.NoError(t, publish(`{"id": 1}`, "--key", "1"))
	require.NoError(t, publish(`{"id": 2}`, "--key-field", "id"))
	for i, r := range k.Read(topic, 2) {
		assert.Equal(t, fake.Encode(t, key, strconv.Itoa(i+1)), r.Key)
		assert.Equal(t, fake.Encode(t, row, `{"id": `+strconv.Itoa(i+1)+`}`), r.Value)
	}
}

func TestRunPostsWhatPublishEncrypted(t *testing.T) {
	key, err := executeWithInput(t, "", "keygen")
	require.NoError(t, err)
	k := testenv.Kafka(t)
	topic := k.Topic(1)
	t.Setenv("KAFKA_BOOTSTRAP_SERVERS", k.Bootstrap())
	t.Setenv("WAYBILL_ENCRYPTION_KEYS", "\n")
	_, err = executeWithInput(t, "", "publish", "--topic", topic, `{"card": 4111}`)
	require.ErrorContains(t, err, "WAYBILL_ENCRYPTION_KEYS is set but blank")
	t.Setenv("WAYBILL_ENCRYPTION_KEYS", key)
	_, err = executeWithInput(t, "", "publish", "--topic", topic, "--id", "m", `{"card": 4111}`)
	require.NoError(t, err)
	sealed := k.Read(topic, 1)[0].Value
	require.True(t, contract.IsSealed(sealed))

	posted := make(chan []byte, 1)
	h := runAgainst(t, func(_ http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		posted <- body
	}, "WAYBILL_ENCRYPTION_KEYS="+key)
	require.Equal(t, adaptertest.Completed, h.Deliver(t.Context(), adaptertest.Message{ID: "m", Payload: sealed}).Outcome)
	assert.JSONEq(t, `{"card": 4111}`, string(<-posted))
}
