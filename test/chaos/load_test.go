//go:build chaos

package chaos

import (
	"context"
	"math/rand/v2"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/waybill-go/waybill/contract"
)

const (
	keys = 1000
	// Where there are records without a key, the first keylessKeys keys are left out.
	keylessKeys  = 2 * partitions
	payloadBytes = 256
	idPrefix     = "m-"
	conflictMark = "~conflict-"
)

func messageID(n int) string { return idPrefix + strconv.Itoa(n) }

func messageNumber(id string) (int, error) { return strconv.Atoi(strings.TrimPrefix(id, idPrefix)) }

// producersID undoes what Waybill adds to the id of a conflict.
func producersID(id string) string {
	id, _, _ = strings.Cut(id, conflictMark)
	return id
}

// share is how many messages in 10,000 have a fate. The rest are Plain.
type share struct {
	fate  Fate
	count int
}

var (
	everydayFates = []share{{Flaky, 200}, {Poison, 10}}
	parkingFates  = []share{{Flaky, 200}, {Parked, 50}, {Poison, 10}}
	waitingFates  = []share{{Flaky, 200}, {Parked, 50}, {Poison, 15}, {Mended, 15}, {HandedOff, 15}, {HandoffFails, 15}}
	resentFates   = []share{{Mended, 15}, {MendedInBulk, 30}, {Corrected, 15}, {Superseded, 25}, {SupersededLate, 25}, {Reused, 25}}
)

func drawFate(dice *rand.Rand, shares []share) Fate {
	roll := dice.IntN(10_000)
	for _, s := range shares {
		if roll -= s.count; roll < 0 {
			return s.fate
		}
	}
	return Plain
}

// load is the scripts of the messages produced so far. Message n has key n % keys.
type load struct {
	keyless bool
	// aborted counts the records of aborted transactions.
	aborted atomic.Int64

	mu      sync.Mutex
	scripts []script
	// toResend counts those whose fate needs a resend.
	toResend atomic.Int64
}

func (l *load) count() int {
	l.mu.Lock()
	defer l.mu.Unlock()
	return len(l.scripts)
}

func (l *load) fate(n int) Fate {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.scripts[n].Fate
}

// keylessIn returns the partition of message n, if it has no key.
func (l *load) keylessIn(n int) (partition int, keyless bool) {
	return n % keys % partitions, l.keyless && n%keys < keylessKeys
}

func (l *load) add(fate Fate) script {
	l.mu.Lock()
	defer l.mu.Unlock()
	n := len(l.scripts)
	s := script{Payload: Payload{Message: int32(n)}, Fate: fate, Named: int32(n)}
	_, keyless := l.keylessIn(n)
	switch {
	case keyless && !fate.retried() && fate != Poison, fate == Reused && n < keys:
		s.Fate = Plain
	case fate == Reused: // within one key, there is no doubt which of the two is first
		s.Named = l.scripts[n-keys].Named
	}
	if s.Fate.resent() {
		l.toResend.Add(1)
	}
	l.scripts = append(l.scripts, s)
	return s
}

func (l *load) record(s script) *kgo.Record {
	record := &kgo.Record{Value: s.value(), Headers: []kgo.RecordHeader{{Key: contract.HeaderMessageID, Value: []byte(messageID(int(s.Named)))}}}
	if partition, keyless := l.keylessIn(int(s.Message)); keyless {
		record.Partition = int32(partition)
	} else {
		record.Key = []byte("key-" + strconv.Itoa(int(s.Message)%keys))
	}
	return record
}

// every waits for the next multiple of gap, and reports whether ctx still lasts.
func every(ctx context.Context, gap time.Duration) bool {
	select {
	case <-ctx.Done():
	case <-time.After(time.Until(time.Now().Truncate(gap).Add(gap))):
	}
	return ctx.Err() == nil
}
