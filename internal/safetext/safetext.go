// Package safetext keeps text that came with a message from acting on whatever
// shows it: a terminal, a shell or a chat.
package safetext

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/dustin/go-humanize"
)

// isUnsafe reports whether a character can move the cursor, reorder text, or hide.
// The two joiners stay, since many scripts are spelled with them.
func isUnsafe(r rune) bool { return !unicode.IsGraphic(r) && r != '\u200c' && r != '\u200d' }

// Line spells out control characters, line ends, bidi controls and bytes that
// are not UTF-8, as Go does: \x1b, \n, \u202e.
func Line(text string) string { return escape(text, "") }

// Block is [Line] that keeps line feeds and tabs.
func Block(text string) string { return escape(strings.ReplaceAll(text, "\r\n", "\n"), "\n\t") }

func escape(text, keep string) string {
	var out strings.Builder
	copied := 0
	for at, r := range text {
		if ' ' <= r && r <= '~' {
			continue
		}
		_, size := utf8.DecodeRuneInString(text[at:])
		if r == utf8.RuneError && size == 1 || !strings.ContainsRune(keep, r) && isUnsafe(r) {
			out.WriteString(text[copied:at])
			out.WriteString(strings.Trim(strconv.QuoteToASCII(text[at:at+size]), `"`))
			copied = at + size
		}
	}
	if copied == 0 {
		return text
	}
	return out.String() + text[copied:]
}

// JSON returns the same JSON with the characters that [Line] spells out, and
// that JSON allows in a string, written as escapes.
func JSON(data []byte) []byte {
	out := make([]byte, 0, len(data))
	for _, r := range string(data) {
		if r < ' ' || !isUnsafe(r) {
			out = utf8.AppendRune(out, r)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			out = fmt.Appendf(out, `\u%04x`, unit)
		}
	}
	return out
}

var bareWord = regexp.MustCompile(`^[\w./:@%+,-][\w./:@%+,=-]*$`)

// Word quotes text as one word for bash or zsh. The result is safe to show, and to paste.
func Word(text string) string {
	if bareWord.MatchString(text) {
		return text
	}
	if Line(text) == text {
		return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
	}
	// In octal, so that the word has no quote of its own even for a shell without $'…'.
	out := []byte("$'")
	for _, c := range []byte(text) {
		if c < ' ' || c > '~' || strings.ContainsRune(`'\!`, rune(c)) {
			out = fmt.Appendf(out, `\%03o`, c)
		} else {
			out = append(out, c)
		}
	}
	return string(out) + "'"
}

// Cut shortens text to at most limit characters, the last of them an ellipsis.
func Cut(text string, limit int) string {
	if utf8.RuneCountInString(text) <= limit {
		return text
	}
	return fmt.Sprintf("%.*s…", limit-1, text)
}

// Count writes a number with commas between its thousands.
func Count[N int | int64](n N) string { return humanize.Comma(int64(n)) }
