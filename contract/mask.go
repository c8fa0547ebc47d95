package contract

import (
	"bytes"
	"encoding/hex"
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Mask stands in for a credential in whatever is stored, dead-lettered or logged.
const Mask = "xxxxxx"

var (
	// credentialWords is MSK-1 and MSK-6.
	credentialWords = newWordSet(`auth secret token password passwd credential session signature
		apikey api-key api_key subscription-key private-key assertion privatekey jwt bearer`)
	// parameterWords is what MSK-3 and MSK-4 add for the parameters of an endpoint.
	parameterWords = newWordSet(`accesskey accountkey accountsid clientid connectionstring consumerkey
		emailaddress login p12filename passcode passphrase publickeyid publishkey queueownerawsaccountid
		realm sasljaasconfig securerandom serviceinstanceid subscribekey systemid user verificationcode`)
	// urlFragment matches where net/url repeats a piece of a URL that it could not parse. That
	// piece is often the start of a password with a "/" or "%" in it.
	urlFragment = regexp.MustCompile(`(invalid (?:port|URL escape) )"(?:[^"\\]|\\.)*"`)
)

// nameBuffer is the length up to which a name is examined without allocating.
const nameBuffer = 128

// CredentialName reports whether a header of this name holds a credential (MSK-1, MSK-6).
func CredentialName(name string) bool {
	var buffer [nameBuffer]byte
	lower := appendLower(buffer[:0], name)
	// Of the exempt names, only these two would otherwise match.
	if string(lower) == "idempotency-key" || string(lower) == "x-bip-idempotency-key" {
		return false
	}
	return credentialLike(lower)
}

// MaskEndpoint hides the credentials in an endpoint, which need not be a valid URI: the user
// info, and the value of each parameter whose name suggests a secret or an identity. It hides all
// that MSK-3 hides, in linear time, and allocates nothing for an ordinary endpoint without any.
func MaskEndpoint(endpoint string) string {
	from, to := userInfo(endpoint)
	var out strings.Builder
	var params parameterScanner
	copied, hiding := 0, false
	for i := range len(endpoint) {
		hide := params.inSecret(endpoint, i) || from <= i && i < to
		if hide && !hiding {
			out.WriteString(endpoint[copied:i])
			out.WriteString(Mask)
		}
		hiding = hide
		if hide {
			copied = i + 1
		}
	}
	if copied == 0 {
		return endpoint
	}
	out.WriteString(endpoint[copied:])
	return out.String()
}

// MaskText applies [MaskEndpoint] to every scheme:// URI in a text such as an error's (MSK-7).
// A URI ends at white space or an angle bracket or, if it is in double quotes, at the closing one.
func MaskText(text string) string {
	var out strings.Builder
	copied := 0
	for next := 0; ; {
		found := strings.Index(text[next:], "://")
		if found < 0 {
			break
		}
		start := next + found
		before := strings.TrimRightFunc(text[next:start], inScheme)
		next = start + uriLength(text[start:], before[max(len(before)-1, 0):])
		if masked := MaskEndpoint(text[start:next]); masked != text[start:next] {
			out.WriteString(text[copied:start])
			out.WriteString(masked)
			copied = next
		}
	}
	if copied == 0 {
		return text
	}
	out.WriteString(text[copied:])
	return urlFragment.ReplaceAllString(out.String(), `$1"`+Mask+`"`)
}

func inScheme(r rune) bool {
	return unicode.IsLetter(r) || unicode.IsDigit(r) || strings.ContainsRune("+-.:", r)
}

// uriLength measures the URI at the start of text. Opener is the character before its scheme.
func uriLength(text, opener string) int {
	const afterQuote = ":,;.)]} \t\r\n"
	if opener == `"` {
		for i := 0; i < len(text); i++ {
			switch c := text[i]; {
			case c == '\\':
				i++
			case c == '\n', c == '"' && (i+1 == len(text) || strings.IndexByte(afterQuote, text[i+1]) >= 0):
				return i
			}
		}
		return len(text)
	}
	text = text[:unquotedLength(text)]
	if quoted, closed := strings.CutSuffix(strings.TrimRight(text, afterQuote), opener); closed && (opener == "'" || opener == "`") {
		return len(quoted)
	}
	return len(text)
}

// unquotedLength measures up to white space or an angle bracket, but for those within
// Camel's RAW(...) or RAW{...}, which holds a password as it is.
func unquotedLength(text string) int {
	const longestRaw = 200
	for i := 0; i < len(text); i++ {
		switch rest := text[i:]; {
		case strings.IndexByte(" \t\r\n\f\v<>", text[i]) >= 0:
			return i
		case strings.HasPrefix(rest, "=RAW("):
			i += max(0, strings.IndexByte(rest[:min(len(rest), longestRaw)], ')'))
		case strings.HasPrefix(rest, "=RAW{"):
			i += max(0, strings.IndexByte(rest[:min(len(rest), longestRaw)], '}'))
		}
	}
	return len(text)
}

// userInfo returns the span that may hold a user name and password. An unescaped password can
// contain any delimiter, so everything from a colon to the last "@" counts.
func userInfo(s string) (from, to int) {
	start := 2
	if !strings.HasPrefix(s, "//") {
		start = strings.Index(s, "://") + 3
		if start < 3 {
			return 0, 0
		}
	}
	rest := s[start:]
	authority := rest
	if end := strings.IndexAny(rest, "/?#"); end >= 0 {
		authority = rest[:end]
	}
	from, to = 0, strings.LastIndexByte(authority, '@')
	if colon, at := strings.IndexByte(rest, ':'), strings.LastIndexByte(rest, '@'); 0 <= colon && colon < at {
		if to < 0 {
			from = colon + 1
		}
		to = at
	}
	return start + from, start + to
}

// parameterScanner follows the name=value pairs of an endpoint, byte by byte.
type parameterScanner struct {
	nameStart int  // where the name being read began; 0 if none is
	suspect   bool // a name since the last "=" was secret
	// A secret value is open until "&"; one in Camel's RAW(...) or RAW{...} until ")&" or "}&".
	plain, paren, brace bool
}

// inSecret reports whether s[i] belongs to a secret value. Call it for each i in turn.
func (p *parameterScanner) inSecret(s string, i int) bool {
	c := s[i]
	if c == '&' && i > 0 {
		p.plain, p.paren, p.brace = false, p.paren && s[i-1] != ')', p.brace && s[i-1] != '}'
	}
	inside := p.plain || p.paren || p.brace
	switch c {
	case '?', '&', ';', '#', '=':
		p.suspect = p.suspect || p.nameStart > 0 && secretParameter(s[p.nameStart:i])
		p.nameStart = i + 1
	}
	if c == '=' {
		if p.suspect {
			p.plain = true
			p.paren = p.paren || strings.HasPrefix(s[i+1:], "RAW(")
			p.brace = p.brace || strings.HasPrefix(s[i+1:], "RAW{")
		}
		p.nameStart, p.suspect = 0, false
	}
	return inside
}

// secretParameter judges a name both as written and percent-decoded.
func secretParameter(name string) bool {
	var lower, decoded [nameBuffer]byte
	return secretLower(appendLower(lower[:0], name)) ||
		strings.Contains(name, "%") && secretLower(appendLower(lower[:0], string(appendDecoded(decoded[:0], name))))
}

func secretLower(name []byte) bool {
	switch string(name) {
	case "key", "code", "sig", "pwd":
		return true
	}
	return credentialLike(name) || parameterWords.occursIn(name)
}

// SecretParameterPattern returns a regular expression, for Postgres, that matches
// the name of each parameter whose value [MaskEndpoint] hides, once case is ignored.
func SecretParameterPattern() string {
	const rest = `[^=&\s]*`
	words := slices.Concat(slices.Concat(credentialWords[:]...), slices.Concat(parameterWords[:]...), []string{"%"})
	return `(?:key|code|sig|pwd|cookie|set-cookie|` + rest + `[-_]key|` + rest + `(?:` + strings.Join(words, "|") + `)` + rest + `)`
}

func credentialLike(lower []byte) bool {
	return string(lower) == "cookie" || string(lower) == "set-cookie" ||
		bytes.HasSuffix(lower, []byte("-key")) || bytes.HasSuffix(lower, []byte("_key")) ||
		credentialWords.occursIn(lower)
}

func appendLower(dst []byte, s string) []byte {
	for _, r := range s {
		dst = utf8.AppendRune(dst, unicode.ToLower(r))
	}
	return dst
}

// appendDecoded keeps a malformed escape as it is, where net/url would give up on the whole name.
func appendDecoded(dst []byte, s string) []byte {
	for i := 0; i < len(s); i++ {
		c := [1]byte{s[i]}
		if s[i] == '%' && i+2 < len(s) {
			if _, err := hex.Decode(c[:], []byte(s[i+1:i+3])); err == nil {
				i += 2
			}
		}
		dst = append(dst, c[0])
	}
	return dst
}

// wordSet holds words by their first byte.
type wordSet [256][]string

func newWordSet(words string) *wordSet {
	var set wordSet
	for word := range strings.FieldsSeq(words) {
		set[word[0]] = append(set[word[0]], word)
	}
	return &set
}

func (set *wordSet) occursIn(text []byte) bool {
	for i, c := range text {
		for _, word := range set[c] {
			if len(word) <= len(text)-i && string(text[i:i+len(word)]) == word {
				return true
			}
		}
	}
	return false
}
