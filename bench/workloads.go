package main

import (
	"context"
	"math"
	"slices"
	"time"
)

const (
	stepConcurrency = 256
	// stepTime is the least that one message of a key takes: the step's 10 ms,
	// and the round trip that records it.
	stepTime = 11 * time.Millisecond
)

var (
	smallBacklog  = shape{records: 150_000, bytes: 1 << 10, key: uniformKeys, keep: true}
	largeBacklog  = shape{records: 10_000, bytes: 64 << 10, key: uniformKeys, keep: true}
	zipfBacklog   = shape{records: 2_000, bytes: 1 << 10, key: zipfKeys}
	oneKeyBacklog = shape{records: 100_000, bytes: 1 << 10, key: oneKey}

	// Parallel Consumer's batch mode runs where sharing a write decides the rate.
	allPeers  = []string{sequential, pc, pcBatch, spring}
	mainPeers = []string{sequential, pc, spring}
)

var workloads = []section{
	{"A", "No-op handler", func(ctx context.Context, r *rig, row *row) error {
		err := r.contest(ctx, smallBacklog, load{}, allPeers, ceiling)
		row.beats(allPeers, 1)
		row.atLeast("Waybill / Parallel Consumer", row.median(waybill)/row.median(pc), 4)
		row.atLeast("Waybill / sequential", row.median(waybill)/row.median(sequential), 10)
		row.atLeast("Waybill / ceiling", row.median(waybill)/row.median(ceiling), 0.6)
		row.atMost("Waybill's peak MB", row.peakMB(waybill), 150)
		return err
	}},
	{"B", "A 10 ms step", func(ctx context.Context, r *rig, row *row) error {
		err := r.contest(ctx, smallBacklog, stepLoad("step"), allPeers)
		row.beats(allPeers, 4)
		return err
	}},
	{"B12", "B with 12 connections", func(ctx context.Context, r *rig, row *row) error {
		l := stepLoad("step")
		l.connections = 12
		err := r.contest(ctx, smallBacklog, l, allPeers)
		row.beats(allPeers, 4)
		return err
	}},
	{"C", "B with 1% failing twice", func(ctx context.Context, r *rig, row *row) error {
		l := stepLoad("flaky")
		l.ramp = 2500 * time.Millisecond // the first retries have to end
		err := r.contest(ctx, smallBacklog, l, allPeers)
		row.beats(allPeers, 4)
		row.atLeast("Waybill / its own B", row.median(waybill)/r.results.row("B").median(waybill), 0.9)
		return err
	}},
	{"D", "A with 64 KiB payloads", func(ctx context.Context, r *rig, row *row) error {
		err := r.contest(ctx, largeBacklog, load{}, mainPeers, ceiling)
		row.beats(mainPeers, 1)
		row.atLeast("Waybill / ceiling", row.median(waybill)/row.median(ceiling), 0.8)
		row.atMost("Waybill's peak MB", row.peakMB(waybill), 300)
		return err
	}},
	{"E", "B with Zipf keys", func(ctx context.Context, r *rig, row *row) error {
		t, err := r.backlog(ctx, zipfBacklog)
		if err != nil {
			return err
		}
		// The cold keys race ahead, so only the whole drain shows the hottest key's cost.
		l := stepLoad("step")
		l.ramp = noRamp
		l.window = 2 * r.window
		err = r.contest(ctx, zipfBacklog, l, mainPeers)
		allowed := float64(len(t.records)) / (float64(len(t.hottest())) * stepTime.Seconds())
		row.beats(mainPeers, 1)
		row.atLeast("Waybill / what the hottest key allows", row.median(waybill)/allowed, 0.8)
		return err
	}},
	{"F", "Latency at 1,000/s", func(ctx context.Context, r *rig, row *row) error {
		var entries []entry
		for _, name := range r.selected(slices.Concat([]string{waybill}, mainPeers)) {
			entries = append(entries, entry{name, "ms p99", func(ctx context.Context) (sample, error) { return r.latency(ctx, name) }})
		}
		r.race(ctx, entries...)
		best := math.Inf(1)
		for _, peer := range mainPeers {
			best = min(best, row.median(peer))
		}
		row.atMost("Waybill / best peer", row.median(waybill)/best, 1)
		return nil
	}},
	{"G1", "A with capture off", func(ctx context.Context, r *rig, row *row) error {
		err := r.contest(ctx, smallBacklog, load{captureOff: true}, nil)
		row.atLeast("Waybill / its own A", row.median(waybill)/r.results.row("A").median(waybill), 1)
		return err
	}},
	{"G2", "A with one key", func(ctx context.Context, r *rig, row *row) error {
		err := r.contest(ctx, oneKeyBacklog, load{}, []string{sequential})
		row.atLeast("Waybill / sequential", row.median(waybill)/row.median(sequential), 10)
		return err
	}},
}

func stepLoad(handler string) load {
	return load{handler: handler, concurrency: stepConcurrency, distant: true}
}

// contest races Waybill and its rivals on a backlog.
func (r *rig) contest(ctx context.Context, backlog shape, l load, peers []string, others ...string) (err error) {
	l.topic, err = r.backlog(ctx, backlog)
	if err != nil {
		return err
	}
	var entries []entry
	for _, name := range r.selected(slices.Concat([]string{waybill}, peers, others)) {
		entries = append(entries, r.timed(name, name, l))
	}
	r.race(ctx, entries...)
	return nil
}

// beats sets the target of so many times the best peer's rate. It counts as
// measured only if every one of the peers was.
func (r *row) beats(peers []string, times float64) {
	var best float64
	for _, peer := range peers {
		best = max(best, r.median(peer))
	}
	r.atLeast("Waybill / best peer", r.median(waybill)/best, times)
}
