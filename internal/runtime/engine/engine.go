package engine

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/twmb/franz-go/pkg/kgo"
	"golang.org/x/time/rate"

	"github.com/waybill-go/waybill/internal/backoff"
	"github.com/waybill-go/waybill/internal/kafka/broker"
	"github.com/waybill-go/waybill/internal/runtime/alert"
	"github.com/waybill-go/waybill/internal/runtime/delivery"
	"github.com/waybill-go/waybill/internal/runtime/schedule"
	"github.com/waybill-go/waybill/journal"
	"github.com/waybill-go/waybill/journal/writer"
)

// Ordering says which records run one after another.
type Ordering string

// The values of WAYBILL_ORDERING.
const (
	ByKey       Ordering = "key"
	ByPartition Ordering = "partition"
	Unordered   Ordering = "none"
)

// Config is complete: the adapter has filled in every default.
type Config struct {
	Plan *delivery.Plan
	// DB has passed its check.
	DB      *journal.DB
	Journal writer.Config
	Broker  *broker.Client
	// Connection holds the options for reaching Kafka.
	Connection             []kgo.Opt
	Topic, DLQTopic, Group string

	Ordering    Ordering
	Concurrency int
	// RateLimit is handler calls a second, or 0 for no limit.
	RateLimit                  float64
	BufferBytes, BufferRecords int64
	// ParkAfter is the shortest wait that is parked in Postgres.
	ParkAfter time.Duration
	// BrakePatience is how long the brake spares tries, or 0 for no brake.
	BrakePatience                time.Duration
	SessionTimeout, DrainTimeout time.Duration

	// Admitted is told of each batch of consumed records (OBS-2).
	Admitted func(records int)
	// Alert is told of dead letters, of failures that hold their key, and of a store that went back.
	// It may be nil, and must not block.
	Alert func(kind alert.Kind, messageID, reason string)
}

// Engine runs one integration.
type Engine struct {
	Config
	log     *slog.Logger
	metrics *metrics
	writer  *writer.Writer

	scheduler  *schedule.Scheduler[laneKey, *job]
	ranks      atomic.Uint64
	identities identities
	unwritten  unwritten
	buffer     *buffer
	brake      *brake
	limiter    *rate.Limiter
	paused     atomic.Bool
	// running holds the job that each worker's handler is on.
	running []atomic.Pointer[job]
	// deadLetterSlots bounds the goroutines that wait for the DLQ.
	deadLetterSlots chan struct{}
	// background owns the goroutines of jobs that have given up their slot.
	background crew

	session                            atomic.Pointer[session]
	kafkaOutage, dlqOutage, readOutage outage
	// These space the log lines on things that can happen very often.
	retryLog, collisionLog, stallLog, retentionLog, overdueLog rate.Sometimes
}

const maxPendingDeadLetters = 1024

// New makes an Engine and registers its metrics. Run must follow.
func New(config Config, registry prometheus.Registerer) (*Engine, error) {
	e := &Engine{
		Config:          config,
		log:             config.Plan.Logger,
		scheduler:       schedule.New[laneKey, *job](),
		buffer:          newBuffer(config.BufferBytes, config.BufferRecords),
		running:         make([]atomic.Pointer[job], config.Concurrency),
		deadLetterSlots: make(chan struct{}, maxPendingDeadLetters),

		retryLog:     rate.Sometimes{First: 100, Interval: time.Second},
		collisionLog: rate.Sometimes{Interval: time.Minute},
		stallLog:     rate.Sometimes{Interval: 3 * repeatInterval},
		retentionLog: rate.Sometimes{Interval: time.Minute},
		overdueLog:   rate.Sometimes{Interval: time.Minute},
	}
	e.brake = newBrake(config.BrakePatience, e.scheduler, e.log)
	if config.RateLimit > 0 {
		// A burst of a hundredth of a second makes up for coarse timers.
		e.limiter = rate.NewLimiter(rate.Limit(config.RateLimit), max(1, int(config.RateLimit/100)))
	}
	e.kafkaOutage.init(e.log, "Kafka is not usable; retrying")
	e.dlqOutage.init(e.log, "the DLQ does not take a dead letter; its key waits while we retry")
	e.readOutage.init(e.log, "the journal does not answer; retrying")
	config.Journal.Observe = e.observeStore()
	e.writer = writer.New(config.DB, config.Journal)
	var err error
	if e.metrics, err = newMetrics(e, registry); err != nil {
		e.writer.Close()
		return nil, fmt.Errorf("register metrics: %w", err)
	}
	return e, nil
}

// Run consumes until ctx ends, then drains and commits. It rides out every
// outage, and fails only when the settings do not fit the store.
func (e *Engine) Run(ctx context.Context) error {
	defer e.detachObservers()()
	for worker := range e.running {
		go e.work(worker) // not awaited: a handler may ignore its context for good
	}
	defer e.background.disband()
	defer e.writer.Close()
	defer e.scheduler.Close()
	defer e.brake.stop()
	for {
		err := e.runSession(ctx)
		if _, fatal := errors.AsType[*journal.MismatchError](err); fatal {
			return err
		}
		if ctx.Err() != nil {
			return nil
		}
		e.log.Warn("joining the consumer group anew", "reason", err)
		if errors.Is(err, writer.ErrMigrated) {
			// A migration that is under way fails the check until it has ended.
			_ = e.readOutage.until(ctx, callTimeout, func(ctx context.Context) error {
				_, err := e.DB.Check(ctx, e.Journal.Needs)
				return err
			})
		}
		_ = backoff.Sleep(ctx, rejoinPause) // the next session sees an ended ctx
	}
}

const rejoinPause = 250 * time.Millisecond

// Leads reports whether this replica owns partition 0. Duties that need only
// one replica fall to it.
func (e *Engine) Leads() bool {
	s := e.session.Load()
	return s != nil && s.partition(0) != nil
}

// Nudge has the engine look for an operator's change now, not at its next round.
func (e *Engine) Nudge() {
	if s := e.session.Load(); s != nil {
		s.lookAtAgenda.send()
	}
}

// every calls do at once and then at each interval or nudge, until ctx ends.
func every(ctx context.Context, interval time.Duration, nudge signal, do func()) {
	ticker := time.NewTicker(interval)
	defer ticker.Stop()
	for ctx.Err() == nil {
		do()
		select {
		case <-ctx.Done():
		case <-ticker.C:
		case <-nudge:
		}
	}
}

// signal wakes one goroutine. Signals that come before it looks count as one.
type signal chan struct{}

func newSignal() signal { return make(signal, 1) }

func (s signal) send() {
	select {
	case s <- struct{}{}:
	default:
	}
}
