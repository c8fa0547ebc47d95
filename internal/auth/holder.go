package auth

import (
	"fmt"
	"maps"
	"slices"
	"strings"
)

// holder is what the provider says of one subject.
type holder struct {
	subject string
	// sources are in order of trust. The first that has a claim decides the rules about it.
	sources []source
	// missed says why a further source could not be had, or is "".
	missed string
}

type source struct {
	name   string
	claims claims
}

// deciding returns the claims that decide the rules about a claim, or nil.
func (h *holder) deciding(claim string) claims {
	for _, s := range h.sources {
		if s.claims.decides(claim) {
			return s.claims
		}
	}
	return nil
}

func (h *holder) lacksAClaimOf(rules []rule) bool {
	return slices.ContainsFunc(rules, func(r rule) bool { return h.deciding(r.claim) == nil })
}

// principal builds the identity from the subject, the only claim that is unique and stable, followed
// by the email or user name for people to recognise.
func (h *holder) principal(rules []rule) Principal {
	first := h.sources[0].claims
	p := Principal{Identity: "oidc:" + h.subject, Hint: h.hint(rules)}
	if names := slices.Concat(first.values("email"), first.values("preferred_username")); len(names) > 0 && names[0] != h.subject {
		p.Identity += fmt.Sprintf(" (%.200s)", names[0])
	}
	for _, r := range rules {
		if h.deciding(r.claim).matches(r) {
			p.Grants = append(p.Grants, r.grants...)
		}
	}
	p.Grants = sortGrants(p.Grants)
	return p
}

// hint tells the holder which claims were seen, and what those hold that the rules ask about. It
// shows none of the values that would give a role.
func (h *holder) hint(rules []rule) string {
	var sentences, asked []string
	for _, s := range h.sources {
		sentences = append(sentences, fmt.Sprintf("The %s has the claims %s.", s.name, listed(slices.Sorted(maps.Keys(s.claims)), "%.60s")))
	}
	if h.missed != "" {
		sentences = append(sentences, h.missed)
	}
	for _, r := range rules {
		if !slices.Contains(asked, r.claim) {
			asked = append(asked, r.claim)
			sentences = append(sentences, fmt.Sprintf("Roles go by %s, which %s.", r.claim, h.describe(r.claim)))
		}
	}
	return strings.Join(sentences, " ")
}

func (h *holder) describe(claim string) string {
	c := h.deciding(claim)
	first := h.sources[0].claims
	switch {
	case claim == "email" && c == nil && first.find(claim) != nil:
		return "counts only with email_verified, or with Entra's optional claim xms_edov"
	case c == nil && (first.find("_claim_names."+claim) != nil || claim == "groups" && first.find("hasgroups") != nil):
		return "the provider left out as too long: in Entra, send only the groups assigned to the application, or use app roles"
	case c == nil:
		return "is missing"
	case claim == "email" && !c.emailVerified():
		return "is not verified"
	case len(c.values(claim)) == 0:
		return "holds no text"
	}
	return "holds " + listed(c.values(claim), "%.100q")
}

func listed(items []string, format string) string {
	const most = 30
	var shown []string
	for _, item := range items[:min(most, len(items))] {
		shown = append(shown, fmt.Sprintf(format, item))
	}
	if len(items) > most {
		shown = append(shown, fmt.Sprintf("and %d more", len(items)-most))
	}
	return strings.Join(shown, ", ")
}
