//go:build chaos

package chaos

import (
	"context"
	"math/rand/v2"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/waybill-go/waybill/internal/testkit/testenv"
)

const (
	burstGap = 50 * time.Millisecond
	// backlogSeconds of load may be outstanding, so a slow machine gets less of it.
	backlogSeconds = 8
	// Records without a key run one at a time in each partition, so they have a limit of
	// their own: the oldest may be keylessBacklog messages behind.
	keylessBacklog = 10 * keys
	// One transaction in abortEvery has an aborted twin.
	abortEvery = 4
)

// producer sends the load. Its clients are idempotent, so they keep their order through
// the faults and repeat nothing.
type producer struct {
	*run
	client *kgo.Client
	// aborter is nil without transactions.
	aborter *kgo.Client
	// All records without a key before this message have reached the target.
	oldestKeyless int
}

func (r *run) newProducer() *producer {
	byKey := kgo.StickyKeyPartitioner(nil).ForTopic(r.topic())
	options := []kgo.Opt{
		kgo.DefaultProduceTopic(r.topic()), kgo.MaxBufferedRecords(2 * backlogSeconds * r.rate), kgo.UnknownTopicRetries(-1),
		kgo.RecordPartitioner(kgo.BasicConsistentPartitioner(func(string) func(*kgo.Record, int) int {
			return func(record *kgo.Record, count int) int {
				if record.Key == nil {
					return int(record.Partition)
				}
				return byKey.Partition(record, count)
			}
		})),
	}
	if !r.transactions {
		return &producer{run: r, client: r.kafka.Client(options...)}
	}
	// No transaction may be left in doubt by a fault.
	options = append(options, kgo.RequestRetries(1000), kgo.RetryTimeout(testenv.Patience), kgo.TransactionTimeout(testenv.Patience))
	return &producer{
		run:     r,
		client:  r.kafka.Client(append(options, kgo.TransactionalID(r.name+"-commits"))...),
		aborter: r.kafka.Client(append(options, kgo.TransactionalID(r.name+"-aborts"))...),
	}
}

// produce sends bursts until ctx ends, and then waits for the broker.
func (p *producer) produce(ctx context.Context) {
	dice := rand.New(rand.NewPCG(*seed, 1))
	for bursts, last := 0, time.Now(); every(ctx, burstGap); bursts++ {
		// A transaction can take longer than the gap, and the next makes up for that.
		size := int(min(time.Since(last), 10*burstGap).Seconds() * float64(p.rate))
		last = time.Now()
		if p.isFarAhead() {
			continue
		}
		burst := make([]script, size)
		for i := range burst {
			burst[i] = p.load.add(drawFate(dice, p.fates))
		}
		switch {
		case p.aborter == nil:
			p.send(p.client, burst, Original)
		case bursts%abortEvery != 0:
			p.transact(p.client, burst, Original)
			p.check(p.client.EndTransaction(p.t.Context(), kgo.TryCommit))
		default:
			// The twin comes first under the same ids, and is still open when the real one commits.
			p.transact(p.aborter, burst, Aborted)
			p.transact(p.client, burst, Original)
			p.check(p.client.EndTransaction(p.t.Context(), kgo.TryCommit))
			p.check(p.aborter.EndTransaction(p.t.Context(), kgo.TryAbort))
			p.load.aborted.Add(int64(len(burst)))
		}
	}
	p.check(p.client.Flush(p.t.Context()))
}

func (p *producer) isFarAhead() bool {
	produced := p.load.count()
	for ; p.oldestKeyless < produced; p.oldestKeyless++ {
		if _, keyless := p.load.keylessIn(p.oldestKeyless); keyless && !p.target.wasReachedBy(p.oldestKeyless) {
			break
		}
	}
	return produced-p.progress.messagesReached() > backlogSeconds*p.rate || produced-p.oldestKeyless > keylessBacklog
}

// transact leaves a transaction open, with its records on the brokers.
func (p *producer) transact(client *kgo.Client, burst []script, revision Revision) {
	p.check(client.BeginTransaction())
	p.send(client, burst, revision)
	p.check(client.Flush(p.t.Context()))
}

func (p *producer) send(client *kgo.Client, burst []script, revision Revision) {
	for _, s := range burst {
		s.Revision = revision
		client.Produce(p.t.Context(), p.load.record(s), func(_ *kgo.Record, err error) { p.check(err) })
	}
}

func (p *producer) check(err error) {
	if p.t.Context().Err() == nil {
		assert.NoError(p.t, err, "produce")
	}
}
