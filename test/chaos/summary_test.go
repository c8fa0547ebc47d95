//go:build chaos

package chaos

import (
	"fmt"
	"io"
	"text/tabwriter"
	"time"

	"github.com/waybill-go/waybill/contract"
)

type figure struct {
	label string
	value int
}

// column is one run's part of the summary.
type column struct {
	name    string
	figures []figure
}

func (r *run) summarize(h *History, found Findings, took time.Duration) column {
	figures := []figure{{"messages", len(h.Messages)}, {"faults", len(h.Faults)}, {"  of them kill -9 of a replica", r.dealt(kill)}}
	for _, rule := range Rules {
		figures = append(figures, figure{string(rule), found.Count(rule)})
	}
	return column{r.name, append(figures,
		figure{"calls that raced a fault", found.RacedCalls},
		figure{"  of them after a newer call", found.LateCalls},
		figure{"calls again after a lagging failover", found.CallsAfterLoss},
		figure{"handler repeats after kill -9", found.RerunsAfterKill},
		figure{"handler repeats after other faults", found.RerunsAfterOther},
		figure{"scripted dead letters", h.count(func(m *Message) bool { return m.Fate.deadLettered() && m.DeadLetters > 0 })},
		figure{"  of them in the DLQ twice", h.count(func(m *Message) bool { return m.DeadLetters > 1 })},
		figure{"refused in a target outage", h.count((*Message).wasRefused)},
		figure{"timed out on a silent connection", h.count((*Message).timedOut)},
		figure{"without a key", h.count(func(m *Message) bool { return m.Keyless })},
		figure{"aborted records", int(r.load.aborted.Load())},
		figure{"resent", h.count(func(m *Message) bool { return m.Fate.resent() && m.Status == contract.StatusCompleted })},
		figure{"  of them in bulk", h.completed(MendedInBulk)},
		figure{"  of them with a reused id", h.completed(Reused)},
		figure{"  of them corrected", h.completed(Corrected, Superseded, SupersededLate)},
		figure{"superseded before the call", h.count((*Message).supersededInTime)},
		figure{"superseded after it, and redone", h.count(func(m *Message) bool { return m.got(Draft) && m.got(Correction) })},
		figure{"skipped", h.count(func(m *Message) bool { return m.Skipped != 0 })},
		figure{"handoffs settled", r.operator.done["handoff/complete"] + r.operator.done["handoff/fail"]},
		figure{"seconds", int(took.Seconds())},
	)}
}

// printSummary writes a Markdown table.
func printSummary(out io.Writer, columns []column) {
	if len(columns) == 0 {
		return
	}
	table := tabwriter.NewWriter(out, 0, 0, 1, ' ', 0)
	head, rule := fmt.Sprintf("\n| Seed %d\t|", *seed), "| ---\t|"
	for _, c := range columns {
		head, rule = head+" "+c.name+"\t|", rule+" --:\t|"
	}
	fmt.Fprintf(table, "%s all\t|\n%s --:\t|\n", head, rule)
	for i, f := range columns[0].figures {
		fmt.Fprintf(table, "| %s\t|", f.label)
		total := 0
		for _, c := range columns {
			total += c.figures[i].value
			fmt.Fprintf(table, " %d\t|", c.figures[i].value)
		}
		fmt.Fprintf(table, " %d\t|\n", total)
	}
	_ = table.Flush()
}
