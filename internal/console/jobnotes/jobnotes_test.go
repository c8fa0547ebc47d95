package jobnotes_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/waybill-go/waybill/api"
	"github.com/waybill-go/waybill/internal/console/jobnotes"
)

func TestNotesThatDifferOnlyInParticularsAreOneReason(t *testing.T) {
	assert.Equal(t, []jobnotes.Reason{
		{Text: "A newer message of its key has completed.", Count: 3},
		{Text: "Attempt … is in flight.", Count: 2},
		{Text: "Its payload has 7 bytes.", Count: 1},
	}, jobnotes.Reasons([]api.JobItem{
		{Note: "Its payload has 7 bytes."},
		{Note: "Attempt 2 is in flight."},
		{Note: `A newer message of its key has completed: "a".`},
		{Note: `A newer message of its key has completed: "b \": \"c".`},
		{Note: `A newer message of its key has completed: "d".`},
		{Note: "Attempt 13 is in flight."},
	}))
}
