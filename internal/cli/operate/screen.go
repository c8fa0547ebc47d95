package operate

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/dustin/go-humanize/english"
	"golang.org/x/term"

	"github.com/waybill-go/waybill/api"
	"github.com/waybill-go/waybill/internal/safetext"
)

// screen is an output that is safe for a terminal. Its methods escape the control characters in every
// value, so only a format string can contain line ends and tabs.
type screen struct {
	w        io.Writer
	terminal bool
	width    int
	// failure is the first write that failed.
	failure error
}

func isTerminal(file *os.File) bool { return term.IsTerminal(int(file.Fd())) }

func newScreen(w io.Writer) *screen {
	s := &screen{w: w}
	if file, ok := w.(*os.File); ok && isTerminal(file) {
		width, _, _ := term.GetSize(int(file.Fd())) // 0 where it is not known
		s.terminal = true
		s.width = cmp.Or(width, 80)
	}
	return s
}

func (s *screen) Write(data []byte) (int, error) {
	n, err := s.w.Write(data)
	s.failure = cmp.Or(s.failure, err)
	return n, err
}

// printf takes only %s. Numbers and times are written as [cell] writes them.
func (s *screen) printf(format string, values ...any) {
	cells := make([]any, len(values))
	for i, value := range values {
		cells[i] = cell(value)
	}
	fmt.Fprintf(s, format, cells...)
}

func cell(value any) string {
	switch v := value.(type) {
	case int:
		return safetext.Count(v)
	case int64:
		return safetext.Count(v)
	case *int64:
		if v == nil {
			return ""
		}
		return cell(*v)
	case time.Time:
		return v.UTC().Format(time.RFC3339)
	case *time.Time:
		if v == nil {
			return ""
		}
		return cell(*v)
	case api.Key:
		key := string(v.Bytes())
		if v.DecodedKey != nil {
			key = string(v.DecodedKey)
		}
		if v.KeyCut {
			key += "…"
		}
		return cell(key)
	}
	return safetext.Line(fmt.Sprint(value))
}

// minLastColumn is the least that a table's last column is cut to.
const minLastColumn = 24

// table prints a row for each item. On a terminal, a last column of prose is cut to fit.
func table[T any](s *screen, heading string, items []T, row func(T) []any) {
	var aligned strings.Builder
	columns := tabwriter.NewWriter(&aligned, 0, 0, 2, ' ', 0)
	fmt.Fprintln(columns, strings.ReplaceAll(heading, "|", "\t"))
	for _, item := range items {
		var cells []string
		for _, value := range row(item) {
			cells = append(cells, cmp.Or(cell(value), "-"))
		}
		fmt.Fprintln(columns, strings.Join(cells, "\t"))
	}
	columns.Flush()
	lastColumn := strings.Index(aligned.String(), heading[strings.LastIndex(heading, "|")+1:]+"\n")
	for line := range strings.Lines(aligned.String()) {
		line = strings.TrimSuffix(line, "\n")
		if s.terminal {
			line = safetext.Cut(line, max(s.width, lastColumn+minLastColumn))
		}
		fmt.Fprintln(s, line)
	}
}

// field prints a labelled value, unless it is empty.
func (s *screen) field(label string, value any) {
	if cell(value) != "" {
		s.printf("%-13s %s\n", label+":", value)
	}
}

func (s *screen) json(value any) error {
	data, err := json.MarshalIndent(value, "", "  ")
	if err == nil {
		_, err = s.Write(append(safetext.JSON(data), '\n'))
	}
	return err
}

// id formats a number that people paste, such as an offset, without thousands separators.
func id[N int32 | int64](n N) string { return fmt.Sprint(n) }

// join joins the texts that are not empty.
func join(separator string, texts ...string) string {
	return strings.Join(slices.DeleteFunc(slices.Clone(texts), func(text string) bool { return text == "" }), separator)
}

func counted(n int64, noun string) string {
	return safetext.Count(n) + " " + english.PluralWord(int(n), noun, "")
}

// warn prints a sentence of the server's on standard error, unless it is empty.
func (s *session) warn(text string) {
	if text != "" {
		s.err.printf("%s\n", text)
	}
}
