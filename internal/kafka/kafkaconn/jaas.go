package kafkaconn

import (
	"errors"
	"regexp"
	"strconv"
	"strings"
)

const jaasOption = `(\w+)\s*=\s*("(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'|[^\s"';]+)`

var (
	jaasEntry   = regexp.MustCompile(`^\s*([\w.$]+)\s+(?i:required|requisite|sufficient|optional)((?:\s+` + jaasOption + `)*)\s*;?\s*$`)
	jaasOptions = regexp.MustCompile(jaasOption)
	jaasEscape  = regexp.MustCompile(`\\(?:[0-3][0-7]{2}|[0-7]{1,2}|.)`)
)

// parseJAAS reads the Java client's sasl.jaas.config. Its errors quote nothing of the text.
func parseJAAS(text string) (login, error) {
	entry := jaasEntry.FindStringSubmatch(text)
	if entry == nil {
		return login{}, errors.New(`must have the form: <login module> required username="..." password="...";`)
	}
	if !strings.HasSuffix(entry[1], ".ScramLoginModule") && !strings.HasSuffix(entry[1], ".PlainLoginModule") {
		return login{}, errors.New("must name Kafka's ScramLoginModule or PlainLoginModule: other logins have variables of their own")
	}
	var parsed login
	for _, option := range jaasOptions.FindAllStringSubmatch(entry[2], -1) {
		switch value := unquoteJAAS(option[2]); option[1] {
		case "username":
			parsed.username = value
		case "password":
			parsed.password = value
		case "tokenauth":
			parsed.delegationToken = strings.EqualFold(value, "true")
		default:
			return login{}, errors.New("has an option other than username, password and tokenauth")
		}
	}
	if blank(parsed.username) || blank(parsed.password) {
		return login{}, errors.New("must give a username and a password")
	}
	return parsed, nil
}

// unquoteJAAS follows java.io.StreamTokenizer, with which the Java client reads the text.
func unquoteJAAS(value string) string {
	if value[0] != '"' && value[0] != '\'' {
		return value
	}
	return jaasEscape.ReplaceAllStringFunc(value[1:len(value)-1], func(escape string) string {
		if code, err := strconv.ParseUint(escape[1:], 8, 8); err == nil {
			return string(rune(code))
		}
		if i := strings.Index("abfnrtv", escape[1:]); i >= 0 {
			return "\a\b\f\n\r\t\v"[i : i+1]
		}
		return escape[1:]
	})
}
