package ordersync_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/waybill-go/waybill/adapter"
	"github.com/waybill-go/waybill/adapter/adaptertest"
	"github.com/waybill-go/waybill/examples/ordersync"
)

const order = `{"id": "1042", "customer": "C-7", "placedAt": "2026-03-01T09:30:00Z", "lines": [
	{"number": 1, "sku": "LAMP", "quantity": 2},
	{"number": 2, "sku": "DESK", "quantity": 1}]}`

func placed(payload string) adaptertest.Message {
	return adaptertest.Message{Type: "order.placed", Key: "C-7", Payload: []byte(payload)}
}

// world is the ERP, the warehouse and the database.
type world struct {
	soldOut  string
	bookings int
	reserved []ordersync.Reservation
	saved    map[string]string // ERP numbers by order id
}

func (w *world) Save(_ context.Context, order ordersync.Order, erpNumber string) error {
	w.saved[order.ID] = erpNumber
	return nil
}

func (w *world) book(out http.ResponseWriter, _ *http.Request) {
	w.bookings++
	fmt.Fprintf(out, `{"number": "SO-%d"}`, w.bookings)
}

func (w *world) reserve(out http.ResponseWriter, request *http.Request) {
	var r ordersync.Reservation
	if json.NewDecoder(request.Body).Decode(&r) != nil || r.SKU == w.soldOut {
		out.WriteHeader(http.StatusUnprocessableEntity)
		return
	}
	w.reserved = append(w.reserved, r)
}

func start(t *testing.T) (*world, *adaptertest.Harness) {
	w := &world{saved: map[string]string{}}
	erp, warehouse := httptest.NewServer(http.HandlerFunc(w.book)), httptest.NewServer(http.HandlerFunc(w.reserve))
	t.Cleanup(erp.Close)
	t.Cleanup(warehouse.Close)
	sync := ordersync.Sync{ERPURL: erp.URL, WarehouseURL: warehouse.URL, Orders: w}
	return w, adaptertest.New(adapter.Config{}, sync.Router())
}

func TestOrderIsBookedReservedAndSaved(t *testing.T) {
	w, h := start(t)

	result := h.Deliver(t.Context(), placed(order))

	require.Equal(t, adaptertest.Completed, result.Outcome, result.Reason)
	assert.Equal(t, []ordersync.Reservation{
		{ERPNumber: "SO-1", SKU: "LAMP", Quantity: 2},
		{ERPNumber: "SO-1", SKU: "DESK", Quantity: 1},
	}, w.reserved)
	assert.Equal(t, map[string]string{"1042": "SO-1"}, w.saved)
}

func TestResendCarriesOnAtTheRefusedLine(t *testing.T) {
	w, h := start(t)
	w.soldOut = "DESK"
	refused := h.Deliver(t.Context(), placed(order))
	require.Equal(t, adaptertest.DeadLettered, refused.Outcome)
	assert.Empty(t, w.saved)

	w.soldOut = ""
	resent := h.Resend(t.Context(), refused.ID)

	assert.Equal(t, []string{"erp SKIPPED", "line-1 SKIPPED", "line-2 DELIVERED", "save DELIVERED"}, resent.Trail())
	assert.Equal(t, 1, w.bookings)
	assert.Equal(t, map[string]string{"1042": "SO-1"}, w.saved, "the skipped step gives the recorded number")
}

func TestDatabaseOutageRepeatsNoCall(t *testing.T) {
	w, h := start(t)
	h.FailStep("save", errors.New("connection refused"))

	result := h.Deliver(t.Context(), placed(order))

	assert.Equal(t, adaptertest.Completed, result.Outcome)
	assert.Equal(t, 2, result.Tries)
	assert.Equal(t, 1, w.bookings)
	assert.Len(t, w.reserved, 2)
}

func TestInvalidOrderReachesNoTarget(t *testing.T) {
	for _, c := range []struct{ good, bad, reason string }{
		{`"quantity": 1`, `"quantity": 0`, "lines[1].quantity"},
		{`"number": 2`, `"number": 1`, "lines[1].number"},
		{`"LAMP"`, `""`, "lines[0].sku"},
		{`"C-7"`, `null`, "customer"},
	} {
		w, h := start(t)
		result := h.Deliver(t.Context(), placed(strings.Replace(order, c.good, c.bad, 1)))
		assert.Equal(t, adaptertest.DeadLettered, result.Outcome)
		assert.Contains(t, result.Reason, c.reason)
		assert.Zero(t, w.bookings)
	}
}
