package alert

import (
	"cmp"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/waybill-go/waybill/internal/safetext"
	"github.com/waybill-go/waybill/journal/model"
)

const (
	shownGroups = 5
	maxQuoted   = 200
)

// escapeMarkup keeps a message's text from becoming a link or a mention in Slack. It also replaces
// backticks, which would end the code span that protects the text in other chats.
var escapeMarkup = strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;", "`", "'", "://", ":\u200b//")

func quote(text string) string {
	return "`" + escapeMarkup.Replace(safetext.Cut(safetext.Line(text), maxQuoted)) + "`"
}

// symptom matches the parts of an error that are safe to send: they describe the failure, and cannot
// hold a message's content.
var symptom = regexp.MustCompile(`answered [1-5]\d\d\b|connection (refused|reset)|no such host|deadline exceeded|timed out|timeout|certificate|panic`)

// quoted matches quoted text, which is where an error most often repeats a message's content. The
// closing quote is optional, since a cause may have been cut short.
var quoted = regexp.MustCompile(`"[^"]*"?`)

// describe says as much of a cause as the settings allow.
func (n *Notifier) describe(cause string) string {
	if n.settings.ErrorText {
		return quote(quoted.ReplaceAllString(cause, "…"))
	}
	return cmp.Or(strings.Replace(symptom.FindString(cause), "answered", "HTTP", 1), "a handler error")
}

func (n *Notifier) heading() string {
	host, _ := os.Hostname() // the alert is useful without it
	return fmt.Sprintf("Waybill: %s on %s", quote(n.integration), quote(host))
}

func (n *Notifier) next(command string) string {
	return "Next: " + quote("waybill "+command+" "+safetext.Word(n.integration))
}

func clock(t time.Time) string { return t.UTC().Format("15:04:05 UTC") }

func (n *Notifier) about(kind Kind) paragraph {
	t := &n.digests[kind]
	if t.total == 0 {
		return paragraph{}
	}
	what, command := "Dead letters", "failures"
	if kind == HeldKey {
		what, command = "Failures that hold their key", "holds"
	}
	lines := []string{fmt.Sprintf("%s since %s: %s", what, clock(t.since), safetext.Count(t.total))}
	if t.since.Sub(t.sentAt) < n.settings.Interval {
		lines[0] += ", held back after the last alert"
	}
	slices.SortStableFunc(t.groups, func(a, b *group) int { return cmp.Compare(b.count, a.count) })
	rest := t.total
	for _, g := range t.groups[:min(len(t.groups), shownGroups)] {
		lines = append(lines, fmt.Sprintf("• %s × %s, such as message %s", safetext.Count(g.count), n.describe(g.cause), quote(g.exampleID)))
		rest -= g.count
	}
	if rest > 0 {
		lines = append(lines, fmt.Sprintf("• %s more", safetext.Count(rest)))
	}
	return paragraph{&t.throttle, strings.Join(append(lines, n.next(command)), "\n"), func() { *t = digest{} }}
}

func (n *Notifier) aboutRollback() paragraph {
	t := &n.digests[Rollback]
	if t.total == 0 {
		return paragraph{}
	}
	return paragraph{&t.throttle, fmt.Sprintf("The journal has lost writes, as after a failover to a standby that lagged. "+
		"Partitions affected since %s: %s\nTheir records are read from Kafka again, and steps may be repeated. "+
		"Resends and skips from just before may have to be asked for again.", clock(t.since), safetext.Count(t.total)), func() { *t = digest{} }}
}

func (n *Notifier) aboutBrake() paragraph {
	b := &n.brake
	engaged := !b.since.IsZero()
	var text string
	switch cause := n.describe(model.Cause(b.cause)); {
	case b.engagements == 0 && engaged == b.reportedEngaged:
		return paragraph{}
	case engaged:
		text = fmt.Sprintf("The brake is engaged since %s: many keys fail with %s. Only probes run until a call succeeds.", clock(b.since), cause)
	case b.engagements > 0:
		text = fmt.Sprintf("The brake was engaged by %s, and is released again.", cause)
	default:
		text = "The brake is released."
	}
	if b.engagements > 1 {
		text += fmt.Sprintf(" It has engaged %d times since the last alert.", b.engagements)
	}
	return paragraph{&b.throttle, text + "\n" + n.next("status"), func() {
		b.engagements = 0
		b.reportedEngaged = engaged
	}}
}

func (n *Notifier) aboutOverdue() paragraph {
	o := &n.overdue
	i := slices.IndexFunc(o.all, func(id string) bool { return !slices.Contains(o.reported, id) })
	if i < 0 {
		return paragraph{}
	}
	text := fmt.Sprintf("Handoffs that hold their key past their deadline: %s, such as message %s\n%s",
		safetext.Count(len(o.all)), quote(o.all[i]), n.next("holds --overdue"))
	return paragraph{&o.throttle, text, func() { o.reported = o.all }}
}
