package pgconf

import (
	"errors"
	"net/url"
	"regexp"
	"strings"
)

// parameter is one key and value of a connection string, in any of its syntaxes.
type parameter struct {
	key, value string
	// mayBeSecret marks a key that may be a piece of a badly quoted password, and so is not to be shown.
	mayBeSecret bool
}

var (
	urlScheme  = regexp.MustCompile(`^(?i)(jdbc:)?postgres(?:ql)?:`)
	npgsqlPair = regexp.MustCompile(`^([^=;]+)=\s*("(?:[^"]|"")*"|'(?:[^']|'')*'|[^"'\s;][^;]*|)\s*(?:;|$)`)
	libpqPairs = regexp.MustCompile(`^[^;]*\s(?:dbname|user|host)=[^;]*$`)
)

// parseNpgsql reads Key=Value pairs separated by ";". A value may be in single or double quotes,
// inside which that quote is doubled.
func parseNpgsql(text string) ([]parameter, error) {
	if libpqPairs.MatchString(text) {
		return nil, errors.New("looks like a libpq string: write Host=h;Database=d;Username=u;Password=p or a postgres:// URL")
	}
	var params []parameter
	for {
		text = strings.TrimLeft(text, "; \t\r\n")
		if text == "" {
			return params, nil
		}
		pair := npgsqlPair.FindStringSubmatch(text)
		if pair == nil {
			return nil, errors.New(`must be a postgres:// URL or Key=Value pairs separated by ";", with quotes around a value that holds ";"`)
		}
		text = text[len(pair[0]):]
		value := strings.TrimSpace(pair[2])
		if quote := pair[2][:min(1, len(pair[2]))]; quote == `"` || quote == "'" {
			value = strings.ReplaceAll(value[1:len(value)-1], quote+quote, quote)
		}
		params = append(params, parameter{key: strings.TrimSpace(pair[1]), value: value})
	}
}

// parseURL reads a JDBC or postgres:// URL. net/url cannot: it takes one host, and its errors
// quote the password.
func parseURL(text string) ([]parameter, error) {
	scheme := urlScheme.FindStringSubmatch(text)
	if scheme == nil {
		return nil, errors.New("must have the form jdbc:postgresql://host:5432/database")
	}
	if strings.ContainsAny(text, "\r\n") {
		return nil, errors.New("has a line break in it: a URL is one line, with nothing else")
	}
	address, query, _ := strings.Cut(text[len(scheme[0]):], "?")
	params, err := splitAddress(address)
	if err != nil {
		return nil, err
	}
	// An "@" in the query may end a password that has a "?" in it.
	mayBeSecret := strings.Contains(query, "@")
	for pair := range strings.SplitSeq(query, "&") {
		if scheme[1] != "" { // JDBC reads "+" as a space, libpq does not
			pair = strings.ReplaceAll(pair, "+", " ")
		}
		if key, value, _ := strings.Cut(pair, "="); pair != "" {
			params = append(params, parameter{key, value, mayBeSecret})
		}
	}
	for i := range params {
		params[i].value, err = url.PathUnescape(params[i].value)
		if err != nil {
			return nil, errors.New(`has a "%" that starts no escape: write it as %25`)
		}
	}
	return params, nil
}

// splitAddress reads //user:password@hosts/database, or JDBC's bare database on localhost.
func splitAddress(address string) ([]parameter, error) {
	hosts := "localhost"
	database := strings.TrimPrefix(address, "/")
	if rest, ok := strings.CutPrefix(address, "//"); ok {
		hosts, database, _ = strings.Cut(rest, "/")
	}
	if strings.Contains(database, "@") {
		return nil, errors.New(`has an "@" after a "/": in a password, write "/" as %2F`)
	}
	if strings.Contains(database, "=") { // the driver's errors would quote them as the database's name
		return nil, errors.New(`has parameters that do not start with "?"`)
	}
	params := []parameter{{key: "database", value: strings.Trim(database, "/")}}
	if at := strings.LastIndexByte(hosts, '@'); at >= 0 {
		user, password, _ := strings.Cut(hosts[:at], ":")
		params = append(params, parameter{key: "user", value: user}, parameter{key: userInfoPassword, value: password})
		hosts = hosts[at+1:]
	}
	return append(params, parameter{key: "host", value: hosts}), nil
}
