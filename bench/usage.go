package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/prometheus/procfs"
)

// cpu is processor time by who spent it: seconds in a reading, cores in a sample.
type cpu struct {
	Contestant float64 `json:"contestant"`
	Postgres   float64 `json:"postgres"`
	Kafka      float64 `json:"kafka"`
	// Harness includes the delaying proxy and the HTTP target.
	Harness float64 `json:"harness"`
}

type reading struct {
	at time.Time
	cpu
	peakMB float64
}

type interval struct{ from, to reading }

// sample attaches what was used for so many messages to a value.
func (i interval) sample(value float64, messages int) sample {
	from := i.from
	to := i.to
	seconds := i.to.at.Sub(i.from.at).Seconds()
	s := sample{Value: value, PeakMB: to.peakMB, Cores: cpu{
		Contestant: (to.Contestant - from.Contestant) / seconds,
		Postgres:   (to.Postgres - from.Postgres) / seconds,
		Kafka:      (to.Kafka - from.Kafka) / seconds,
		Harness:    (to.Harness - from.Harness) / seconds,
	}}
	if messages > 0 {
		s.CPUMicros = (to.Contestant - from.Contestant) * 1e6 / float64(messages)
	}
	return s
}

// meter reads the processes of a run from /proc. It keeps its errors for the end.
type meter struct {
	contestant, postgres, kafka int
	err                         error
}

func (r *rig) meter(c *running, s *store) *meter {
	return &meter{contestant: c.pid, postgres: s.pid, kafka: r.kafkaPID}
}

func (m *meter) read() reading {
	now := reading{at: time.Now()}
	for _, p := range processes() {
		switch {
		case p.PID == m.contestant:
			now.Contestant = p.CPUTime()
		case p.PID == os.Getpid():
			now.Harness = p.CPUTime()
		case p.PID == m.kafka:
			now.Kafka = p.CPUTime()
		case p.PID == m.postgres || p.PPID == m.postgres:
			// The time of a backend that has ended passes to its parent.
			p.UTime += uint(p.CUTime)
			p.STime += uint(p.CSTime)
			now.Postgres += p.CPUTime()
		}
	}
	if m.contestant != os.Getpid() { // the ceiling's memory is the harness's
		var err error
		now.peakMB, err = peakMB(m.contestant)
		m.err = errors.Join(m.err, err)
	}
	return now
}

// processes leaves out those that end while it reads.
func processes() (stats []procfs.ProcStat) {
	all, _ := procfs.AllProcs()
	for _, p := range all {
		if stat, err := p.Stat(); err == nil {
			stats = append(stats, stat)
		}
	}
	return stats
}

func peakMB(pid int) (float64, error) {
	p, err := procfs.NewProc(pid)
	if err != nil {
		return 0, err
	}
	status, err := p.NewStatus()
	return float64(status.VmHWM) / 1e6, err
}

// resetPeakMemory makes a child's peak start again from its present size.
func resetPeakMemory(pid int) error {
	return os.WriteFile(fmt.Sprintf("/proc/%d/clear_refs", pid), []byte("5"), 0)
}

func alive(pid int) error {
	if _, err := procfs.NewProc(pid); err != nil {
		return errors.New("the process has ended")
	}
	return nil
}

// childWithArgument finds a process that this one started.
func childWithArgument(argument string) (int, error) {
	for _, stat := range processes() {
		if p, err := procfs.NewProc(stat.PID); err == nil && stat.PPID == os.Getpid() {
			if arguments, _ := p.CmdLine(); slices.Contains(arguments, argument) {
				return p.PID, nil
			}
		}
	}
	return 0, fmt.Errorf("no child process runs %s; the benchmark needs Linux's /proc", argument)
}

func postmaster(ctx context.Context, pool *pgxpool.Pool) (int, error) {
	var backend int
	if err := pool.QueryRow(ctx, "SELECT pg_backend_pid()").Scan(&backend); err != nil {
		return 0, err
	}
	p, err := procfs.NewProc(backend)
	if err != nil {
		return 0, err
	}
	stat, err := p.Stat()
	return stat.PPID, err
}
