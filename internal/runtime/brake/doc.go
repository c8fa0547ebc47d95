// Package brake keeps a target that is down from draining the topic into the DLQ.
//
// It is a tree of circuit breakers. A circuit counts the messages that have failed
// since its last success, and engages when there are too many. Messages that are bound
// for an engaged circuit wait, except for probes, and a failed probe uses up no try.
// The first success releases the circuit.
//
//	all steps ── one target ── one tenant there, or else one step id
//	the handler's own code ─── one tenant, or else one event type
//
// A failure counts for its circuit and those to the left of it, and so does a success.
// A circuit exists only from its first failure, so a healthy integration takes no lock.
//
// The brake cannot see whether a run of failures is an outage or a run of bad messages.
// It goes by the kind of failure ([Blame]), and by what other messages did between two
// failures of the same one (suspect.go).
package brake
