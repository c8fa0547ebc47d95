package admin

import (
	"bytes"
	"context"
	"encoding/json"
	"net/http"

	"github.com/waybill-go/waybill/api"
	"github.com/waybill-go/waybill/internal/auth"
	"github.com/waybill-go/waybill/replay"
)

const jobPath = integrationPath + "/jobs/{jobId}"

type bulkBody struct {
	Requester
	api.BulkRequest
}

func (b *bulkBody) UnmarshalJSON(data []byte) error {
	type plain bulkBody
	return decodeStrictly(data, (*plain)(b))
}

// decodeStrictly refuses unknown members. To ignore a misspelt filter or dryRun
// would be to do more than was asked.
func decodeStrictly[T any](data []byte, into *T) error {
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.DisallowUnknownFields()
	return decoder.Decode(into)
}

type bulkInput struct {
	IntegrationName
	RequesterHeaders
	Body *bulkBody
}

type previewInput struct {
	IntegrationName
	Quick bool `query:"quick" doc:"Examine only the newest 200 matches, in about the time of a search."`
	Body  *bulkBody
}

// JobName is the path parameters of the routes about one job.
type JobName struct {
	IntegrationName
	JobID int64 `path:"jobId"`
}

type jobsInput struct {
	IntegrationFilter
	api.Page
}

type itemsInput struct {
	JobName
	api.Page
	State api.ItemState `query:"state" doc:"pending, published, completed, failed-again, skipped or left."`
}

type cancelInput struct {
	JobName
	RequesterHeaders
	Body *Requester
}

func (s *server) addJobRoutes() {
	registerOnIntegration(s, auth.Operate, post("preview-job", integrationPath+"/jobs/preview", "Say what a bulk resend or skip would do"),
		func(ctx context.Context, service *replay.Service, in previewInput) (api.Preview, error) {
			if in.Quick {
				return service.QuickPreview(ctx, orEmpty(in.Body).BulkRequest)
			}
			return service.Preview(ctx, orEmpty(in.Body).BulkRequest)
		})
	start := post("start-job", integrationPath+"/jobs", "Start a bulk resend or skip")
	start.DefaultStatus = http.StatusAccepted
	registerChange(s, auth.Operate, start, startJob)
	register(s, auth.Read, get("list-jobs", "/admin/jobs", "List bulk jobs, newest first"), s.listJobs)
	registerOnIntegration(s, auth.Read, get("get-job", jobPath, "Show a job's progress"),
		func(ctx context.Context, service *replay.Service, in JobName) (api.Job, error) {
			return service.Job(ctx, in.JobID)
		})
	registerOnIntegration(s, auth.Read, get("list-job-items", jobPath+"/items", "List what a job made of each message"),
		func(ctx context.Context, service *replay.Service, in itemsInput) (api.JobItemPage, error) {
			return service.JobItems(ctx, in.JobID, in.State, in.Page)
		})
	registerChange(s, auth.Operate, post("cancel-job", jobPath+"/cancel", "Stop a job"), cancelJob)
}

func (in bulkInput) requester() Requester { return orEmpty(in.Body).Requester }

func startJob(ctx context.Context, service *replay.Service, actor replay.Actor, in bulkInput) (api.Job, error) {
	return service.StartJob(ctx, actor, orEmpty(in.Body).BulkRequest)
}

func (s *server) listJobs(ctx context.Context, in *jobsInput) (*reply[api.JobPage], error) {
	listed, err := s.listed(ctx, in.IntegrationFilter)
	if err != nil {
		return nil, err
	}
	return replyWith(s.directory.Jobs(ctx, listed, in.Page))
}

func (in cancelInput) requester() Requester { return orEmpty(in.Body) }

func cancelJob(ctx context.Context, service *replay.Service, actor replay.Actor, in cancelInput) (api.Job, error) {
	return service.CancelJob(ctx, actor, in.JobID)
}
