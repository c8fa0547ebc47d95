//go:build chaos

package chaos

import "time"

// These need a profile that has silences. Open connections stay silent for good, and new ones work.
var (
	postgresSilence = fault{name: "Postgres link silent", harm: Disruptive, inflict: func(r *run, victim *replica) {
		victim.link.Silence()
		r.awaitRecovery()
	}}
	kafkaSilence = fault{name: "Kafka links silent", harm: Disruptive, shared: true, inflict: func(r *run, _ *replica) {
		r.kafkaLink.Silence()
		r.awaitRecovery()
	}}
	// This is a firewall that has lost its state.
	bothSilent = fault{name: "Kafka and Postgres links silent", harm: Disruptive, shared: true, inflict: func(r *run, _ *replica) {
		r.kafkaLink.Silence()
		for _, replica := range r.fleet.replicas() {
			replica.link.Silence()
		}
		r.awaitRecovery()
	}}
	targetSilence = fault{name: "target links silent", harm: Harmless, shared: true, prepare: (*run).awaitFullFlow, inflict: func(r *run, _ *replica) {
		r.current.SilencesTarget = true
		for _, link := range r.target.links {
			link.Silence()
		}
		time.Sleep(2 * linkTimeout) // for the calls that begin just before the first timeout
	}}
)
