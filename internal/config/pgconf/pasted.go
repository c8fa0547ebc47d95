package pgconf

import (
	"errors"
	"regexp"
)

// pasted lists what comes along when a URL is copied from a provider's page, a shell or another
// framework's configuration. No valid string starts like any of them.
var pasted = []struct {
	start *regexp.Regexp
	cause string
}{
	{regexp.MustCompile(`^(\$\s+)?(PG[A-Z]+=\S*\s+)*(psql|pgcli)(\.exe)?\s`),
		"is a psql command: give only a URL, without psql and without quotes, as in postgres://user:password@host:5432/database"},
	{regexp.MustCompile("^[\"'`“”„‘’«<]"),
		"has quotes or brackets around it: remove them"},
	{regexp.MustCompile(`^(?i)postgres(ql)?\+\w+://`),
		"names a driver in its scheme: start it with postgres://"},
	{regexp.MustCompile(`^(?i)(\w+\s+)?[$\w.:-]+\s*(=|:\s)\s*["']?(jdbc:)?postgres(ql)?://`),
		"has a name in front of the URL: give the URL alone"},
	{regexp.MustCompile(`^(?i)[a-z][\w+:.-]*://`),
		"must have the form postgres://host:5432/database or jdbc:postgresql://host:5432/database"},
}

// checkPasted says what is wrong with a text that holds a URL but is not one.
func checkPasted(text string) error {
	if urlScheme.MatchString(text) {
		return nil
	}
	for _, form := range pasted {
		if form.start.MatchString(text) {
			return errors.New(form.cause)
		}
	}
	return nil
}
