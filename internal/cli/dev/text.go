package dev

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/waybill-go/waybill/contract"
)

// The columns that hold names start this wide.
const nameWidth, idWidth = 12, 13

// printRow prints one outcome. Rows already printed cannot be widened, so it prints a new header when
// a column has to grow.
func (r *report) printRow(o outcome) {
	before := r.widths
	r.widths = [2]int{max(before[0], nameWidth, len(o.Integration)), max(before[1], idWidth, min(len(o.MessageID), 48))}
	line := func(name, id, attempt string, status contract.Status, steps string) {
		row := fmt.Sprintf("  %-*s %-*s %-8s %-10s %s", r.widths[0], name, r.widths[1], id, attempt, status, steps)
		fmt.Fprintln(r.out, strings.TrimRight(row, " "))
	}
	if !r.inTable || r.widths != before {
		fmt.Fprintln(r.out)
		line("INTEGRATION", "MESSAGE", "ATTEMPT", "STATUS", "STEPS")
		r.inTable = true
	}
	line(printable(o.Integration), printable(o.MessageID), strconv.Itoa(o.Attempt), o.Status, printable(stepSummary(o.Steps)))
	if o.Error != "" {
		fmt.Fprintf(r.out, "  %*s ^ %s\n", r.widths[0], "", printable(o.Error))
	}
}

// stepSummary names each step once, with what became of it unless that was a plain delivery.
func stepSummary(entries []contract.StepEntry) string {
	var steps []string
	notes := map[string]string{}
	for _, e := range entries {
		known := slices.Contains(steps, e.Step)
		if !known {
			steps = append(steps, e.Step)
		}
		switch {
		case e.Status == contract.StepFailed:
			notes[e.Step] = " (failed)"
		case e.Status == contract.StepDelivered && known:
			notes[e.Step] = " (retried)"
		case e.Status == contract.StepSkipped && !known:
			notes[e.Step] = " (skipped)"
		}
	}
	for i, step := range steps {
		steps[i] += notes[step]
	}
	return strings.Join(steps, ", ")
}

// printable keeps a message's text from steering the terminal.
func printable(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsPrint(r) {
			return r
		}
		return ' '
	}, text)
}

var plainWord = regexp.MustCompile(`^[A-Za-z0-9_./:%-]+$`)

// shellWord quotes text for a POSIX shell, where that is needed.
func shellWord(text string) string {
	if plainWord.MatchString(text) {
		return text
	}
	return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
}
