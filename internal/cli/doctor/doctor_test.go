package doctor_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/waybill-go/waybill/internal/cli/doctor"
	"github.com/waybill-go/waybill/internal/config/setting"
	"github.com/waybill-go/waybill/internal/testkit/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }

type findings []doctor.Finding

func examine(t *testing.T, env doctor.Environment) findings {
	t.Helper()
	found := doctor.Examine(t.Context(), env, testenv.Patience)
	for _, finding := range found {
		assert.Equal(t, finding.Level == doctor.OK, finding.Fix == "", "all but good findings have a fix: %+v", finding)
	}
	assert.NotContains(t, fmt.Sprint(found), "hush", "every password and token in these tests has that word")
	return found
}

// has asserts that the check found something at the level, with all the texts in its detail and fix.
func (f findings) has(t *testing.T, check string, level doctor.Level, texts ...string) {
	t.Helper()
	var said string
	for _, finding := range f {
		if finding.Check == check && finding.Level == level {
			said += finding.Detail + " " + finding.Fix + "\n"
		}
	}
	require.NotEmpty(t, said, "no %s from %s among %+v", level, check, f)
	for _, text := range texts {
		assert.Contains(t, said, text)
	}
}

func TestEachBadSettingIsAFinding(t *testing.T) {
	invalid := setting.Problems{{Variable: "APP_NAME", Cause: "is required"}, {Variable: "WAYBILL_ORDERING", Cause: "must be key"}}
	found := examine(t, doctor.Environment{Invalid: invalid})
	assert.Len(t, found, 2)
	found.has(t, "settings", doctor.Problem, "APP_NAME is required", "WAYBILL_ORDERING must be key")
}

func TestARunningIntegration(t *testing.T) {
	routes := http.NewServeMux()
	routes.HandleFunc("/readyz", func(http.ResponseWriter, *http.Request) {})
	routes.HandleFunc("/admin/", func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != "Bearer hush" {
			w.WriteHeader(http.StatusUnauthorized)
		}
	})
	routes.HandleFunc("/down/readyz", func(w http.ResponseWriter, _ *http.Request) {
		http.Error(w, "not ready:\n\x1bpostgres", http.StatusServiceUnavailable)
	})
	server := httptest.NewServer(routes)
	defer server.Close()

	examine(t, doctor.Environment{URL: server.URL + "/", AdminToken: "hush"}).has(t, "admin", doctor.OK)
	examine(t, doctor.Environment{URL: server.URL, AdminToken: "hush-old"}).has(t, "admin", doctor.Problem, "401", "restart")
	examine(t, doctor.Environment{URL: server.URL + "/down"}).has(t, "service", doctor.Problem, "not ready: postgres")
	examine(t, doctor.Environment{URL: server.URL + "/other"}).has(t, "service", doctor.Problem, "404", "--url")
}
