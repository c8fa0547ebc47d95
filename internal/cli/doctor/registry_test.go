package doctor_test

import (
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/waybill-go/waybill/internal/cli/doctor"
	"github.com/waybill-go/waybill/internal/config/setting"
	"github.com/waybill-go/waybill/registry"
	"github.com/waybill-go/waybill/registry/registrytest"
)

func TestTheRegistryAndItsLogin(t *testing.T) {
	fake := registrytest.New()
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if _, password, _ := r.BasicAuth(); password != "hush" {
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		fake.ServeHTTP(w, r)
	}))
	defer server.Close()
	with := func(password setting.Secret) findings {
		return examine(t, doctor.Environment{SchemaRegistry: registry.Settings{URL: server.URL, Username: "orders", Password: password}})
	}
	with("hush").has(t, "registry", doctor.OK)
	with("hush-old").has(t, "registry", doctor.Problem, "401", "password")
	server.Close()
	with("hush").has(t, "registry", doctor.Problem, "Nothing listens there", "WAYBILL_SCHEMA_REGISTRY_URL")
}
