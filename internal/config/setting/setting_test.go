package setting_test

import (
	"encoding/json"
	"fmt"
	"log/slog"
	"net"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/waybill-go/waybill/internal/config/setting"
)

type part struct {
	Size int `env:"PART_SIZE"`
}

type config struct {
	Name     string         `env:"NAME" envDefault:"demo" setting:"notblank"`
	Size     int            `env:"SIZE" envDefault:"3" min:"1"`
	Limit    *int32         `env:"LIMIT" min:"0"`
	Wait     time.Duration  `env:"WAIT" min:"1ms"`
	On       bool           `env:"ON"`
	Mode     string         `env:"MODE"`
	Signals  string         `env:"SIGNALS" envDefault:"all" setting:"blank=none"`
	Password setting.Secret `env:"PASSWORD" setting:"verbatim"`
	Token    setting.Secret `env:"TOKEN"`
	Part     part
}

func (c config) Validate() error {
	var problems setting.Problems
	setting.Choice(&problems, "MODE", c.Mode, "postgres-inline", "metadata-only")
	if c.Part.Size == 0 {
		problems.Add("PART_SIZE", "is required")
	}
	return problems.Err()
}

func TestParseCleansValues(t *testing.T) {
	t.Setenv("NAME", "from the process")
	var got config
	require.NoError(t, setting.Parse(&got, []string{
		"SIZE= \r\n", "LIMIT=0", "WAIT= 2s", "ON=TRUE\n", "MODE=Metadata_Only", "SIGNALS=",
		"PASSWORD= a=b ", "TOKEN=abc\r\n", "PART_SIZE=\t7\r",
	}))
	assert.Equal(t, config{
		Name: "demo", Size: 3, Limit: new(int32), Wait: 2 * time.Second, On: true, Mode: "Metadata_Only",
		Signals: "none", Password: " a=b ", Token: "abc", Part: part{Size: 7},
	}, got)
}

func TestParseReportsEveryBadSettingOnce(t *testing.T) {
	err := setting.Parse(new(config), []string{
		"NAME= ", "SIZE=0", "LIMIT=2147483648", "WAIT=5", "ON=maybe", "MODE=tiered", "PART_SIZE=1.048576e+06",
	})
	require.EqualError(t, err, `invalid settings:
  NAME is set but blank: give it a value or unset it
  SIZE must be at least 1
  LIMIT is out of range
  WAIT must be a duration with a unit, such as 500ms, 10s or 5m
  ON must be true or false
  PART_SIZE must be a whole number in plain digits
  MODE must be one of postgres-inline, metadata-only`)
}

func TestChoose(t *testing.T) {
	for given, want := range map[string]string{"": "prefer", " VerifyFull\n": "verify-full", "VERIFY_FULL": "verify-full"} {
		got, err := setting.Choose(given, "prefer", "verify-full")
		require.NoError(t, err)
		assert.Equal(t, want, got)
	}
	_, err := setting.Choose("-", "prefer", "verify-full")
	require.Error(t, err)
}

func TestSecretNeverPrints(t *testing.T) {
	c := config{Password: "hush"}
	var out strings.Builder
	for _, verb := range []string{"%v", "%+v", "%#v", "%s", "%q", "%x", "%d"} {
		fmt.Fprintf(&out, verb+verb, c, c.Password)
	}
	slog.New(slog.NewTextHandler(&out, nil)).Info("", "config", c, "password", c.Password)
	slog.New(slog.NewJSONHandler(&out, nil)).Info("", "config", c, "password", c.Password)
	require.NoError(t, json.NewEncoder(&out).Encode(c))

	assert.NotContains(t, out.String(), "hush")
	assert.NotContains(t, out.String(), "68757368")
	assert.Equal(t, "hush", c.Password.Reveal())
}

func FuzzHostPort(f *testing.F) {
	for _, seed := range []string{"db", "db:1", "[::1]:2", "[::1]", "::1", "u:p@db", "db:"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, address string) {
		host, port, err := setting.HostPort(address, "5432")
		if err != nil {
			return
		}
		sameHost, samePort, err := setting.HostPort(net.JoinHostPort(host, port), "1")
		require.NoError(t, err)
		require.Equal(t, []string{host, port}, []string{sameHost, samePort})
	})
}
