package engine

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"golang.org/x/time/rate"

	"github.com/waybill-go/waybill/internal/backoff"
	"github.com/waybill-go/waybill/internal/kafka/broker"
	"github.com/waybill-go/waybill/internal/kafka/inputs"
	"github.com/waybill-go/waybill/internal/kafka/kafkaconn"
	"github.com/waybill-go/waybill/internal/runtime/brake"
	"github.com/waybill-go/waybill/internal/runtime/buffer"
	"github.com/waybill-go/waybill/internal/runtime/delivery"
	"github.com/waybill-go/waybill/internal/runtime/health"
	"github.com/waybill-go/waybill/internal/runtime/ratelimit"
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
	// Connection is how to reach Kafka.
	Connection      kafkaconn.Connection
	Inputs          inputs.Set
	Start           Start
	DLQTopic, Group string

	Ordering    Ordering
	Concurrency int
	// RateLimit is the whole integration's handler calls a second, or 0 for no limit.
	RateLimit                  float64
	BufferBytes, BufferRecords int64
	// ParkAfter is the shortest wait that is parked in Postgres.
	ParkAfter time.Duration
	// BrakePatience is how long the brake spares tries, or 0 for no brake.
	BrakePatience                time.Duration
	SessionTimeout, DrainTimeout time.Duration

	// Admitted is told of each batch of consumed records (OBS-2).
	Admitted func(records int)
	// Note is told of the events that are reasons, such as a dead letter. It must not block.
	Note func(health.Event)
}

// Engine runs one integration.
type Engine struct {
	lateAdmissions chan struct{} // see admitLate

	config  Config
	log     *slog.Logger
	metrics *metrics
	writer  *writer.Writer
	// failures follows the counts of outcomes.
	failures health.FailureWindow

	scheduler *schedule.Scheduler[laneKey, task]
	// ranks numbers the tasks, so that the scheduler can start the oldest first.
	ranks      atomic.Uint64
	identities identities
	unwritten  unwrittenOutcomes
	buffer     *buffer.Buffer
	brake      *brake.Brake
	limiter    *ratelimit.Limiter // nil without a rate limit
	paused     atomic.Bool
	workers    []worker
	// background owns the goroutines of tasks that have left their worker.
	background goroutineGroup

	session                 atomic.Pointer[session]
	kafkaOutage, readOutage outage
	dlqOutage               dlqOutage
	// These space the log lines on things that can happen very often.
	retryLog, collisionLog, stallLog rate.Sometimes
}

const rejoinPause = 250 * time.Millisecond

// New makes an Engine and registers its metrics. Run must follow.
func New(config Config, registry prometheus.Registerer) (*Engine, error) {
	e := &Engine{
		lateAdmissions: make(chan struct{}, maxLateAdmissions),

		config:    config,
		log:       config.Plan.Logger,
		scheduler: schedule.New[laneKey, task](),
		buffer:    buffer.New(config.BufferBytes, config.BufferRecords),
		workers:   make([]worker, config.Concurrency),

		retryLog:     rate.Sometimes{First: 100, Interval: time.Second},
		collisionLog: rate.Sometimes{Interval: time.Minute},
		stallLog:     rate.Sometimes{Interval: 3 * repeatInterval},
	}
	e.brake = brake.New(config.BrakePatience, e.log)
	e.limiter = e.newLimiter()
	e.kafkaOutage.init(e.log, "Kafka is not usable; retrying")
	e.dlqOutage.init(e.log)
	e.readOutage.init(e.log, "the journal does not answer; retrying")
	config.Journal.Observe = e.observeStore()
	e.writer = writer.New(config.DB, config.Journal)
	var err error
	e.metrics, err = newMetrics(e, registry)
	if err != nil {
		e.writer.Close()
		return nil, fmt.Errorf("register metrics: %w", err)
	}
	return e, nil
}

// Run consumes until ctx ends, then drains and commits. It rides out every
// outage, and fails only when the settings do not fit the store.
func (e *Engine) Run(ctx context.Context) error {
	stopObservers := e.detachObservers()
	defer stopObservers()
	for i := range e.workers {
		go e.work(&e.workers[i]) // not awaited: a handler may ignore its context for good
	}
	defer e.background.closeAndWait()
	defer e.writer.Close()
	defer e.scheduler.Close()
	defer e.brake.Stop()
	_ = e.ensureStart(ctx) // the first session sees an ended ctx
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
			e.checkStoreAgain(ctx)
		}
		_ = backoff.Sleep(ctx, rejoinPause) // the next session sees an ended ctx
	}
}

// checkStoreAgain starts to use the tables that a migration has added. While the
// migration is still under way the check fails, and is repeated.
func (e *Engine) checkStoreAgain(ctx context.Context) {
	_ = e.readOutage.until(ctx, callTimeout, func(ctx context.Context) error { // it fails only when ctx ends
		_, err := e.config.DB.Check(ctx, e.config.Journal.Needs)
		return err
	})
}

// canPark reports whether the store has queues. It then also fences earlier owners, and
// knows which records beyond the commit are finished.
func (e *Engine) canPark() bool { return e.config.DB.Features().Parking }

// Leads reports whether this replica owns partition 0 of the first topic by name. Duties that
// need only one replica fall to it.
func (e *Engine) Leads() bool {
	s := e.session.Load()
	return s != nil && s.partition(topicPartition{s.inputs.Load().names()[0], 0}) != nil
}

// Nudge has the engine look for an operator's change now, not at its next round.
func (e *Engine) Nudge() {
	if s := e.session.Load(); s != nil {
		s.checkDue.send()
	}
}
