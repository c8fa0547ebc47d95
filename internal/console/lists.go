package console

import (
	"strings"

	"github.com/waybill-go/waybill/api"
)

// heldKeys is a page of one integration's.
type heldKeys struct {
	api.HoldPage
	Integration api.Integration
}

type holdsPage struct {
	frame
	Lists []heldKeys
}

// holds shows one integration's held keys, or the first few of each.
func (v *visit) holds() error {
	all, err := v.integrations()
	pairs := append(v.passOn("state", "overdue"), "limit", "10")
	if name := v.r.FormValue("integration"); name != "" && err == nil {
		all, pairs = make([]api.Integration, 1), append(v.passOn("state", "overdue", "cursor"), "limit", "50")
		all[0], err = get[api.Integration](v, integrationPath(name))
	}
	if err != nil {
		return err
	}
	page := holdsPage{frame: v.frame("Held keys", "holds").live(refreshEvery)}
	for _, i := range all {
		if i.HeldKeys == 0 && i.Counts.Waiting == 0 && len(all) > 1 {
			continue
		}
		holds, err := get[api.HoldPage](v, integrationPath(i.Name)+"/holds", pairs...)
		if err != nil {
			return err
		}
		if len(holds.Holds) > 0 {
			page.Lists = append(page.Lists, heldKeys{holds, i})
		}
	}
	return v.render("holds", page)
}

type auditPage struct {
	frame
	api.AuditPage
	Integrations []api.Integration
}

func (v *visit) audit() (err error) {
	page := auditPage{frame: v.frame("Audit log", "audit")}
	page.Integrations, err = v.integrations()
	if err != nil {
		return err
	}
	pairs := append(v.passOn("integration", "action", "messageId", "jobId", "cursor"), "identity", strings.TrimSpace(v.r.FormValue("identity")))
	page.AuditPage, err = get[api.AuditPage](v, "/audit", pairs...)
	page.Trouble = v.explain(err)
	return v.render("audit", page)
}
