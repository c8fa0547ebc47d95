package operate_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/waybill-go/waybill/api"
	"github.com/waybill-go/waybill/internal/cli/operate"
	"github.com/waybill-go/waybill/migrations"
)

// overtake fails the message "old", completes "new" on its key, and mends the cause.
func (d *desk) overtake() {
	d.produce("old", "k", "busy")
	d.produce("new", "k", "ok")
	d.until(`State: +completed`, "show", "new")
	d.mended.Store(true)
}

func (d *desk) state(id string) api.State { return decode[api.MessageDetail](d, "show", id).State }

func TestAJobLeavesWhatIsOvertakenUnlessTold(t *testing.T) {
	d := newDesk(t)
	d.produce("alone", "other", "busy")
	d.until(`State: +failed`, "show", "alone")
	d.overtake()
	d.until(`orders +ok +2 `, "status")
	for flag, eligible := range map[string]int64{"--all": 1, "--leave-overtaken": 1, "--leave-overtaken=false": 2, "--send-overtaken": 2} {
		assert.Equal(t, eligible, decode[api.Preview](d, "resend", "--all", "--dry-run", flag).Eligible, flag)
	}

	job := d.run(operate.ExitAttention, "resend", "--all", "--yes")
	assert.Regexp(t, `Left: +1 overtaken\n(?s:.*)Topic: +bip.orders.in`, job.err)
	assert.Regexp(t, `1 of 2 completed, 1 left.\n\nIt left 1 message alone. Why:\n +1  A newer message of its key has completed`, job.out)
	assert.Equal(t, api.StateFailed, d.state("old"))

	d.until(`orders +ok +1 `, "status")
	assert.Contains(t, d.run(operate.ExitNotFound, "resend", "--all", "--yes").err, "--send-overtaken sends them too")
	assert.Contains(t, d.run(0, "resend", "--all", "--yes", "--send-overtaken").out, "1 of 1 completed")
	assert.Equal(t, api.StateCompleted, d.state("old"))
}

func TestAResendOnTheContractsTablesAloneNeedsNoLook(t *testing.T) {
	d := newDeskOn(t, "bip.orders.in", migrations.Options{ContractOnly: true})
	d.produce("m", "k", "busy")
	d.kafka.WaitCaughtUp(d.topic, d.topic)
	assert.Contains(t, d.run(0, "resend", "m").out, "Published m to "+d.topic+" as attempt 2")
}
