package contract

import (
	"net/url"
	"regexp"
	"slices"
	"strings"
)

// This file restates MSK-3 pass by pass, slowly and with none of mask.go's code.

var (
	oracleCamelWords = regexp.MustCompile(`accesskey|accountkey|accountsid|api_key|apikey|authkey|blobstoragesharedkeycredential|clientid|connectionstring|consumerkey|emailaddress|kerberosauthticket|login|p12filename|passcode|passphrase|password|privatekey|publickeyid|publishkey|queueownerawsaccountid|realm|sascredential|sasljaasconfig|sassignature|secret|securerandom|serviceinstanceid|subscribekey|systemid|token|user|verificationcode`)
	oracleQueryNames = regexp.MustCompile(`^(cookie|set-cookie|key|code|sig|pwd)$|[-_]key$|auth|secret|token|password|passwd|credential|session|signature|api[-_]?key|subscription-key|private-?key|assertion|jwt|bearer|passphrase|passcode|accesskey|accountkey|connectionstring`)
	oracleValue      = regexp.MustCompile(`^(?:RAW\([^)]*\)|RAW\{[^}]*\}|[^&]*)`)
	oraclePassword   = regexp.MustCompile(`.*://.*?:(.*)@`)
	oracleUserInfo   = regexp.MustCompile(`(?s)^(?://|.*?://)([^/?#]*)`)
	oracleEscape     = regexp.MustCompile(`%[0-9a-fA-F]{2}`)
)

// threePasses says, for each byte of s, whether MSK-3 hides it.
func threePasses(s string) []bool {
	hidden := make([]bool, len(s))
	hide := func(from, to int) {
		for i := from; i < to; i++ {
			hidden[i] = true
		}
	}

	for i := 0; i < len(s); i++ {
		name, value, found := strings.Cut(s[i:], "=")
		if (s[i] == '?' || s[i] == '&') && found && oracleCamelWords.MatchString(strings.ToLower(name)) {
			end := i + len(name) + 1 + len(oracleValue.FindString(value))
			hide(i+len(name)+1, end)
			i = end - 1
		}
	}

	afterFirst := []byte(s)
	for i := range afterFirst {
		if hidden[i] {
			afterFirst[i] = 'x'
		}
	}
	if match := oraclePassword.FindSubmatchIndex(afterFirst); match != nil {
		hide(match[2], match[3])
	}

	if match := oracleUserInfo.FindStringSubmatchIndex(s); match != nil {
		hide(match[2], match[2]+strings.LastIndex(s[match[2]:match[3]], "@"))
	}
	beforeFragment, _, _ := strings.Cut(s, "#")
	path, query, _ := strings.Cut(beforeFragment, "?")
	at := len(path) + 1
	for pair := range strings.SplitSeq(query, "&") {
		name, _, _ := strings.Cut(pair, "=")
		decoded := strings.ToLower(oracleEscape.ReplaceAllStringFunc(name, func(escape string) string {
			text, _ := url.PathUnescape(escape)
			return text
		}))
		if oracleQueryNames.MatchString(decoded) && !slices.Contains([]string{"idempotency-key", "x-bip-idempotency-key"}, decoded) {
			hide(at+len(name)+1, at+len(pair))
		}
		at += len(pair) + 1
	}
	return hidden
}
