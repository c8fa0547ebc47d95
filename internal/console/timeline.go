package console

import (
	"slices"

	"github.com/waybill-go/waybill/api"
	"github.com/waybill-go/waybill/internal/auth"
)

// timelinePage is all that happened to a correlation id, key or tag, across integrations.
type timelinePage struct {
	frame
	api.Timeline
	Filter api.Filter
}

// Search is the same messages as a list.
func (p timelinePage) Search() string { return link("/messages", filterPairs(p.Filter)...) }

// Message returns the message that an event belongs to.
func (p timelinePage) Message(e api.TimelineEvent) api.Message {
	return p.Messages[slices.IndexFunc(p.Messages, func(m api.Message) bool { return m.JournalID == e.JournalID })]
}

// erasureOffer leads to the erasure of what a page shows, in one integration.
type erasureOffer struct{ Integration, URL string }

// Erasures has an offer for each integration here that the user owns.
func (p timelinePage) Erasures() (offers []erasureOffer) {
	if filterOfErasure(erasureOf(p.Filter)) != p.Filter || len(filterTerms(p.Filter)) != 1 {
		return nil
	}
	for _, m := range p.Messages {
		offer := erasureOffer{m.Integration, link(integrationPath(m.Integration)+"/erase", filterPairs(p.Filter)...)}
		if p.Can(auth.Own, m.Integration) && !slices.Contains(offers, offer) {
			offers = append(offers, offer)
		}
	}
	return offers
}

func (pr *pageRequest) timeline() (err error) {
	page := timelinePage{frame: pr.frame("Timeline", "messages")}
	page.Filter, err = filterOf(pr.r.Form)
	if err != nil {
		return err
	}
	page.Timeline, err = get[api.Timeline](pr, "/timeline", filterPairs(page.Filter, pr.formPairs("cursor")...)...)
	if err != nil {
		return err
	}
	return pr.render("timeline", page)
}

// timelineLink is "" unless the filter names an id, key or tag. It drops the filter's other terms.
func timelineLink(f api.Filter) string {
	named := filterOfErasure(erasureOf(f))
	named.Any = f.Any
	if named == (api.Filter{}) {
		return ""
	}
	return link("/timeline", filterPairs(named)...)
}
