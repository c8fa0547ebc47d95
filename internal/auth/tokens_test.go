package auth_test

import (
	"crypto/sha256"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"

	"github.com/waybill-go/waybill/internal/auth"
	"github.com/waybill-go/waybill/internal/config/setting"
)

const one, two = "first+Secret/0123456789==", "second#secret-0123456789"

func authenticator(t *testing.T, settings auth.Settings) *auth.Authenticator {
	a, err := auth.NewAuthenticator(settings, slog.New(slog.NewTextHandler(t.Output(), nil)))
	require.NoError(t, err)
	return a
}

// holder describes who holds the token, or why nobody does.
func holder(t *testing.T, a *auth.Authenticator, token string) string {
	p, err := a.Authenticate(t.Context(), token)
	if err != nil {
		return err.Error()
	}
	return fmt.Sprint(p.Identity, " ", p.Grants)
}

func save(t *testing.T, path, text string) {
	require.NoError(t, os.WriteFile(path+".new", []byte(text), 0o600))
	require.NoError(t, os.Rename(path+".new", path))
}

func TestTokensAsPeopleWriteThem(t *testing.T) {
	t.Parallel()
	clean := "oncall ONE operator:orders operator:billing payloads:orders\nci TWO reader:*\n"
	for name, list := range map[string]string{
		"clean":      clean,
		"windows":    "\uFEFF" + strings.ReplaceAll(clean, "\n", "\r\n"),
		"old mac":    strings.ReplaceAll(clean, "\n", "\r"),
		"one line":   strings.ReplaceAll(clean, "\n", "; "),
		"columns":    "\n\n  " + strings.ReplaceAll(clean, " ", " \t "),
		"web page":   strings.ReplaceAll(clean, " ", "\u00a0"),
		"comments":   "# who's who; \"really\n" + strings.ReplaceAll(clean, "\n", " # note; more\n"),
		"commas":     "oncall ONE Operator: orders, billing, PAYLOADS : orders,\nci TWO reader:*",
		"quotes":     `oncall "ONE" operator:"orders",'billing' "payloads:orders"` + "\nci 'TWO' reader:\"*\"",
		"digest":     strings.Replace(clean, "ONE", fmt.Sprintf("SHA256:%X", sha256.Sum256([]byte(one))), 1),
		"said twice": strings.Replace(clean, "reader:*", "reader:* reader:*", 1),
	} {
		list = strings.NewReplacer("ONE", one, "TWO", two).Replace(list)
		wide, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(list)
		require.NoError(t, err)
		path := filepath.Join(t.TempDir(), "tokens")
		save(t, path, list)
		save(t, path+"16", wide)
		for _, settings := range []auth.Settings{{Tokens: setting.Secret(list)}, {TokensFile: path}, {TokensFile: path + "16"}} {
			a := authenticator(t, settings)
			assert.Equal(t, "token:oncall [operator:billing operator:orders payloads:orders]", holder(t, a, one), name)
			assert.Equal(t, "token:ci [reader:*]", holder(t, a, two), name)
			for _, wrong := range []string{"", "oncall", strings.ToLower(one), fmt.Sprintf("sha256:%x", sha256.Sum256([]byte(one)))} {
				assert.Equal(t, "the token is not known", holder(t, a, wrong), name)
			}
		}
	}
}

func TestBadTokensAreExplainedWithoutQuotingThem(t *testing.T) {
	t.Parallel()
	for list, want := range map[string]string{
		"ONE":                                      "line 1: write NAME TOKEN",
		"\nci=ONE reader:*":                        "line 2: write NAME TOKEN",
		"ci,ONE,reader:*":                          "write NAME TOKEN",
		"ci short reader:*":                        "16 or more",
		"ci operator:orders-eu reader:*":           "the second word is a grant",
		"ci sha256:12 reader:*":                    "64 hex digits",
		"ci ONE reader":                            "reader:* for all",
		"ci ONE reader:orders,owner":               "owner:* for all",
		"ci ONE admin:*":                           "ROLE is reader, operator",
		"ci ONE reader:a,:b":                       "ROLE is reader, operator",
		"ci ONE reader:ord*":                       "not a pattern",
		"ci ONE reader:a cd TWO reader:b":          "ROLE is reader, operator",
		"ci ONE reader:*; cd ONE owner:*":          "line 1, entry 2: the same token is given twice",
		strings.Repeat("é", 201) + " ONE reader:*": "at most 200 characters",
		strings.Repeat("# comment\n", 200_000):     "is longer than",
	} {
		settings := auth.Settings{Tokens: setting.Secret(strings.NewReplacer("ONE", one, "TWO", two).Replace(list))}
		err := settings.Validate()
		require.ErrorContains(t, err, want)
		assert.NotContains(t, err.Error(), "0123456789")
	}
	err := (&auth.Settings{TokensFile: one}).Validate()
	require.ErrorContains(t, err, "WAYBILL_ADMIN_TOKENS_FILE cannot be read: no such file")
	assert.NotContains(t, err.Error(), one)
}

