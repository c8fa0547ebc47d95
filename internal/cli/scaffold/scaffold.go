// Package scaffold writes a new integration's folder.
//
// Waybill's module is not published, so the folder gets a copy of its source
// and a replace directive. A path to a checkout would break for a colleague, in
// CI and in Docker, and a git URL would need credentials in all three.
package scaffold

import (
	"bytes"
	"cmp"
	"context"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"strings"
	"text/template"

	"golang.org/x/mod/modfile"
	"golang.org/x/mod/module"

	"github.com/waybill-go/waybill/internal/flow/spec"
)

// CopyDir is where in the new folder Waybill's source goes.
const CopyDir = "third_party/waybill"

//go:embed all:template
var templates embed.FS

// Project is what to write.
type Project struct {
	// Name names the folder, the integration, its image and its Helm release.
	Name string
	// Module defaults to example.com/NAME.
	Module string
	// From is a checkout of Waybill or a git URL. The default is the folder that this program was built from.
	From string
	// Ref is a tag or branch of a git URL.
	Ref string
	// Flow writes a flow in place of a Go program. It needs none of Waybill's source.
	Flow bool
}

var (
	// validName is the chart's rule for a release, the strictest of those that the name must pass.
	validName     = regexp.MustCompile(`^[a-z]([-a-z0-9]{0,51}[a-z0-9])?$`)
	invalidInName = regexp.MustCompile(`[^a-z0-9]+`)
)

// Validate checks the name and the module's path.
func (p Project) Validate() error {
	if !validName.MatchString(p.Name) {
		hint := ""
		if near := strings.Trim(invalidInName.ReplaceAllString(strings.ToLower(p.Name), "-"), "-"); validName.MatchString(near) {
			hint = "; try " + near
		}
		return fmt.Errorf("%.80q cannot name a topic, an image and a Kubernetes Service: use up to 53 lower-case letters, "+
			"digits and -, with a letter first and no - last%s", p.Name, hint)
	}
	if p.module() == waybillModule {
		return errors.New("the module's path is Waybill's own")
	}
	if err := module.CheckImportPath(p.module()); err != nil {
		return fmt.Errorf("the module needs another path: %w", err)
	}
	return nil
}

func (p Project) module() string { return cmp.Or(strings.TrimSpace(p.Module), "example.com/"+p.Name) }

// Write makes the project's folder in parent, and returns where Waybill's source
// came from. It refuses a folder that exists, and leaves none behind if it fails.
func (p Project) Write(ctx context.Context, parent string) (origin string, err error) {
	if err := p.Validate(); err != nil {
		return "", err
	}
	dir := filepath.Join(parent, p.Name)
	if err := os.Mkdir(dir, 0o777); errors.Is(err, fs.ErrExist) {
		return "", fmt.Errorf("%s exists already, and nothing was changed: choose another name, or move it away", dir)
	} else if err != nil {
		return "", err
	}
	defer func() {
		if err != nil {
			err = errors.Join(err, os.RemoveAll(dir))
		}
	}()
	if p.Flow {
		return "", p.writeFlow(dir)
	}
	waybill, err := fetch(ctx, strings.TrimSpace(p.From), strings.TrimSpace(p.Ref))
	if err != nil {
		return "", err
	}
	files, err := p.render(waybill)
	if err != nil {
		return "", err
	}
	return waybill.origin, errors.Join(files.write(dir), waybill.files.write(filepath.Join(dir, CopyDir)))
}

// tree holds files by their slash-separated paths.
type tree map[string][]byte

func (t tree) write(dir string) error {
	for name, content := range t {
		target := filepath.Join(dir, name)
		if err := os.MkdirAll(filepath.Dir(target), 0o777); err != nil {
			return err
		}
		if err := os.WriteFile(target, content, 0o666); err != nil {
			return err
		}
	}
	return nil
}

func (p Project) writeFlow(dir string) error {
	files, err := renderAll("template/flow/*.tmpl", templateData{Name: p.Name})
	if err != nil {
		return err
	}
	files["flow.schema.json"], err = spec.Schema()
	if err != nil {
		return err
	}
	return files.write(dir)
}

// render gives the module all of Waybill's requirements and checksums, so that it
// builds with no further step, and with the versions that Waybill was tested with.
func (p Project) render(waybill source) (tree, error) {
	goVersion := waybill.mod.Go.Version
	files, err := renderAll("template/*.tmpl", templateData{p.Name, p.module(), CopyDir, goVersion, goRelease.FindString(goVersion), waybill.mod.Require})
	if err != nil {
		return nil, err
	}
	files["go.sum"] = waybill.files["go.sum"]
	return files, nil
}

type templateData struct {
	Name, Module, CopyDir, Go, GoImage string
	Require                            []*modfile.Require
}

func renderAll(pattern string, data templateData) (tree, error) {
	parsed, err := template.ParseFS(templates, pattern)
	if err != nil {
		return nil, err
	}
	files := tree{}
	for _, t := range parsed.Templates() {
		var content bytes.Buffer
		if err := t.Execute(&content, data); err != nil {
			return nil, err
		}
		files[strings.TrimSuffix(t.Name(), path.Ext(t.Name()))] = content.Bytes()
	}
	return files, nil
}

var goRelease = regexp.MustCompile(`^\d+\.\d+`)
