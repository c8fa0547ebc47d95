package health

import (
	"github.com/prometheus/client_golang/prometheus"

	"github.com/waybill-go/waybill/api"
)

var (
	reasonDesc = prometheus.NewDesc("waybill_reason", "1 while the reason holds on this replica.", []string{"reason"}, nil)
	brakeDesc  = prometheus.NewDesc("waybill_brake_engaged", "1 while the brake is engaged.", nil, nil)
	pausedDesc = prometheus.NewDesc("waybill_paused", "1 while the integration is paused.", nil, nil)
)

// Describe makes the Monitor a [prometheus.Collector].
func (*Monitor) Describe(out chan<- *prometheus.Desc) {
	out <- reasonDesc
	out <- brakeDesc
	out <- pausedDesc
}

// Collect gives a series for each reason that a replica can have, so that none appears late.
func (m *Monitor) Collect(out chan<- prometheus.Metric) {
	reasons := m.Reasons()
	gauge := func(desc *prometheus.Desc, code api.ReasonCode, labels ...string) {
		var value float64
		if Has(reasons, code) {
			value = 1
		}
		out <- prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, value, labels...)
	}
	for _, kind := range Kinds {
		if kind.Rule.Alert != "" {
			gauge(reasonDesc, kind.Code, string(kind.Code))
		}
	}
	gauge(brakeDesc, api.ReasonBraked)
	gauge(pausedDesc, api.ReasonPaused)
}
