// Package scrape serves Prometheus metrics that are read at each request.
package scrape

import (
	"net/http"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"
)

// Handler serves what collect sends, further collectors, and the process's own.
func Handler(collect func(Scrape), more ...prometheus.Collector) http.Handler {
	registry := prometheus.NewRegistry()
	registry.MustRegister(append(more, collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}), collector(collect))...)
	// A gzip writer takes about 1 MB, to save a few kB.
	return promhttp.HandlerFor(registry, promhttp.HandlerOpts{DisableCompression: true})
}

type collector func(Scrape)

// Describe declares nothing, since series come and go.
func (collector) Describe(chan<- *prometheus.Desc) {}

func (c collector) Collect(out chan<- prometheus.Metric) { c(out) }

// Scrape takes the series of one request.
type Scrape chan<- prometheus.Metric

// The kinds of series.
const Gauge, Counter = prometheus.GaugeValue, prometheus.CounterValue

// Family returns a function that sends one series of a name.
func (s Scrape) Family(kind prometheus.ValueType, name, help string, labels ...string) func(value float64, labelValues ...string) {
	desc := prometheus.NewDesc(name, help, labels, nil)
	return func(value float64, labelValues ...string) {
		s <- prometheus.MustNewConstMetric(desc, kind, value, labelValues...)
	}
}

// Gauge sends one without labels.
func (s Scrape) Gauge(name, help string, value float64) { s.Family(Gauge, name, help)(value) }

// Counter sends one without labels.
func (s Scrape) Counter(name, help string, value int64) {
	s.Family(Counter, name, help)(float64(value))
}

// Labelled sends a series for each value of a label.
func Labelled[V float64 | uint64 | int64](s Scrape, kind prometheus.ValueType, name, help, label string, values map[string]V) {
	send := s.Family(kind, name, help, label)
	for labelValue, value := range values {
		send(float64(value), labelValue)
	}
}

// Bit is 1 or 0.
func Bit(set bool) float64 {
	if set {
		return 1
	}
	return 0
}
