package parking

import (
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/uuid"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/waybill-go/waybill/contract"
	"github.com/waybill-go/waybill/internal/runtime/buffer"
	"github.com/waybill-go/waybill/journal/model"
	"github.com/waybill-go/waybill/journal/writer"
)

var lane = uuid.UUID{1}

// store is one queue. As in the journal, a message that has run stays in it until
// its outcome is durable, which is when somebody waits at a barrier.
type store struct {
	queue, ran []int64
	headWaits  bool
	base       int64
	finished   []int64
}

func (s *store) barrier(uuid.UUID) func() error {
	submitted := slices.Clone(s.ran)
	return func() error {
		time.Sleep(time.Millisecond)
		s.queue = slices.DeleteFunc(s.queue, func(seq int64) bool { return slices.Contains(submitted, seq) })
		return nil
	}
}

func (s *store) RefreshHold(uuid.UUID) (writer.Head, error) {
	if len(s.queue) == 0 {
		return writer.Head{Empty: true}, nil
	}
	return writer.Head{FirstSeq: s.queue[0]}, nil
}

func (s *store) Take(lane uuid.UUID, count, _ int) (page writer.Page, err error) {
	page.Head, err = s.RefreshHold(lane)
	if !s.headWaits {
		page.Messages, err = s.TakeMore(model.QueuePosition{Seq: -1}, count, 0)
	}
	return page, err
}

func (s *store) TakeMore(last model.QueuePosition, count, _ int) (messages []writer.Parked, _ error) {
	for _, seq := range s.queue {
		if seq > last.Seq && len(messages) < count {
			messages = append(messages, writer.Parked{QueuePosition: model.QueuePosition{Lane: lane, Seq: seq}})
		}
	}
	return messages, nil
}

func (s *store) SeqOf(offset int64) int64 { return s.base + offset }

func (s *store) SeqAfter(last int64) int64 {
	s.base++
	return last + 1
}

type fixture struct {
	*Keys
	t     *testing.T
	store *store
}

// withQueue parks that many records, from offset 0 on.
func withQueue(t *testing.T, length int64, test func(t *testing.T, f fixture)) {
	synctest.Test(t, func(t *testing.T) {
		s := &store{}
		f := fixture{t: t, store: s, Keys: New(Config{
			Store: s, Barrier: s.barrier, Buffer: buffer.New(8<<20, 8), Finish: func(offset int64) { s.finished = append(s.finished, offset) },
		})}
		for offset := range length {
			s.queue = append(s.queue, f.Hold(Arrival{Lane: lane, Offset: offset}))
		}
		test(t, f)
	})
}

func (f fixture) startDrain() (drain *Drain) {
	require.True(f.t, f.StartDrain(lane, func(d *Drain) { drain = d }))
	return drain
}

func (f fixture) nextPage(d *Drain) (seqs []int64) {
	messages, err := d.NextPage(1000, 1<<20)
	require.NoError(f.t, err)
	for _, m := range messages {
		seqs = append(seqs, m.QueuePosition.Seq)
	}
	return seqs
}

// drainAll runs each message in the given time, and returns the sizes of the pages.
func (f fixture) drainAll(each time.Duration) (sizes []int) {
	d := f.startDrain()
	for page := f.nextPage(d); len(page) > 0; page = f.nextPage(d) {
		require.True(f.t, f.IsHeld(lane), "a new record could pass the queue")
		time.Sleep(time.Duration(len(page)) * each)
		f.store.ran = append(f.store.ran, page...)
		sizes = append(sizes, len(page))
	}
	return sizes
}

func TestAQueueRunsOnceInOrderAndFreesItsKey(t *testing.T) {
	withQueue(t, 1100, func(t *testing.T, f fixture) {
		want := slices.Clone(f.store.queue)
		assert.Equal(t, []int{1, 16, 256, 768, 59}, f.drainAll(time.Microsecond))
		assert.Equal(t, want, f.store.ran)
		assert.False(t, f.IsHeld(lane))
		assert.Zero(t, f.Drains())
		assert.Empty(t, f.byLane)
	})
}

