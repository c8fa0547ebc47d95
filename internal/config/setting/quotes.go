package setting

import (
	"errors"
	"regexp"
)

var errQuoted = errors.New("has quotes around it, which would be part of its value: " +
	"remove them, for docker --env-file and Kubernetes keep them")

// inQuotes allows for a comment after the value, which the same tools keep too.
var inQuotes = regexp.MustCompile(`(?s)^\s*(?:"(.*)"|'(.*)')(?:\s+#.*)?\s*$`)

// Unquote returns what is within the quotes around a value, or else the value.
func Unquote(value string) (within string, quoted bool) {
	match := inQuotes.FindStringSubmatch(value)
	if match == nil {
		return value, false
	}
	return match[1] + match[2], true
}
