//go:build chart

package chart

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/waybill-go/waybill/internal/backoff"
	"github.com/waybill-go/waybill/internal/localstack"
)

const lookInterval = 250 * time.Millisecond

// node runs a namespace's pods as processes, and reports their status as a kubelet would. Mount paths
// become folders, and ports and Services become loopback addresses. All else is the pod's own.
type node struct {
	namespace
	binary, dir string
	addrs       sync.Map // pod name to address
}

func startNode(t *testing.T, in namespace) *node {
	n := &node{namespace: in, dir: t.TempDir()}
	n.binary = filepath.Join(t.TempDir(), "waybill")
	_, err := output(exec.Command("go", "build", "-o", n.binary, "../../cmd/waybill"))
	require.NoError(t, err)
	var tasks sync.WaitGroup
	tasks.Go(func() { n.watch(t.Context(), &tasks) })
	t.Cleanup(func() {
		if tasks.Wait(); t.Failed() {
			t.Log(n.log("*"))
		}
	})
	return n
}

// log returns the output of the pods whose names match a glob.
func (n *node) log(glob string) (text string) {
	files, _ := filepath.Glob(filepath.Join(n.dir, glob+".log"))
	for _, file := range files {
		content, _ := os.ReadFile(file)
		text += fmt.Sprintf("--- %s\n%s", filepath.Base(file), content)
	}
	return text
}

func (n *node) watch(ctx context.Context, tasks *sync.WaitGroup) {
	stops := map[string]context.CancelFunc{}
	for backoff.Sleep(ctx, lookInterval) == nil {
		pods, err := n.pods("")
		if !assert.NoError(n.t, err) {
			return
		}
		for uid, stop := range stops {
			if !slices.ContainsFunc(pods, func(pod object) bool { return pod.Metadata.UID == uid }) {
				stop()
			}
		}
		for _, pod := range pods {
			if stops[pod.Metadata.UID] == nil {
				life, stop := context.WithCancel(ctx)
				stops[pod.Metadata.UID] = stop
				tasks.Go(func() { assert.NoError(n.t, n.run(life, pod), pod.Metadata.Name) })
			}
		}
	}
}

func (n *node) run(ctx context.Context, pod object) error {
	cmd, err := n.command(pod)
	if err != nil {
		return err
	}
	name, c := pod.Metadata.Name, pod.Spec.Containers[0]
	log := filepath.Join(n.dir, name+".log")
	if c.ReadinessProbe == nil {
		failed := localstack.RunProcess(ctx, cmd, log, syscall.SIGTERM) != nil
		n.report(name, map[bool]string{false: "Succeeded", true: "Failed"}[failed], false)
		return nil
	}
	process, err := localstack.StartProcess(cmd, log, syscall.SIGKILL)
	if err != nil {
		return err
	}
	for wasReady := false; backoff.Sleep(ctx, lookInterval) == nil; {
		if status, _ := n.request(name, "GET", c.ReadinessProbe.HTTPGet.Path, ""); (status == http.StatusOK) != wasReady {
			wasReady = !wasReady
			n.report(name, "Running", wasReady)
		}
	}
	if err := process.Stop(syscall.SIGTERM); err != nil || cmd.ProcessState.Success() {
		return err
	}
	return fmt.Errorf("the pod ended with %s", cmd.ProcessState)
}

func (n *node) report(pod, phase string, ready bool) {
	condition := map[bool]string{true: "True", false: "False"}[ready]
	// This fails if the pod has just been deleted. Any other failure shows as a wait that times out.
	_ = n.call("PATCH", n.path+"/pods/"+pod+"/status",
		fmt.Sprintf(`{"status": {"phase": %q, "conditions": [{"type": "Ready", "status": %q}]}}`, phase, condition), nil)
}

// request returns status 0 if the pod does not answer.
func (n *node) request(pod, method, path, token string) (status int, body string) {
	addr, started := n.addrs.Load(pod)
	request, err := http.NewRequest(method, fmt.Sprint("http://", addr, path), nil)
	if !started || err != nil {
		return 0, ""
	}
	request.Header.Set("Authorization", "Bearer "+token)
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return 0, err.Error()
	}
	defer response.Body.Close()
	text, _ := io.ReadAll(response.Body)
	return response.StatusCode, string(text)
}

func (n *node) command(pod object) (*exec.Cmd, error) {
	c := pod.Spec.Containers[0]
	env, envErr := n.environment(c)
	paths, mountErr := n.mount(pod)
	port, portErr := localstack.FreePort()
	if err := errors.Join(envErr, mountErr, portErr); err != nil {
		return nil, err
	}
	n.addrs.Store(pod.Metadata.Name, localstack.Addr(port))
	env["WAYBILL_HTTP_ADDR"] = localstack.Addr(port)
	env["KUBERNETES_SERVICE_HOST"], env["KUBERNETES_SERVICE_PORT"] = "127.0.0.1", fmt.Sprint(n.port)
	cmd := exec.Command(n.binary)
	for name, value := range env {
		cmd.Env = append(cmd.Env, name+"="+paths.Replace(value))
	}
	for _, arg := range c.Args {
		arg, err := n.resolveService(paths.Replace(expand(arg, env)))
		if err != nil {
			return nil, err
		}
		cmd.Args = append(cmd.Args, arg)
	}
	return cmd, nil
}

