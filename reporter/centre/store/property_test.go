package store_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/streamgauge/streamgauge/reporter/centre/ranking"
	"github.com/streamgauge/streamgauge/reporter/centre/store"
	"github.com/streamgauge/streamgauge/reporter/centre/timeline"
	"github.com/streamgauge/streamgauge/window/telemetry"
)

// minutes is how long a random story is. It crosses hours and a midnight.
const minutes = 150

// story returns what two sites send, stream by stream. With lossy, some events never arrive.
func story(r *rand.Rand, lossy bool) (bodies []string) {
	event := func(body string) {
		if !lossy || r.IntN(4) > 0 {
			bodies = append(bodies, body)
		}
	}
	for _, site := range []string{"north", "south"} {
		for ms := t0; ms < at(minutes); ms += 30_000 * (1 + r.Int64N(3)) {
			if r.IntN(25) == 0 {
				ms = min(ms+r.Int64N(10*minute), at(minutes))
			}
			bodies = append(bodies, beat(site, ms, slices.Repeat([]string{fmt.Sprint("problem ", r.IntN(3))}, r.IntN(11)/10)...))
		}
	}
	faults := r.Perm(minutes)[:6]
	for i := range 9 {
		cam := camera{[]string{"north", "south"}[i/7], fmt.Sprint("cam", i), []string{"a", "a", "a", "a", "a", "b", "", "a", "a"}[i]}
		m := r.IntN(2) * r.IntN(30)
		event(cam.event(telemetry.EventListed, at(m), 0))
		for badFor := 0; m < minutes; m++ {
			if slices.Contains(faults, m-r.IntN(2)) || r.IntN(40) == 0 {
				badFor = 1 + r.IntN(12)
			}
			switch r.IntN(90) {
			case 0, 1:
				lastSeen := at(m) + r.Int64N(9000)
				event(cam.event(telemetry.EventSilent, lastSeen+30_000, lastSeen))
				if m += 1 + r.IntN(20); m < minutes {
					event(cam.event(telemetry.EventResumed, at(m), lastSeen))
				}
			case 2:
				event(cam.event(telemetry.EventRetired, at(m), 0))
				if m += 1 + r.IntN(60); m < minutes {
					event(cam.event(telemetry.EventListed, at(m), 0))
					event(cam.event(telemetry.EventSilent, at(m)+30_000, 0))
					m += 1 + r.IntN(4)
					event(cam.event(telemetry.EventResumed, at(m), 0))
				}
			case 3:
				cam.unit = []string{"a", "b"}[r.IntN(2)]
			}
			for part := 0; m < minutes && (part == 0 || r.IntN(5) == 0); part++ {
				samples, bad := 1+r.IntN(60), 0
				if badFor > 0 && r.IntN(4) > 0 {
					bad = r.IntN(samples + 1)
				}
				result := cam.result(m, samples-bad, bad, 1+15*r.Float64())
				result.ID += fmt.Sprint(part)
				bodies = append(bodies, marshal(result))
			}
			badFor--
		}
	}
	return bodies
}

// scatter gives two centres the messages in any order and any batches, some of them twice.
func (c *centre) scatter(r *rand.Rand, bodies []string) {
	bodies = slices.Concat(bodies, bodies[:len(bodies)/10])
	if r.IntN(3) > 0 {
		r.Shuffle(len(bodies), func(i, j int) { bodies[i], bodies[j] = bodies[j], bodies[i] })
	} else if r.IntN(2) == 0 {
		slices.Reverse(bodies)
	}
	stores := []*store.Store{c.Store, c.open()}
	for n := 0; len(bodies) > 0; bodies = bodies[n:] {
		n, c.Store = min(1+r.IntN(120), len(bodies)), stores[r.IntN(2)]
		c.add(bodies[:n]...)
	}
}

var seeds = uint64(4)

func TestIncidentsAreTheSameInAnyOrder(t *testing.T) {
	t.Parallel()
	database, kinds := databases(t), map[string]int{}
	for seed := range seeds {
		r := rand.New(rand.NewPCG(seed, 1))
		bodies, whole, scattered := story(r, seed%2 == 1), database(), database()
		whole.now = at(minutes + r.IntN(5))
		scattered.now = whole.now
		whole.add(bodies...)
		scattered.scatter(r, bodies)
		require.Equal(t, whole.incidents(), scattered.incidents(), "seed %d", seed)
		require.Equal(t, whole.sites(), scattered.sites(), "seed %d", seed)
		for _, i := range whole.incidents() {
			kinds[string(i.Kind)]++
		}
	}
	require.Len(t, kinds, 4)
}

func TestAnswersEqualARescan(t *testing.T) {
	t.Parallel()
	database := databases(t)
	for seed := range seeds {
		r, c := rand.New(rand.NewPCG(seed, 2)), database()
		lossy := seed%4 == 3
		bodies := story(r, lossy)
		c.now = at(minutes + r.IntN(5))
		c.scatter(r, bodies)
		var records []*telemetry.Record
		for _, body := range bodies {
			record, err := telemetry.ParseRecord([]byte(body))
			require.NoError(t, err)
			records = append(records, record)
		}
		for i := range 30 {
			from := at(-20) + r.Int64N((minutes+20)*minute)
			q := ranking.Query{Period: timeline.Period{From: from, To: from + 1 + r.Int64N(minutes*minute)}, Shrink: i%2 == 0, Top: r.IntN(4)}
			// Where an event is lost, a rescan sees only the period's results, and the store all.
			if i%10 == 0 || lossy {
				q.Period = always
			}
			q.Site, q.Unit, q.Search = []string{"", "", "north"}[r.IntN(3)], []string{"", "", "a"}[r.IntN(3)], []string{"", "", "M1"}[r.IntN(3)]
			tally := ranking.NewTally(q)
			for _, record := range records {
				tally.Add(record)
			}
			require.Equal(t, tally.Report(c.now), c.report(q), "seed %d, %+v", seed, q)
		}
	}
}
