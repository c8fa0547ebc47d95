package adapter

import (
	"errors"
	"log/slog"
	"slices"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/waybill-go/waybill/internal/config/setting"
	"github.com/waybill-go/waybill/internal/kafka/topicname"
)

const (
	signalAdmitted  = "record_admitted"
	signalPublished = "record_published"
)

var processStart = time.Now()

// traffic is the contract's traffic metrics (OBS-1, OBS-2).
type traffic struct {
	// counters has the signals that are selected and can be counted.
	counters map[string]prometheus.Counter
	topics   []string
}

func newTraffic(c *Config, registry prometheus.Registerer, log *slog.Logger) (*traffic, error) {
	events := prometheus.NewCounterVec(prometheus.CounterOpts{
		Name: "integration_traffic_events_total", Help: "Traffic events in this process.",
	}, []string{"signal"})
	supported := prometheus.NewGaugeVec(prometheus.GaugeOpts{
		Name: "integration_traffic_signal_supported", Help: "1 if the signal is selected and reliably counted.",
	}, []string{"signal"})
	started := prometheus.NewGauge(prometheus.GaugeOpts{
		Name: "integration_traffic_process_start_time_seconds", Help: "Start of this process in Unix seconds.",
	})
	started.Set(float64(processStart.Unix()))

	t := &traffic{counters: map[string]prometheus.Counter{}, topics: c.TrafficTopics}
	selected := selectedSignals(c, log)
	for _, signal := range []string{signalAdmitted, signalPublished} {
		counter, gauge := events.WithLabelValues(signal), supported.WithLabelValues(signal)
		if slices.Contains(selected, signal) {
			t.counters[signal] = counter
			gauge.Set(1)
		}
	}
	return t, errors.Join(registry.Register(events), registry.Register(supported), registry.Register(started))
}

// selectedSignals leaves out what invalid settings touch. They do not stop processing.
func selectedSignals(c *Config, log *slog.Logger) []string {
	if len(c.TrafficSignals) == 0 {
		return []string{signalAdmitted}
	}
	var selected []string
	for _, name := range c.TrafficSignals {
		signal, err := setting.Choose(name, signalAdmitted, signalPublished, "none")
		switch {
		case err != nil:
			log.Warn("BASIS_TRAFFIC_SIGNALS is invalid, so no traffic signal is supported", "error", "each name "+err.Error())
			return nil
		case signal == signalPublished && (len(c.TrafficTopics) == 0 ||
			slices.ContainsFunc(c.TrafficTopics, func(topic string) bool { return !topicname.Valid(topic) })):
			log.Warn("record_published is not supported: BASIS_TRAFFIC_INPUT_TOPICS must list exact topic names")
		default:
			selected = append(selected, signal)
		}
	}
	return selected
}

func (t *traffic) admitted(records int) {
	if counter := t.counters[signalAdmitted]; counter != nil {
		counter.Add(float64(records))
	}
}

func (t *traffic) published(topic string) {
	if counter := t.counters[signalPublished]; counter != nil && slices.Contains(t.topics, topic) {
		counter.Inc()
	}
}
