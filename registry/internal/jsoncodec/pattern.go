package jsoncodec

import (
	"regexp"
	"time"

	"github.com/dlclark/regexp2"
	"github.com/santhosh-tekuri/jsonschema/v6"
)

// matchTimeout ends a match that backtracks without end. It is far beyond any pause of the process,
// since the value then counts as not matching.
const matchTimeout = 2 * time.Second

// compilePattern prefers Go's engine, whose time is linear. JSON Schema's patterns are JavaScript's,
// and may look ahead or refer back, which takes an engine that backtracks.
func compilePattern(pattern string) (jsonschema.Regexp, error) {
	if linear, err := regexp.Compile(pattern); err == nil {
		return linear, nil
	}
	compiled, err := regexp2.Compile(pattern, regexp2.ECMAScript)
	if err != nil {
		return nil, err
	}
	compiled.MatchTimeout = matchTimeout
	return backtracking{compiled}, nil
}

type backtracking struct{ *regexp2.Regexp }

func (b backtracking) MatchString(text string) bool {
	matched, err := b.Regexp.MatchString(text)
	return err == nil && matched
}
