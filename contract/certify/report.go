package certify

import (
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"
)

// Report is the outcome of a run.
type Report struct {
	Profile   Profile
	Tables    Tables
	Results   []Result
	Uncovered []Gap
	Duration  time.Duration
}

// Result is the outcome of one scenario.
type Result struct {
	Scenario string
	Rules    []string
	Checks   []Check
	// Output holds the adapter's last lines, if the scenario failed.
	Output   []string
	Duration time.Duration
}

// Check is one comparison. Actual may hold any text that the adapter wrote.
type Check struct {
	What, Expected, Actual string
	Passed                 bool
}

// Gap names rules that no scenario of the run cites, and why.
type Gap struct {
	Rules  []string
	Reason string
}

// Passed reports whether the scenario checked something and found nothing wrong.
func (r Result) Passed() bool { return len(r.Checks) > 0 && len(r.failures()) == 0 }

func (r Result) failures() []Check {
	return slices.DeleteFunc(slices.Clone(r.Checks), func(c Check) bool { return c.Passed })
}

// Failed counts the scenarios that did not pass.
func (r *Report) Failed() int {
	return len(slices.DeleteFunc(slices.Clone(r.Results), Result.Passed))
}

// WriteTable writes the report for people: a line per scenario, expected and
// actual values for what failed (for every check, if verbose), and the rules that
// were not covered.
func (r *Report) WriteTable(w io.Writer, verbose bool) error {
	var out strings.Builder
	table := newTable(&out, "RESULT\tSCENARIO\tCHECKS\tRULES")
	for _, result := range r.Results {
		fmt.Fprintf(table, "%s\t%s\t%d/%d\t%s\n", verdict(result.Passed()), printable(result.Scenario),
			len(result.Checks)-len(result.failures()), len(result.Checks), strings.Join(result.Rules, " "))
	}
	_ = table.Flush() // A strings.Builder does not fail.

	out.WriteString("\nRules not covered\n")
	for _, gap := range r.Uncovered {
		fmt.Fprintf(&out, "  %s: %s\n", asRanges(gap.Rules), gap.Reason)
	}
	for _, result := range r.Results {
		switch {
		case verbose:
			out.WriteString("\n" + result.describe(result.Checks))
		case !result.Passed():
			out.WriteString("\n" + result.details())
		}
	}
	fmt.Fprintf(&out, "\n%s: %d of %d scenarios passed (profile: %s, tables: %s) in %s\n", verdict(r.Failed() == 0),
		len(r.Results)-r.Failed(), len(r.Results), r.Profile, r.Tables, r.Duration.Round(100*time.Millisecond))
	_, err := io.WriteString(w, out.String())
	return err
}

// details says why a scenario failed.
func (r Result) details() string { return r.describe(r.failures()) }

func (r Result) describe(checks []Check) string {
	var out strings.Builder
	fmt.Fprintf(&out, "%s %s (%s)\n", verdict(r.Passed()), printable(r.Scenario), strings.Join(r.Rules, " "))
	table := newTable(&out, "  RESULT\tCHECK\tEXPECTED\tACTUAL")
	for _, c := range checks {
		fmt.Fprintf(table, "  %s\t%s\t%s\t%s\n", verdict(c.Passed), cell(c.What, 100), cell(c.Expected, 100), cell(c.Actual, 500))
	}
	_ = table.Flush()
	if len(r.Output) > 0 {
		out.WriteString("  The adapter's last output:\n")
	}
	for _, line := range r.Output {
		fmt.Fprintf(&out, "  | %s\n", cell(line, 500))
	}
	return out.String()
}

func newTable(w io.Writer, heading string) *tabwriter.Writer {
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, heading)
	return table
}

func verdict(passed bool) string {
	if passed {
		return "PASS"
	}
	return "FAIL"
}

// cell fits text into a table, with at most limit characters of it.
func cell(text string, limit int) string {
	if short := fmt.Sprintf("%.*s", limit, text); len(short) < len(text) {
		text = fmt.Sprintf("%s… (%d bytes)", short, len(text))
	}
	return printable(text)
}

// printable escapes whatever could move a terminal's cursor, forge a line of the
// report or hide text in it.
func printable(text string) string {
	var out strings.Builder
	for _, r := range text {
		if strconv.IsPrint(r) {
			out.WriteRune(r)
		} else {
			out.WriteString(strings.Trim(strconv.QuoteRune(r), "'"))
		}
	}
	return out.String()
}
