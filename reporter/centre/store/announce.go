package store

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"

	"github.com/streamgauge/streamgauge/reporter/centre/incident"
)

const (
	// settle is how long news waits, for the results that arrive with it.
	settle = 3000
	// quiet is how long after a site's last old record its backlog counts as over.
	quiet = 10_000
	// A backlog holds up urgent news for at most shortHold, and that of what is over for longHold.
	shortHold, longHold = minute, hour
	// maxSingly is the most notices that one site gets at once. More make a summary.
	maxSingly = 5
)

// backfills notes that a site's backlog is coming in, for some ms more.
func (w *writer) backfills(site string, ms int64) {
	w.exec(`UPDATE sites SET backfill_from = CASE WHEN backfill_until < $2 THEN $2 ELSE backfill_from END, backfill_until = greatest(backfill_until, $3)
		WHERE site = $1`, site, w.now, w.now+ms)
}

// backfilling selects the sites whose backlog is still coming in at $1, and began after $2.
const backfilling = `(SELECT site FROM sites WHERE backfill_until > $1 AND backfill_from > $2)`

// announce makes a notice of each incident that has opened or closed since it was last told of.
func (w *writer) announce() {
	w.exec(`UPDATE incidents SET told = 'closed' WHERE UNTOLD AND ended < NEVER AND site IN (SELECT site FROM sites WHERE removed > 0)`)
	mutes := w.readMutes(w.now)
	w.announceLive(mutes)
	w.announcePast(mutes)
}

// past selects the incidents that were over before anyone was told of them.
const past = `(ended < NEVER AND told = '')`

func (w *writer) announceLive(mutes mutes) {
	const due = `UNTOLD AND changed <= $3 AND NOT ` + past + ` AND site NOT IN ` + backfilling
	rows := w.incidents(due+` AND (ended = NEVER OR kind = 'site')`, w.now, w.now-shortHold, w.now-settle)
	// While a site is unheard or its backlog comes in, an incident may have closed only for want of results.
	rows = append(rows, w.incidents(due+` AND ended < NEVER AND kind <> 'site' AND site NOT IN (SELECT site FROM quality_sites WHERE state = 'down')`,
		w.now, w.now-longHold, w.now-settle)...)
	bySite := map[string][]incident.Notice{}
	for n, i := range w.describe(rows) {
		if row := &rows[n]; !mutes.cover(&i) && (!row.isOpen() || !w.mayJoinUnit(row)) {
			bySite[i.Site] = append(bySite[i.Site], w.tell(row, i))
		}
	}
	for _, site := range slices.Sorted(maps.Keys(bySite)) {
		// A site's or a unit's incident is never lost among those of single streams.
		var ofStreams []incident.Notice
		for _, notice := range bySite[site] {
			if notice.Incidents[0].DeviceNum == "" {
				w.post(notice)
			} else {
				ofStreams = append(ofStreams, notice)
			}
		}
		if len(ofStreams) > maxSingly {
			ofStreams = []incident.Notice{incident.Summarise(ofStreams, w.now)}
		}
		for _, notice := range ofStreams {
			w.post(notice)
		}
	}
}

// announcePast waits until the backlogs that bring them have come in.
func (w *writer) announcePast(mutes mutes) {
	var first, last, held int64
	w.query(`SELECT coalesce(min(changed), 0), coalesce(max(changed), 0), count(CASE WHEN site IN `+backfilling+` THEN 1 END)
		FROM incidents WHERE UNTOLD AND `+past, w.now, w.now-longHold).one(&first, &last, &held)
	if first == 0 || (w.now-last < settle || held > 0) && w.now-first < longHold {
		return
	}
	rows := w.incidents(`UNTOLD AND ` + past)
	var notices []incident.Notice
	for n, i := range w.describe(rows) {
		if notice := w.tell(&rows[n], i); !mutes.cover(&i) {
			notices = append(notices, notice)
		}
	}
	if len(notices) > 0 {
		w.post(incident.Summarise(notices, w.now))
	}
}

// tell returns the news of an incident, and notes that it has been told.
func (w *writer) tell(row *incidentRow, i incident.Incident) incident.Notice {
	notice := incident.Notice{News: incident.Closed, Time: w.now, Incidents: []incident.Incident{i}, Count: 1}
	if row.isOpen() {
		notice.News = incident.Opened
	} else if cmp.Or(row.toldAs, row.id) != row.id {
		notice.OpenedAs = row.toldAs
	}
	w.exec(`UPDATE incidents SET told = $2, told_as = id WHERE n = $1`, row.n, string(notice.News))
	return notice
}

// withdraw takes back the news that an incident has opened.
func (w *writer) withdraw(row incidentRow) {
	row.id, row.To = row.toldAs, max(row.From, min(row.To, w.clock))
	w.post(incident.Notice{News: incident.Withdrawn, Time: w.now, Incidents: w.describe([]incidentRow{row}), Count: 1})
}

func (w *writer) post(notice incident.Notice) {
	body, err := json.Marshal(notice)
	w.fail(err)
	w.exec(`INSERT INTO notices (made, body) VALUES ($1, $2)`, w.now, string(body))
}
