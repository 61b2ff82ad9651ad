package store

import (
	"github.com/streamgauge/streamgauge/reporter/centre/incident"
	"github.com/streamgauge/streamgauge/window/telemetry"
)

// catalog remembers the ids of streams and series, which never change.
type catalog struct {
	sites   map[string]bool
	streams map[streamName]*stream
}

type streamName struct {
	site string
	telemetry.Stream
}

type stream struct {
	streamName
	id     int64
	series []series
}

type series struct {
	id, windowMs int64
	unitID       string
	// since may be later than what another centre has stored.
	since int64
}

// maxRemembered bounds the memory that streams take, however many come and go.
const maxRemembered = 200_000

func (c *catalog) ready() *catalog {
	if c.streams == nil || len(c.streams) > maxRemembered {
		*c = catalog{map[string]bool{}, map[streamName]*stream{}}
	}
	return c
}

func (w *writer) knowSite(site string) {
	if !w.sites[site] {
		w.exec(`INSERT INTO sites (site) VALUES ($1) ON CONFLICT DO NOTHING`, site)
		w.sites[site] = true
	}
}

const streamID = `SELECT id FROM streams WHERE site = $1 AND device_num = $2 AND channel_num = $3`

func (w *writer) streamOf(r *telemetry.Record) *stream {
	name := streamName{r.Site, r.Stream}
	if s := w.streams[name]; s != nil {
		return s
	}
	s := &stream{streamName: name}
	if w.streams[name] = s; !w.query(streamID, r.Site, r.DeviceNum, r.ChannelNum).one(&s.id) {
		w.knowSite(r.Site)
		w.query(`INSERT INTO streams (site, device_num, channel_num) VALUES ($1, $2, $3) RETURNING id`, r.Site, r.DeviceNum, r.ChannelNum).one(&s.id)
	}
	return s
}

// seriesOf returns the id of a series that is known from a time on, and whether that is news about the stream's unit.
func (w *writer) seriesOf(s *stream, unitID string, windowMs, at int64) (id int64, moved bool) {
	find := func() *series {
		for i := range s.series {
			if s.series[i].windowMs == windowMs && s.series[i].unitID == unitID {
				return &s.series[i]
			}
		}
		return nil
	}
	if known := find(); known != nil && known.since <= at {
		return known.id, false
	}
	var one series
	s.series = nil
	for range w.query(`SELECT id, window_ms, unit_id, since FROM series WHERE stream = $1`, s.id).each(&one.id, &one.windowMs, &one.unitID, &one.since) {
		s.series = append(s.series, one)
	}
	switch known := find(); {
	case known == nil:
		w.query(`INSERT INTO series (stream, unit_id, window_ms, since) VALUES ($1, $2, $3, $4) RETURNING id`, s.id, unitID, windowMs, at).one(&id)
		s.series = append(s.series, series{id, windowMs, unitID, at})
	case known.since > at:
		id, known.since = known.id, at
		w.exec(`UPDATE series SET since = $2 WHERE id = $1`, id, at)
	default:
		return known.id, false
	}
	if unitID != "" {
		for _, each := range s.series {
			w.touchUnit(s.site, each.unitID, at-joinSlack-incident.SilentWindowMs)
		}
	}
	return id, unitID != ""
}
