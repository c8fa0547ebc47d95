package auth

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
)

// rule gives grants to the holders of a token in which a claim has a value.
type rule struct {
	claim, value string
	grants       []Grant
}

func parseRules(list string) (rules []rule, err error) {
	err = eachEntry("WAYBILL_OIDC_ROLES", list, func(words []string) error {
		claim, value, _ := strings.Cut(words[0], "=")
		if claim == "" || value == "" {
			return errors.New(`write CLAIM=VALUE ROLE:INTEGRATION with no spaces around the =, such as groups="On call" operator:*`)
		}
		grants, err := parseGrants(words[1:])
		rules = append(rules, rule{claim, value, grants})
		return err
	})
	return rules, err
}

// claims are those of a verified token.
type claims map[string]json.RawMessage

// values returns the texts of a claim. Dots in a name lead into objects, unless
// a claim has that very name.
func (c claims) values(name string) []string {
	raw, ok := c[name]
	if !ok {
		var inner claims
		outer, rest, nested := strings.Cut(name, ".")
		if !nested || json.Unmarshal(c[outer], &inner) != nil {
			return nil
		}
		return inner.values(rest)
	}
	var list []string
	if json.Unmarshal(raw, &list) == nil {
		return list
	}
	var text string
	if json.Unmarshal(raw, &text) != nil {
		text = string(raw) // a number or a boolean
	}
	return []string{text}
}

func (c claims) matches(r rule) bool {
	if r.claim != "email" {
		return slices.Contains(c.values(r.claim), r.value)
	}
	// Many providers let a user enter any address, so only a verified one counts. Comparing lengths
	// keeps Unicode case folding from matching a look-alike letter.
	same := func(email string) bool { return len(email) == len(r.value) && strings.EqualFold(email, r.value) }
	return slices.Contains(c.values("email_verified"), "true") && slices.ContainsFunc(c.values("email"), same)
}

// principal builds the identity from the subject, the only claim that is unique and stable, followed
// by the email or user name for people to recognise.
func (c claims) principal(subject string, rules []rule) Principal {
	p := Principal{Identity: "oidc:" + subject}
	if names := slices.Concat(c.values("email"), c.values("preferred_username")); len(names) > 0 && names[0] != subject {
		p.Identity += fmt.Sprintf(" (%.200s)", names[0])
	}
	for _, r := range rules {
		if c.matches(r) {
			p.Grants = append(p.Grants, r.grants...)
		}
	}
	p.Grants = sortGrants(p.Grants)
	return p
}
