package cli

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/waybill-go/waybill/internal/testkit/testenv"
)

func executeMigrate(t *testing.T, url string, args ...string) (string, error) {
	t.Setenv("POSTGRES_CONNECTION_STRING", url)
	var out strings.Builder
	root := newRoot()
	root.SetOut(&out)
	root.SetArgs(append([]string{"migrate"}, args...))
	err := root.ExecuteContext(t.Context())
	return out.String(), err
}

func TestMigrateAddsOurTablesToTheContractsAndGrantsThem(t *testing.T) {
	db := testenv.Database(t)
	_, err := executeMigrate(t, db.URL, "--contract-only")
	require.NoError(t, err)
	runtime := db.Restricted(t).Pool
	_, err = runtime.Exec(t.Context(), "SELECT FROM bip_message_log")
	require.NoError(t, err)
	_, err = runtime.Exec(t.Context(), "SELECT FROM waybill_message")
	require.ErrorContains(t, err, "does not exist")

	out, err := executeMigrate(t, db.URL, "--grant", runtime.Config().ConnConfig.User)
	require.NoError(t, err)
	assert.Equal(t, "The tables in "+db.Name+" are up to date.\n", out)
	_, err = runtime.Exec(t.Context(), "SELECT FROM waybill_message")
	assert.NoError(t, err)

	_, err = executeMigrate(t, db.URL, "--grant", "nobody-by-this-name")
	assert.ErrorContains(t, err, "the role does not exist")
}

func TestMigrateMakesTheMarkerTableAlone(t *testing.T) {
	db := testenv.Database(t)
	runtime := db.Restricted(t).Pool
	for range 2 {
		out, err := executeMigrate(t, db.URL, "--markers", "--grant", runtime.Config().ConnConfig.User)
		require.NoError(t, err)
		assert.Equal(t, "The marker table in "+db.Name+" is up to date.\n", out)
	}
	_, err := runtime.Exec(t.Context(), "DELETE FROM waybill_marker")
	require.NoError(t, err)
	_, err = db.Pool.Exec(t.Context(), "SELECT FROM bip_message_log")
	require.ErrorContains(t, err, "does not exist")

	sql, err := executeMigrate(t, "", "--markers", "--sql")
	require.NoError(t, err)
	_, err = testenv.Database(t).Pool.Exec(t.Context(), sql+"SELECT FROM waybill_marker")
	assert.NoError(t, err)
}

func TestMigrateNamesTheMissingSetting(t *testing.T) {
	_, err := executeMigrate(t, "")
	assert.ErrorContains(t, err, "POSTGRES_CONNECTION_STRING")
}
