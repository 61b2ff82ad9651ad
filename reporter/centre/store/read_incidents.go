package store

import (
	"context"

	"github.com/streamgauge/streamgauge/reporter/centre/incident"
	"github.com/streamgauge/streamgauge/reporter/centre/timeline"
)

// MaxIncidents bounds an answer.
const MaxIncidents = 20_000

// Incidents returns those that overlap a period, in order of start, at one site or with "" at all.
// If there are more than MaxIncidents, it keeps those that ended last.
func (s *Store) Incidents(ctx context.Context, p timeline.Period, site string) (all []incident.Incident, truncated bool, err error) {
	err = s.read(ctx, func(t *tx) {
		rows := t.incidents(`ended >= $1 AND (ended > $1 OR started = $1) AND started < $2 AND shown AND $3 IN ('', site) ORDER BY ended DESC LIMIT $4`, p.From, p.To, site, MaxIncidents)
		all, truncated = t.describe(rows), len(rows) == MaxIncidents
	})
	return all, truncated, err
}

// describe gives rows their streams' ids and names.
func (t *tx) describe(rows []incidentRow) []incident.Incident {
	all, ids := make([]incident.Incident, len(rows)), make([]int64, len(rows))
	if len(rows) == 0 {
		return all
	}
	for n, row := range rows {
		ids[n] = row.stream
	}
	var id int64
	var named incident.Incident
	streams := map[int64]incident.Incident{}
	for range t.query(`SELECT id, device_num, channel_num, name FROM streams WHERE id IN LIST($1)`, ids).each(&id, &named.DeviceNum, &named.ChannelNum, &named.Name) {
		streams[id] = named
	}
	for n, row := range rows {
		i := streams[row.stream]
		i.ID, i.Kind, i.Site, i.UnitID, i.Start, i.Streams, i.Problems = row.id, row.kind, row.site, row.unitID, row.From, int(row.parts), splitProblems(row.problems)
		if !row.isOpen() {
			i.End = new(row.To)
		}
		if row.peak != noPeak {
			i.LostRateMax = new(row.peak)
		}
		if row.partOf != "" {
			i.PartOf = new(row.partOf)
		}
		i.Page = incident.PageOf(i)
		all[n] = i
	}
	return all
}
