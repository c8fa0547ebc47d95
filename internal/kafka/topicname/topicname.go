// Package topicname holds the default names of topics, and Kafka's rule for a name.
package topicname

import "strings"

// DLQ is the topic that all integrations dead-letter to by default.
const DLQ = "bip.message.dlq"

// Rule is [Valid] in words.
const Rule = "a topic has up to 249 letters, digits, dots, _ and -"

// Input returns an integration's default input topic.
func Input(integration string) string { return "bip." + integration + ".in" }

// Valid reports whether Kafka takes the name. It runs for each published event,
// where a regular expression would cost as much as all the rest.
func Valid(name string) bool {
	return name != "" && name != "." && name != ".." && len(name) <= 249 && !strings.ContainsFunc(name, func(r rune) bool {
		return (r < 'a' || r > 'z') && (r < 'A' || r > 'Z') && (r < '0' || r > '9') && r != '.' && r != '_' && r != '-'
	})
}

// Own reports whether a topic belongs to the integration, judging by its name: it is the default input
// topic, or named, the topic that the resend pattern gives ("" without a pattern). Resends are
// published to a topic only if it is the integration's own and is not compacted.
func Own(integration, topic, named string) bool {
	return topic == Input(integration) || topic == named
}
