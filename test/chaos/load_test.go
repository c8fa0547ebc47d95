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

	"github.com/stretchr/testify/assert"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/waybill-go/waybill/contract"
)

const (
	keys         = 1000
	payloadBytes = 256
	burstGap     = 50 * time.Millisecond
	// backlogSeconds of load may be outstanding, so a slow machine gets less of it.
	backlogSeconds = 8
	idPrefix       = "m-"
	conflictMark   = "~conflict-"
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

func (l *load) add(fate Fate) *kgo.Record {
	l.mu.Lock()
	defer l.mu.Unlock()
	n := len(l.scripts)
	s := script{Payload: Payload{Message: int32(n)}, Fate: fate, Named: int32(n)}
	switch {
	case fate == Reused && n < keys:
		s.Fate = Plain
	case fate == Reused: // within one key, there is no doubt which of the two is first
		s.Named = l.scripts[n-keys].Named
	}
	if s.Fate.resent() {
		l.toResend.Add(1)
	}
	l.scripts = append(l.scripts, s)
	return &kgo.Record{
		Key: []byte("key-" + strconv.Itoa(n%keys)), Value: s.value(),
		Headers: []kgo.RecordHeader{{Key: contract.HeaderMessageID, Value: []byte(messageID(int(s.Named)))}},
	}
}

// produce sends bursts until ctx ends, and then waits for the broker. The client
// is idempotent, so it keeps its order through the faults and repeats nothing.
func (r *run) produce(ctx context.Context, client *kgo.Client) {
	dice := rand.New(rand.NewPCG(*seed, 1))
	for every(ctx, burstGap) {
		if r.load.count()-r.target.messagesReached() > backlogSeconds*r.rate {
			continue
		}
		for range r.rate / int(time.Second/burstGap) {
			client.Produce(r.t.Context(), r.load.add(drawFate(dice, r.fates)), func(_ *kgo.Record, err error) {
				if r.t.Context().Err() == nil {
					assert.NoError(r.t, err, "produce")
				}
			})
		}
	}
	_ = client.Flush(r.t.Context()) // it fails only once the test has
}

// every waits for the next multiple of gap, and reports whether ctx still lasts.
func every(ctx context.Context, gap time.Duration) bool {
	select {
	case <-ctx.Done():
	case <-time.After(time.Until(time.Now().Truncate(gap).Add(gap))):
	}
	return ctx.Err() == nil
}
