package console

import (
	"cmp"
	"fmt"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/waybill-go/waybill/api"
)

func (v *visit) bulkRequest() (r api.BulkRequest, err error) {
	r = api.BulkRequest{Action: api.BulkAction(strings.ToLower(v.r.FormValue("action"))), LeaveOvertaken: new(v.r.FormValue("overtaken") == "leave")}
	if r.Filter, err = filterOf(v.r.Form); err != nil {
		return r, err
	}
	if r.AsOf, err = timeOf(v.r.Form, "asOf"); err != nil {
		return r, err
	}
	if rate := strings.TrimSpace(v.r.FormValue("rate")); rate != "" {
		if r.Rate, err = strconv.Atoi(rate); err != nil || r.Rate < 1 {
			return r, badInput("The rate must be a whole number of messages a second, 1 or more.")
		}
	}
	return r, nil
}

type previewPage struct {
	frame
	api.Preview
	Integration, Verb string
	Request           api.BulkRequest
	// Newest are a few of the messages, to show what the filter means.
	Newest []api.Message
}

// Search lists all that the filter selects.
func (p previewPage) Search() string {
	return link("/messages", filterPairs(p.Request.Filter, "integration", p.Integration)...)
}

func (v *visit) preview() (err error) {
	page := previewPage{Integration: v.r.PathValue("integration"), Verb: "Resend"}
	if page.Request, err = v.bulkRequest(); err != nil {
		return err
	}
	request := &page.Request
	if request.Action == api.BulkSkip {
		page.Verb = "Skip"
	}
	request.Rate = cmp.Or(request.Rate, api.DefaultRate)
	if request.Filter.Status == "" {
		request.Filter.State = cmp.Or(request.Filter.State, api.StateFailed)
	}
	page.frame = v.frame(page.Verb+" in bulk", "jobs")
	// Examining every match can take seconds, so the page comes with the newest
	// examined, and then asks for the rest.
	path := integrationPath(page.Integration) + "/jobs/preview"
	if !v.r.Form.Has("count") {
		path += "?quick=true"
	}
	if page.Preview, err = post[api.Preview](v, path, request); err != nil {
		return err
	}
	if page.Partial {
		page.LiveURL = page.With("count", "now", "asOf", page.AsOf.Format(time.RFC3339Nano))
	}
	if page.Examined > 0 {
		newest, err := v.find(request.Filter, "integration", page.Integration, "limit", "5")
		if err != nil {
			return err
		}
		page.Newest = newest.Messages
	}
	return v.render("preview", page)
}

// Start is where the form goes. The filter is in the URL, which unlike a form
// field keeps every byte, and the time keeps the job to what was previewed.
func (p previewPage) Start() string {
	return link(integrationPath(p.Integration)+"/bulk",
		filterPairs(p.Request.Filter, "action", string(p.Request.Action), "asOf", p.AsOf.Format(time.RFC3339Nano))...)
}

func (v *visit) startJob() error {
	request, err := v.bulkRequest()
	if err != nil {
		return err
	}
	job, err := post[api.Job](v, integrationPath(v.r.PathValue("integration"))+"/jobs", struct {
		api.Requester
		api.BulkRequest
	}{v.requester(), request})
	if err != nil {
		return err
	}
	return v.redirect(jobPath(job.Integration, job.ID))
}

type jobsPage struct {
	frame
	api.JobPage
}

func (v *visit) jobs() error {
	jobs, err := get[api.JobPage](v, "/jobs", v.passOn("integration", "cursor")...)
	if err != nil {
		return err
	}
	return v.render("jobs", jobsPage{v.frame("Jobs", "jobs").live(refreshEvery), jobs})
}

type jobPage struct {
	frame
	api.JobItemPage
	Job api.Job
}

func (v *visit) ownJobPath() string {
	return integrationPath(v.r.PathValue("integration")) + "/jobs/" + url.PathEscape(v.r.PathValue("job"))
}

func (v *visit) job() error {
	job, err := get[api.Job](v, v.ownJobPath())
	if err != nil {
		return err
	}
	page := jobPage{frame: v.frame(fmt.Sprint("Job ", job.ID), "jobs"), Job: job}
	if !job.State.Ended() {
		page.frame = page.live(time.Second)
	}
	if page.JobItemPage, err = get[api.JobItemPage](v, v.ownJobPath()+"/items", append(v.passOn("state", "cursor"), "limit", "25")...); err != nil {
		return err
	}
	return v.render("job", page)
}

func (v *visit) cancelJob() error {
	if _, err := post[api.Job](v, v.ownJobPath()+"/cancel", v.requester()); err != nil {
		return err
	}
	return v.redirect(v.ownJobPath())
}
