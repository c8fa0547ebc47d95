package adapter

import (
	"slices"
	"time"

	"github.com/waybill-go/waybill/api"
	"github.com/waybill-go/waybill/contract"
	"github.com/waybill-go/waybill/internal/runtime/engine"
	"github.com/waybill-go/waybill/journal/model"
)

const (
	// reportedAge is how long a record is in memory before a heartbeat names it.
	reportedAge = 10 * time.Second
	maxStalls   = 50
)

// replicaStatus is what the heartbeat says of the engine.
func replicaStatus(e *engine.Engine) api.ReplicaStatus {
	s := e.Status()
	status := api.ReplicaStatus{Running: s.Running, BrakedSince: timeOrNil(s.Brake.Since)}
	if status.BrakedSince != nil {
		status.BrakeCause, status.BrakeMessageID = model.Cause(s.Brake.Cause), s.Brake.MessageID
	}
	if err := e.Ready(); err != nil {
		status.Trouble = contract.ErrorText(err.Error())
	}
	stalls := s.Stuck
	for _, p := range s.Partitions {
		status.Partitions = append(status.Partitions, api.Partition{Number: p.Number, Lag: p.Lag})
		if p.Oldest != nil && time.Since(p.Oldest.Since) > reportedAge &&
			!slices.ContainsFunc(s.Stuck, func(s engine.Stall) bool { return s.Partition == p.Number && s.Offset == p.Oldest.Offset }) {
			stalls = append(stalls, *p.Oldest)
		}
	}
	storable := func(text string) string { return contract.StorableText(text, contract.MaxErrorBytes) }
	for _, s := range stalls[:min(len(stalls), maxStalls)] {
		status.Stalls = append(status.Stalls, api.Stall{
			MessageID: storable(s.MessageID), Key: s.Key, Partition: s.Partition, Offset: s.Offset, Since: s.Since,
			State: storable(contract.MaskText(s.State)), Error: storable(s.Error), NextTry: timeOrNil(s.NextTry),
		})
	}
	return status
}

func timeOrNil(t time.Time) *time.Time {
	if t.IsZero() {
		return nil
	}
	return &t
}
