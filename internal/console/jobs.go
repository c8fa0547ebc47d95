package console

import (
	"cmp"
	"fmt"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/waybill-go/waybill/api"
	"github.com/waybill-go/waybill/internal/console/jobnotes"
)

func (v *visit) bulkRequest() (r api.BulkRequest, err error) {
	r = api.BulkRequest{Action: api.BulkAction(strings.ToLower(v.r.FormValue("action")))}
	if v.r.PostFormValue("overtaken") == "send" { // only a button chooses that, never a link
		r.LeaveOvertaken = new(false)
	}
	r.Filter, err = filterOf(v.r.Form)
	if err != nil {
		return r, err
	}
	r.AsOf, err = timeOf(v.r.Form, "asOf")
	if err != nil {
		return r, err
	}
	if rate := strings.TrimSpace(v.r.FormValue("rate")); rate != "" {
		r.Rate, err = strconv.Atoi(rate)
		if err != nil || r.Rate < 1 {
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

// Resends reports whether the job would resend, and not skip.
func (p previewPage) Resends() bool { return p.Request.Action == api.BulkResend }

// WithOvertaken is how many would be resent if the overtaken ones were too.
func (p previewPage) WithOvertaken() int64 { return p.Eligible + p.Overtaken }

// Unchecked reports whether more may be overtaken than were found.
func (p previewPage) Unchecked() bool {
	return p.Resends() && (p.Partial || p.Checked < p.WithOvertaken())
}

// Search lists all that the filter selects.
func (p previewPage) Search() string {
	return link("/messages", filterPairs(p.Request.Filter, "integration", p.Integration)...)
}

func (v *visit) preview() (err error) {
	page := previewPage{Integration: v.r.PathValue("integration"), Verb: "Resend"}
	page.Request, err = v.bulkRequest()
	if err != nil {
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
	page.Preview, err = post[api.Preview](v, path, request)
	if err != nil {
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
	// Reasons say why the first Sampled of the messages that were left were left.
	Reasons []jobnotes.Reason
	Sampled int64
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
	page.JobItemPage, err = get[api.JobItemPage](v, v.ownJobPath()+"/items", append(v.passOn("state", "cursor"), "limit", "25")...)
	if err != nil {
		return err
	}
	if job.Left > 0 {
		left, err := get[api.JobItemPage](v, v.ownJobPath()+"/items", "state", string(api.ItemLeft), "limit", strconv.Itoa(jobnotes.Sample))
		if err != nil {
			return err
		}
		page.Reasons, page.Sampled = jobnotes.Reasons(left.Items), int64(len(left.Items))
	}
	return v.render("job", page)
}

func (v *visit) cancelJob() error {
	if _, err := post[api.Job](v, v.ownJobPath()+"/cancel", v.requester()); err != nil {
		return err
	}
	return v.redirect(v.ownJobPath())
}
