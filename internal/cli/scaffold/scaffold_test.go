package scaffold

import (
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.yaml.in/yaml/v3"
)

func generate(t *testing.T, p Project) string {
	t.Helper()
	parent := t.TempDir()
	_, err := p.Write(t.Context(), parent)
	require.NoError(t, err)
	return filepath.Join(parent, p.Name)
}

func run(t *testing.T, dir string, command ...string) {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), command[0], command[1:]...)
	cmd.Dir = dir
	cmd.Env = append(os.Environ(), "GIT_CONFIG_GLOBAL="+os.DevNull)
	out, err := cmd.CombinedOutput()
	require.NoError(t, err, "%s\n%s", cmd, out)
}

func TestValuesPassTheChartsSchema(t *testing.T) {
	// YAML would read this name as no value, if it stood bare.
	dir := generate(t, Project{Name: "null"})
	chart := filepath.Join(dir, CopyDir, "charts", "waybill")
	values := map[string]any{}
	for _, folder := range []string{chart, dir} {
		content, err := os.ReadFile(filepath.Join(folder, "values.yaml"))
		require.NoError(t, err)
		require.NoError(t, yaml.Unmarshal(content, &values))
	}
	schema, err := jsonschema.NewCompiler().Compile(filepath.Join(chart, "values.schema.json"))
	require.NoError(t, err)
	require.NoError(t, schema.Validate(values))
	assert.Equal(t, map[string]any{"name": "null"}, values["integration"])
}

// smallCheckout stands for a checkout that has been worked in.
func smallCheckout(t *testing.T) string {
	dir := t.TempDir()
	files := tree{"go.mod": []byte("module " + waybillModule + "\r\n\r\ngo 1.26.0\r\n")}
	for name := range strings.FieldsSeq(`go.sum adapter/a.go adapter/a_test.go adapter/.env adapter/testdata/x
		.waybill/env bin/waybill prod.yaml earlier/go.mod earlier/main.go`) {
		files[name] = []byte("first")
	}
	require.NoError(t, files.write(dir))
	return dir
}

func TestTheCopyLeavesOutTestsAndLocalFiles(t *testing.T) {
	s, err := fetch(t.Context(), smallCheckout(t), "")
	require.NoError(t, err)
	assert.Equal(t, []string{"adapter/a.go", "go.mod", "go.sum"}, slices.Sorted(maps.Keys(s.files)))
}

func TestFromAGitURL(t *testing.T) {
	repository := smallCheckout(t)
	commit := func() {
		run(t, repository, "git", "add", "--all")
		run(t, repository, "git", "-c", "user.name=test", "-c", "user.email=test@example.com", "commit", "--message=Change")
	}
	run(t, repository, "git", "init")
	commit()
	run(t, repository, "git", "tag", "v1.0.0")
	require.NoError(t, tree{"adapter/a.go": []byte("second")}.write(repository))
	commit()
	for ref, want := range map[string]string{"": "second", "v1.0.0": "first"} {
		dir := generate(t, Project{Name: "orders", From: "file://" + repository, Ref: ref})
		got, err := os.ReadFile(filepath.Join(dir, CopyDir, "adapter", "a.go"))
		require.NoError(t, err)
		assert.Equal(t, want, string(got))
	}
}

func TestARefusalChangesNothing(t *testing.T) {
	parent := t.TempDir()
	require.NoError(t, tree{"taken/main.go": []byte("mine"), "taken/go.mod": []byte("module mine")}.write(parent))
	for want, p := range map[string]Project{
		"exists already":         {Name: "taken"},
		"try order-sync":         {Name: "Order_Sync"},
		`"../up" cannot name`:    {Name: "../up"},
		`"" cannot name`:         {},
		"a letter first":         {Name: "1st"},
		"up to 53":               {Name: strings.Repeat("a", 54)},
		"needs another path":     {Name: "a", Module: "x\nrequire y"},
		"is Waybill's own":       {Name: "a", Module: waybillModule},
		"its go.mod is not that": {Name: "a", From: filepath.Join(parent, "taken")},
		"no such file":           {Name: "a", From: filepath.Join(parent, "absent")},
		"git clone file://":      {Name: "a", From: "file://" + filepath.Join(parent, "absent")},
		"--ref needs a git URL":  {Name: "a", Ref: "v1.0.0"},
	} {
		_, err := p.Write(t.Context(), parent)
		assert.ErrorContains(t, err, want)
	}
	left, err := filepath.Glob(filepath.Join(parent, "*"))
	require.NoError(t, err)
	assert.Equal(t, []string{filepath.Join(parent, "taken")}, left)
	content, err := os.ReadFile(filepath.Join(parent, "taken", "main.go"))
	require.NoError(t, err)
	assert.Equal(t, "mine", string(content))
}
