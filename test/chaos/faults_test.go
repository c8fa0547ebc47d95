//go:build chaos

package chaos

import (
	"slices"
	"syscall"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/waybill-go/waybill/internal/testkit/proxy"
	"github.com/waybill-go/waybill/internal/testkit/testenv"
)

// fault is a kind of thing to do to the system. It is over when inflict returns.
type fault struct {
	name string
	harm Harm
	// shared faults hit all replicas, and not only the victim.
	shared  bool
	inflict func(r *run, victim *replica)
}

var (
	restart = fault{"graceful restart", Harmless, false, func(r *run, victim *replica) {
		r.fleet.stop(victim, syscall.SIGTERM)
		r.fleet.start()
	}}
	add = fault{"replica added", Harmless, true, func(r *run, _ *replica) { r.fleet.start() }}
	// A deck that has remove has add as often, so the fleet keeps its size.
	remove = fault{"replica removed", Harmless, false, func(r *run, victim *replica) { r.fleet.stop(victim, syscall.SIGTERM) }}

	kill = fault{"kill -9", Fatal, false, func(r *run, victim *replica) {
		r.fleet.stop(victim, syscall.SIGKILL)
		r.fleet.start()
	}}
	shortFreeze = fault{"short freeze", Disruptive, false, func(r *run, victim *replica) { r.freeze(victim, r.brief()) }}
	longFreeze  = fault{"long freeze", Disruptive, false, func(r *run, victim *replica) { r.freeze(victim, r.pastSession()) }}

	postgresCrash = fault{"Postgres crash", Disruptive, true, func(r *run, _ *replica) {
		require.NoError(r.t, r.postgres.Crash())
		require.NoError(r.t, r.postgres.Restart(r.t.Context()))
	}}
	postgresCut = fault{"Postgres link cut", Disruptive, false, func(r *run, victim *replica) { sever(victim.link, r.brief()) }}
	// The victim cannot record its steps, and is asked for a partition meanwhile.
	postgresCutInRebalance = fault{"Postgres link cut in a rebalance", Disruptive, false, func(r *run, victim *replica) {
		victim.link.Refuse()
		defer victim.link.Resume()
		r.fleet.start()
		time.Sleep(r.pastSession())
		r.fleet.stop(slices.MaxFunc(r.fleet.replicas(), func(a, b *replica) int { return int(a.id - b.id) }), syscall.SIGTERM)
	}}

	kafkaCut      = fault{"Kafka links cut", Disruptive, true, func(r *run, _ *replica) { sever(r.kafkaLink, r.brief()) }}
	kafkaOutage   = fault{"Kafka unreachable", Disruptive, true, func(r *run, _ *replica) { sever(r.kafkaLink, r.pastSession()) }}
	brokerRestart = fault{"broker restart", Disruptive, true, func(r *run, _ *replica) {
		require.NoError(r.t, r.broker.Restart(r.t.Context()))
	}}
	brokerKill = fault{"broker kill -9", Disruptive, true, func(r *run, _ *replica) {
		require.NoError(r.t, r.broker.Kill())
		require.NoError(r.t, r.broker.Restart(r.t.Context()))
	}}

	// The outage is longer than the waits between all of a message's tries. To
	// engage, the brake needs a flow of new messages in each replica.
	targetOutage = fault{"target outage", Harmless, true, func(r *run, _ *replica) {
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
	time.Sleep(r.between(200*time.Millisecond, time.Second))
	pick, since := r.dice.Int(), Now()
	var busy []*replica
	testenv.Eventually(r.t, "a replica to call the target", func() bool {
		busy = r.busySince(since)
		return len(busy) > 0
	})
	victim := busy[pick%len(busy)]
	dealt := Fault{Name: f.name, Harm: f.harm, Victim: victim.id, Start: Now()}
	if f.shared {
		dealt.Victim = Everyone
	}
	f.inflict(r, victim)
	dealt.End = Now()
	r.faults = append(r.faults, dealt)
	r.t.Logf("%s to %s  %s (process %d), %d produced", dealt.Start, dealt.End, f.name, dealt.Victim, r.load.count())
}

// dealt counts the faults of one kind so far.
func (r *run) dealt(kind fault) int {
	return len(slices.DeleteFunc(slices.Clone(r.faults), func(f Fault) bool { return f.Name != kind.name }))
}

func (r *run) busySince(since Instant) []*replica {
	return slices.DeleteFunc(r.fleet.replicas(), func(p *replica) bool { return !r.target.calledSince(p.id, since) })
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
