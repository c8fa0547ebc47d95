package setting

import (
	"errors"
	"fmt"
	"slices"
	"strings"
)

// Problem is one fault in one setting.
type Problem struct {
	Variable string // empty if the fault belongs to no single variable
	Cause    string // worded to follow the name: "is required"
}

// Problems collects the faults of a configuration. The zero value is ready to use.
type Problems []Problem

// Add records a fault. The cause must not quote a secret.
func (p *Problems) Add(variable, cause string) {
	if problem := (Problem{variable, cause}); !slices.Contains(*p, problem) {
		*p = append(*p, problem)
	}
}

// Addf is Add with a formatted cause.
func (p *Problems) Addf(variable, format string, args ...any) {
	p.Add(variable, fmt.Sprintf(format, args...))
}

// Merge records the result of another Validate, which may be nil. It leaves out variables that
// already have a problem: a value that could not be read would be reported again as missing.
func (p *Problems) Merge(err error) {
	others, ok := errors.AsType[Problems](err)
	if !ok && err != nil {
		p.Add("", err.Error())
	}
	known := *p
	for _, other := range others {
		if other.Variable == "" || !slices.ContainsFunc(known, func(k Problem) bool { return k.Variable == other.Variable }) {
			p.Add(other.Variable, other.Cause)
		}
	}
}

// Err returns the problems as an error, or nil if there are none.
func (p *Problems) Err() error {
	if len(*p) == 0 {
		return nil
	}
	return *p
}

// Error lists the problems, one to a line.
func (p Problems) Error() string {
	lines := []string{"invalid settings:"}
	for _, problem := range p {
		lines = append(lines, "  "+strings.TrimSpace(problem.Variable+" "+problem.Cause))
	}
	return strings.Join(lines, "\n")
}
