package alert

import (
	"cmp"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/waybill-go/waybill/api"
	"github.com/waybill-go/waybill/internal/runtime/health"
	"github.com/waybill-go/waybill/internal/safetext"
	"github.com/waybill-go/waybill/journal/model"
)

const (
	shownGroups = 5
	maxQuoted   = 300
)

// escapeMarkup keeps a message's text from becoming a link or a mention in Slack. It also replaces
// backticks, which would end the code span that protects the text in other chats.
var escapeMarkup = strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;", "`", "'", "://", ":\u200b//")

func quote(text string) string {
	return "`" + escapeMarkup.Replace(safetext.Cut(safetext.Line(text), maxQuoted)) + "`"
}

// symptom matches the parts of an error that are safe to send: they describe the failure, and cannot
// hold a message's content.
var symptom = regexp.MustCompile(`answered [1-5]\d\d\b|connection (refused|reset)|no such host|deadline exceeded|timed out|timeout|certificate|panic|SQLSTATE \w{5}\b`)

// quoted matches quoted text, which is where an error most often repeats a message's content. The
// closing quote is optional, since a cause may have been cut short.
var quoted = regexp.MustCompile(`"[^"]*"?`)

// tenant matches a tenant's name in a reason's text. Handlers take it from the message.
var tenant = regexp.MustCompile(`tenant "(\\.|[^"\\])*"?`)

// describe says as much of a cause as the settings allow, which may be nothing.
func (n *Notifier) describe(cause string) string {
	if n.settings.ErrorText {
		return quote(quoted.ReplaceAllString(cause, "…"))
	}
	return strings.Replace(symptom.FindString(cause), "answered", "HTTP", 1)
}

func (n *Notifier) heading() string {
	host, _ := os.Hostname() // the alert is useful without it
	return fmt.Sprintf("Waybill: %s on %s", quote(n.integration), quote(host))
}

func (n *Notifier) next(kind health.Kind) string {
	return kind.Advice + "\nNext: " + quote("waybill "+kind.Command+" "+safetext.Word(n.integration))
}

func clock(t time.Time) string { return t.UTC().Format("15:04:05 UTC") }

func (n *Notifier) aboutEvents(kind health.Kind, d *digest) paragraph {
	if d.total == 0 {
		return paragraph{}
	}
	lines := []string{fmt.Sprintf("%s since %s: %s", kind.Events, clock(d.since), safetext.Count(d.total))}
	if d.since.Sub(d.sentAt) < n.settings.Interval {
		lines[0] += ", held back after the last alert"
	}
	slices.SortStableFunc(d.groups, func(a, b *group) int { return cmp.Compare(b.count, a.count) })
	rest := d.total
	for _, g := range d.groups[:min(len(d.groups), shownGroups)] {
		cause := cmp.Or(n.describe(g.cause), "a handler error")
		lines = append(lines, fmt.Sprintf("• %s × %s, such as message %s", safetext.Count(g.count), cause, quote(g.exampleID)))
		rest -= g.count
	}
	if rest > 0 && rest < d.total {
		lines = append(lines, fmt.Sprintf("• %s more", safetext.Count(rest)))
	}
	return paragraph{&d.throttle, strings.Join(append(lines, n.next(kind)), "\n"), d.reported}
}

func (n *Notifier) aboutCondition(kind health.Kind, c *condition) paragraph {
	if !c.hasNews() {
		return paragraph{}
	}
	if !c.holds && c.beginnings == 0 {
		return paragraph{&c.throttle, "Over on this replica: " + kind.Summary, c.reported}
	}
	lines := []string{kind.Summary}
	if !c.holds {
		lines[0] = "Came and went: " + kind.Summary
	}
	if c.beginnings > 1 {
		lines[0] += fmt.Sprintf(" It has begun %d times since the last alert.", c.beginnings)
	}
	// What is new comes first, since only a few are shown.
	reasons := slices.DeleteFunc(slices.Clone(c.latest), func(r api.Reason) bool { return !c.isNew(r) })
	reasons = append(reasons, slices.DeleteFunc(slices.Clone(c.latest), c.isNew)...)
	for _, r := range reasons[:min(len(reasons), shownGroups)] {
		lines = append(lines, n.bullet(kind, r))
	}
	if rest := len(reasons) - shownGroups; rest > 0 {
		lines = append(lines, fmt.Sprintf("• %d more", rest))
	}
	if c.holds {
		lines = append(lines, n.next(kind))
	}
	return paragraph{&c.throttle, strings.Join(lines, "\n"), c.reported}
}

func (n *Notifier) bullet(kind health.Kind, r api.Reason) string {
	line := "• Since " + clock(r.Since)
	if r.Error != "" {
		if cause := n.describe(model.Cause(r.Error)); cause != "" {
			line += ", with " + cause
		}
	}
	if !n.settings.ErrorText {
		r.Text = tenant.ReplaceAllString(r.Text, "a tenant")
	}
	if r.Text != kind.Summary {
		line += ": " + quote(r.Text)
	}
	return line
}
