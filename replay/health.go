package replay

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/waybill-go/waybill/api"
	"github.com/waybill-go/waybill/journal/model"
	"github.com/waybill-go/waybill/journal/query"
)

type finding struct {
	health api.Health
	text   string
}

// stuckAfter is the age at which a record that is merely slow counts as stuck.
const stuckAfter = time.Minute

// examine says what is amiss, the most urgent first.
func examine(i api.Integration) (findings []finding) {
	add := func(health api.Health, format string, args ...any) {
		findings = append(findings, finding{health, fmt.Sprintf(format, args...)})
	}
	switch {
	case i.LastSeen == nil:
		add(api.HealthUnknown, "No Waybill replica has run it, so only its journal is known.")
	case i.OtherAdapter:
		add(api.HealthUnknown, "Another adapter runs it, so only its journal is known. The last Waybill replica was seen at %s.", clock(*i.LastSeen))
	case len(i.Replicas) == 0:
		add(api.HealthDown, "No Waybill replica is running; the last was seen at %s.", clock(*i.LastSeen))
	}
	for _, r := range i.Replicas {
		if r.Trouble != "" {
			add(api.HealthTrouble, "The replica on %s is not ready: %s", r.Host, r.Trouble)
		}
	}
	if i.Paused && i.OtherAdapter {
		add(api.HealthUnknown, "A pause is set, but the other adapter ignores it.")
	} else if i.Paused {
		add(api.HealthPaused, "Paused by an operator. No message starts until it is resumed.")
	}
	for _, r := range i.Replicas {
		if r.BrakedSince != nil {
			add(api.HealthBraked, "The replica on %s has braked since %s, because message after message failed. "+
				"It goes on when a probe succeeds. The latest failure: %s", r.Host, clock(*r.BrakedSince), r.BrakeCause)
		}
	}
	for _, r := range i.Replicas {
		for _, stall := range r.Stalls {
			if r.SeenAt.Sub(stall.Since) > stuckAfter {
				add(api.HealthStuck, "%s", explain(stall))
			}
		}
	}
	if held := i.HeldKeys - i.SnoozedKeys; held > 0 {
		add(api.HealthStuck, "Held keys: %d. Later messages of those keys wait.", held)
	}
	return findings
}

func clock(t time.Time) string { return t.UTC().Format("2006-01-02 15:04:05 UTC") }

func explain(s api.Stall) string {
	text := fmt.Sprintf("Message %q (key %s, partition %d, offset %d) %s.", s.MessageID, cmp.Or(s.Key, "none"), s.Partition, s.Offset, s.State)
	if s.Behind > 0 {
		text += fmt.Sprintf(" Waiting behind it: %d.", s.Behind)
	}
	if s.NextTry != nil {
		text += " Next try: " + clock(*s.NextTry) + "."
	}
	if s.Error != "" {
		text += " Reason: " + s.Error
	}
	return text
}

// Diagnose answers "why is this stuck?".
func (s *Service) Diagnose(ctx context.Context) (api.Diagnosis, error) {
	const shownHolds = 20
	i, err := s.Describe(ctx)
	if err != nil {
		return api.Diagnosis{}, err
	}
	holds, err := s.Holds(ctx, query.HoldQuery{Limit: shownHolds})
	d := api.Diagnosis{Integration: i.Name, Health: i.Health, HeldKeys: i.HeldKeys, Reasons: []string{}, Stalls: []api.Stall{}}
	for _, f := range examine(i) {
		if f.health != api.HealthStuck {
			d.Reasons = append(d.Reasons, f.text)
		}
	}
	for _, r := range i.Replicas {
		d.Stalls = append(d.Stalls, r.Stalls...)
	}
	for _, h := range holds {
		d.Stalls = append(d.Stalls, stallOf(h))
	}
	for _, stall := range d.Stalls {
		d.Reasons = append(d.Reasons, explain(stall))
	}
	return d, err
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
		MessageID: h.MessageID, Partition: h.Partition, Offset: h.Offset, Since: h.Since,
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
