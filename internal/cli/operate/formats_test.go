package operate_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/waybill-go/waybill/internal/cli/operate"
	"github.com/waybill-go/waybill/migrations"
	"github.com/waybill-go/waybill/registry"
	"github.com/waybill-go/waybill/registry/registrytest"
)

func TestAnAvroFailureIsFoundReadAndCorrectedAsJSON(t *testing.T) {
	fake := registrytest.Start(t)
	row := fake.Register(t, "rows", registry.Schema{Type: registry.Avro, Text: `{"type": "record", "name": "Row", "fields": [{"name": "id", "type": "long"}]}`})
	d := newDeskOn(t, "db.public.orders", migrations.Options{}, "WAYBILL_SCHEMA_REGISTRY_URL="+fake.URL, "WAYBILL_ON_FAILURE=hold-key")
	original := string(fake.Encode(t, row, `{"id": 7}`))
	d.produce("m", string(fake.Encode(t, row, `{"id": 1001}`)), original)
	d.until(`m +orders +failed +1 +\{"id":1001\}`, "search", "1001")
	d.until(`\{"id":1001\} +m +failed`, "holds")
	assert.Regexp(t, `Key: +\{"id":1001\}`, d.run(0, "show", "m").out)
	assert.Equal(t, original, d.try("payload", "m").out, "a pipe gets the exact bytes")

	document := d.run(0, "payload", "m", "--decoded").out
	require.Equal(t, "{\n  \"id\": 7\n}\n", document)
	file := filepath.Join(t.TempDir(), "m.json")
	require.NoError(t, os.WriteFile(file, []byte(strings.Replace(document, "7", "true", 1)), 0o600))
	assert.Regexp(t, `Nothing was sent.*\bid\b`, d.run(operate.ExitUsage, "resend", "m", "--payload-file", file).err)
	require.NoError(t, os.WriteFile(file, []byte(strings.Replace(document, "7", "8", 1)), 0o600))
	d.run(0, "resend", "m", "--payload-file", file)
	d.until(`"id": 8`, "payload", "m", "--decoded")
	assert.Equal(t, string(fake.Encode(t, row, `{"id": 8}`)), d.try("payload", "m").out)
	assert.Equal(t, document, d.run(0, "payload", "m", "--decoded", "--attempt", "1").out)
	assert.Contains(t, d.run(0, "erase", "--key", `{"id": 1001}`, "--dry-run").out, "Would erase 1 message")

	d.environ = append(d.environ, "WAYBILL_TOKEN="+readerToken)
	assert.Contains(t, d.run(0, "search").out, `{"id":1001}`)
	assert.Empty(t, d.run(3, "payload", "m", "--decoded").out)
}
