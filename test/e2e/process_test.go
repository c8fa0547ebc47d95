package e2e_test

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"strings"
	"syscall"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/waybill-go/waybill/adapter"
)

const (
	// callbackVariable turns the test binary into a replica.
	callbackVariable = "E2E_CALLBACK_URL"
	// stepVariable names a step for the child to make its callback in.
	stepVariable = "E2E_STEP"
	// batchVariable has the child take batches, and call back for each item within one step.
	batchVariable = "E2E_BATCH"
)

// process is a replica in a child process.
type process struct {
	observed
	cmd  *exec.Cmd
	done chan struct{}
}

// platformEnv returns the twelve variables that the platform's chart injects.
func (w *world) platformEnv() []string {
	login := w.role.Pool.Config().ConnConfig
	return []string{
		"APP_NAME=" + w.name, "APP_ENVIRONMENT=staging", "APP_TENANT=north",
		"KAFKA_BOOTSTRAP_SERVERS=" + w.kafka.Bootstrap(),
		"APP_KAFKA_INPUT_TOPIC=" + w.input, "APP_KAFKA_DLQ_TOPIC=" + w.dlq,
		"POSTGRES_JDBC_URL=jdbc:postgresql://" + w.role.Addr() + "/" + w.role.Name,
		"POSTGRES_USERNAME=" + login.User, "POSTGRES_PASSWORD=" + login.Password,
		"BASIS_MESSAGE_STORE_SINK=postgres", "BASIS_MESSAGE_STORE_STEP_OUTCOME_STORE=postgres",
		"BASIS_MESSAGE_STORE_REPLAY_INPUT_TOPIC_PATTERN=" + w.input,
	}
}

// spawn starts adapter.Main in a child process, and waits until it is ready. env
// adds to the world's settings; w.config does not apply.
//
// The child hands each try to handler, which runs here. Its context ends when
// the child's does, or the child dies. It cannot use steps (see stepVariable),
// and of the outcomes it has only plain and errRefused.
func (w *world) spawn(handler adapter.HandlerFunc, env ...string) *process {
	w.t.Helper()
	p := w.spawnWith(handler, append(append(w.platformEnv(), "WAYBILL_ADMIN_TOKEN="+adminToken,
		"BASIS_MESSAGE_STORE_HANDLER_RETRY_DELAY_MS=10", "WAYBILL_SESSION_TIMEOUT="+sessionTimeout.String()), env...))
	p.connect()
	return p
}

// spawnWith starts a child that has the given settings and a loopback address.
func (w *world) spawnWith(handler adapter.HandlerFunc, env []string) *process {
	w.t.Helper()
	server := httptest.NewServer(serveCallbacks(handler))
	w.t.Cleanup(server.Close)
	self, err := os.Executable()
	require.NoError(w.t, err)
	cmd := exec.Command(self)
	cmd.Env = append([]string{callbackVariable + "=" + server.URL}, env...)
	return w.runCommand(cmd)
}

func (w *world) runCommand(cmd *exec.Cmd) *process {
	w.t.Helper()
	p := &process{observed: observed{w: w}, cmd: cmd, done: make(chan struct{})}
	cmd.Env = append(cmd.Env, "WAYBILL_HTTP_ADDR=127.0.0.1:0")
	cmd.Stderr = p.openLog()
	_, err := cmd.StdinPipe() // it closes when we end, however we do
	require.NoError(w.t, err)
	require.NoError(w.t, cmd.Start())
	go func() {
		defer close(p.done)
		_ = cmd.Wait() // exitCode has the outcome
	}()
	w.t.Cleanup(func() {
		p.kill()
		assert.False(w.t, strings.Contains(p.log(), "DATA RACE"), "the child has a data race")
	})
	return p
}

// connect learns the child's address, and waits until it is ready.
func (p *process) connect() {
	p.w.t.Helper()
	var line struct{ Addr string }
	require.NoError(p.w.t, json.Unmarshal([]byte(p.waitLog("serving HTTP")), &line))
	p.url = "http://" + line.Addr
	p.waitReady()
}

func (p *process) signal(signal syscall.Signal) {
	p.w.t.Helper()
	require.NoError(p.w.t, p.cmd.Process.Signal(signal))
}

// kill is kill -9. The group waits out the session before anyone else gets the
// child's partitions.
func (p *process) kill() {
	p.w.t.Helper()
	_ = p.cmd.Process.Kill() // it may have ended
	p.exitCode()
}

// exitCode waits for the child to end.
func (p *process) exitCode() int {
	p.w.t.Helper()
	await(p.w, "the child to end", p.done)
	return p.cmd.ProcessState.ExitCode()
}

func serveCallbacks(handler adapter.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		var m adapter.Message
		body, err := io.ReadAll(r.Body) // only after that does the server notice a dead client
		if err = errors.Join(err, json.Unmarshal(body, &m)); err == nil {
			err = handler(r.Context(), &m)
		}
		switch {
		case errors.Is(err, errRefused):
			w.WriteHeader(http.StatusUnprocessableEntity)
		case err != nil:
			w.WriteHeader(http.StatusInternalServerError)
		}
	}
}

func runChild(url string) {
	go func() {
		_, _ = io.Copy(io.Discard, os.Stdin)
		os.Exit(2) // the test is gone
	}()
	if os.Getenv(batchVariable) != "" {
		adapter.Main(eachItem(func(ctx context.Context, m *adapter.Message) error { return callBack(ctx, url, m) }))
		return
	}
	adapter.Main(adapter.HandlerFunc(func(ctx context.Context, m *adapter.Message) error {
		if step := os.Getenv(stepVariable); step != "" {
			return m.Step(ctx, step, url, func(ctx context.Context, _ adapter.Step) error { return callBack(ctx, url, m) })
		}
		return callBack(ctx, url, m)
	}))
}

func callBack(ctx context.Context, url string, m *adapter.Message) error {
	body, err := json.Marshal(m)
	if err != nil {
		return err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, url, bytes.NewReader(body))
	if err != nil {
		return err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	switch response.StatusCode {
	case http.StatusOK:
		return nil
	case http.StatusUnprocessableEntity:
		return errRefused
	default:
		return errDown
	}
}
