package e2e_test

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strconv"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/waybill-go/waybill/adapter"
	"github.com/waybill-go/waybill/contract"
	"github.com/waybill-go/waybill/internal/testkit/testenv"
)

// withoutLogin returns the database's URL with the user only, or with no login if that is "".
func (w *world) withoutLogin(user string) adapter.Secret {
	u, err := url.Parse(w.role.URL)
	require.NoError(w.t, err)
	u.User = url.User(user)
	return adapter.Secret(u.String())
}

// completeOne sends the count-th message, and waits until it is the count-th to complete.
func (w *world) completeOne(count int) {
	w.t.Helper()
	w.produce(record("k", "m"+strconv.Itoa(count)))
	w.waitCount(contract.StatusCompleted, count)
}

func TestPostgresPasswordIsRotatedWithoutARestart(t *testing.T) {
	w := newWorld(t, layout{})
	path := filepath.Join(t.TempDir(), "password")
	save := func(text string) { require.NoError(t, os.WriteFile(path, []byte(text), 0o600)) }
	disconnect := func() {
		w.exec(`SELECT pg_terminate_backend(pid, 60000) FROM pg_stat_activity WHERE usename = $1 AND application_name = 'waybill'`, w.roleName())
	}
	save(w.role.Pool.Config().ConnConfig.Password + "\n")
	w.config.Postgres = adapter.PostgresConfig{ConnectionString: w.withoutLogin(w.roleName()), PasswordFile: path}
	w.config.MaxTries = 1
	var handled atomic.Int32
	r := w.start(func(context.Context, *adapter.Message) error { handled.Add(1); return nil })
	w.completeOne(1)

	require.NoError(t, os.Remove(path))
	disconnect()
	w.completeOne(2)
	r.waitLog("a secret's file is unusable")

	// The server has the new password before the file does.
	password := rand.Text()
	w.exec(fmt.Sprintf(`ALTER ROLE %s PASSWORD '%s'`, w.roleName(), password))
	disconnect()
	w.produce(record("k", "m3"))
	r.waitNotReady("28P01")
	save(password + "\r\n")
	w.waitCount(contract.StatusCompleted, 3)

	r.waitReady()
	w.waitCaughtUp()
	assert.EqualValues(t, 3, handled.Load())
	assert.NotContains(t, r.log(), password)
}

// Vault makes a role for each lease, and drops it at the end without closing its connections.
func TestPostgresLoginFromVault(t *testing.T) {
	w := newWorld(t, layout{})
	const password = "leased"
	var current atomic.Pointer[string]
	lease := func() (revoke func()) {
		user := testenv.Name("waybill_test_lease_")
		w.exec(fmt.Sprintf(`CREATE ROLE %s LOGIN PASSWORD '%s' IN ROLE %s`, user, password, w.roleName()))
		current.Store(&user)
		return func() { w.exec(`DROP ROLE ` + user) }
	}
	w.config.Postgres = adapter.PostgresConfig{
		ConnectionString: w.withoutLogin(""),
		Credentials: func(context.Context) (string, string, error) {
			user := current.Load()
			if user == nil {
				return "", "", errors.New("the vault is sealed")
			}
			return *user, password, nil
		},
	}
	w.config.MaxTries = 1
	var handled atomic.Int32
	r := w.launch(adapter.HandlerFunc(func(context.Context, *adapter.Message) error { handled.Add(1); return nil }))
	r.waitNotReady("the vault is sealed")
	revokeFirst := lease()
	w.completeOne(1)

	defer lease()()
	revokeFirst()
	w.completeOne(2)

	r.waitReady()
	w.waitCaughtUp()
	r.stop()
	assert.EqualValues(t, 2, handled.Load())
}
