package doctor

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"net/http"
	"strings"
)

// service asks a running integration whether it is ready, and whether it takes the admin token.
func (r *report) service(ctx context.Context, env Environment) {
	if env.URL == "" {
		return
	}
	base := strings.TrimRight(env.URL, "/")
	switch status, body, err := get(ctx, base+"/readyz", ""); {
	case err != nil:
		r.fail("service", err, cmp.Or(connectionFix(err, "--url", "SSL_CERT_FILE"), "Give --url as http://host:port."))
		return
	case status == http.StatusOK:
		r.ok("service", "the integration is ready")
	case status == http.StatusServiceUnavailable:
		r.add("service", Problem, body, "Mend the problems above. If there are none, the replica's log has the cause.")
	default:
		r.add("service", Problem, fmt.Sprint("/readyz answers ", status), "Point --url at the integration's own port.")
		return
	}
	if env.AdminToken == "" {
		return
	}
	switch status, _, err := get(ctx, base+"/admin/openapi.json", env.AdminToken.Reveal()); {
	case err != nil:
		r.fail("admin", err, "Try again.")
	case status == http.StatusOK:
		r.ok("admin", "the admin token is accepted")
	default:
		r.add("admin", Problem, fmt.Sprint("/admin answers the admin token with ", status),
			"If the token has changed, restart the replicas, or give it to them in WAYBILL_ADMIN_TOKEN_FILE.")
	}
}

func get(ctx context.Context, url, token string) (status int, body string, err error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return 0, "", err
	}
	if token != "" {
		request.Header.Set("Authorization", "Bearer "+strings.TrimSpace(token))
	}
	// A transport follows no redirect, so the token goes to this URL alone.
	response, err := (&http.Transport{DisableKeepAlives: true}).RoundTrip(request)
	if err != nil {
		return 0, "", err
	}
	defer response.Body.Close()
	text, err := io.ReadAll(io.LimitReader(response.Body, 1024))
	return response.StatusCode, string(text), err
}
