// Package glob matches event types, the same way for a router and for the catalog.
package glob

import "strings"

// Pattern is an event type in which * stands for any run of characters. Letter case counts.
type Pattern struct {
	parts []string // what lies between the stars
}

// New takes any text: there is no escape, and no other special character.
func New(text string) Pattern { return Pattern{strings.Split(text, "*")} }

// Exact reports whether the pattern has no star.
func (p Pattern) Exact() bool { return len(p.parts) == 1 }

// Specificity is the length of the pattern without its stars.
func (p Pattern) Specificity() int { return len(strings.Join(p.parts, "")) }

// Matches reports whether the pattern covers the whole of the event type.
func (p Pattern) Matches(eventType string) bool {
	if p.Exact() {
		return eventType == p.parts[0]
	}
	last := len(p.parts) - 1
	rest, found := strings.CutPrefix(eventType, p.parts[0])
	for i := 1; found && i < last; i++ {
		_, rest, found = strings.Cut(rest, p.parts[i])
	}
	return found && strings.HasSuffix(rest, p.parts[last])
}
