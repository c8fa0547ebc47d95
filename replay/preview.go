package replay

import (
	"context"
	"slices"

	"github.com/waybill-go/waybill/api"
	"github.com/waybill-go/waybill/journal"
	"github.com/waybill-go/waybill/journal/model"
	"github.com/waybill-go/waybill/journal/query"
)

// Preview says what a job would do, and changes nothing. Its time grows with the
// number of messages that match.
func (s *Service) Preview(ctx context.Context, request api.BulkRequest) (api.Preview, error) {
	return s.preview(ctx, request, query.ReadPreview)
}

// QuickPreview is Preview in about the time of a search. It examines the newest
// 200 matches at most, and says so if there may be others.
func (s *Service) QuickPreview(ctx context.Context, request api.BulkRequest) (api.Preview, error) {
	return s.preview(ctx, request, query.ReadQuickPreview)
}

type previewReader func(context.Context, *journal.DB, query.Selection, api.BulkRequest) (query.Preview, error)

func (s *Service) preview(ctx context.Context, request api.BulkRequest, read previewReader) (api.Preview, error) {
	const examples, overtakers = 10, 20
	selection, err := s.CheckJob(ctx, &request)
	if err == nil {
		err = s.checkGroup(ctx, request.Filter)
	}
	if err != nil {
		return api.Preview{}, err
	}
	p, err := read(ctx, s.db, selection, request)
	if err != nil {
		return api.Preview{}, err
	}
	if request.Action == api.BulkResend {
		route := s.route(ctx)
		if route.refusal != nil {
			return api.Preview{}, route.refusal
		}
		p.Topic, p.Through = s.config.Topic, route.way
	}
	if request.LeavesOvertaken() {
		newer := model.NewerIDs(p.Newer)
		p.Eligible, p.First = p.Eligible-p.Overtaken, slices.DeleteFunc(p.First, func(id model.ID) bool { return newer[id] != "" })
	}
	p.Examples = model.Strings(p.First[:min(len(p.First), examples)])
	p.Overtakers = append([]api.Overtaken{}, p.Newer[:min(len(p.Newer), overtakers)]...)
	if rate := int64(request.Rate); rate > 0 {
		p.Seconds = (p.Matched - p.InFlight + rate - 1) / rate
	}
	return p.Preview, nil
}
