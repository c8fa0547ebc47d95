package style

import (
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"
	"testing"
	"testing/fstest"
)

func TestNoInitialiserHidesASideEffect(t *testing.T) {
	repository := os.DirFS("../..")
	if _, err := fs.Stat(repository, "go.mod"); err != nil {
		t.Fatalf("the root of the repository is not two directories up: %v", err)
	}
	for _, place := range hiddenEffects(t, repository) {
		t.Errorf("%s: move the initialiser to a line of its own; it may only declare variables or assign err", place)
	}
}

func TestPlantedSideEffectsAreFound(t *testing.T) {
	const source = `package p

func f() {
	if v, ok := m[k]; ok {}
	if err = g(); err != nil {}
	if _, err = g(); err != nil {}
	switch v := g(); v {}
	if s.done = true; s.ready {}
	if n, err = g(); err != nil {}
	if n++; n > 1 {}
	if g(); ok {}
	if ok {} else if n += 2; n > 1 {}
	switch n = g(); n {}
	switch v = g(); v.(type) {}
}
`
	got := hiddenEffects(t, fstest.MapFS{
		"p/p.go":          {Data: []byte(source)},
		"p/p_test.go":     {Data: []byte(source)},
		".cache/p.go":     {Data: []byte(source)},
		"p/testdata/p.go": {Data: []byte(source)},
	})
	want := []string{"p/p.go:8", "p/p.go:9", "p/p.go:10", "p/p.go:11", "p/p.go:12", "p/p.go:13", "p/p.go:14"}
	if !slices.Equal(got, want) {
		t.Errorf("found %v, want %v", got, want)
	}
}

// hiddenEffects returns the file and line of each initialiser that breaks the rule. It leaves out tests, test
// data and hidden directories.
func hiddenEffects(t *testing.T, tree fs.FS) []string {
	t.Helper()
	var places []string
	positions := token.NewFileSet()
	err := fs.WalkDir(tree, ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.IsDir() && name != "." && (strings.HasPrefix(entry.Name(), ".") || entry.Name() == "testdata"):
			return fs.SkipDir
		case entry.IsDir() || path.Ext(name) != ".go" || strings.HasSuffix(name, "_test.go"):
			return nil
		}
		source, err := fs.ReadFile(tree, name)
		if err != nil {
			return err
		}
		file, err := parser.ParseFile(positions, name, source, parser.SkipObjectResolution)
		if err != nil {
			return err
		}
		for node := range ast.Preorder(file) {
			if stmt := initialiser(node); stmt != nil && !allowed(stmt) {
				places = append(places, fmt.Sprintf("%s:%d", name, positions.Position(stmt.Pos()).Line))
			}
		}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	return places
}

func initialiser(node ast.Node) ast.Stmt {
	switch node := node.(type) {
	case *ast.IfStmt:
		return node.Init
	case *ast.SwitchStmt:
		return node.Init
	case *ast.TypeSwitchStmt:
		return node.Init
	}
	return nil
}

// allowed reports whether stmt is a declaration, or assigns to nothing but err and the blank identifier.
func allowed(stmt ast.Stmt) bool {
	assignment, ok := stmt.(*ast.AssignStmt)
	if !ok {
		return false
	}
	if assignment.Tok == token.DEFINE {
		return true
	}
	return !slices.ContainsFunc(assignment.Lhs, func(target ast.Expr) bool {
		name, ok := target.(*ast.Ident)
		return !ok || name.Name != "err" && name.Name != "_"
	})
}
