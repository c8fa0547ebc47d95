//go:build chaos

package chaos

import (
	"slices"
	"syscall"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/waybill-go/waybill/internal/testkit/proxy"
	"github.com/waybill-go/waybill/internal/testkit/testenv"
)

// fault is a kind of thing to do to the system. It is over when inflict returns.
type fault struct {
	name string
	harm Harm
	// shared faults hit all replicas, and not only the victim.
	shared bool
	// prepare, if set, comes before the fault's start, and so excuses nothing.
	prepare func(r *run)
	inflict func(r *run, victim *replica)
}

var (
	restart = fault{name: "graceful restart", harm: Harmless, inflict: func(r *run, victim *replica) {
		r.fleet.stop(victim, syscall.SIGTERM)
		r.fleet.start()
	}}
	add = fault{name: "replica added", harm: Harmless, shared: true, inflict: func(r *run, _ *replica) { r.fleet.start() }}
	// A deck that has remove has add as often, so the fleet keeps its size.
	remove = fault{name: "replica removed", harm: Harmless, inflict: func(r *run, victim *replica) { r.fleet.stop(victim, syscall.SIGTERM) }}

	kill = fault{name: "kill -9", harm: Fatal, inflict: func(r *run, victim *replica) {
		r.fleet.stop(victim, syscall.SIGKILL)
		r.fleet.start()
	}}
	shortFreeze = fault{name: "short freeze", harm: Disruptive, inflict: func(r *run, victim *replica) { r.freeze(victim, r.brief()) }}
	longFreeze  = fault{name: "long freeze", harm: Disruptive, inflict: func(r *run, victim *replica) { r.freeze(victim, r.pastSession()) }}

	postgresCrash = fault{name: "Postgres crash", harm: Disruptive, shared: true, inflict: func(r *run, _ *replica) {
		require.NoError(r.t, r.postgres.Crash())
		require.NoError(r.t, r.postgres.Restart(r.t.Context()))
	}}
	postgresCut = fault{name: "Postgres link cut", harm: Disruptive, inflict: func(r *run, victim *replica) { sever(victim.link, r.brief()) }}
	// The victim cannot record its steps, and is asked for a partition meanwhile.
	postgresCutInRebalance = fault{name: "Postgres link cut in a rebalance", harm: Disruptive, inflict: func(r *run, victim *replica) {
		victim.link.Refuse()
		defer victim.link.Resume()
		r.fleet.start()
		time.Sleep(r.pastSession())
		r.fleet.stop(slices.MaxFunc(r.fleet.replicas(), func(a, b *replica) int { return int(a.id - b.id) }), syscall.SIGTERM)
	}}

	kafkaCut      = fault{name: "Kafka links cut", harm: Disruptive, shared: true, inflict: func(r *run, _ *replica) { sever(r.kafkaLink, r.brief()) }}
	kafkaOutage   = fault{name: "Kafka unreachable", harm: Disruptive, shared: true, inflict: func(r *run, _ *replica) { sever(r.kafkaLink, r.pastSession()) }}
	brokerRestart = fault{name: "broker restart", harm: Disruptive, shared: true, inflict: func(r *run, _ *replica) {
		require.NoError(r.t, r.broker.Restart(r.t.Context()))
	}}
	brokerKill = fault{name: "broker kill -9", harm: Disruptive, shared: true, inflict: func(r *run, _ *replica) {
		require.NoError(r.t, r.broker.Kill())
		require.NoError(r.t, r.broker.Restart(r.t.Context()))
	}}

	// The outage is longer than the waits between all of a message's tries. To
	// engage, the brake needs a flow of new messages in each replica.
	targetOutage = fault{name: "target outage", harm: Harmless, shared: true, inflict: func(r *run, _ *replica) {
		r.awaitFullFlow()
		r.target.down.Store(true)
		time.Sleep((maxTries + 1) * retryDelay)
		r.target.down.Store(false)
	}}
)

// brief is a time well below the session timeout, and pastSession one above it.
func (r *run) brief() time.Duration       { return r.between(shortSession/20, shortSession/3) }
func (r *run) pastSession() time.Duration { return r.between(shortSession*4/3, shortSession*5/3) }

