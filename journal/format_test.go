//go:build !unit

package journal_test

import (
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

// lexeme is white space, a comment, a quoted text, a word, or any other character.
var lexeme = regexp.MustCompile(`\s+|--.*|(?s:/\*.*?\*/)|'(?:[^']|'')*'|"[^"]*"|[\w$.]+|.`)

// term is a word or sign, or else a pair of parentheses with what is between them.
type term struct {
	text   string
	inner  []term
	spaced bool // white space comes before it
}

// parseTerms drops comments, and reads up to the first parenthesis that it has not opened.
func parseTerms(lexemes []string) (terms []term, rest []string) {
	spaced := false
	for len(lexemes) > 0 {
		t := term{text: lexemes[0], spaced: spaced && len(terms) > 0}
		lexemes = lexemes[1:]
		spaced = strings.TrimSpace(t.text) == "" || strings.HasPrefix(t.text, "--") || strings.HasPrefix(t.text, "/*")
		switch {
		case spaced:
			continue
		case t.text == ")":
			return terms, lexemes
		case t.text == "(":
			t.inner, lexemes = parseTerms(lexemes)
		case t.text == ",":
			t.spaced, spaced = false, true
		}
		terms = append(terms, t)
	}
	return terms, nil
}

func oneLine(terms []term) string {
	var line strings.Builder
	for i, t := range terms {
		if t.spaced && i > 0 {
			line.WriteString(" ")
		}
		line.WriteString(t.text)
		if t.text == "(" {
			line.WriteString(oneLine(t.inner) + ")")
		}
	}
	return line.String()
}

// compact gives SQL without its layout, to compare it.
func compact(sql string) string {
	terms, _ := parseTerms(lexeme.FindAllString(sql, -1))
	return strings.ReplaceAll(oneLine(terms), " ", "")
}

// format lays SQL out anew, so that a golden file does not depend on the layout in the source.
func format(sql string) string {
	terms, _ := parseTerms(lexeme.FindAllString(sql, -1))
	var p page
	p.query(terms, 0)
	return strings.TrimSpace(strings.Join(p.lines, "\n"))
}

const pageWidth = 110

type page struct{ lines []string }

func (p *page) newLine(depth int) { p.lines = append(p.lines, strings.Repeat("    ", depth)) }

// depth is how far the last line is indented.
func (p *page) depth() int {
	last := p.lines[len(p.lines)-1]
	return (len(last) - len(strings.TrimLeft(last, " "))) / 4
}

func (p *page) atLineStart() bool { return strings.TrimSpace(p.lines[len(p.lines)-1]) == "" }

func (p *page) fits(terms []term) bool {
	return len(p.lines[len(p.lines)-1])+1+len(oneLine(terms)) <= pageWidth
}

func (p *page) add(text string, spaced bool) {
	if spaced && !p.atLineStart() {
		text = " " + text
	}
	p.lines[len(p.lines)-1] += text
}

// splitBefore cuts the terms before each one that starts a piece. It leaves a CASE whole.
func splitBefore(terms []term, starts func(previous, word, next string) bool) (pieces [][]term) {
	start, cases := 0, 0
	for i, t := range terms {
		if i > 0 && cases == 0 && starts(terms[i-1].text, t.text, terms[min(i+1, len(terms)-1)].text) {
			pieces, start = append(pieces, terms[start:i]), i
		}
		switch t.text {
		case "CASE":
			cases++
		case "END":
			cases--
		}
	}
	return append(pieces, terms[start:])
}

func oneOf(word, list string) bool { return slices.Contains(strings.Fields(list), word) }

func startsClause(previous, word, next string) bool {
	return word == "ON" && next == "CONFLICT" || !oneOf(previous, "DELETE DISTINCT DO FOR KEY LEFT CROSS") &&
		oneOf(word, "SELECT INSERT UPDATE DELETE VALUES SET FROM JOIN LEFT CROSS WHERE GROUP HAVING ORDER LIMIT OFFSET FOR UNION EXCEPT RETURNING")
}

// query gives each clause a line, and each named part a block.
func (p *page) query(terms []term, depth int) {
	for _, clause := range splitBefore(terms, startsClause) {
		if clause[0].text != "WITH" {
			p.newLine(depth)
			p.list(clause, depth)
			continue
		}
		for _, part := range splitBefore(clause, func(previous, _, _ string) bool { return previous == "," }) {
			p.newLine(depth)
			for i, t := range part {
				if t.text == "(" && oneOf(part[i-1].text, "AS MATERIALIZED") {
					p.subquery(t, depth)
				} else {
					p.add(oneLine([]term{t}), t.spaced)
				}
			}
		}
	}
}

func (p *page) subquery(t term, depth int) {
	p.add("(", t.spaced)
	p.query(t.inner, depth+1)
	p.newLine(depth)
	p.add(")", false)
}

// list fills lines, and breaks them after a comma or before AND and OR.
func (p *page) list(terms []term, depth int) {
	items := splitBefore(terms, func(previous, word, _ string) bool { return previous == "," || oneOf(word, "AND OR") })
	for i, item := range items {
		if i > 0 && !p.fits(item) {
			p.newLine(depth + 1)
		}
		p.item(item)
	}
}

// item opens the parentheses that do not fit on the line, and breaks a long CASE.
func (p *page) item(terms []term) {
	depth, long := p.depth(), !p.fits(terms)
	for i, t := range terms {
		if long && oneOf(t.text, "WHEN ELSE") {
			p.newLine(depth + 1)
		}
		here := p.depth()
		switch {
		case len(t.inner) == 0 || p.fits(terms[i:i+1]) || len(oneLine(t.inner)) < 20:
			p.add(oneLine(terms[i:i+1]), t.spaced)
		case oneOf(t.inner[0].text, "SELECT WITH"):
			p.subquery(t, here)
		default:
			p.add("(", t.spaced)
			p.list(t.inner, here)
			p.add(")", false)
		}
	}
}

func TestFormatChangesOnlyTheLayout(t *testing.T) {
	assert.Equal(t, `WITH a AS (
    SELECT 'it''s  -- (not) a comment', "a  b"
    FROM t
    WHERE x >= $1::int
)
DELETE FROM u
WHERE y IN (TABLE a)`, format(`WITH a AS (SELECT 'it''s  -- (not) a comment' ,"a  b" FROM t -- a comment
		WHERE x >= $1::int ) DELETE
		FROM u WHERE y IN ( TABLE a)`))
}
