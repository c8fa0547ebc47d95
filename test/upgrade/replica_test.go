//go:build upgrade

package upgrade

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"os/exec"
	"path/filepath"
	"syscall"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/waybill-go/waybill/api"
	"github.com/waybill-go/waybill/api/client"
	"github.com/waybill-go/waybill/internal/localstack"
	"github.com/waybill-go/waybill/test/upgrade/script"
)

const adminToken = "the-upgrade-test-operator"

var (
	nobody     api.Requester
	everything = api.Page{Limit: client.All}
)

// replica is a running handler.
type replica struct {
	version
	w       *world
	addr    string
	started time.Time
	api     *client.Client
	cmd     *exec.Cmd
	process *localstack.Process
}

func (w *world) environment(v version, addr string) []string {
	env := []string{
		"APP_NAME=" + w.integration, "APP_KAFKA_INPUT_TOPIC=" + w.topic, "APP_KAFKA_DLQ_TOPIC=" + w.dlq,
		"KAFKA_BOOTSTRAP_SERVERS=" + w.kafka.Bootstrap(), "POSTGRES_CONNECTION_STRING=" + w.login.URL,
		"WAYBILL_HTTP_ADDR=" + addr, "WAYBILL_ADMIN_TOKEN=" + adminToken, "WAYBILL_PARK_AFTER=1s",
		script.TargetVariable + "=" + w.target.URL, script.VersionVariable + "=" + v.name,
	}
	if w.holdKey {
		env = append(env, "WAYBILL_ON_FAILURE=hold-key")
	}
	if w.captureOff {
		env = append(env, "BASIS_MESSAGE_STORE_PAYLOAD_MODE=metadata-only")
	}
	if w.encrypted {
		env = append(env, "WAYBILL_ENCRYPTION_KEYS="+string(w.keyList))
	}
	return env
}

// start returns a replica that is ready.
func (w *world) start(v version, env ...string) *replica {
	w.t.Helper()
	r, err := w.tryStart(v, env...)
	require.NoError(w.t, err)
	return r
}

// tryStart returns an error, with the end of the log, if the replica ends before it is ready.
func (w *world) tryStart(v version, env ...string) (*replica, error) {
	w.t.Helper()
	port, err := localstack.FreePort()
	require.NoError(w.t, err)
	r := &replica{version: v, w: w, addr: localstack.Addr(port), started: time.Now(), cmd: exec.Command(v.program("handler"))}
	r.api, err = client.New(r.addr, adminToken)
	require.NoError(w.t, err)
	r.cmd.Env = append(w.environment(v, r.addr), env...)
	r.process, err = localstack.StartProcess(r.cmd, filepath.Join(w.logs, fmt.Sprintf("%s-%d.log", v.name, port)), syscall.SIGKILL)
	require.NoError(w.t, err)
	w.t.Cleanup(func() { _ = r.process.Abort() })
	return r, r.process.WaitReady(w.t.Context(), func(ctx context.Context) error {
		_, err := r.page(ctx, "/readyz")
		return err
	})
}

func (r *replica) stop() {
	r.w.t.Helper()
	require.NoError(r.w.t, r.process.Stop(syscall.SIGTERM))
	require.True(r.w.t, r.cmd.ProcessState.Success(), "%s ended with %s", r.name, r.cmd.ProcessState)
}

// page returns the body of a route as it is.
func (r *replica) page(ctx context.Context, path string) (string, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+r.addr+path, nil)
	if err != nil {
		return "", err
	}
	request.Header.Set("Authorization", "Bearer "+adminToken)
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if response.StatusCode != http.StatusOK {
		return "", fmt.Errorf("%s answered %s: %s", path, response.Status, body)
	}
	return string(body), err
}

// must returns the answer of a call to the API, and fails the test if there is none.
func must[Answer any](answer Answer, err error) func(*replica) Answer {
	return func(r *replica) Answer {
		r.w.t.Helper()
		require.NoError(r.w.t, err, "a call to %s", r.name)
		return answer
	}
}

func (r *replica) resend(m *message, request api.ResendRequest) api.ResendReceipt {
	r.w.t.Helper()
	return must(r.api.Resend(r.w.t.Context(), r.w.integration, r.w.idOf(m), request))(r)
}

func (r *replica) skip(m *message) {
	r.w.t.Helper()
	must(r.api.Skip(r.w.t.Context(), r.w.integration, r.w.idOf(m), nobody))(r)
}

func (r *replica) overview() api.Integration {
	r.w.t.Helper()
	return must(r.api.Integration(r.w.t.Context(), r.w.integration))(r)
}

func (r *replica) job(id int64) api.Job {
	r.w.t.Helper()
	return must(r.api.Job(r.w.t.Context(), r.w.integration, id))(r)
}

func (r *replica) search(filter api.Filter) []api.Message {
	r.w.t.Helper()
	return must(r.api.Search(r.w.t.Context(), r.w.integration, filter, everything))(r).Messages
}
