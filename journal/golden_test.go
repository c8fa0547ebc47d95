//go:build !unit

package journal_test

import (
	"flag"
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/waybill-go/waybill/api"
	"github.com/waybill-go/waybill/internal/testkit/testenv"
	"github.com/waybill-go/waybill/journal"
	"github.com/waybill-go/waybill/journal/query"
)

var update = flag.Bool("update", false, "rewrite the golden files")

const goldenFiles = "testdata/*/*.sql"

// databases has one database of each kind. Those with Waybill's own tables have a short history.
type databases map[tables]*testenv.DB

func createDatabases(t *testing.T) databases {
	all := databases{}
	for _, kind := range append([]tables{{}}, otherTables...) {
		all[kind] = kind.create(t)
		if !kind.contractOnly {
			fill(t, all[kind], integration, 20)
		}
	}
	return all
}

// accepting returns the databases where SQL for the given tables must prepare:
// those tables, and the same with Waybill's own added.
func (all databases) accepting(kind tables) []*testenv.DB {
	return slices.Compact([]*testenv.DB{all[kind], all[tables{hashed: kind.hashed}]})
}

// prepare returns the types of the statement's parameters.
func prepare(t *testing.T, db *testenv.DB, s statement) []uint32 {
	conn, err := db.Pool.Acquire(t.Context())
	require.NoError(t, err)
	defer conn.Release()
	description, err := conn.Conn().PgConn().Prepare(t.Context(), "", s.sql, s.types)
	if err != nil {
		t.Fatalf("%v, in:\n%s", err, format(s.sql))
	}
	return description.ParamOIDs
}

// render gives a golden file: a PREPARE for each statement, but for repeats.
func render(t *testing.T, db *testenv.DB, name, head string, statements []statement) string {
	text := head
	var done []string
	for _, s := range statements {
		if slices.Contains(done, s.sql) {
			continue
		}
		done = append(done, s.sql)
		var types []string
		err := db.Pool.QueryRow(t.Context(), `SELECT $1::oid[]::regtype[]::text[]`, prepare(t, db, s)).Scan(&types)
		require.NoError(t, err)
		var legend, list []term
		for i, name := range types {
			name = strings.ReplaceAll(name, "timestamp with time zone", "timestamptz")
			list = append(list, term{text: name, spaced: i > 0}, term{text: ","})
			legend = append(legend, term{text: fmt.Sprintf("$%d %s", i+1, name), spaced: true}, term{text: ","})
		}
		p := page{lines: []string{fmt.Sprintf("PREPARE %s_%d", name, len(done))}}
		if len(types) > 0 {
			comment := page{lines: []string{"Parameters:"}}
			comment.list(legend[:len(legend)-1], 0)
			text += "\n-- " + strings.Join(comment.lines, "\n-- ")
			p.item([]term{{text: "(", inner: list[:len(list)-1], spaced: true}})
		}
		text += "\n" + strings.Join(p.lines, "\n") + " AS\n" + format(s.sql) + ";\n"
	}
	return text
}

func TestGoldenFiles(t *testing.T) {
	t.Parallel()
	all, want := createDatabases(t), map[string]string{}
	for kind, db := range all {
		s := openStore(t, db, nil)
		for _, shape := range allShapes() {
			if kind != (tables{}) && !slices.Contains(shape.on, kind) {
				continue
			}
			file := shape.file
			if kind.contractOnly {
				file += "_contract"
			}
			if kind.hashed {
				file += "_sha256"
			}
			sent := s.record(nil, shape.arrange(s.newOwner(journal.Needs{Ledger: !shape.noLedger})))
			require.NotEmpty(t, sent.statements, file)
			head := fmt.Sprintf("-- %s\n-- Sent to %s. Written by `make generate`.\n", shape.about, kind)
			text := render(t, db, filepath.Base(file), head, sent.statements)
			for _, db := range all.accepting(kind) {
				_, err := db.Pool.Exec(t.Context(), text)
				require.NoError(t, err, file)
			}
			want[filepath.Join("testdata", file+".sql")] = text
		}
	}
	if *update {
		rewriteGoldenFiles(t, want)
	}
	got := readGoldenFiles(t)
	assert.ElementsMatch(t, slices.Collect(maps.Keys(want)), slices.Collect(maps.Keys(got)), "run `make generate`")
	for path, text := range got {
		assert.Equal(t, want[path], text, "%s is out of date: run `make generate`", path)
	}

	t.Run("have every named part", func(t *testing.T) {
		parts := namedParts(t)
		require.NotEmpty(t, parts)
		for _, part := range parts {
			assert.True(t, part.isIn(got), "%s: no golden file has the part %q: add a case to shapes_test.go", part.at, part.name)
		}
		assert.False(t, namedPart{name: "fence", start: "DELETE", at: parts[0].at}.isIn(got), "a part that is in no file was found")
	})
}

func readGoldenFiles(t *testing.T) map[string]string {
	paths, err := filepath.Glob(goldenFiles)
	require.NoError(t, err)
	files := map[string]string{}
	for _, path := range paths {
		text, err := os.ReadFile(path)
		require.NoError(t, err)
		files[path] = string(text)
	}
	return files
}

