package spec

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/waybill-go/waybill/internal/config/setting"
)

const maxMistakesShown = 20

// Mistakes collects what is wrong with a file.
type Mistakes struct {
	File  string
	found []mistake
}

type mistake struct {
	line int
	text string
}

// Addf records a mistake at a part of the file.
func (m *Mistakes) Addf(at Value, format string, args ...any) {
	m.add(at.Line, fmt.Sprintf(format, args...))
}

func (m *Mistakes) add(line int, text string) { m.found = append(m.found, mistake{line, text}) }

// Err returns an error with a line for each mistake, or nil.
func (m *Mistakes) Err() error {
	if len(m.found) == 0 {
		return nil
	}
	slices.SortFunc(m.found, func(a, b mistake) int { return cmp.Or(a.line-b.line, strings.Compare(a.text, b.text)) })
	m.found = slices.Compact(m.found) // an alias repeats its mistakes
	return m
}

func (m *Mistakes) Error() string {
	lines := []string{"the flow is not valid:"}
	for _, found := range m.found[:min(len(m.found), maxMistakesShown)] {
		lines = append(lines, fmt.Sprintf("  %s:%d: %s", m.File, found.line, found.text))
	}
	if more := len(m.found) - maxMistakesShown; more > 0 {
		lines = append(lines, fmt.Sprintf("  and %d more", more))
	}
	return strings.Join(lines, "\n")
}

// Suggest ends a message about an unknown word.
func Suggest[T ~string](word string, choices []T) string {
	known := make([]string, len(choices))
	for i, choice := range choices {
		known[i] = string(choice)
	}
	if meant := setting.Closest(word, known); meant != "" {
		return fmt.Sprintf("did you mean %q?", meant)
	}
	if len(known) == 0 {
		return "there is none"
	}
	return "use one of " + strings.Join(known, ", ")
}
