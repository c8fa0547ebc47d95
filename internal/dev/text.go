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

// rowFormat has fixed widths, so that rows line up although they come one by one.
const rowFormat = "  %-12s %-13s %-8s %-10s %s"

func (r *report) printRow(o outcome) {
	line := func(cells ...any) { fmt.Fprintln(r.out, strings.TrimRight(fmt.Sprintf(rowFormat, cells...), " ")) }
	if !r.headed {
		fmt.Fprintln(r.out)
		line("INTEGRATION", "MESSAGE", "ATTEMPT", "STATUS", "STEPS")
		r.headed = true
	}
	line(printable(o.Integration), printable(o.MessageID), strconv.Itoa(o.Attempt), o.Status, printable(trail(o.Steps)))
	if o.Error != "" {
		fmt.Fprintf(r.out, "  %12s ^ %s\n", "", printable(o.Error))
	}
}

// trail names each step once, with what became of it unless that was a plain delivery.
func trail(entries []contract.StepEntry) string {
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