func (r *run) between(least, most time.Duration) time.Duration {
	return least + time.Duration(r.dice.Int64N(int64(most-least)))
}

func (r *run) freeze(victim *replica, length time.Duration) {
	require.NoError(r.t, victim.cmd.Process.Signal(syscall.SIGSTOP))
	time.Sleep(length)
	require.NoError(r.t, victim.cmd.Process.Signal(syscall.SIGCONT))
}

func sever(link *proxy.Proxy, length time.Duration) {
	link.Refuse()
	time.Sleep(length)
	link.Resume()
}

// inflictFaults deals the profile's faults in a seeded order, and then its deck
// again for as long as messages are still to be produced.
func (r *run) inflictFaults() {
	hand := slices.Concat(r.once, slices.Repeat(r.deck, r.rounds))
	r.dice.Shuffle(len(hand), func(i, j int) { hand[i], hand[j] = hand[j], hand[i] })
	r.awaitFullFlow()
	for _, f := range hand {
		r.strike(f)
	}
	for i := 0; r.load.count() < r.messages; i++ {
		r.strike(r.deck[i%len(r.deck)])
	}
}

// strike does not wait for the system to recover, only for a replica to be at work.
func (r *run) strike(f fault) {
	if len(r.fleet.replicas()) == 1 {
		r.fleet.start()
	}
	if f.prepare != nil {
		f.prepare(r)
	}
	time.Sleep(r.between(200*time.Millisecond, time.Second))
	pick, since := r.dice.Int(), Now()
	var busy []*replica
	testenv.Eventually(r.t, "a replica to call the target", func() bool {
		busy = r.busySince(since)
		return len(busy) > 0
	})
	victim := busy[pick%len(busy)]
	dealt := &Fault{Name: f.name, Harm: f.harm, Victim: victim.id, Start: Now()}
	r.current = dealt
	if f.shared {
		dealt.Victim = Everyone
	}
	f.inflict(r, victim)
	dealt.End = Now()
	r.faults = append(r.faults, *dealt)
	r.t.Logf("%s to %s  %s (process %d), %d produced", dealt.Start, dealt.End, f.name, dealt.Victim, r.load.count())
}

// dealt counts the faults of one kind so far.
func (r *run) dealt(kind fault) int {
	return len(slices.DeleteFunc(slices.Clone(r.faults), func(f Fault) bool { return f.Name != kind.name }))
}

func (r *run) busySince(since Instant) []*replica {
	return slices.DeleteFunc(r.fleet.replicas(), func(p *replica) bool { return !r.progress.calledSince(p.id, since) })
}

// awaitFullFlow waits until the group is the live replicas, and all are at work.
func (r *run) awaitFullFlow() {
	size := len(r.fleet.replicas())
	testenv.Eventually(r.t, "the group to settle", func() bool {
		groups, err := r.kafka.Admin.DescribeGroups(r.t.Context(), r.name)
		return err == nil && groups[r.name].State == "Stable" && len(groups[r.name].Members) == size
	})
	since := Now()
	testenv.Eventually(r.t, "all replicas to call the target", func() bool { return len(r.busySince(since)) == size })
}

// longestStall is how long a lost node or a silent connection may hold up a partition or a replica.
const longestStall = time.Minute

// awaitRecovery waits until the group has committed what is produced in the next
// second, and all replicas are at work.
func (r *run) awaitRecovery() {
	began := time.Now()
	time.Sleep(time.Second)
	var ends kadm.ListedOffsets
	testenv.Eventually(r.t, "the leaders to give their end offsets", func() bool {
		var err error
		ends, err = r.kafka.Admin.ListEndOffsets(r.t.Context(), r.topic())
		return err == nil && ends.Error() == nil
	})
	testenv.Eventually(r.t, "all partitions to move on", func() bool {
		committed, err := r.kafka.Admin.FetchOffsets(r.t.Context(), r.name)
		movedOn := err == nil
		for partition, end := range ends[r.topic()] {
			movedOn = movedOn && committed[r.topic()][partition].At >= end.Offset
		}
		return movedOn
	})
	r.awaitFullFlow()
	assert.Less(r.t, time.Since(began), longestStall, "the stall after %s", r.current.Name)
}
