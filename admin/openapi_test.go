package admin_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/waybill-go/waybill/admin"
	"github.com/waybill-go/waybill/schemas"
)

func TestTheOpenAPIDocumentMatchesTheRoutes(t *testing.T) {
	document, err := admin.OpenAPI()
	require.NoError(t, err)
	require.JSONEq(t, string(schemas.OpenAPI), string(document), "run `make generate`")
}
