package engine

import (
	"errors"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/waybill-go/waybill/internal/runtime/delivery"
	"github.com/waybill-go/waybill/journal"
	"github.com/waybill-go/waybill/journal/model"
	"github.com/waybill-go/waybill/journal/writer"
)

// metrics has no label that holds an id, a key or other message data.
type metrics struct {
	outcomes                                  map[delivery.Kind]*counter
	retries, lost, fetchErrors, droppedEvents prometheus.Counter
	rollbacks, filtered, batchSplits          prometheus.Counter
	handlerSeconds, batchItems                prometheus.Observer
	journalSeconds                            *prometheus.HistogramVec
	journalErrors                             *prometheus.CounterVec

	waiting                                         *prometheus.GaugeVec
	heldKeys, oldestWaiting, overdue, retentionUsed prometheus.Gauge
}

// counter is one that the engine can read too.
type counter struct{ atomic.Int64 }

func (c *counter) Inc() { c.Add(1) }

// These are the ends of a message that say whether the integration works.
var (
	failedKinds    = []delivery.Kind{delivery.DeadLettered, delivery.Unsupported, delivery.Gone}
	succeededKinds = []delivery.Kind{delivery.Completed, delivery.Discarded, delivery.HandedOff}
)

// countOutcomes returns how many messages have failed, and how many have failed or succeeded.
func (m *metrics) countOutcomes() (failed, all int64) {
	for _, kind := range failedKinds {
		failed += m.outcomes[kind].Load()
	}
	all = failed
	for _, kind := range succeededKinds {
		all += m.outcomes[kind].Load()
	}
	return failed, all
}

// latencyBuckets reach from half a millisecond to beyond the default timeout.
var latencyBuckets = prometheus.ExponentialBuckets(0.0005, 2.5, 16)

func newMetrics(e *Engine, registry prometheus.Registerer) (*metrics, error) {
	var failures []error
	register := func(c prometheus.Collector) { failures = append(failures, registry.Register(c)) }
	counters := func(name, help string, labels ...string) *prometheus.CounterVec {
		c := prometheus.NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, labels)
		register(c)
		return c
	}
	gauges := func(name, help string, labels ...string) *prometheus.GaugeVec {
		g := prometheus.NewGaugeVec(prometheus.GaugeOpts{Name: name, Help: help}, labels)
		register(g)
		return g
	}
	histograms := func(name, help string, labels ...string) *prometheus.HistogramVec {
		h := prometheus.NewHistogramVec(prometheus.HistogramOpts{Name: name, Help: help, Buckets: latencyBuckets}, labels)
		register(h)
		return h
	}
	batchItems := prometheus.NewHistogram(prometheus.HistogramOpts{
		Name: "waybill_batch_items", Help: "Messages in one call of a batch handler.", Buckets: prometheus.ExponentialBuckets(1, 4, 7),
	})
	register(batchItems)
	m := &metrics{
		batchItems:  batchItems,
		batchSplits: counters("waybill_batch_splits_total", "Batches that failed as a whole, and were halved.").WithLabelValues(),

		outcomes:      map[delivery.Kind]*counter{},
		retries:       counters("waybill_retries_total", "Handler calls that failed and will be made again.").WithLabelValues(),
		lost:          counters("waybill_records_lost_total", "Records that retention removed before they were read.").WithLabelValues(),
		filtered:      counters("waybill_records_filtered_total", "Records that the filter passed over.").WithLabelValues(),
		rollbacks:     counters("waybill_store_rollbacks_total", "Partitions whose writes the journal was found to have lost.").WithLabelValues(),
		fetchErrors:   counters("waybill_fetch_errors_total", "Errors from the Kafka consumer.").WithLabelValues(),
		droppedEvents: counters("waybill_observer_events_dropped_total", "Events that observers were too slow for.").WithLabelValues(),

		handlerSeconds: histograms("waybill_handler_duration_seconds", "Time of one handler call.").WithLabelValues(),
		journalSeconds: histograms("waybill_journal_duration_seconds", "Time of one journal transaction.", "stage"),
		journalErrors:  counters("waybill_journal_errors_total", "Journal transactions that failed.", "class"),

		waiting:       gauges("waybill_waiting_messages", "Messages parked in this replica's partitions.", "state"),
		heldKeys:      gauges("waybill_held_keys", "Keys that have parked messages.").WithLabelValues(),
		oldestWaiting: gauges("waybill_oldest_waiting_seconds", "Time since the oldest parked message was parked.").WithLabelValues(),
		overdue:       gauges("waybill_overdue_handoffs", "Handoffs past their deadline.").WithLabelValues(),
		retentionUsed: gauges("waybill_waiting_retention_used_ratio",
			"Share of the topic's retention that the oldest record waiting by position has used.").WithLabelValues(),
	}
	for _, kind := range []delivery.Kind{
		delivery.Completed, delivery.Discarded, delivery.DeadLettered, delivery.Unsupported, delivery.Duplicate,
		delivery.Superseded, delivery.Overtaken, delivery.Gone, delivery.Queued, delivery.Retry, delivery.HandedOff,
		delivery.Snoozed, delivery.Braked, delivery.Interrupted,
	} {
		count := &counter{}
		m.outcomes[kind] = count
		register(prometheus.NewCounterFunc(prometheus.CounterOpts{
			Name: "waybill_messages_total", Help: "Journalled outcomes. Queued, retry, braked, snoozed, interrupted and handed_off are parked.",
			ConstLabels: prometheus.Labels{"outcome": string(kind)},
		}, func() float64 { return float64(count.Load()) }))
	}
	for _, class := range []journal.Class{journal.ClassReadOnly, journal.ClassPrivilege, journal.ClassSchema, journal.ClassUnavailable} {
		m.journalErrors.WithLabelValues(string(class))
	}
	m.setBacklog(writer.Backlog{}, 0)
	register(statusCollector{e})
	return m, errors.Join(failures...)
}

