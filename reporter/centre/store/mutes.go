package store

import (
	"context"
	"slices"
	"time"

	"github.com/streamgauge/streamgauge/reporter/centre/incident"
	"github.com/streamgauge/streamgauge/window/telemetry"
)

// Mute holds back the notices of a site, or of those of its incidents that match the ids that are not empty.
type Mute struct {
	Site, UnitID string
	telemetry.Stream
	Until int64
}

type mutes []Mute

func (all mutes) cover(i *incident.Incident) bool {
	fits := func(muted, id string) bool { return muted == "" || muted == id }
	return slices.ContainsFunc(all, func(m Mute) bool {
		return m.Site == i.Site && fits(m.UnitID, i.UnitID) && fits(m.DeviceNum, i.DeviceNum) && fits(m.ChannelNum, i.ChannelNum)
	})
}

func (t *tx) readMutes(now int64) (all mutes) {
	var m Mute
	for range t.query(`SELECT site, unit_id, device_num, channel_num, ends FROM mutes WHERE ends > $1 ORDER BY ends`, now).
		each(&m.Site, &m.UnitID, &m.DeviceNum, &m.ChannelNum, &m.Until) {
		all = append(all, m)
	}
	return all
}

// Mutes returns those in force.
func (s *Store) Mutes(ctx context.Context, now time.Time) (all []Mute, err error) {
	err = s.read(ctx, func(t *tx) { all = t.readMutes(now.UnixMilli()) })
	return all, err
}

// Mute replaces any mute of the same ids. It fails with ErrNotFound if they name nothing, so that a typing error mutes no one in vain.
func (s *Store) Mute(ctx context.Context, now time.Time, m Mute) error {
	return s.write(ctx, now, func(w *writer) {
		if !w.query(`SELECT 1 FROM sites s WHERE site = $1 AND ($2 || $3 = '' OR EXISTS (
			SELECT 1 FROM streams st LEFT JOIN series se ON se.stream = st.id WHERE st.site = $1
				AND ($2 = '' OR se.unit_id = $2) AND $3 IN ('', st.device_num) AND $4 IN ('', st.channel_num)))`, m.Site, m.UnitID, m.DeviceNum, m.ChannelNum).one(new(int)) {
			w.fail(ErrNotFound)
		}
		w.exec(`INSERT INTO mutes VALUES ($1, $2, $3, $4, $5) ON CONFLICT (site, unit_id, device_num, channel_num) DO UPDATE SET ends = excluded.ends`,
			m.Site, m.UnitID, m.DeviceNum, m.ChannelNum, m.Until)
	})
}

// Unmute reports whether a mute of those ids was in force.
func (s *Store) Unmute(ctx context.Context, now time.Time, m Mute) (was bool, err error) {
	err = s.write(ctx, now, func(w *writer) {
		was = w.exec(`DELETE FROM mutes WHERE site = $1 AND unit_id = $2 AND device_num = $3 AND channel_num = $4 AND ends > $5`,
			m.Site, m.UnitID, m.DeviceNum, m.ChannelNum, w.now) > 0
	})
	return was, err
}