func TestEditsToTheFileNeedNoRestart(t *testing.T) {
	t.Parallel()
	path := filepath.Join(t.TempDir(), "tokens")
	save(t, path, "ci "+one+" reader:*")
	a := authenticator(t, auth.Settings{Token: "root", TokensFile: path})
	becomes := func(token, want string) {
		require.Eventually(t, func() bool { return holder(t, a, token) == want }, time.Minute, 50*time.Millisecond, want)
	}
	becomes(one, "token:ci [reader:*]")

	save(t, path, "a slip\nci "+two+" owner:*")
	becomes(two, "token:ci [owner:*]")
	assert.Equal(t, "the token is not known", holder(t, a, one), "a bad line does not undo a revocation")

	require.NoError(t, os.Remove(path))
	becomes(two, "the token is not known")
	assert.Equal(t, "admin-token [owner:* payloads:*]", holder(t, a, "root"))
}

func TestTokenFilesThroughASwap(t *testing.T) {
	const root = "the-first-admin-token"
	synctest.Test(t, func(t *testing.T) {
		token, list := filepath.Join(t.TempDir(), "token"), filepath.Join(t.TempDir(), "tokens")
		save(t, token, root+"\r\n")
		save(t, list, "")
		a := authenticator(t, auth.Settings{TokenFile: token, TokensFile: list})
		accepted := func(wait time.Duration) (tokens []string) {
			time.Sleep(wait)
			for _, candidate := range []string{"", root, two, one} {
				if _, err := a.Authenticate(t.Context(), candidate); err == nil {
					tokens = append(tokens, candidate)
				}
			}
			return tokens
		}
		assert.Equal(t, []string{root}, accepted(0))

		save(t, token, two+"\n")
		save(t, list, "ci "+one+" reader:*")
		assert.Equal(t, []string{two, one}, accepted(time.Second))

		require.NoError(t, os.Remove(token))
		save(t, list, "")
		assert.Equal(t, []string{two, one}, accepted(2*time.Second), "it may be a swap")
		assert.Empty(t, accepted(2*time.Second), "it was a revocation")
	})
}

func TestAFailedRotationGivesNoGuessableAdminToken(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		path := filepath.Join(t.TempDir(), "token")
		save(t, path, one)
		a := authenticator(t, auth.Settings{TokenFile: path})
		// These are what jq, a template and an interrupted write leave behind.
		for _, text := range []string{"null", "<no value>", two[:1]} {
			save(t, path, text)
			time.Sleep(2 * time.Second)
			assert.Equal(t, "the token is not known", holder(t, a, text))
		}
		assert.Equal(t, "the token is not known", holder(t, a, one))
		save(t, path, two)
		time.Sleep(time.Second)
		assert.Equal(t, "admin-token [owner:* payloads:*]", holder(t, a, two))
	})
}

func TestAGuessableAdminTokenFileStopsStartup(t *testing.T) {
	path := filepath.Join(t.TempDir(), "token")
	for _, text := range []string{"null", "<no value>\n", one[:15]} {
		save(t, path, text)
		settings := auth.Settings{TokenFile: path}
		require.ErrorContains(t, settings.Validate(), "WAYBILL_ADMIN_TOKEN_FILE must give a token of 16 or more characters")
	}
	save(t, path, one[:16])
	assert.Equal(t, "admin-token [owner:* payloads:*]", holder(t, authenticator(t, auth.Settings{TokenFile: path}), one[:16]))
}
