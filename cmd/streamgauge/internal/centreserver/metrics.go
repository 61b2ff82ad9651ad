package centreserver

import (
	"context"
	"strconv"

	"github.com/streamgauge/streamgauge/cmd/streamgauge/internal/health"
	"github.com/streamgauge/streamgauge/cmd/streamgauge/internal/scrape"
	"github.com/streamgauge/streamgauge/reporter/centre/incident"
	"github.com/streamgauge/streamgauge/reporter/centre/store"
)

func (s *Server) collect(out scrape.Scrape) {
	o := s.observe(context.Background())
	out.Family(scrape.Gauge, "streamgauge_centre_build_info", "The centre's version.", "version")(1, s.version)
	scrape.Labelled(out, scrape.Gauge, "streamgauge_centre_link_up", "1 while the part works.", "link",
		map[string]float64{"database": scrape.Bit(o.DatabaseProblem == nil), "nats": scrape.Bit(o.StreamProblem == nil)})
	scrape.Labelled(out, scrape.Counter, "streamgauge_centre_messages_total", "Messages that this centre has taken, by outcome.", "outcome", map[string]int64{
		"result": o.Outcomes.Results, "event": o.Outcomes.Events, "repeat": o.Outcomes.Repeats, "expired": o.Outcomes.Expired, "unreadable": o.Outcomes.Unreadable,
	})
	out.Gauge("streamgauge_centre_waiting_messages", "Messages in the stream that are not stored yet.", float64(o.Waiting))
	health.CollectExpiries(out, s.Files.State())
	// What the database did not tell is left out: a zero would claim that nothing is wrong.
	if o.sites == nil {
		return
	}
	out.Gauge("streamgauge_centre_lag_seconds", "How long ago the last message came that is known to be stored.", o.lag().Seconds())
	waiting := out.Family(scrape.Gauge, "streamgauge_centre_waiting_notifications", "Notifications that a receiver has not had, by its place among them.", "receiver")
	for i, receiver := range s.Receivers {
		waiting(float64(o.Receivers[receiver.Digest].Waiting), strconv.Itoa(i+1))
	}
	collectSites(out, o.sites)
}

func collectSites(out scrape.Scrape, sites []store.Site) {
	state := out.Family(scrape.Gauge, "streamgauge_site_state", "1 for the state that a site is in.", "site", "state")
	incidents := out.Family(scrape.Gauge, "streamgauge_open_incidents", "Open incidents that are neither part of another nor muted.", "site", "kind")
	heard := out.Family(scrape.Gauge, "streamgauge_site_last_heartbeat_timestamp_seconds", "The time of a site's last heartbeat.", "site")
	backlog := out.Family(scrape.Gauge, "streamgauge_site_backlog_results", "Results that waited at a site then.", "site")
	streams := out.Family(scrape.Gauge, "streamgauge_site_streams", "Its streams then, by state.", "site", "state")
	for _, site := range sites {
		if site.State == store.SiteRemoved {
			continue
		}
		for _, name := range store.SiteStates {
			state(scrape.Bit(name == site.State), site.Site, string(name))
		}
		for _, kind := range incident.Kinds {
			incidents(float64(site.OpenIncidents[kind]), site.Site, string(kind))
		}
		if site.LastHeartbeat != nil {
			heard(float64(*site.LastHeartbeat)/1000, site.Site)
			backlog(float64(site.Backlog), site.Site)
			streams(float64(site.Streams-site.SilentStreams), site.Site, "active")
			streams(float64(site.SilentStreams), site.Site, "silent")
		}
	}
}
