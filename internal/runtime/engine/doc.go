// Package engine moves records from the input topic to their outcomes:
//
//	poll or inbox -> admit -> lane -> handler and steps -> [DLQ] -> journal -> commit
//
// A session is one membership of the consumer group, and a partition one stretch
// of ownership within it. A job is a record, or a look at a held key's queue.
// Jobs of one key share a lane of the scheduler, and the lanes outlive both
// sessions and partitions, so a handler that will not stop still keeps its key.
//
// These invariants carry the guarantees:
//
//   - An offset is finished only once its outcome is durable.
//   - An outcome is submitted before its lane moves on, and the journal keeps a
//     partition's outcomes in order.
//   - A job that ends without an outcome has halted its partition first, so no
//     later job of its key runs.
//   - A lane's held flag changes only in the job that the lane is busy with.
//   - What an operator can change about a message is read again at its turn.
//   - No handler, step or dead letter starts unless the group has lately
//     confirmed our membership.
//
// Locks are taken in this order, and none is held across I/O but the first
// four: session.stopping, session.polling, session.committing,
// partition.takingResends, partition.placingLook, session.mu, partition.mu. The scheduler's lock is taken
// under neither of the last two.
package engine
