package console

import (
	"cmp"
	"slices"
	"time"

	"github.com/waybill-go/waybill/api"
	"github.com/waybill-go/waybill/internal/auth"
)

const (
	refreshEvery = 3 * time.Second
	// maxCards bounds the queries of one overview. Further integrations get a row each.
	maxCards = 12
)

// card is an integration with its recent history and its causes of failure.
type card struct {
	api.Integration
	Charts     []chart
	Groups     api.GroupPage
	CanOperate bool
	// Detailed gives each step of the charts a label.
	Detailed bool
}

func (v *visit) card(i api.Integration, window string, groupPage ...string) (card, error) {
	c := card{Integration: i, CanOperate: v.user.Can(auth.Operate, i.Name)}
	series, err := get[api.Series](v, integrationPath(i.Name)+"/series", "window", window)
	if err != nil {
		return c, err
	}
	c.Charts = chartsOf(series)
	if i.Counts.Failed > 0 {
		c.Groups, err = get[api.GroupPage](v, integrationPath(i.Name)+"/groups", groupPage...)
	}
	return c, err
}

type overviewPage struct {
	frame
	Cards  []card
	Others []api.Integration
	// Amiss counts the integrations that are unwell or have failures.
	Total, Amiss int
}

var byUrgency = []api.Health{api.HealthDown, api.HealthTrouble, api.HealthPaused, api.HealthBraked, api.HealthStuck}

// urgency is lowest for what should be looked at first. It ignores the size of a
// count, so that cards do not change places under the pointer.
func urgency(i api.Integration) int {
	if at := slices.Index(byUrgency, i.Health); at >= 0 {
		return at
	}
	if i.Counts.Failed > 0 {
		return len(byUrgency)
	}
	return len(byUrgency) + 1
}

func (v *visit) overview() error {
	all, err := v.integrations()
	if err != nil {
		return err
	}
	slices.SortStableFunc(all, func(a, b api.Integration) int { return cmp.Compare(urgency(a), urgency(b)) })
	page := overviewPage{frame: v.frame("Overview", "overview").live(refreshEvery), Total: len(all)}
	for _, i := range all {
		if urgency(i) <= len(byUrgency) {
			page.Amiss++
		}
		if len(page.Cards) == maxCards {
			page.Others = append(page.Others, i)
			continue
		}
		c, err := v.card(i, "15m", "limit", "3")
		if err != nil {
			return err
		}
		page.Cards = append(page.Cards, c)
	}
	return v.render("overview", page)
}

type integrationPage struct {
	frame
	Card       card
	Diagnosis  api.Diagnosis
	Window     string
	NextCursor string
}

func (v *visit) integration() error {
	path := integrationPath(v.r.PathValue("integration"))
	i, err := get[api.Integration](v, path)
	if err != nil {
		return err
	}
	page := integrationPage{frame: v.frame(i.Name, "overview").live(refreshEvery), Window: cmp.Or(v.r.FormValue("window"), "1h")}
	page.Card, err = v.card(i, page.Window, v.passOn("cursor")...)
	if err != nil {
		return err
	}
	page.Diagnosis, err = get[api.Diagnosis](v, path+"/stuck")
	if err != nil {
		return err
	}
	page.Card.Detailed, page.NextCursor = true, page.Card.Groups.NextCursor
	return v.render("integration", page)
}

// reason is a sentence of the diagnosis, with the message that it is about, if any.
type reason struct{ Text, MessageID string }

// Reasons are the first few of the diagnosis. The page of held keys has the rest.
func (p integrationPage) Reasons() []reason {
	d := p.Diagnosis
	reasons := make([]reason, len(d.Reasons))
	for n, text := range d.Reasons {
		reasons[n].Text = text
	}
	// The last sentences are those of the stalls. One that is only in memory has no page yet.
	for n := 1; n <= min(len(d.Stalls), len(reasons), int(d.HeldKeys)); n++ {
		reasons[len(reasons)-n].MessageID = d.Stalls[len(d.Stalls)-n].MessageID
	}
	return reasons[:min(len(reasons), 4)]
}

func (v *visit) setPause(verb string) error {
	path := integrationPath(v.r.PathValue("integration"))
	if _, err := post[api.PauseState](v, path+"/"+verb, v.requester()); err != nil {
		return err
	}
	return v.redirect(link(path, "done", verb))
}
