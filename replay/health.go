package replay

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/waybill-go/waybill/api"
	"github.com/waybill-go/waybill/internal/runtime/health"
	"github.com/waybill-go/waybill/journal/model"
	"github.com/waybill-go/waybill/journal/query"
)

func explain(s api.Stall) string {
	text := fmt.Sprintf("Message %q (key %s, %s) %s.", s.MessageID, cmp.Or(s.Key, "none"), health.Place(s), s.State)
	if s.Behind > 0 {
		text += fmt.Sprintf(" Waiting behind it: %d.", s.Behind)
	}
	if s.NextTry != nil {
		text += " Next try: " + health.Clock(*s.NextTry) + "."
	}
	if s.Error != "" {
		text += " Reason: " + s.Error
	}
	return text
}

// storeTrouble returns this replica's own reasons about the journal, which its heartbeat
// cannot deliver.
func (s *Service) storeTrouble() []api.Reason {
	if s.config.Reasons == nil {
		return nil
	}
	return slices.DeleteFunc(s.config.Reasons(), func(r api.Reason) bool { return r.Code != api.ReasonPostgresUnavailable })
}

// toldByStalls are the reasons that a diagnosis gives message by message, with their keys.
var toldByStalls = []api.ReasonCode{api.ReasonHandlerStuck, api.ReasonRecordStuck, api.ReasonKeysHeld}

// Diagnose answers "why is this stuck?". A replica that cannot reach the journal answers with that alone.
func (s *Service) Diagnose(ctx context.Context) (api.Diagnosis, error) {
	const shownHolds = 20
	i, err := s.Describe(ctx)
	var holds []query.Hold
	if err == nil {
		holds, err = s.Holds(ctx, query.HoldQuery{Limit: shownHolds})
	}
	if err != nil {
		trouble := s.storeTrouble()
		if len(trouble) == 0 {
			return api.Diagnosis{}, err
		}
		i = api.Integration{Name: s.config.Integration, Health: trouble[0].Health, Reasons: trouble}
	}
	d := api.Diagnosis{
		Integration: i.Name, Health: i.Health, HeldKeys: i.HeldKeys, Details: i.Reasons, Reasons: []string{}, Stalls: []api.Stall{},
	}
	for _, r := range i.Reasons {
		if r.Health != api.HealthOK && !slices.Contains(toldByStalls, r.Code) {
			d.Reasons = append(d.Reasons, r.String())
		}
	}
	for _, r := range i.Replicas {
		d.Stalls = append(d.Stalls, r.Stalls...)
	}
	for _, h := range holds {
		d.Stalls = append(d.Stalls, stallOf(h))
	}
	s.decodeStalledKeys(ctx, d.Stalls)
	for _, stall := range d.Stalls {
		d.Reasons = append(d.Reasons, explain(stall))
	}
	return d, nil
}

var holdStates = map[model.WaitState]string{
	model.WaitQueued:   "is first in its key's queue, and runs as soon as its partition's owner can start it",
	model.WaitRetrying: "waits for its next try",
	model.WaitSnoozed:  "is snoozed by its handler",
	model.WaitFailed:   "has failed, and holds its key until it is resent or skipped",
	model.WaitHandoff:  "is handed off, and holds its key until the outside job or an operator settles it",
}

func stallOf(h query.Hold) api.Stall {
	stall := api.Stall{
		MessageID: h.MessageID, Topic: h.Topic, Partition: h.Partition, Offset: h.Offset, Since: h.Since,
		State: holdStates[h.State], Error: h.Reason, Behind: h.Behind,
	}
	if h.Key != nil {
		stall.Key = fmt.Sprintf("%.128q", h.Key)
	}
	if h.State == model.WaitRetrying || h.State == model.WaitSnoozed {
		stall.NextTry = h.Due
	}
	if h.Overdue {
		stall.State += "; its deadline has passed"
	}
	return stall
}
