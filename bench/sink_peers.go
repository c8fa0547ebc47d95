package main

import (
	"context"
	"errors"
	"os/exec"
	"path/filepath"
	"strconv"
	"time"

	"github.com/waybill-go/waybill/bench/sink"
)

// dbosDir is a Go module of its own.
const dbosDir = "bench/dbos"

func (r *rig) startSinkLoop(_ context.Context, l load) (*running, error) {
	return r.startSinkPeer(sinkLoop, "sinkloop", l, "-partitions", strconv.Itoa(partitions))
}

func (r *rig) startDBOS(_ context.Context, l load) (*running, error) {
	return r.startSinkPeer(dbos, "dbos", l, "-upsert", sink.UpsertOne)
}

// startSinkPeer starts a new process, which inherits no settings.
func (r *rig) startSinkPeer(name, program string, l load, arguments ...string) (*running, error) {
	cmd := exec.Command(filepath.Join(outDir, program), "-broker", r.kafka.Addr(), "-topic", l.topic.name, "-pool", strconv.Itoa(l.sinkPool))
	cmd.Args = append(cmd.Args, arguments...)
	cmd.Env = []string{"SINK_DATABASE_URL=" + l.sinkURL}
	return r.startProcess(name, cmd)
}

// timeAtTarget times a contestant that has no journal by the target's count of writes. It
// counts only when the window opens and closes, since that takes time from the contestant.
func (r *rig) timeAtTarget(ctx context.Context, target *sinkTarget, name string, l load) (s sample, err error) {
	records := len(l.topic.records)
	err = r.with(ctx, name, &l, func(c *running) error {
		m := r.meter(c, l.store)
		start := m.read()
		empty := progress{at: start.at}
		err := await(ctx, "the first row", func() (bool, error) {
			p, err := target.progress(ctx, records)
			if p.writes == 0 {
				empty = p
			}
			return p.writes > 0, errors.Join(err, alive(c.pid))
		})
		if err != nil {
			return err
		}
		after := func(wait time.Duration) (progress, reading, error) {
			if err := sleep(ctx, wait); err != nil {
				return progress{}, reading{}, err
			}
			p, err := target.progress(ctx, records)
			return p, m.read(), err
		}
		opened, from, openErr := after(l.ramp)
		if opened.writes == records { // a backlog this short is timed whole
			opened = empty
			from = start
		}
		closed, to, closeErr := after(l.window)
		if err := errors.Join(openErr, closeErr, m.err); err != nil {
			return err
		}
		if !closed.at.After(from.at) {
			return errors.New("the backlog ended as the window opened: change -scale")
		}
		to.at = closed.at // nothing ran after the backlog's end
		writes := closed.writes - opened.writes
		s = interval{from, to}.sample(float64(writes)/closed.at.Sub(opened.at).Seconds(), writes)
		return nil
	})
	return s, err
}
