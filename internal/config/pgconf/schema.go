package pgconf

import (
	"errors"
	"regexp"
	"strings"
)

const schemaName = `"(?:[^"]|"")+"|[^\s",]+`

var (
	schemaNames      = regexp.MustCompile(schemaName)
	schemaList       = regexp.MustCompile(`^\s*(?:(?:` + schemaName + `)\s*(?:,\s*(?:` + schemaName + `)\s*)*)?$`)
	searchPathOption = regexp.MustCompile(`^\s*(?:(?:-c\s*|--)search[_-]path=((?:\\ |[^\s\\])+)\s*)?$`)
	upperASCII       = regexp.MustCompile(`[A-Z]+`)
)

// quoteSearchPath reads a list of schemas as Postgres does, which lowers the ASCII letters of a
// name without quotes, and returns it with every name quoted.
func quoteSearchPath(list string) (string, error) {
	if !schemaList.MatchString(list) {
		return "", errors.New("must be schema names separated by commas")
	}
	names := schemaNames.FindAllString(list, -1)
	for i, name := range names {
		if name[0] != '"' {
			names[i] = `"` + upperASCII.ReplaceAllStringFunc(name, strings.ToLower) + `"`
		}
	}
	return strings.Join(names, ", "), nil
}

// setOptions takes the search path from a server's command-line options. Others are refused, not
// sent: PgBouncer would reject them, and one such as role= must not be dropped.
func (t *target) setOptions(options string) (err error) {
	match := searchPathOption.FindStringSubmatch(options)
	if match == nil {
		return errors.New(`may hold only "-c search_path=...": set the rest with ALTER ROLE`)
	}
	if match[1] != "" {
		t.searchPath, err = quoteSearchPath(strings.ReplaceAll(match[1], `\ `, " "))
	}
	return err
}
