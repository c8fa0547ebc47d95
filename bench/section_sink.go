package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"time"
)

func init() { register(section{"sink", "Exactly once into a table", measureSinks}) }

// The handlers in bench/contestant.
const (
	sinkBatch = "sink-batch"
	sinkStep  = "sink-step"
)

const sweepWindow = time.Second

var (
	sinkBacklog    = shape{records: 600_000, bytes: 1 << 10, key: uniformKeys}
	tenKeysBacklog = shape{records: 150_000, bytes: 1 << 10, key: tenKeys}
	keylessBacklog = shape{records: 150_000, bytes: 1 << 10, key: noKeys}

	// The pool sizes to try. The loop has one connection for each partition at most.
	batchPools  = []int{1, 2, 4, partitions}
	recordPools = []int{4, 8, 16, 32, 64}
)

// sinkLine is one line of the row.
type sinkLine struct {
	title, contestant, handler string
	backlog                    shape
	pools                      []int
	// pool is the size that the sweep chose.
	pool int
}

func (s *sinkLine) name() string { return fmt.Sprintf("%s (pool of %d)", s.title, s.pool) }

func measureSinks(ctx context.Context, r *rig, row *row) error {
	target, err := openSinkTarget(ctx, r.postgres)
	if err != nil {
		return err
	}
	defer target.pool.Close()
	batch := &sinkLine{title: "Waybill, batch", contestant: waybill, handler: sinkBatch, backlog: sinkBacklog, pools: batchPools}
	ten := &sinkLine{title: "Waybill, batch, 10 keys", contestant: waybill, handler: sinkBatch, backlog: tenKeysBacklog}
	keyless := &sinkLine{title: "Waybill, batch, no keys", contestant: waybill, handler: sinkBatch, backlog: keylessBacklog}
	step := &sinkLine{title: "Waybill, step", contestant: waybill, handler: sinkStep, backlog: sinkBacklog, pools: recordPools}
	byHand := &sinkLine{title: "Batch loop, no journal", contestant: sinkLoop, backlog: sinkBacklog, pools: batchPools}
	transact := &sinkLine{title: "DBOS Transact", contestant: dbos, backlog: sinkBacklog, pools: recordPools}

	var entries []entry
	for _, line := range []*sinkLine{batch, ten, keyless, step, byHand, transact} {
		if !r.contestants.selects(line.contestant) {
			continue
		}
		line.pool = batch.pool // for those that have no sweep
		if sweepErr := r.sweep(ctx, target, line); sweepErr != nil {
			err = errors.Join(err, fmt.Errorf("%s: %w", line.name(), sweepErr))
			continue
		}
		entries = append(entries, entry{line.name(), perSecond, func(ctx context.Context) (sample, error) {
			return r.sinkTrial(ctx, target, *line, r.window)
		}})
	}
	r.race(ctx, entries...)

	for _, line := range []*sinkLine{batch, ten, keyless} {
		row.atLeast(line.title+" / DBOS", row.median(line.name())/row.median(transact.name()), 10)
		row.atLeast(line.title+" / loop", row.median(line.name())/row.median(byHand.name()), 0.333)
	}
	row.atLeast(step.title+" / DBOS", row.median(step.name())/row.median(transact.name()), 4)
	return err
}

// sweep sets the line's pool to the size that is fastest in one short run.
func (r *rig) sweep(ctx context.Context, target *sinkTarget, line *sinkLine) error {
	var best float64
	for _, size := range line.pools {
		tried := *line
		tried.pool = size
		s, err := r.sinkTrial(ctx, target, tried, sweepWindow)
		if err != nil {
			line.pool = size
			return err
		}
		log.Printf("%s, sweep, %s: %s %s", r.row.ID, tried.name(), number(s.Value), perSecond)
		if s.Value >= best {
			best = s.Value
			line.pool = size
		}
	}
	return nil
}

// sinkTrial times one run, and accepts the time only if the target is right.
func (r *rig) sinkTrial(ctx context.Context, target *sinkTarget, line sinkLine, window time.Duration) (s sample, err error) {
	l := load{handler: line.handler, window: window, sinkPool: line.pool, sinkURL: target.url}
	l.topic, err = r.backlog(ctx, line.backlog)
	if err == nil {
		err = target.reset(ctx)
	}
	if err != nil {
		return sample{}, err
	}
	var journalled int
	if line.contestant == waybill {
		s, err = r.trial(ctx, waybill, l)
		if err == nil {
			err = r.store.pool.QueryRow(ctx, `SELECT count(*) FROM bip_message_log`).Scan(&journalled)
		}
	} else {
		s, err = r.timeAtTarget(ctx, target, line.contestant, l)
	}
	if err != nil {
		return sample{}, err
	}
	return s, target.verify(ctx, l.topic, journalled)
}
