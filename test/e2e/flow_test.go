package e2e_test

import (
	"bufio"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/waybill-go/waybill/contract"
	"github.com/waybill-go/waybill/internal/flow"
)

func (w *world) startFlow(text string, variables ...string) *replica {
	w.t.Helper()
	f, err := flow.Parse("flow.yaml", text, flow.Environment{Config: w.config, Variables: variables})
	require.NoError(w.t, err)
	r := w.launch(f.Handler(), f.Options()...)
	r.waitReady()
	return r
}

func placedOrder(id, payload string) *kgo.Record {
	r := record(id, id, contract.HeaderEventType, "order.placed")
	r.Value = []byte(payload)
	return r
}

func TestTheManualsFlowDeliversThroughAnOutageOfItsTokenEndpoint(t *testing.T) {
	w := newWorld(t, layout{})
	w.config.PayloadMode, w.config.MaxTries = "metadata-only", 1
	page, err := os.ReadFile("../../docs/flows.md")
	require.NoError(t, err)
	text := strings.Split(strings.SplitN(string(page), "```yaml\n", 2)[1], "```")[0]
	require.LessOrEqual(t, strings.Count(text, "\n"), 20)

	var up atomic.Bool
	login := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		id, secret, _ := r.BasicAuth()
		if !up.Load() || id != "orders" || secret != "private-secret" {
			http.Error(w, secret, http.StatusServiceUnavailable)
			return
		}
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprint(w, `{"access_token":"private-token","expires_in":3600}`)
	}))
	defer login.Close()
	var got sync.Map
	erp := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		got.Store(r.Method+" "+r.RequestURI, []string{r.Header.Get("Authorization"), r.Header.Get("X-Shop"), string(body)})
		if strings.HasSuffix(r.URL.Path, "refused") {
			w.WriteHeader(http.StatusUnprocessableEntity)
		}
	}))
	defer erp.Close()

	r := w.startFlow(text, "ERP_URL="+erp.URL, "ERP_TOKEN_URL="+login.URL, "ERP_CLIENT_SECRET=private-secret")
	const rest = `"shop":"oslo","customer":{"id":9007199254740993},"total":19.90}`
	w.produce(
		placedOrder("norwegian", `{"country":"NO","number":"private/1",`+rest),
		placedOrder("swedish", `{"country":"SE","number":"2",`+rest),
		placedOrder("refused", `{"country":"NO","number":"private-refused",`+rest),
	)
	r.waitLog(`the token endpoint of the target erp answered 503","tries":0`)
	up.Store(true)
	w.waitStatus("norwegian", 1, contract.StatusCompleted)
	w.waitStatus("refused", 1, contract.StatusDLQ)
	w.waitCaughtUp()

	request, _ := got.Load("PUT /orders/private%2F1")
	assert.Equal(t, []string{"Bearer private-token", "oslo", `{"customerId":9007199254740993,"amount":19.90}`}, request)
	r.waitMetric("waybill_records_filtered_total", 1)
	var stored string
	require.NoError(t, w.db.Pool.QueryRow(t.Context(), `SELECT schema_to_xml(current_schema(), true, false, '')::text`).Scan(&stored))
	assert.Contains(t, stored, "/orders/{payload.number} answered 422")
	assert.NotContains(t, stored, "private")
	assert.NotContains(t, r.log(), "private")
}

func TestAFlowResumesAtItsFailedStep(t *testing.T) {
	w := newWorld(t, layout{})
	python := exec.CommandContext(t.Context(), "python3", "../../examples/flow/service.py", "0")
	output, err := python.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, python.Start())
	t.Cleanup(func() { _ = python.Wait() }) // the test's context has killed it
	printed := bufio.NewScanner(output)
	next := func() string {
		require.True(t, printed.Scan(), "the service has ended")
		return printed.Text()
	}
	shop := "http://127.0.0.1:" + next()
	text, err := os.ReadFile("../../examples/flow/flow.yaml")
	require.NoError(t, err)

	r := w.startFlow(string(text), "SHOP_URL="+shop)
	w.produce(placedOrder("o-1", `{"number":"A 7","customer":"overdrawn","total":19.90,"lines":[{"sku":"tea"},{"sku":"pot"}]}`))
	w.waitStatus("o-1", 1, contract.StatusDLQ)
	const charge = `order.placed POST /payments {"customer":"overdrawn","amount":19.90}`
	require.Equal(t, `order.placed POST /reservations {"skus":["tea","pot"]}`, next())
	require.Equal(t, charge, next())
	w.waitCaughtUp()
	r.stop()

	deposit, err := http.Post(shop+"/deposits", "application/json", strings.NewReader(`{"customer":"overdrawn"}`))
	require.NoError(t, err)
	require.NoError(t, deposit.Body.Close())
	require.Contains(t, next(), "/deposits")

	r = w.startFlow(string(text), "SHOP_URL="+shop)
	r.resend("o-1", "{}")
	w.waitStatus("o-1", 2, contract.StatusCompleted)
	require.Equal(t, charge, next())
	require.Equal(t, `order.placed PUT /shipments/A%207 {"reservation":1,"payment":2}`, next())
}
