// Package topicname holds the default names of topics, and Kafka's rule for a name.
package topicname

import "regexp"

// DLQ is the topic that all integrations dead-letter to by default.
const DLQ = "bip.message.dlq"

// Rule is [Valid] in words.
const Rule = "a topic has up to 249 letters, digits, dots, _ and -"

var legal = regexp.MustCompile(`^[A-Za-z0-9._-]+$`)

// Input returns an integration's default input topic.
func Input(integration string) string { return "bip." + integration + ".in" }

// Valid reports whether Kafka takes the name.
func Valid(name string) bool {
	return len(name) <= 249 && legal.MatchString(name) && name != "." && name != ".."
}
