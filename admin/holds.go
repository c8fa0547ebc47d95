package admin

import (
	"context"
	"encoding/binary"
	"encoding/hex"
	"net/http"
	"time"
	"unicode/utf8"

	"github.com/danielgtaylor/huma/v2"

	"github.com/waybill-go/waybill/internal/access"
	"github.com/waybill-go/waybill/journal"
)

func (s *server) addHoldRoutes() {
	register(s, access.Read, huma.Operation{
		OperationID: "list-holds", Method: http.MethodGet, Path: integrationPath + "/holds",
		Summary: "List held keys and handoffs",
	}, s.listHolds)
}

type holdsInput struct {
	IntegrationName
	State   string `query:"state" enum:"queued,retrying,failed,handoff" doc:"The state of the key's first message."`
	Overdue bool   `query:"overdue" doc:"List only handoffs that are past their deadline."`
	Limit   int    `query:"limit" minimum:"1" maximum:"1000" default:"100"`
	Cursor  string `query:"cursor" doc:"The nextCursor of the page before."`
}

type holdPage struct {
	Holds      []hold `json:"holds" nullable:"false"`
	NextCursor string `json:"nextCursor,omitempty" doc:"Absent on the last page."`
}

type hold struct {
	Key        *string           `json:"key" doc:"Null if the record has no key, or it is not text."`
	KeyBase64  []byte            `json:"keyBase64,omitempty" doc:"A key that is not text."`
	MessageID  string            `json:"messageId" doc:"The first message in the key's queue."`
	Attempt    int32             `json:"attempt"`
	State      journal.WaitState `json:"state" enum:"queued,retrying,failed,handoff"`
	Reason     string            `json:"reason,omitempty" doc:"The last failure, or the reason for the handoff."`
	JobID      string            `json:"jobId,omitempty"`
	Tries      int               `json:"tries"`
	DueAt      *time.Time        `json:"dueAt,omitempty" doc:"The next try, or the handoff's deadline."`
	Overdue    bool              `json:"overdue"`
	HeldSince  time.Time         `json:"heldSince"`
	Behind     int64             `json:"behind" doc:"How many messages wait behind the first."`
	Topic      string            `json:"topic"`
	Partition  int32             `json:"partition"`
	Offset     int64             `json:"offset"`
	ByPosition bool              `json:"byPosition" doc:"The record is not stored, and lasts as long as Kafka keeps it."`
}

func (s *server) listHolds(ctx context.Context, in *holdsInput) (*reply[holdPage], error) {
	service, err := s.serviceOf(in.IntegrationName)
	if err != nil {
		return nil, err
	}
	query := journal.HoldQuery{State: journal.WaitState(in.State), OverdueOnly: in.Overdue, Limit: in.Limit + 1}
	if in.Cursor != "" {
		data, _ := hex.DecodeString(in.Cursor) // a bad digit leaves it too short
		if _, err := binary.Decode(data, binary.BigEndian, &query.After); err != nil {
			return nil, newProblem(http.StatusBadRequest, "cursor is not a nextCursor of this list.")
		}
	}
	holds, err := service.Holds(ctx, query)
	if err != nil {
		return nil, err
	}
	page := holdPage{Holds: []hold{}}
	if len(holds) > in.Limit {
		holds = holds[:in.Limit]
		data, _ := binary.Append(nil, binary.BigEndian, holds[in.Limit-1].Slot) // a slot has a fixed size
		page.NextCursor = hex.EncodeToString(data)
	}
	for _, h := range holds {
		page.Holds = append(page.Holds, describeHold(h))
	}
	return &reply[holdPage]{page}, nil
}

func describeHold(h journal.Hold) hold {
	described := hold{
		MessageID: h.MessageID, Attempt: h.Attempt, State: h.State, Reason: h.Reason, JobID: h.JobID, Tries: h.Tries,
		Overdue: h.Overdue, HeldSince: h.Since.UTC(), Behind: h.Behind,
		Topic: h.Topic, Partition: h.Partition, Offset: h.Offset, ByPosition: h.ByPosition,
	}
	if h.Due != nil {
		described.DueAt = new(h.Due.UTC())
	}
	if h.Key != nil && utf8.Valid(h.Key) {
		described.Key = new(string(h.Key))
	} else {
		described.KeyBase64 = h.Key
	}
	return described
}
