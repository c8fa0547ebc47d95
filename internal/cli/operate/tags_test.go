package operate_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/waybill-go/waybill/internal/cli/operate"
	"github.com/waybill-go/waybill/internal/payloadcrypt"
	"github.com/waybill-go/waybill/migrations"
)

func TestCommandsTakeATag(t *testing.T) {
	d := newDesk(t)
	d.produce("first", "a", "busy")
	d.produce("second", "b", "refused")
	d.until(`(?s)failed.*failed`, "search", "--state", "failed", "--status", "DLQ")
	assert.Regexp(t, `Tag: +customer=of-a`, d.run(0, "show", "first").out)
	assert.NotContains(t, d.run(0, "search", "of-a").out, "second")
	assert.Contains(t, d.run(operate.ExitUsage, "search", "--tag", "of-a").err, "NAME=VALUE")

	d.mended.Store(true)
	d.run(0, "resend", "--tag", "customer=of-a", "--yes")
	timeline := d.until(`(?s)first, in orders.*attempt 1: DLQ.*resend as attempt 2.*attempt 2: COMPLETED`, "timeline", "--tag", "customer=of-a")
	assert.NotContains(t, timeline.out, "second")
	assert.Contains(t, d.run(0, "erase", "--tag", "customer=of-a", "--yes").out, "Erased 1 message.")
	assert.Contains(t, d.run(0, "timeline", "of-a").out, "No message matches.")
}

func TestAnEncryptedErrorBodyOpensOnlyWithTheKeys(t *testing.T) {
	key, err := payloadcrypt.NewKey("k1")
	require.NoError(t, err)
	keys := "WAYBILL_ENCRYPTION_KEYS=" + key
	d := newDeskOn(t, "bip.orders.in", migrations.Options{}, keys, "WAYBILL_ENCRYPTION_PLAINTEXT=accept", "WAYBILL_KEEP_ERROR_BODIES=true")
	target := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(http.StatusBadRequest)
		fmt.Fprint(w, "Ms Meier\nis \x1b[31mblocked")
	}))
	defer target.Close()
	d.produce("m", "k", target.URL)
	command := d.pasted(d.until("its answer is kept", "show", "m"), "error-bodies")

	closed := d.run(0, command...)
	assert.Contains(t, closed.out, "step post: answered 400, encrypted")
	assert.Contains(t, closed.err, "WAYBILL_ENCRYPTION_KEYS")
	assert.NotContains(t, d.run(0, "error-bodies", "m", "--json").out, "Meier")
	d.environ = append(d.environ, keys)
	assert.Contains(t, d.run(0, command...).out, "answered 400\n    Ms Meier\n    is ")
	d.environ = []string{d.environ[0], keys, "WAYBILL_TOKEN=" + readerToken}
	assert.Contains(t, d.try(command...).err, "needs the role payloads")
}
