package query

import (
	"context"
	"slices"

	"github.com/jackc/pgx/v5"

	"github.com/waybill-go/waybill/api"
	"github.com/waybill-go/waybill/journal"
	"github.com/waybill-go/waybill/journal/model"
)

const (
	// These keep a timeline of many messages small.
	eventsPerMessage = 20
	stepsPerAttempt  = 20
	// messagesPerRead bounds what is in memory before it is shortened.
	messagesPerRead = 10
)

// ReadTimeline merges the timelines of the messages, which are given oldest first.
func ReadTimeline(ctx context.Context, db *journal.DB, messages []api.Message) (api.Timeline, error) {
	t := api.Timeline{Messages: messages, Events: []api.TimelineEvent{}}
	for some := range slices.Chunk(messages, messagesPerRead) {
		details := make([]api.MessageDetail, len(some))
		err := db.KeyedBatch(ctx, func(b *pgx.Batch) {
			for i, m := range some {
				id := model.ID(m.JournalID)
				readAttempts(b, m.Integration, id, &details[i])
				readResendEvents(b, m.Integration, id, &details[i])
				readActions(b, m.Integration, id, changes, &details[i])
			}
		})
		if err != nil {
			return api.Timeline{}, err
		}
		for i, m := range some {
			addEvents(&t, m, details[i].Timeline)
		}
	}
	slices.SortStableFunc(t.Events, func(a, b api.TimelineEvent) int { return a.At.Compare(b.At) })
	return t, nil
}

func addEvents(t *api.Timeline, m api.Message, events []api.Event) {
	sortEvents(events)
	t.Shortened = t.Shortened || len(events) > eventsPerMessage
	for _, event := range events[max(0, len(events)-eventsPerMessage):] {
		if a := event.Attempt; a != nil && len(a.Steps) > stepsPerAttempt {
			a.Steps = slices.Clone(a.Steps[len(a.Steps)-stepsPerAttempt:])
			t.Shortened = true
		}
		t.Events = append(t.Events, api.TimelineEvent{Integration: m.Integration, JournalID: m.JournalID, Event: event})
	}
}
