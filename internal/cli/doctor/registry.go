package doctor

import (
	"cmp"
	"context"
	"errors"

	"github.com/waybill-go/waybill/registry"
)

// registry checks that the schema registry, if there is one, answers and accepts the login.
func (r *report) registry(ctx context.Context, env Environment) {
	if !env.SchemaRegistry.IsSet() || hasInvalidSetting[registry.Settings](env) {
		return
	}
	client, err := registry.New(env.SchemaRegistry)
	if err == nil {
		err = client.Check(ctx)
	}
	if err == nil {
		r.ok("registry", "the schema registry answers, and accepts the login")
		return
	}
	fix := connectionFix(err, "WAYBILL_SCHEMA_REGISTRY_URL", "WAYBILL_SCHEMA_REGISTRY_CA_FILE")
	if errors.Is(err, registry.ErrLoginRefused) {
		fix = "Correct WAYBILL_SCHEMA_REGISTRY_USERNAME and its password, or WAYBILL_SCHEMA_REGISTRY_TOKEN, and let that login read subjects." +
			passwordHint(env.SchemaRegistry.Password.Reveal())
	}
	r.fail("registry", err, cmp.Or(fix, "Check WAYBILL_SCHEMA_REGISTRY_URL, and whether the registry is up or wants a client certificate."))
}
