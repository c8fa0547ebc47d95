// Package engine moves records from the input topics to their outcomes.
//
// A record goes through these files, in this order:
//
//	poll.go      reads it from Kafka
//	admit.go     has the journal claim its id, and gives it a lane
//	dispatch.go  decides, at its turn, whether it runs, is parked or is passed over
//	run.go       calls the handler
//	settle.go    acts on the verdict, and submits the outcome to the journal
//	commit.go    commits its offset, once the outcome is durable
//
// A parked message comes back through due.go and queue.go, and goes on in dispatch.go. A
// resend that goes through the journal comes in through inbox.go, and goes on in admit.go.
// lookup.go is a detour before dispatch.go, for a record whose schema is not in memory, and
// dates.go keeps such a record older than those behind it.
// interrupt.go parks a message out of turn, so that an operator can skip it, and
// reasons.go says what is amiss.
//
// A message of a batch route takes the same way. batch.go adds more of them to its call before
// the handler runs, and settles each lane's share in order afterwards.
//
// What is read is decided elsewhere: start.go sets a new group's offsets, topic.go follows
// the topics, rebalance.go takes on and gives up partitions, and rollback.go moves an
// offset that the journal disagrees with.
//
// An [Engine] has one session at a time, which is one membership of the consumer group.
// A session has partitions, each of which is one period of owning a Kafka partition. A
// task is a piece of work in a partition: a message, or a fetch from a queue. The tasks
// of one key share a lane of the scheduler. Lanes outlive sessions and partitions, so
// a handler that will not stop still keeps its key.
//
// These invariants carry the guarantees:
//
//   - An offset is finished only once its outcome is durable.
//   - An outcome is submitted before its lane moves on, and the journal writes a
//     lane's outcomes in order.
//   - In a batch, a message that will run again defers the later ones of its lane. They
//     go back behind it, with no try used and no step recorded since. Those behind a dead
//     letter are settled only once that is durable.
//   - A message that ends without an outcome has halted its partition first, so no
//     later one of its key runs. One from a queue has stopped its page instead: it is
//     still in the queue, and so is all that follows it.
//   - What an operator can change about a message is read again at its turn.
//   - No handler, step or dead letter starts unless the group has lately confirmed our
//     membership.
//
// These locks can be held across I/O, and are taken in this order: session.revoking,
// session.polling, session.committing, inbox.reading. The others guard memory only.
// They come after those, in this order: session.reviewing and the lock that starts a
// drain, session.mu, partition.mu, and then one of the locks of a partition's parts. The
// scheduler's lock comes last, and is not taken under session.mu or any after it. The
// brake's lock is held only around the scheduler's.
package engine
