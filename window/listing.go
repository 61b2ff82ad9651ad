package window

import (
	"cmp"
	"context"
	"encoding/json"
	"maps"
	"slices"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/streamgauge/streamgauge/window/outbox"
	"github.com/streamgauge/streamgauge/window/telemetry"
)

// List tells the store which streams are expected, in place of those that it was told of before. It keeps the map.
func (s *Store) List(streams map[telemetry.Stream]telemetry.Label) {
	s.lister.wanted.Store(&streamList{labels: streams, given: s.cfg.Now()})
}

type streamList struct {
	labels map[telemetry.Stream]telemetry.Label
	given  time.Time
}

// listing is a stream's field in the hash of listed streams. Times are epoch ms.
type listing struct {
	telemetry.Label
	// Gateway is the one whose list has it. Another's list does not retire it.
	Gateway string `json:"gateway"`
	// Enrolled is the score that it was given among the heard. While it has that score, it has never been heard.
	Enrolled  int64 `json:"enrolled"`
	Announced int64 `json:"announced"`
}

// parseListing reads a damaged one as empty, so that its gateway writes it again.
func parseListing(text string) (l listing) {
	_ = json.Unmarshal([]byte(text), &l)
	return l
}

const (
	// announceEvery repeats a stream's event, since its name must outlast what the centre keeps of events.
	announceEvery = day
	// retireAfter lets the last samples of a stream be stored first, or they would bring it back.
	retireAfter = time.Second
)

// lister keeps the listed streams in Redis equal to the gateway's list.
type lister struct {
	*database
	cfg    *Config
	server *serverCheck
	pacer  *closePacer
	events *outbox.List
	wanted atomic.Pointer[streamList]

	// Redis was last made to agree with this list at that time, when it had been emptied so often.
	synced   *streamList
	syncedAt time.Time
	emptied  int64
}

func (l *lister) unitOf(stream telemetry.Stream) string {
	if list := l.wanted.Load(); list != nil {
		return list.labels[stream].UnitID
	}
	return ""
}

func (l *lister) step(ctx context.Context) error {
	list, emptied, now := l.wanted.Load(), l.server.emptied.Load(), l.cfg.Now()
	changed := list != l.synced || emptied != l.emptied
	if list == nil || !changed && now.Sub(l.syncedAt) < time.Hour {
		return nil
	}
	done, err := l.sync(ctx, list, changed)
	if done && err == nil {
		l.synced, l.syncedAt, l.emptied = list, now, emptied
	}
	return l.quarantineWrongType(ctx, err, l.keys.ofStreams()...)
}

// sync adds a stream only if the list has changed, so that one that was retired by hand stays so until then.
func (l *lister) sync(ctx context.Context, list *streamList, changed bool) (done bool, err error) {
	stored, err := l.rdb.HGetAll(ctx, l.keys.listed()).Result()
	if err != nil {
		return false, err
	}
	var rows []arguments
	for stream, label := range list.labels {
		was, known := stored[string(stream.Key())]
		if delete(stored, string(stream.Key())); known || changed {
			rows = append(rows, l.change(stream, label, was, changed)...)
		}
	}
	for page := range slices.Chunk(rows, silencePage) {
		if err := slices.Concat(page...).run(ctx, l.rdb, listScript, l.keys.listed(), l.keys.events()).Err(); err != nil {
			return false, err
		}
		l.events.Filled.Notify()
	}

	maps.DeleteFunc(stored, func(_, text string) bool { return parseListing(text).Gateway != l.cfg.GatewayID })
	if len(stored) == 0 {
		return true, nil
	}
	if oldest := cmp.Or(l.pacer.pendingSince.Load(), l.cfg.Now().UnixMilli()); oldest < list.given.Add(retireAfter).UnixMilli() {
		return false, nil
	}
	defer l.events.Filled.Notify()
	_, err = l.retire(ctx, l.cfg.Site, l.clock.now(), slices.Sorted(maps.Keys(stored)))
	return true, err
}

// change returns the arguments of list.lua for a stream, unless its listing is as it should be.
func (l *lister) change(stream telemetry.Stream, label telemetry.Label, was string, claim bool) []arguments {
	now, before := l.clock.now(), parseListing(was)
	// A sample that is heard at once gets a later score.
	after := listing{Label: label, Gateway: l.cfg.GatewayID, Enrolled: cmp.Or(before.Enrolled, now-1), Announced: before.Announced}
	var event []byte
	if label != before.Label || now-before.Announced >= announceEvery.Milliseconds() {
		after.Announced, event = now, outbox.EventItem(telemetry.NewListEvent(l.cfg.Site, telemetry.EventListed, stream, label, now)).Body
	}
	if after == before || !claim && before.Gateway != after.Gateway {
		return nil
	}
	text, _ := json.Marshal(after) // It holds only text and numbers.
	return []arguments{{string(stream.Key()), was, string(text), strconv.FormatInt(after.Enrolled, 10), string(event)}}
}

// described is what the list and a stream's samples say of it. The samples' unit comes first, as it does on results.
type described struct {
	listing
	listed bool
}

// lastSeen is given the stream's score, and is 0 if it has never been heard.
func (d described) lastSeen(score float64) int64 {
	if int64(score) == d.Enrolled {
		return 0
	}
	return int64(score)
}

func (db *database) describe(ctx context.Context, names []string) ([]described, error) {
	if len(names) == 0 {
		return nil, nil
	}
	reads := db.rdb.Pipeline()
	listings, units := reads.HMGet(ctx, db.keys.listed(), names...), reads.HMGet(ctx, db.keys.units(), names...)
	if _, err := reads.Exec(ctx); err != nil {
		return nil, err
	}
	all := make([]described, len(names))
	for i := range all {
		if text, listed := listings.Val()[i].(string); listed {
			all[i] = described{parseListing(text), true}
		}
		unit, _ := units.Val()[i].(string)
		all[i].UnitID = cmp.Or(unit, all[i].UnitID)
	}
	return all, nil
}
