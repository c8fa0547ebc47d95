package admin_test

import (
	"encoding/json"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/go-chi/chi/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/waybill-go/waybill/admin"
	"github.com/waybill-go/waybill/internal/testkit/testenv"
	"github.com/waybill-go/waybill/replay"
)

const token = "test-token"

func TestMain(m *testing.M) { testenv.Main(m) }

type client struct {
	t                  *testing.T
	url, authorization string
}

// serve mounts the API in an outer router, as an adapter does.
func serve(t *testing.T, service *replay.Service, settings admin.Settings) client {
	return serveDirectory(t, replay.DirectoryOf(service), settings)
}

func serveDirectory(t *testing.T, directory *replay.Directory, settings admin.Settings) client {
	handler, err := admin.New(admin.Config{Settings: settings, Directory: directory, Logger: slog.New(slog.NewTextHandler(t.Output(), nil))})
	require.NoError(t, err)
	outer := chi.NewRouter()
	outer.Mount("/admin", handler)
	server := httptest.NewServer(outer)
	t.Cleanup(server.Close)
	return client{t, server.URL, "Bearer " + token}
}

type answer struct {
	t       *testing.T
	request string
	status  int
	header  http.Header
	body    string
}

// call sends the body in chunks, labelled as curl -d labels it.
func (c client) call(method, path, body string, headers ...string) answer {
	request, err := http.NewRequestWithContext(c.t.Context(), method, c.url+path, io.MultiReader(strings.NewReader(body)))
	require.NoError(c.t, err)
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	request.Header.Set("Authorization", c.authorization)
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	response, err := http.DefaultClient.Do(request)
	require.NoError(c.t, err)
	defer func() { _ = response.Body.Close() }()
	data, err := io.ReadAll(response.Body)
	require.NoError(c.t, err)
	return answer{c.t, method + " " + path + " " + body[:min(len(body), 80)], response.StatusCode, response.Header, string(data)}
}

func (c client) post(path, body string, headers ...string) answer {
	return c.call(http.MethodPost, path, body, headers...)
}

// is checks that the answer is a failure in the contract's shape.
func (a answer) is(status int, code string) answer {
	a.t.Helper()
	var body struct {
		Code, Error string
		ReplayID    json.RawMessage
	}
	require.NoError(a.t, json.Unmarshal([]byte(a.body), &body), a.request)
	assert.Equal(a.t, status, a.status, a.request)
	assert.Equal(a.t, code, body.Code, a.request)
	assert.NotEmpty(a.t, body.Error, a.request)
	assert.NotEmpty(a.t, body.ReplayID, a.request)
	assert.Equal(a.t, "application/json", a.header.Get("Content-Type"), a.request)
	return a
}
