package health

import (
	"net/http"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/streamgauge/streamgauge/reporter"
	"github.com/streamgauge/streamgauge/window"
)

// Metrics serves /metrics.
func (m *Monitor) Metrics() http.Handler {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}),
		m.closings.count, m.closings.delay, collector{m})
	// A gzip writer takes about 1 MB, to save a few kB.
	return promhttp.HandlerFor(registry, promhttp.HandlerOpts{DisableCompression: true})
}

// closings are recorded as they happen. All else is read at each scrape.
type closings struct {
	count *prometheus.CounterVec
	delay prometheus.Histogram
}

func newClosings() closings {
	c := closings{
		count: prometheus.NewCounterVec(prometheus.CounterOpts{
			Name: "streamgauge_windows_closed_total", Help: "Results made, by what closed the window.",
		}, []string{"by"}),
		delay: prometheus.NewHistogram(prometheus.HistogramOpts{
			Name: "streamgauge_closing_delay_seconds", Help: "How long after its deadline a window closed.",
			Buckets: []float64{0.1, 0.25, 0.5, 1, 2, 3, 5, 10, 30, 60, 300},
		}),
	}
	c.count.WithLabelValues(string(window.ByListener))
	c.count.WithLabelValues(string(window.ByDeadline))
	return c
}

// WindowClosed is the store's OnClose.
func (m *Monitor) WindowClosed(by window.Trigger, delay time.Duration) {
	m.closings.count.WithLabelValues(string(by)).Inc()
	m.closings.delay.Observe(delay.Seconds())
}

type collector struct{ *Monitor }

// Describe declares nothing, since some series come and go with Redis.
func (collector) Describe(chan<- *prometheus.Desc) {}

func (c collector) Collect(out chan<- prometheus.Metric) {
	o, s := c.observe(), scrape(out)
	labelled(s, gauge, "streamgauge_build_info", "The gateway's version.", "version", series{o.cfg.Version: 1})
	labelled(s, gauge, "streamgauge_link_up", "1 while the link is connected.", "link",
		series{"mqtt": bit(o.intake.Up), "redis": bit(o.redisDown() == nil), "nats": bit(o.uplink.Connected)})

	labelled(s, counter, "streamgauge_samples_total", "Samples taken, by outcome.", "outcome", map[string]uint64{
		"stored": o.intake.Stored, "duplicate": o.intake.Duplicate, "unmeasured": o.intake.Unmeasured, "rejected": o.intake.Rejected,
	})
	s.counter("streamgauge_samples_dropped_total", "Probed or polled samples that there was no room for while Redis took none.", int64(o.cameras.Dropped.Samples))
	measured := o.cameraCounts()
	labelled(s, gauge, "streamgauge_cameras", "Streams that this gateway probes or polls, by state.", "state",
		series{"measured": float64(measured.Measured), "unmeasured": float64(measured.Unmeasured)})
	servers := series{}
	for _, server := range o.cameras.Servers {
		servers[strings.ToLower(server.Server)] = bit(server.Problem == nil)
	}
	labelled(s, gauge, "streamgauge_media_server_up", "1 unless the latest poll failed.", "server", servers)
	labelled(s, counter, "streamgauge_rejects_total", "Samples, connections and subscriptions refused, by reason.", "reason", o.rejects.Counts)
	s.gauge("streamgauge_mqtt_connections", "Connected devices, or the one link to an external broker.", float64(o.intake.Connections))
	s.counter("streamgauge_mqtt_sessions_lost_total", "Times that the external broker had lost the gateway's session.", o.intake.SessionsLost)
	s.gauge("streamgauge_intake_held_back", "1 while Redis cannot store samples.", bit(o.intake.HeldBack != nil || o.redis.Problem != nil))
	s.counter("streamgauge_redis_emptied_total", "Times that Redis was found to have lost its data.", o.redis.Emptied)
	s.counter("streamgauge_locks_lost_total", "Batches of windows that lost a lock, and were closed again.", o.redis.LocksLost)

	labelled(s, counter, "streamgauge_deliveries_total", "Uploads of a result, by outcome.", "outcome",
		map[string]uint64{"delivered": o.uplink.Delivered, "failed": o.uplink.Failed})
	labelled(s, counter, "streamgauge_events_total", "Events delivered, or dropped because nobody took them.", "outcome",
		map[string]uint64{"delivered": o.uplink.EventsDelivered, "dropped": o.uplink.EventsDropped})
	s.gauge("streamgauge_delivery_failing", "1 while results do not get through, connected or not.", bit(o.uplink.Problem != nil))
	modes := series{}
	for _, mode := range reporter.Modes {
		modes[string(mode)] = bit(mode == o.uplink.Mode)
	}
	labelled(s, gauge, "streamgauge_delivery_mode", "1 for the mode in use; auto until it is known who answers.", "mode", modes)

	// What Redis did not tell is left out: a zero would claim an empty backlog.
	if o.counts != nil {
		s.fromRedis(o)
	}
}

func (s scrape) fromRedis(o observation) {
	n := o.counts
	labelled(s, gauge, "streamgauge_backlog_results", "Results that wait for delivery, by where they wait.", "in",
		series{"list": float64(n.Results.Items), "delay": float64(n.delayed())})
	s.gauge("streamgauge_backlog_age_seconds", "The age of the oldest result that waits.", n.backlogAge().Seconds())
	s.gauge("streamgauge_unconfirmed_results", "Results that a subscriber took without an answer, and that are still kept.", float64(n.Results.Unconfirmed))
	s.gauge("streamgauge_parked_jobs", "Results set aside because they cannot be sent.", float64(n.queue.Parked))
	s.gauge("streamgauge_queue_paused", "1 while the retry queue is paused by hand.", bit(n.queue.Paused))
	s.gauge("streamgauge_open_windows", "Windows that have not closed yet.", float64(n.OpenWindows))
	s.gauge("streamgauge_overdue_window_age_seconds", "How far the oldest open window is past its deadline.", n.Overdue.Seconds())
	labelled(s, gauge, "streamgauge_streams", "Known streams, by state.", "state",
		series{"active": float64(n.Streams - n.SilentStreams), "silent": float64(n.SilentStreams)})
	s.gauge("streamgauge_redis_used_bytes", "Memory in use by Redis.", float64(o.redis.Server.UsedMemory))
	s.gauge("streamgauge_redis_max_bytes", "Redis's maxmemory, or 0 if it has none.", float64(o.redis.Server.MaxMemory))
	if hours, known := o.roomHours(); known {
		s.gauge("streamgauge_outage_room_seconds", "How long an outage Redis still has room for.", hours*time.Hour.Seconds())
	}
}

type scrape chan<- prometheus.Metric

type series = map[string]float64

const gauge, counter = prometheus.GaugeValue, prometheus.CounterValue

func (s scrape) gauge(name, help string, value float64) {
	s <- prometheus.MustNewConstMetric(prometheus.NewDesc(name, help, nil, nil), gauge, value)
}

func (s scrape) counter(name, help string, value int64) {
	s <- prometheus.MustNewConstMetric(prometheus.NewDesc(name, help, nil, nil), counter, float64(value))
}

// labelled sends a series for each value of a label.
func labelled[V float64 | uint64](s scrape, kind prometheus.ValueType, name, help, label string, values map[string]V) {
	desc := prometheus.NewDesc(name, help, []string{label}, nil)
	for labelValue, value := range values {
		s <- prometheus.MustNewConstMetric(desc, kind, float64(value), labelValue)
	}
}

func bit(set bool) float64 {
	if set {
		return 1
	}
	return 0
}