func TestSlowMessagesAreTakenInShortPages(t *testing.T) {
	withQueue(t, 32, func(t *testing.T, f fixture) {
		assert.Equal(t, []int{1, 16, 8, 4, 2, 1}, f.drainAll(100*time.Millisecond))
	})
}

func TestAMessageThatWaitsAgainKeepsTheRestInTheQueue(t *testing.T) {
	withQueue(t, 30, func(t *testing.T, f fixture) {
		d := f.startDrain()
		f.store.ran = f.nextPage(d)
		second := f.nextPage(d)
		f.Hold(Arrival{Lane: lane, Position: &model.QueuePosition{Lane: lane, Seq: second[0]}})
		f.store.headWaits = true
		d.Stop()

		assert.Empty(t, f.nextPage(d), "nothing behind the page may run")
		assert.True(t, f.IsHeld(lane))
		f.store.headWaits = false
		assert.Equal(t, second[:1], f.nextPage(f.startDrain()))
	})
}

func TestResendsAndRecordsGetRisingSeqs(t *testing.T) {
	withQueue(t, 0, func(t *testing.T, f fixture) {
		var seqs []int64
		for _, a := range []Arrival{{FromInbox: true}, {Offset: 0}, {FromInbox: true}, {FromInbox: true}, {Offset: 1}} {
			a.Lane = lane
			seqs = append(seqs, f.Hold(a))
		}
		assert.IsIncreasing(t, seqs)

		solo := SoloLane()
		f.Hold(Arrival{Lane: solo})
		assert.False(t, f.IsHeld(solo))
	})
}

// A resend that is told that its lane has a drain goes to the front of the lane. If the
// drain were scheduled only after that, it would run the queue ahead of the resend.
func TestALaneIsSaidToHaveADrainOnlyOnceThatIsScheduled(t *testing.T) {
	withQueue(t, 1, func(t *testing.T, f fixture) {
		f.StartDrain(lane, func(*Drain) { assert.False(t, f.starting.TryLock(), "a second caller would not wait") })
		assert.False(t, f.StartDrain(lane, func(*Drain) { t.Error("a second drain") }))
		assert.Equal(t, 1, f.Drains())
	})
}

func TestAPinHoldsItsOffsetUntilItsMessageHasLeft(t *testing.T) {
	withQueue(t, 3, func(t *testing.T, f fixture) {
		pin := func(seq, offset int64) bool {
			return f.Pin(model.QueuePosition{Lane: lane, Seq: seq}, contract.Record{Position: contract.Position{Offset: offset}})
		}
		assert.Equal(t, []bool{true, true, false}, []bool{pin(0, 0), pin(1, 1), pin(2, 2)}, "pins get a quarter of the buffer")
		require.True(t, pin(0, 7), "a resend's record replaces that of its earlier attempt")
		assert.Equal(t, []int64{0}, f.store.finished)
		assert.EqualValues(t, 7, f.Pinned(model.QueuePosition{Lane: lane}).Offset)

		f.drainAll(0)
		assert.ElementsMatch(t, []int64{0, 1, 7}, f.store.finished)
		assert.Zero(t, f.buffer.Used())
	})
}

func TestANewOwnerPinsWhatTheOldOneHad(t *testing.T) {
	at, memory := model.QueuePosition{Lane: lane, Seq: 5}, buffer.New(8<<20, 8)
	k := New(Config{
		Buffer: memory, Finish: func(int64) {}, Held: map[uuid.UUID]int64{lane: 6}, Pinned: map[int64]model.QueuePosition{5: at},
	})
	record := contract.Record{Value: []byte("v")}
	assert.True(t, k.IsHeld(lane))
	assert.Equal(t, []bool{true, false}, []bool{k.Repin(5, record), k.Repin(6, record)})
	assert.Equal(t, "v", string(k.Pinned(at).Value))

	k.Close()
	assert.False(t, k.Pin(at, record))
	assert.Zero(t, memory.Used())
}
