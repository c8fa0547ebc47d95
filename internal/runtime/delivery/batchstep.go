package delivery

import (
	"cmp"
	"fmt"
	"strings"
)

// refusedInBatch starts the error of a step whose call was answered, but not in this item's favour.
const refusedInBatch = "failed in its batch: "

// finishBatched records what a call for several items has come to for each of them. Nothing is
// recorded for an item that is deferred, so that it has the step again after the one it waits
// for. Nor is the failure of the whole call, which may be no failure of theirs.
func finishBatched(calls []*Call, failure error, text string) error {
	first := calls[0]
	b := first.Try.item.batch
	if len(calls) > 1 {
		first.SetAnswer(nil) // it can quote the other items, and would outlast their erasure
	}
	toRecord := make([]*Call, 0, len(calls))
	for _, c := range calls {
		own := c.Try.ownOutcome()
		switch {
		case c.Try.item.deferred.Load():
			continue
		case own != nil && !signalIn(own).Kind.isFailure():
			continue
		case own != nil:
			c.Err = fmt.Errorf(refusedInBatch+"%w", own)
		case failure != nil && len(calls) > 1:
			continue
		default:
			c.Err = cmp.Or(c.Err, failure)
		}
		toRecord = append(toRecord, c)
	}
	record(toRecord)
	if failure != nil {
		b.noteFailed(failedStep{first.brakeCall(), failure, text})
		return fmt.Errorf("step %s: %w", first.ID, failure)
	}
	for _, c := range toRecord {
		if c.Err != nil {
			c.Try.Fail(c.Err)
		}
	}
	return nil
}

func (t *Try) ownOutcome() error {
	t.item.batch.mu.Lock()
	defer t.item.batch.mu.Unlock()
	return t.item.outcome
}

func (b *batch) noteFailed(step failedStep) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.failed = append(b.failed, step)
}

// CountRefusals says how often an answer has failed the item in this step. It goes by the
// steps' entries, since those outlast parking.
func (c *Call) CountRefusals() (refusals int) {
	c.Try.mu.Lock()
	defer c.Try.mu.Unlock()
	for _, step := range c.Try.steps {
		if step.Step == c.ID && step.Error != nil && strings.HasPrefix(*step.Error, refusedInBatch) {
			refusals++
		}
	}
	return refusals
}