func (m *metrics) setBacklog(b writer.Backlog, retentionUsed float64) {
	for _, state := range []model.WaitState{model.WaitQueued, model.WaitRetrying, model.WaitSnoozed, model.WaitFailed, model.WaitHandoff} {
		m.waiting.WithLabelValues(string(state)).Set(float64(b.Messages[state]))
	}
	m.heldKeys.Set(float64(b.HeldKeys))
	m.oldestWaiting.Set(b.Oldest.Seconds())
	m.overdue.Set(float64(b.OverdueHandoffs))
	m.retentionUsed.Set(retentionUsed)
}

// statusCollector reads the engine's state at each scrape.
type statusCollector struct{ engine *Engine }

var (
	lagDesc = prometheus.NewDesc("waybill_consumer_lag", "Offsets from the oldest unfinished record to the partition's end.",
		[]string{"topic", "partition"}, nil)
	inFlightDesc = prometheus.NewDesc("waybill_handlers_in_flight", "Handlers that are running.", nil, nil)
	stuckDesc    = prometheus.NewDesc("waybill_handlers_stuck", "Handlers that are running past their timeout.", nil, nil)
	oldestDesc   = prometheus.NewDesc("waybill_oldest_unfinished_seconds", "Time since the oldest record in memory was read.", nil, nil)
	bufferDesc   = prometheus.NewDesc("waybill_buffer_used_ratio", "Share of the memory budget in use.", nil, nil)
)

func (statusCollector) Describe(out chan<- *prometheus.Desc) {
	for _, desc := range []*prometheus.Desc{lagDesc, inFlightDesc, stuckDesc, oldestDesc, bufferDesc} {
		out <- desc
	}
}

func (c statusCollector) Collect(out chan<- prometheus.Metric) {
	gauge := func(desc *prometheus.Desc, value float64, labels ...string) {
		out <- prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, value, labels...)
	}
	e := c.engine
	var oldest time.Duration
	for _, p := range e.partitions() {
		gauge(lagDesc, float64(p.lag().Lag), p.name.topic, strconv.Itoa(int(p.name.number)))
		if m := p.tasks.oldestMessage(); m != nil {
			oldest = max(oldest, time.Since(m.arrived))
		}
	}
	gauge(inFlightDesc, float64(e.countRunning()))
	gauge(stuckDesc, float64(len(e.stuckHandlers())))
	gauge(oldestDesc, oldest.Seconds())
	gauge(bufferDesc, float64(e.buffer.Used())/float64(e.buffer.Budget()))
}
