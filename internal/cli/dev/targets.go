package dev

import (
	"encoding/json"
	"fmt"
	"hash/crc32"
	"net/http"
	"sync"

	"github.com/waybill-go/waybill/contract"
	"github.com/waybill-go/waybill/examples/ordersync"
)

// The articles that give the fake warehouse trouble.
const (
	// busySKU is answered with 503 once, so a retry succeeds.
	busySKU = "CHAIR-OAK"
	// soldOutSKU is refused on a message's first attempt, so a resend succeeds.
	soldOutSKU = "DESK-WALNUT"
)

// fakeTargets stands in for the systems that the samples call.
func fakeTargets() http.Handler {
	accept := func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusAccepted) }
	mux := http.NewServeMux()
	mux.HandleFunc("POST /erp", book)
	mux.Handle("POST /warehouse", &warehouse{})
	mux.HandleFunc("POST /mail", accept)
	mux.HandleFunc("POST /sms", accept)
	return mux
}

// book gives the same number for the same idempotency key.
func book(w http.ResponseWriter, r *http.Request) {
	number := crc32.ChecksumIEEE([]byte(r.Header.Get("Idempotency-Key")))
	_ = json.NewEncoder(w).Encode(ordersync.Booking{Number: fmt.Sprintf("SO-%010d", number)})
}

type warehouse struct{ refusedOnce sync.Map }

func (h *warehouse) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var reservation ordersync.Reservation
	switch err := json.NewDecoder(r.Body).Decode(&reservation); {
	case err != nil:
		http.Error(w, "not a reservation", http.StatusBadRequest)
	case reservation.SKU == soldOutSKU && r.Header.Get(contract.HeaderAttempt) == "1":
		http.Error(w, "out of stock", http.StatusUnprocessableEntity)
	case reservation.SKU == busySKU:
		if _, before := h.refusedOnce.LoadOrStore(r.Header.Get("Idempotency-Key"), true); !before {
			http.Error(w, "busy", http.StatusServiceUnavailable)
		}
	}
}
