package auth

import (
	"encoding/json"
	"errors"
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

// claims are those of a verified token, or of the provider's userinfo.
type claims map[string]json.RawMessage

// find returns a claim, or nil. A dot in a name either belongs to it or leads into an object, as in
// resource_access.shop.example.roles. The longest name that is there counts.
func (c claims) find(name string) json.RawMessage {
	if raw, ok := c[name]; ok {
		return raw
	}
	for dot := strings.LastIndexByte(name, '.'); dot > 0; dot = strings.LastIndexByte(name[:dot], '.') {
		var inner claims
		if json.Unmarshal(c[name[:dot]], &inner) == nil {
			return inner.find(name[dot+1:])
		}
	}
	return nil
}

// values returns the texts, numbers and booleans of a claim. Only scopes are split at spaces: a
// member of the group "not admins" is not one of "admins".
func (c claims) values(name string) (values []string) {
	raw := c.find(name)
	var list []json.RawMessage
	if json.Unmarshal(raw, &list) != nil {
		var text string
		if json.Unmarshal(raw, &text) == nil && (name == "scope" || name == "scp") {
			return slices.Compact(append(strings.Fields(text), text))
		}
		list = append(list, raw)
	}
	for _, item := range list {
		var text string
		switch {
		case len(item) == 0 || strings.IndexByte("{[n", item[0]) >= 0: // an object, a list or null
		case json.Unmarshal(item, &text) == nil:
			values = append(values, text)
		default:
			values = append(values, string(item))
		}
	}
	return values
}

// emailVerdict returns what the provider says of whether the email is verified, or "". Entra says it
// in the optional claim xms_edov.
func (c claims) emailVerdict() string {
	verdicts := slices.Concat(c.values("email_verified"), c.values("xms_edov"), []string{""})
	return strings.ToLower(verdicts[0])
}

// emailVerified matters because many providers let a user enter any address.
func (c claims) emailVerified() bool { return c.emailVerdict() == "true" || c.emailVerdict() == "1" }

// decides reports whether these claims settle the rules about a claim, one way or the other.
func (c claims) decides(claim string) bool {
	return c.find(claim) != nil && (claim != "email" || c.emailVerdict() != "")
}

func (c claims) matches(r rule) bool {
	// Comparing lengths keeps Unicode case folding from matching a look-alike letter.
	sameAddress := func(address string) bool { return len(address) == len(r.value) && strings.EqualFold(address, r.value) }
	switch r.claim {
	case "email":
		return c.emailVerified() && slices.ContainsFunc(c.values(r.claim), sameAddress)
	case "upn":
		return slices.ContainsFunc(c.values(r.claim), sameAddress)
	}
	return slices.Contains(c.values(r.claim), r.value)
}
