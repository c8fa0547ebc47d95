// Package inputs says which topics an integration reads: a list, or all that match a pattern.
package inputs

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/waybill-go/waybill/internal/config/setting"
	"github.com/waybill-go/waybill/internal/kafka/topicname"
)

// The variables that a Set is made from.
const (
	ListVariable    = "APP_KAFKA_INPUT_TOPIC"
	PatternVariable = "WAYBILL_INPUT_PATTERN"
)

// Set is an integration's input topics. The zero Set has none.
type Set struct {
	names   []string
	pattern string
	matcher *regexp.Regexp
	dlq     string
}

// Of returns the Set of those topics.
func Of(names ...string) Set { return Set{names: names} }

// Parse reads the settings. With neither a list nor a pattern, the Set is the
// integration's default topic. dlq must have its default filled in.
func Parse(problems *setting.Problems, integration, list, pattern, dlq string) Set {
	s := Set{pattern: strings.TrimSpace(pattern), dlq: dlq}
	for _, name := range strings.FieldsFunc(list, func(r rune) bool { return r == ',' || r == '\n' }) {
		name = strings.TrimSpace(name)
		if name != "" && !slices.Contains(s.names, name) {
			s.names = append(s.names, name)
		}
	}
	variable := ListVariable
	switch {
	case s.pattern != "" && len(s.names) > 0:
		problems.Add(PatternVariable, "is set, and so is "+ListVariable+": keep one of them")
	case s.pattern != "":
		s.matcher = compile(problems, s.pattern)
	case len(s.names) == 0:
		s.names = []string{topicname.Input(integration)}
		variable = "APP_NAME"
	}
	for _, name := range s.names {
		switch {
		case variable == ListVariable && strings.ContainsAny(name, `*^$[(|\`):
			problems.Addf(variable, "gives the topic %.260q, and %s: put a pattern in %s", name, topicname.Rule, PatternVariable)
		case !topicname.Valid(name):
			problems.Addf(variable, "gives the topic %.260q, and %s", name, topicname.Rule)
		case name == dlq:
			problems.Add("APP_KAFKA_DLQ_TOPIC", "is the input topic, so every dead letter would be handled again")
		}
	}
	return s
}

// compile anchors the pattern at both ends, as Kafka's own consumer does.
func compile(problems *setting.Problems, pattern string) *regexp.Regexp {
	if _, err := regexp.Compile(pattern); err != nil {
		problems.Addf(PatternVariable, `must be a regular expression such as orders\..*: %v`, err)
		return nil
	}
	if strings.ContainsAny(pattern, `/"' `) {
		problems.Add(PatternVariable, "has a slash, a quote or a space, which no topic's name has")
	}
	matcher, err := regexp.Compile("^(?:" + pattern + ")$")
	if err != nil {
		problems.Addf(PatternVariable, "cannot be matched against a whole name: %v", err)
	}
	return matcher
}

// Names returns the list in the order given, or nil for a pattern.
func (s Set) Names() []string { return s.names }

// Pattern returns the pattern as it was given, or "" for a list.
func (s Set) Pattern() string { return s.pattern }

// Only returns the topic of a list of one, and otherwise "".
func (s Set) Only() string {
	if len(s.names) == 1 {
		return s.names[0]
	}
	return ""
}

// Has reports whether the topic is an input. A pattern matches no DLQ that we know of, and
// none of the topics that Kafka and its tools keep for themselves, whose names start with __.
func (s Set) Has(topic string) bool {
	if s.matcher == nil {
		return slices.Contains(s.names, topic)
	}
	return topic != s.dlq && topic != topicname.DLQ && !strings.HasPrefix(topic, "__") && s.matcher.MatchString(topic)
}

// String is for logs and operators.
func (s Set) String() string {
	if s.pattern != "" {
		return fmt.Sprintf("the topics that match %s", s.pattern)
	}
	return strings.Join(s.names, ", ")
}