func rewriteGoldenFiles(t *testing.T, files map[string]string) {
	for path := range readGoldenFiles(t) {
		require.NoError(t, os.Remove(path))
	}
	for path, text := range files {
		require.NoError(t, os.MkdirAll(filepath.Dir(path), 0o755))
		require.NoError(t, os.WriteFile(path, []byte(text), 0o644))
	}
}

// namedPart is a call of the statement builder's With.
type namedPart struct {
	at   token.Position
	name string
	// start is the first words of its query, which tell two parts of one name apart.
	start string
}

// isIn looks in the golden files of the part's package.
func (p namedPart) isIn(files map[string]string) bool {
	want := compact(p.name+" AS") + "(" + compact(p.start)
	for path, text := range files {
		samePackage := filepath.Base(filepath.Dir(path)) == filepath.Dir(p.at.Filename)
		if samePackage && strings.Contains(text, p.name+" AS (") && strings.Contains(strings.Join(strings.Fields(text), ""), want) {
			return true
		}
	}
	return false
}

// namedParts finds the parts in the source of the journal's packages.
func namedParts(t *testing.T) (parts []namedPart) {
	literal := func(e ast.Expr) (text string) {
		if l, ok := e.(*ast.BasicLit); ok {
			text, _ = strconv.Unquote(l.Value)
		}
		return text
	}
	files := token.NewFileSet()
	require.NoError(t, filepath.WalkDir(".", func(path string, _ fs.DirEntry, err error) error {
		if err != nil || filepath.Ext(path) != ".go" || strings.HasSuffix(path, "_test.go") {
			return err
		}
		file, err := parser.ParseFile(files, path, nil, 0)
		if err != nil {
			return err
		}
		for node := range ast.Preorder(file) {
			call, ok := node.(*ast.CallExpr)
			if !ok || len(call.Args) < 2 {
				continue
			}
			if method, ok := call.Fun.(*ast.SelectorExpr); ok && method.Sel.Name == "With" {
				part := namedPart{at: files.Position(call.Pos()), name: literal(call.Args[0]), start: literal(call.Args[1])}
				require.NotEmpty(t, part.name, "%s: a part's name must be a literal", part.at)
				if end := strings.IndexAny(part.start, "%('"); end >= 0 {
					part.start = part.start[:end]
				}
				parts = append(parts, part)
			}
		}
		return nil
	}))
	return parts
}

func subsets[T any](all []T) [][]T {
	sets := [][]T{nil}
	for _, one := range all {
		for _, set := range sets {
			sets = append(sets, append(slices.Clone(set), one))
		}
	}
	return sets
}

func TestEveryCombinationPrepares(t *testing.T) {
	t.Parallel()
	all := createDatabases(t)
	// prepareAll prepares what the calls send, and returns how many statements that was.
	prepareAll := func(o *owner, kind tables, rewrite func(string) string, calls []func()) int {
		prepared := map[string]bool{}
		for _, call := range calls {
			for _, s := range o.record(rewrite, call).statements {
				if prepared[s.sql] {
					continue
				}
				prepared[s.sql] = true
				for _, db := range all.accepting(kind) {
					prepare(o.t, db, s)
				}
			}
		}
		return len(prepared)
	}

	for kind, db := range all {
		t.Run("claim on "+kind.String(), func(t *testing.T) {
			s := openStore(t, db, nil)
			for _, options := range subsets([]string{"ledger", "upsert", "conflict"}) {
				has := func(option string) bool { return slices.Contains(options, option) }
				o := s.newOwner(journal.Needs{Ledger: has("ledger")})
				assert.Positive(t, prepareAll(o, kind, nil, []func(){claiming(has("upsert"), has("conflict"))(o)}))
			}
		})
		t.Run("outcomes on "+kind.String(), func(t *testing.T) {
			t.Parallel()
			o := openStore(t, db, nil).newOwner(journal.Needs{})
			inserts := [][]outcomeKind{{completed}, {failed}, {resent}, {completed, repeated}, {failed, repeated}}
			parts := [][]outcomeKind{nil}
			if !kind.contractOnly {
				inserts, parts = append(inserts, []outcomeKind{repeated}), subsets(optionalParts)
			}
			var calls []func()
			for _, insert := range inserts {
				for _, set := range parts {
					calls = append(calls, writing(slices.Concat(insert, set)...)(o))
				}
			}
			assert.Greater(t, prepareAll(o, kind, dryRun, calls), 2*len(parts))
		})
	}

	// A search builds each statement from the answer to the one before, so it has to run. So does a preview.
	t.Run("search", func(t *testing.T) {
		t.Parallel()
		o := &owner{store: openStore(t, all[tables{}], nil), ctx: t.Context()}
		for _, set := range subsets(conditions) {
			searching(selecting(set...), query.SearchCursor{})(o)()
		}
	})
	t.Run("preview", func(t *testing.T) {
		t.Parallel()
		o := &owner{store: openStore(t, all[tables{}], nil), ctx: t.Context()}
		for _, set := range subsets(conditions) {
			previewing(selecting(set...), api.BulkSkip)(o)()
		}
	})
}
