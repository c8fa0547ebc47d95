package adapter

import (
	"net/http"

	"github.com/waybill-go/waybill/internal/runtime/brake"
)

// blameOf says whether an answer other than 2xx is retried, and what it tells the brake.
// A 4xx is retried if it is about the connection, our credentials or a state that can
// pass. The others, and unregistered ones (RFC 9110, section 15), refuse the request itself.
func blameOf(status int) (blame brake.Blame, retried bool) {
	switch status {
	case http.StatusNotFound, http.StatusConflict, http.StatusLocked, http.StatusFailedDependency:
		return brake.Message, true
	case http.StatusPaymentRequired, http.StatusForbidden, http.StatusTooEarly,
		http.StatusInternalServerError, http.StatusNotImplemented, http.StatusLoopDetected:
		return brake.Either, true
	case http.StatusUnauthorized, http.StatusRequestTimeout:
		return brake.Target, true
	case http.StatusProxyAuthRequired, http.StatusMisdirectedRequest, http.StatusUpgradeRequired,
		http.StatusTooManyRequests, http.StatusNetworkAuthenticationRequired:
		return brake.TargetOnly, true
	}
	return brake.Target, status/100 != 4
}
