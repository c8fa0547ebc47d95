package setting_test

import (
	"errors"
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

	"github.com/waybill-go/waybill/internal/config/setting"
)

func save(t *testing.T, path, text string) string {
	t.Helper()
	require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

func newFile(t *testing.T, text string) string {
	t.Helper()
	return save(t, filepath.Join(t.TempDir(), "secret"), text)
}

func open(t *testing.T, variable setting.SecretVariable) *setting.Source {
	t.Helper()
	var problems setting.Problems
	source := variable.Open(&problems)
	require.NoError(t, problems.Err())
	return source
}

func oneWord(secret setting.Secret) error {
	if strings.Contains(secret.Reveal(), " ") {
		return errors.New("must be one word")
	}
	return nil
}

func TestSecretFilesAsPeopleSaveThem(t *testing.T) {
	for _, text := range []string{"hüsh", "hüsh\n", "hüsh\r\n", "hüsh\n\n", "hüsh\n  \n", "\uFEFFhüsh\r\n", "\xff\xfeh\x00\xfc\x00s\x00h\x00\r\x00\n\x00"} {
		for _, verbatim := range []bool{false, true} {
			source := open(t, setting.SecretVariable{Name: "KEY", File: newFile(t, text), Verbatim: verbatim})
			assert.Equal(t, "hüsh", source.Current().Reveal(), "%q", text)
		}
	}
	assert.Equal(t, "a b", open(t, setting.SecretVariable{File: newFile(t, "\n a b \n")}).Current().Reveal())
	assert.Equal(t, ` "a" `, open(t, setting.SecretVariable{File: newFile(t, " \"a\" \n"), Verbatim: true}).Current().Reveal())
}

func TestBadSecretsAreNamedAndNotQuoted(t *testing.T) {
	for want, variable := range map[string]setting.SecretVariable{
		"KEY_FILE and KEY are both set: keep one":            {Value: "hush", File: newFile(t, "hush")},
		"KEY_FILE cannot be read: no such file or directory": {File: "hush"},
		"KEY_FILE cannot be read: is a directory":            {File: t.TempDir()},
		"KEY_FILE names an empty file":                       {File: newFile(t, "\uFEFF \r\n")},
		"KEY_FILE names a file that is not text":             {File: newFile(t, "h\x00u\x00")},
		"KEY_FILE names a file with quotes":                  {File: newFile(t, "'hush'\r\n")},
		"KEY_FILE cannot be read: it has more than 4 MiB":    {File: newFile(t, strings.Repeat("hush", 1<<20+1))},
		"KEY_FILE must be one word":                          {File: newFile(t, "hush hush")},
		"KEY must be one word":                               {Value: "hush hush"},
	} {
		variable.Name = "KEY"
		variable.Check = oneWord
		var problems setting.Problems
		assert.Empty(t, variable.Open(&problems).Current())
		require.ErrorContains(t, problems.Err(), want)
		assert.NotContains(t, problems.Error(), "hush")
	}
}

func TestASecretOutlivesASwapOfItsFile(t *testing.T) {
	var log strings.Builder
	path := newFile(t, "hush-1\n")
	source := open(t, setting.SecretVariable{Name: "KEY", File: path, Check: oneWord, Log: slog.New(slog.NewTextHandler(&log, nil))})

	require.NoError(t, os.Remove(path))
	assert.Equal(t, "hush-1", source.Current().Reveal())
	for _, text := range []string{"", "", "hush 2"} {
		save(t, path, text)
		assert.Equal(t, "hush-1", source.Current().Reveal())
	}
	save(t, path, "hush-2\n")
	assert.Equal(t, "hush-2", source.Current().Reveal())

	assert.Equal(t, 3, strings.Count(log.String(), "unusable"), "once for each cause")
	assert.NotContains(t, log.String()+fmt.Sprintf("%v %+v %#v", source, source, source), "hush")
}

func TestAListMayBeEmpty(t *testing.T) {
	path := newFile(t, "\n")
	source := open(t, setting.SecretVariable{File: path, MayBeEmpty: true})
	assert.Empty(t, source.Current())
	save(t, path, "one")
	assert.Equal(t, "one", source.Current().Reveal())
}

func TestMaxAgeAndGrace(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		path := newFile(t, "one")
		source := open(t, setting.SecretVariable{File: path, MaxAge: time.Second, Grace: 5 * time.Second, Log: slog.New(slog.DiscardHandler)})
		after := func(wait time.Duration) string {
			time.Sleep(wait)
			return source.Current().Reveal()
		}
		save(t, path, "two")
		assert.Equal(t, "one", after(time.Second-1))
		assert.Equal(t, "two", after(1))

		save(t, path, "")
		assert.Equal(t, "two", after(3*time.Second))
		assert.Empty(t, after(3*time.Second))
		save(t, path, "three")
		assert.Equal(t, "three", after(time.Second))

		require.NoError(t, os.Remove(path))
		assert.Empty(t, after(time.Hour), "the grace does not wait for the next use to begin")
	})
}
