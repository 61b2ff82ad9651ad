package health

import (
	"net/http"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/streamgauge/streamgauge/cmd/streamgauge/internal/scrape"
	"github.com/streamgauge/streamgauge/reporter"
	"github.com/streamgauge/streamgauge/window"
)

// Metrics serves /metrics.
func (m *Monitor) Metrics() http.Handler {
	return scrape.Handler(m.collect, m.closings.count, m.closings.delay)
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

type series = map[string]float64

func (m *Monitor) collect(s scrape.Scrape) {
	o := m.observe()
	scrape.Labelled(s, scrape.Gauge, "streamgauge_build_info", "The gateway's version.", "version", series{o.cfg.Version: 1})
	scrape.Labelled(s, scrape.Gauge, "streamgauge_link_up", "1 while the link is connected.", "link",
		series{"mqtt": scrape.Bit(o.intake.Up), "redis": scrape.Bit(o.redisDown() == nil), "nats": scrape.Bit(o.uplink.Connected)})

	scrape.Labelled(s, scrape.Counter, "streamgauge_samples_total", "Samples taken, by outcome.", "outcome", map[string]uint64{
		"stored": o.intake.Stored, "duplicate": o.intake.Duplicate, "unmeasured": o.intake.Unmeasured, "rejected": o.intake.Rejected,
	})
	s.Counter("streamgauge_samples_dropped_total", "Probed or polled samples that there was no room for while Redis took none.", int64(o.cameras.Dropped.Samples))
	measured := o.cameraCounts()
	scrape.Labelled(s, scrape.Gauge, "streamgauge_cameras", "Streams that this gateway probes or polls, by state.", "state",
		series{"measured": float64(measured.Measured), "unmeasured": float64(measured.Unmeasured)})
	servers := series{}
	for _, server := range o.cameras.Servers {
		servers[strings.ToLower(server.Server)] = scrape.Bit(server.Problem == nil)
	}
	scrape.Labelled(s, scrape.Gauge, "streamgauge_media_server_up", "1 unless the latest poll failed.", "server", servers)
	scrape.Labelled(s, scrape.Counter, "streamgauge_rejects_total", "Samples, connections and subscriptions refused, by reason.", "reason", o.rejects.Counts)
	s.Gauge("streamgauge_mqtt_connections", "Connected devices, or the one link to an external broker.", float64(o.intake.Connections))
	s.Counter("streamgauge_mqtt_sessions_lost_total", "Times that the external broker had lost the gateway's session.", o.intake.SessionsLost)
	s.Gauge("streamgauge_intake_held_back", "1 while Redis cannot store samples.", scrape.Bit(o.intake.HeldBack != nil || o.redis.Problem != nil))
	s.Counter("streamgauge_redis_emptied_total", "Times that Redis was found to have lost its data.", o.redis.Emptied)
	s.Counter("streamgauge_locks_lost_total", "Batches of windows that lost a lock, and were closed again.", o.redis.LocksLost)

	scrape.Labelled(s, scrape.Counter, "streamgauge_deliveries_total", "Uploads of a result, by outcome.", "outcome",
		map[string]uint64{"delivered": o.uplink.Delivered, "failed": o.uplink.Failed})
	scrape.Labelled(s, scrape.Counter, "streamgauge_events_total", "Events delivered, or dropped because nobody took them.", "outcome",
		map[string]uint64{"delivered": o.uplink.EventsDelivered, "dropped": o.uplink.EventsDropped})
	s.Gauge("streamgauge_delivery_failing", "1 while results do not get through, connected or not.", scrape.Bit(o.uplink.Problem != nil))
	modes := series{}
	for _, mode := range reporter.Modes {
		modes[string(mode)] = scrape.Bit(mode == o.uplink.Mode)
	}
	scrape.Labelled(s, scrape.Gauge, "streamgauge_delivery_mode", "1 for the mode in use; auto until it is known who answers.", "mode", modes)

	problems := series{}
	for _, check := range checks {
		var found findings
		check.find(o, &found)
		problems[check.name] = float64(len(found))
	}
	scrape.Labelled(s, scrape.Gauge, "streamgauge_problems", "The problems in the status, by the check that finds them.", "check", problems)
	CollectExpiries(s, o.files)

	// What Redis did not tell is left out: a zero would claim an empty backlog.
	if o.counts != nil {
		o.collectRedis(s)
	}
}

func (o observation) collectRedis(s scrape.Scrape) {
	n := o.counts
	scrape.Labelled(s, scrape.Gauge, "streamgauge_backlog_results", "Results that wait for delivery, by where they wait.", "in",
		series{"list": float64(n.Results.Items), "delay": float64(n.delayed())})
	s.Gauge("streamgauge_backlog_age_seconds", "The age of the oldest result that waits.", n.backlogAge().Seconds())
	s.Gauge("streamgauge_unconfirmed_results", "Results that a subscriber took without an answer, and that are still kept.", float64(n.Results.Unconfirmed))
	s.Gauge("streamgauge_parked_jobs", "Results set aside because they cannot be sent.", float64(n.queue.Parked))
	s.Gauge("streamgauge_queue_paused", "1 while the retry queue is paused by hand.", scrape.Bit(n.queue.Paused))
	s.Gauge("streamgauge_open_windows", "Windows that have not closed yet.", float64(n.OpenWindows))
	s.Gauge("streamgauge_overdue_window_age_seconds", "How far the oldest open window is past its deadline.", n.Overdue.Seconds())
	scrape.Labelled(s, scrape.Gauge, "streamgauge_streams", "Known streams, by state.", "state",
		series{"active": float64(n.Streams - n.SilentStreams), "silent": float64(n.SilentStreams)})
	s.Gauge("streamgauge_redis_used_bytes", "Memory in use by Redis.", float64(o.redis.Server.UsedMemory))
	s.Gauge("streamgauge_redis_max_bytes", "Redis's maxmemory, or 0 if it has none.", float64(o.redis.Server.MaxMemory))
	if hours, known := o.roomHours(); known {
		s.Gauge("streamgauge_outage_room_seconds", "How long an outage Redis still has room for.", hours*time.Hour.Seconds())
	}
}
