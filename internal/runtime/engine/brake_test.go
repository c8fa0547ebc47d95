package engine

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/waybill-go/waybill/internal/runtime/delivery"
)

func TestTheBrakeSaysWhoseFailureItsCauseIs(t *testing.T) {
	e := &Engine{brake: &brake{patience: time.Hour}}
	e.brake.engaged.Store(true)
	for _, id := range []string{"first", "second"} {
		j := &job{}
		j.Envelope.MessageID = id
		e.brake.observe(j, delivery.Result{Verdict: delivery.Verdict{Kind: delivery.Retry, Text: id + " failed"}}, time.Now())
		status := e.Status()
		assert.Equal(t, []string{id, id + " failed"}, []string{status.BrakeMessageID, status.BrakeCause})
	}
}
