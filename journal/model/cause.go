package model

import (
	"regexp"
	"strings"

	"github.com/waybill-go/waybill/contract"
)

const maxCauseBytes = 300

var (
	// The first alternative is kept: 503 and 400 are different causes. The others
	// are an email address, a word with a digit in it, and a run of hex letters.
	particulars = regexp.MustCompile(
		`((?i:\b(?:answered|returned|responded(?: with)?|status(?: ?code)?|success|http(?:/\d(?:\.\d)?)?)[ :=(]+)[1-5]\d\d\b|SQLSTATE \w{5}\b)` +
			`|[\w.+-]+@[\w-]+(?:\.[\w-]+)+|[\w-]*\d(?:[\w-]|[.:,+]\d)*|\b[a-f]{8,}\b`)
	placeholderRuns = regexp.MustCompile(`#(?:[,; ]+#)+`)
)

// Cause returns the first line of an error, with # for each id, time, number
// and email address. There is one placeholder for all, since an id may look
// like a number in one message and like a word in the next.
func Cause(errorText string) string {
	line, _, _ := strings.Cut(strings.TrimSpace(errorText), "\n")
	line = strings.Join(strings.Fields(line), " ")
	var cause strings.Builder
	end := 0
	for _, match := range particulars.FindAllStringSubmatchIndex(line, -1) {
		if kept := match[2] >= 0; !kept {
			cause.WriteString(line[end:match[0]] + "#")
			end = match[1]
		}
	}
	cause.WriteString(line[end:])
	return contract.StorableText(placeholderRuns.ReplaceAllLiteralString(cause.String(), "#"), maxCauseBytes)
}
