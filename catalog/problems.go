package catalog

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/waybill-go/waybill/internal/config/setting"
)

// Problem is one fault in a catalog.
type Problem struct {
	Line  int // from 1; zero if the fault is the whole file's
	Cause string
}

// Problems are all the faults of a catalog, by line. Reading stops at invalid YAML or at an exceeded
// limit, so later faults are then not reported.
type Problems []Problem

// Error lists the problems, one to a line.
func (p Problems) Error() string {
	lines := []string{"invalid catalog:"}
	for _, problem := range p {
		if problem.Line == 0 {
			lines = append(lines, "  "+problem.Cause)
		} else {
			lines = append(lines, fmt.Sprintf("  line %d: %s", problem.Line, problem.Cause))
		}
	}
	return strings.Join(lines, "\n")
}

// reader goes through a file and notes its problems.
type reader struct {
	problems      Problems
	expandedBytes int  // read so far, with aliases expanded; at most maxExpanded
	stopped       bool // a limit was exceeded, so no more is read
}

func (r *reader) fail(line int, format string, args ...any) {
	if !r.stopped {
		r.problems = append(r.problems, Problem{line, fmt.Sprintf(format, args...)})
	}
}

// stop notes a last problem: with a part of the file unread, further ones would be false.
func (r *reader) stop(line int, format string, args ...any) {
	r.fail(line, format, args...)
	r.stopped = true
}

func (r *reader) err() error {
	if len(r.problems) == 0 {
		return nil
	}
	slices.SortFunc(r.problems, func(a, b Problem) int {
		return cmp.Or(cmp.Compare(a.Line, b.Line), strings.Compare(a.Cause, b.Cause))
	})
	// An alias repeats the faults of its anchor.
	return slices.Compact(r.problems)
}

// spellings finds the type that a name differs from only in letter case or separators.
type spellings map[string]string

func foldName(name string) string { return strings.ReplaceAll(setting.Fold(name), ".", "") }

func (c *Catalog) spellings() spellings {
	s := spellings{}
	for _, t := range c.Types {
		s[foldName(t.Name)] = t.Name
	}
	return s
}

func (s spellings) hint(name string) string {
	if meant, ok := s[foldName(name)]; ok {
		return fmt.Sprintf("; did you mean %q?", meant)
	}
	return ""
}
