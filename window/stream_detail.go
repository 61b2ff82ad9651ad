package window

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/redis/go-redis/v9"

	"github.com/streamgauge/streamgauge/window/internal/dedup"
	"github.com/streamgauge/streamgauge/window/telemetry"
)

// Reading is a sample's loss and its date, in epoch ms.
type Reading struct {
	Time     int64   `json:"time"`
	LostRate float64 `json:"lostRate"`
}

// latestAmong bounds the fields that are read of a stream. It covers the open windows of any but one that is uploading its buffer.
const latestAmong = 1000

// Latest returns, for each stream, the newest sample that waits in an open window, or nil. Running totals give none until they close.
func (s *Store) Latest(ctx context.Context, streams []telemetry.Stream) ([]*Reading, error) {
	reads, scans := s.db.rdb.Pipeline(), make([]*redis.ScanCmd, len(streams))
	for i, stream := range streams {
		scans[i] = reads.HScan(ctx, s.db.keys.hash(stream.Key()), 0, "", latestAmong)
	}
	if _, err := reads.Exec(ctx); err != nil && !isWrongType(err) {
		return nil, err
	}
	latest := make([]*Reading, len(streams))
	for i, scan := range scans {
		fields, _ := scan.Val()
		for pair := range slices.Chunk(fields, 2) {
			id, _ := parseField(pair[0])
			r, err := parseRecord(id, pair[1])
			if err == nil && (r.Counts == nil || !r.Counts.Unrated) && (latest[i] == nil || r.DatedAt > latest[i].Time) {
				latest[i] = &Reading{r.DatedAt, r.LostRate}
			}
		}
	}
	return latest, nil
}

// Point is one window, with its late results. Times are epoch ms.
type Point struct {
	Start    int64   `json:"start"`
	End      int64   `json:"end"`
	LostRate float64 `json:"lostRate"`
	// LostRateMax is nil for a window that the first release reported.
	LostRateMax *float64 `json:"lostRateMax"`
	SampleCount int64    `json:"sampleCount"`
}

// ErrUnknownStream means that a stream is neither heard nor silent.
var ErrUnknownStream = errors.New("the gateway does not know this stream")

// Stream returns one stream as it is now, and the windows of its Recent in order of time.
func (s *Store) Stream(ctx context.Context, stream telemetry.Stream) (StreamState, []Point, error) {
	for _, set := range []string{s.db.keys.heard(), s.db.keys.silent()} {
		score, err := s.db.rdb.ZScore(ctx, set, string(stream.Key())).Result()
		if errors.Is(err, redis.Nil) {
			continue
		} else if err != nil {
			return StreamState{}, nil, err
		}
		states, err := s.appendStates(ctx, nil, []redis.Z{{Member: string(stream.Key()), Score: score}}, set == s.db.keys.silent())
		summary, badSummary := getAll(ctx, s.db.rdb, []string{s.db.keys.summary(stream.Key())})
		if err = cmp.Or(err, badSummary); err != nil {
			return StreamState{}, nil, err
		}
		trend := dedup.Trend(summary[0])
		points := make([]Point, len(trend))
		for i, p := range trend {
			if points[i] = (Point{Start: p.Start, End: p.Start + p.Length, LostRate: float64(p.Mean) / 100, SampleCount: p.Samples}); p.Peak >= 0 {
				points[i].LostRateMax = new(float64(p.Peak) / 100)
			}
		}
		slices.SortFunc(points, func(a, b Point) int { return cmp.Compare(a.Start, b.Start) })
		return states[0], points, nil
	}
	return StreamState{}, nil, ErrUnknownStream
}