// environment follows Kubernetes: env wins over envFrom.
func (n *node) environment(c container) (map[string]string, error) {
	env := map[string]string{}
	for _, source := range c.EnvFrom {
		data, err := n.secret(source.SecretRef.Name)
		if err != nil {
			return nil, err
		}
		maps.Copy(env, data)
	}
	for _, v := range c.Env {
		if env[v.Name] = expand(v.Value, env); v.ValueFrom != nil {
			ref := v.ValueFrom.SecretKeyRef
			data, err := n.secret(ref.Name)
			if env[v.Name] = data[ref.Key]; env[v.Name] == "" {
				return nil, errors.Join(err, fmt.Errorf("the Secret %s lacks %s", ref.Name, ref.Key))
			}
		}
	}
	return env, nil
}

var reference = regexp.MustCompile(`\$\$|\$\(\w+\)`)

func expand(text string, env map[string]string) string {
	return reference.ReplaceAllStringFunc(text, func(match string) string {
		if value, ok := env[strings.Trim(match, "$()")]; ok {
			return value
		}
		return strings.Replace(match, "$$", "$", 1)
	})
}

// mount writes the volumes' files, and returns the way from their paths to their folders.
func (n *node) mount(pod object) (*strings.Replacer, error) {
	var paths []string
	// The longest path goes first, since another may be its prefix.
	mounts := slices.Clone(pod.Spec.Containers[0].VolumeMounts)
	slices.SortFunc(mounts, func(a, b volumeMount) int { return len(b.MountPath) - len(a.MountPath) })
	for _, mount := range mounts {
		files, err := n.files(pod, pod.Spec.volume(mount.Name))
		dir := filepath.Join(n.dir, pod.Metadata.UID, mount.Name)
		for name, content := range files {
			err = errors.Join(err, os.MkdirAll(dir, 0o700), os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600))
			paths = append(paths, mount.MountPath, dir)
		}
		if err != nil {
			return nil, err
		}
	}
	return strings.NewReplacer(paths...), nil
}

func (n *node) files(pod object, v volume) (map[string]string, error) {
	files := map[string]string{}
	for _, source := range v.Projected.Sources {
		if source.ServiceAccountToken != nil {
			var issued object
			err := n.call("POST", n.path+"/serviceaccounts/"+pod.Spec.ServiceAccountName+"/token", "{}", &issued)
			return map[string]string{"token": issued.Status.Token, "namespace": n.name, "ca.crt": string(n.ca)}, err
		}
		if from := source.ConfigMap; from != nil {
			var configMap object
			if err := n.call("GET", n.path+"/configmaps/"+from.Name, "", &configMap); err != nil {
				return nil, err
			}
			files[from.Items[0].Path] = configMap.Data[from.Items[0].Key]
			continue
		}
		data, err := n.secret(source.Secret.Name)
		if err != nil {
			return nil, err
		}
		files[source.Secret.Items[0].Path] = data[source.Secret.Items[0].Key]
	}
	return files, nil
}

// remount brings the replicas' files up to date with their Secrets, as a kubelet does every minute.
func (n *node) remount() {
	pods, err := n.pods(replicas)
	require.NoError(n.t, err)
	for _, pod := range pods {
		_, err := n.mount(pod)
		require.NoError(n.t, err)
	}
}

var serviceURL = regexp.MustCompile(`http://([a-z-]+):\d+$`)

// resolveService points a Service's URL at one of the pods that it selects.
func (n *node) resolveService(arg string) (string, error) {
	match := serviceURL.FindStringSubmatch(arg)
	if match == nil {
		return arg, nil
	}
	var service object
	var labels map[string]string
	if err := errors.Join(n.call("GET", n.path+"/services/"+match[1], "", &service), json.Unmarshal(service.Spec.Selector, &labels)); err != nil {
		return "", err
	}
	var selector []string
	for key, value := range labels {
		selector = append(selector, key+"="+value)
	}
	pods, err := n.pods(strings.Join(selector, ","))
	if len(pods) == 0 || slices.ContainsFunc(pods, func(pod object) bool { return pod.Spec.Containers[0].ReadinessProbe == nil }) {
		return "", errors.Join(err, fmt.Errorf("the Service %s must select replicas, and only those", match[1]))
	}
	addr, _ := n.addrs.Load(pods[0].Metadata.Name)
	return strings.Replace(arg, match[0], fmt.Sprint("http://", addr), 1), nil
}
