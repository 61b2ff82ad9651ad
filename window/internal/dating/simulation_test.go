package dating_test

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/streamgauge/streamgauge/window/internal/dating"
	"github.com/streamgauge/streamgauge/window/telemetry"
)

const (
	second, minute, hour, day = 1000, 60_000, 3_600_000, 86_400_000
	// t0 is the start of a minute in 2026, and firmware one in 2015.
	t0, firmware = 1772403000000, 1420070400000
	seeds        = 40
	// allowance is how many samples a change of a clock may cost.
	allowance = 10
)

// message is a copy of the nth sample, which was taken at a true time.
type message struct {
	telemetry.Sample
	n     int
	taken int64
}

// camera makes a stream's messages.
type camera struct {
	*rand.Rand
	sent []message
	// taken are the samples so far, and next is the true time of the one to come.
	taken []message
	next  int64
	// clock is given the true time.
	clock func(int64) int64
	pace  int64
	// lossy makes the readings vary. repeats is the share of samples that are sent again unasked.
	lossy   bool
	repeats float64
	// outages are the times at which the gateway came back from one.
	outages []int64
}

func newCamera(seed uint64) *camera {
	c := &camera{Rand: rand.New(rand.NewPCG(seed, 0)), pace: second, lossy: seed%2 == 0, repeats: 0.05}
	c.next = t0 + c.Int64N(minute)
	c.setClock(0)
	return c
}

// setClock gives half of the cameras whole seconds.
func (c *camera) setClock(ahead int64) {
	unit := []int64{1, second}[c.IntN(2)]
	c.clock = func(now int64) int64 { return (now + ahead) / unit * unit }
}

func (c *camera) take(lasting int64) []message {
	from := len(c.taken)
	for end := c.next + lasting; c.next < end; c.next += c.pace {
		m := message{n: len(c.taken), taken: c.next, Sample: telemetry.Sample{Timestamp: c.clock(c.next)}}
		if c.lossy {
			m.LostRate = float64(c.IntN(50))
		}
		c.taken = append(c.taken, m)
	}
	return c.taken[from:]
}

func (c *camera) send(m message, at int64) {
	m.Arrived = at
	c.sent = append(c.sent, m)
}

func (c *camera) live(lasting int64) {
	for _, m := range c.take(lasting) {
		at := m.taken + 5 + c.Int64N(c.pace/12)
		if c.send(m, at); c.Float64() < c.repeats {
			c.send(c.taken[max(m.n-c.IntN(9), 0)], at+c.Int64N(2)*c.Int64N(c.pace/2))
		}
	}
}

// reconnect sends the latest samples again, as if they had not been acknowledged.
func (c *camera) reconnect(n int) {
	resent := c.IntN(2) == 0
	for _, m := range c.taken[max(len(c.taken)-n, 0):] {
		m.Resent = resent
		c.send(m, c.next-c.pace/2)
	}
}

// drain sends a buffer, and what is taken meanwhile, at a multiple of the usual pace. Its link stalls now and then.
func (c *camera) drain(buffer []message, speed float64) {
	buffer = slices.Clone(buffer)
	for at := float64(c.next); len(buffer) > 0; buffer = buffer[1:] {
		c.send(buffer[0], int64(at))
		if at += float64(c.pace) / speed * (0.95 + c.Float64()/10); c.IntN(100) == 0 {
			at += float64(c.Int64N(3 * c.pace))
		}
		buffer = append(buffer, c.take(int64(at)-c.next)...)
	}
}

// beside sends a buffer at the usual pace, between live samples.
func (c *camera) beside(buffer []message) {
	for _, m := range slices.Clone(buffer) {
		c.live(c.pace)
		c.send(m, c.next-c.Int64N(c.pace))
	}
}

// heldUp sends every sample late from now on, for an outage of the gateway that never drains.
func (c *camera) heldUp(by, lasting int64) {
	c.outages = append(c.outages, c.next+by)
	for _, m := range c.take(lasting) {
		c.send(m, m.taken+by)
	}
}

// layout is how samples reach gateways.
type layout string

const (
	alone     layout = "one gateway"
	restarted layout = "a gateway that restarts"
	twins     layout = "two gateways that hear everything"
	shared    layout = "two gateways that share"
)

var layouts = []layout{alone, restarted, twins, shared}

// tally is what became of a camera's samples.
type tally struct {
	// dates has those of each sample's copies that counted.
	dates map[int][]int64
	fault telemetry.ClockFault
}

// run does what the store does around a Clock: it keeps the record, and counts each identity once.
// A restart comes only while the record has not changed for a while, since one during a proof begins it anew.
func (c *camera) run(l layout) tally {
	type identity struct {
		id      int64
		reading uint16
	}
	type copied struct {
		message
		gateway int
	}
	var copies []copied
	slices.SortStableFunc(c.sent, func(a, b message) int { return cmp.Compare(a.Arrived, b.Arrived) })
	for _, m := range c.sent {
		if l == shared {
			copies = append(copies, copied{m, c.IntN(2)})
		} else if copies = append(copies, copied{m, 0}); l == twins {
			m.Arrived += 40
			copies = append(copies, copied{m, 1})
		}
	}
	slices.SortStableFunc(copies, func(a, b copied) int { return cmp.Compare(a.Arrived, b.Arrived) })

	var clocks [2]dating.Clock
	var record dating.Record
	var last message
	var changed int64
	g, counted, result := dating.Gateway{Interval: second, Shared: l == shared}, map[identity]bool{}, tally{dates: map[int][]int64{}}
	for _, m := range copies {
		clock, outage := &clocks[m.gateway], len(c.outages) > 0 && m.Arrived >= c.outages[0] && g.Troubled < c.outages[0]
		if outage {
			g.Troubled = m.Arrived
		}
		restart := l == restarted && last.Arrived != 0 && (outage || c.IntN(200) == 0 && m.Arrived-changed > 20*second)
		if restart {
			*clock, record, g.Troubled = dating.Clock{}, dating.Unpack(record.Pack()), m.Arrived
		}
		if clock.Load(record); restart {
			clock.Resume(last.Timestamp, last.Arrived)
		}
		v := clock.Date(&m.Sample, &g)
		if !clock.Equal(&record) || m.Timestamp == last.Timestamp && v.ID != 0 {
			record, changed = clock.Record, m.Arrived
		}
		if id := (identity{v.ID, m.Fingerprint()}); v.ID == 0 || !counted[id] {
			counted[id], result.dates[m.n] = true, append(result.dates[m.n], v.Date)
		}
		last, result.fault = m.message, clock.Fault()
	}
	return result
}

func simulate(t *testing.T, stories map[string]func(*camera), check func(t *testing.T, name string, l layout, c *camera, got tally, where string)) {
	t.Parallel()
	for name, story := range stories {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			for seed := range uint64(seeds) {
				c, l := newCamera(seed), layouts[seed/2%uint64(len(layouts))]
				story(c)
				check(t, name, l, c, c.run(l), fmt.Sprintf("seed %d, %s", seed, l))
			}
		})
	}
}

func TestNoHonestSampleIsRedatedOrDoubled(t *testing.T) {
	simulate(t, map[string]func(*camera){
		"a clock that is a little off": func(c *camera) { c.setClock(c.Int64N(230*second) - 115*second); c.live(5 * minute) },
		"every sample twice":           func(c *camera) { c.live(minute); c.sent = append(c.sent, c.sent...) },
		"every sample again soon after": func(c *camera) {
			for _, m := range c.take(minute) {
				c.send(m, m.taken)
				c.send(m, m.taken+200)
			}
		},
		"a DUP each second": func(c *camera) {
			c.live(20 * second)
			m := c.taken[len(c.taken)-1]
			for m.Resent = true; c.next < m.taken+30*second; c.next += second {
				c.send(m, c.next)
			}
			c.live(20 * second)
		},
		"a burst of copies": func(c *camera) {
			m := c.take(second)[0]
			for i := range int64(300) {
				c.send(m, m.taken+hour+30*i)
			}
		},
		"a replay each second": func(c *camera) {
			c.live(5 * second)
			for range 30 {
				c.reconnect(5)
				c.next += second
			}
		},
		"a replay in a loop": func(c *camera) {
			buffer := c.take(3 * second)
			for i := range 60 {
				c.send(buffer[i%3], c.next+int64(i)*second)
			}
		},
		"reconnects": func(c *camera) {
			for range 10 {
				c.live(c.Int64N(30*second) + second)
				c.reconnect(c.IntN(200))
			}
		},
		"a buffer": func(c *camera) {
			c.live(c.Int64N(2) * minute)
			c.drain(c.take(10*minute), []float64{1.3, 2, 10, 1000}[c.IntN(4)])
			c.live(minute)
		},
		"a buffer, newest first": func(c *camera) {
			buffer := slices.Clone(c.take(10 * minute))
			slices.Reverse(buffer)
			c.drain(buffer, 3)
		},
		"a buffer beside live samples": func(c *camera) { c.beside(c.take(10 * minute)) },
		"held up by an outage":         func(c *camera) { c.live(minute); c.heldUp(3*minute+c.Int64N(hour), 10*minute) },
		"held back by slow acknowledgements": func(c *camera) {
			for _, m := range c.take(5 * minute) {
				m.HeldBack = true
				c.send(m, m.taken+hour)
			}
		},
		"behind a broker's queue that grows": func(c *camera) {
			began := c.next
			for _, m := range c.take(hour) {
				c.send(m, m.taken+(m.taken-began)/20)
			}
		},
	}, func(t *testing.T, name string, l layout, c *camera, got tally, where string) {
		if name == "a replay in a loop" && l == shared {
			return // A gateway that is dealt the same sample each time sees just what a stuck clock shows it.
		}
		for _, m := range c.taken {
			if dates := got.dates[m.n]; len(dates) != 1 || dates[0] != m.Timestamp {
				require.Failf(t, "a sample is wrong", "%s: sample %d of %d has the dates %v, not %d", where, m.n, len(c.taken), dates, m.Timestamp)
			}
		}
	})
}

// change is a new clock, which is then heard for a while and sends some samples again.
func (c *camera) change(ahead int64) {
	c.setClock(ahead)
	c.live(minute)
	c.reconnect(15)
	c.live(c.Int64N(15 * minute))
}

func (c *camera) reboot() { c.next += 40 * second; c.change(firmware - c.next) }

// cost counts the samples that are lost or misdated, and fails for one that is doubled.
func (c *camera) cost(t *testing.T, got tally, copies int, where string) (n int) {
	for _, m := range c.taken {
		dates := got.dates[m.n]
		if len(dates) > copies {
			require.Failf(t, "a sample is doubled", "%s: sample %d has the dates %v", where, m.n, dates)
		}
		if len(dates) == 0 || max(dates[0]-m.taken, m.taken-dates[0]) > 2*second {
			n++
		}
	}
	return n
}

func TestClockThatIsOffIsCorrected(t *testing.T) {
	changes := map[string]int{"9 minutes ahead, then corrected": 2, "8 hours ahead, then corrected": 2, "behind, then corrected": 2, "rebooted twice": 2}
	simulate(t, map[string]func(*camera){
		"5 hours behind":                    func(c *camera) { c.change(-5 * hour) },
		"just too far behind":               func(c *camera) { c.change(-125 * second) },
		"stepped back an hour":              func(c *camera) { c.live(hour + minute); c.change(-hour) },
		"a second ahead, then stepped back": func(c *camera) { c.setClock(1400); c.live(minute); c.repeats = 0.3; c.change(-hour) },
		"stepped back 3 minutes":            func(c *camera) { c.live(5 * minute); c.change(-3 * minute) },
		"9 minutes ahead, then corrected":   func(c *camera) { c.change(9 * minute); c.change(0) },
		"8 hours ahead, then corrected":     func(c *camera) { c.live(minute); c.change(8 * hour); c.change(0) },
		"behind, then corrected":            func(c *camera) { c.change(-5 * hour); c.change(0) },
		"rebooted twice":                    func(c *camera) { c.live(minute); c.reboot(); c.live(minute); c.reboot() },
		"a sample in ten seconds":           func(c *camera) { c.pace = 10 * second; c.change(-hour); c.live(5 * minute) },
		"behind, with a buffer":             func(c *camera) { c.change(-5 * hour); c.drain(c.take(20*minute), 20); c.live(minute) },
		"ahead, with a buffer":              func(c *camera) { c.change(9 * minute); c.drain(c.take(20*minute), 20); c.live(minute) },
		"behind, with a buffer from before it was first heard": func(c *camera) {
			c.setClock(-5 * hour)
			buffer := c.take(10 * minute)
			c.repeats = 0
			c.live(minute)
			c.beside(buffer)
		},
		"ahead, and replayed": func(c *camera) { c.change(9 * minute); c.live(12 * minute); c.reconnect(900); c.live(minute) },
	}, func(t *testing.T, name string, _ layout, c *camera, got tally, where string) {
		require.LessOrEqual(t, c.cost(t, got, 1, where), allowance*max(changes[name], 1), where)
		corrected := c.taken[len(c.taken)-1].Timestamp > c.next-minute && c.taken[len(c.taken)-1].Timestamp < c.next
		require.Equal(t, map[bool]telemetry.ClockFault{false: telemetry.ClockOffset}[corrected], got.fault, where)
	})
}

func TestClockThatSaysNothingIsIgnored(t *testing.T) {
	with := func(pace int64, clock func(began, now int64) int64) func(*camera) {
		return func(c *camera) {
			c.repeats = 0
			c.live(c.Int64N(2) * minute)
			began := c.next
			c.pace, c.clock = pace, func(now int64) int64 { return clock(began, now) }
			c.live(10 * minute)
		}
	}
	stuck := func(began, _ int64) int64 { return began }
	faults := map[string]telemetry.ClockFault{"five a second": telemetry.ClockCoarse, "five a second, and behind": telemetry.ClockCoarse, "an uptime": telemetry.ClockUptime, "stuck, then moving": ""}
	simulate(t, map[string]func(*camera){
		"stuck":                     with(second, stuck),
		"stuck long ago":            with(second, func(_, _ int64) int64 { return firmware }),
		"stuck, five a second":      with(second/5, stuck),
		"moves every 128 s":         with(second, func(_, now int64) int64 { return int64(float32(now/second)) * second }),
		"five a second":             with(second/5, func(_, now int64) int64 { return now / second * second }),
		"two a second":              with(second/2, func(_, now int64) int64 { return now / second * second }),
		"five a second, and behind": with(second/5, func(_, now int64) int64 { return now/second*second - 5*hour }),
		"an uptime":                 with(second, func(began, now int64) int64 { return (now - began + 14*day) * second }),
		"stuck, then moving":        func(c *camera) { with(second, stuck)(c); c.setClock(0); c.live(minute) },
	}, func(t *testing.T, name string, l layout, c *camera, got tally, where string) {
		// Such a sample is like one with no timestamp, which counts once for each gateway that hears it.
		copies, cost := map[layout]int{twins: 1}[l]+1, allowance
		if l == shared && (c.pace < second || name == "moves every 128 s") {
			cost *= 5 // A random half of the samples shows no pace for a while.
		}
		if l == shared && name == "two a second" {
			return // Each gateway sees about one sample of each timestamp.
		}
		require.LessOrEqual(t, c.cost(t, got, copies, where), cost, where)
		if want, listed := faults[name]; listed {
			require.Equal(t, want, got.fault, where)
		} else {
			require.Contains(t, []telemetry.ClockFault{telemetry.ClockStuck, telemetry.ClockCoarse}, got.fault, where)
		}
	})
}

func TestDriftingClockIsFollowedAtNoCost(t *testing.T) {
	t.Parallel()
	c := newCamera(1)
	c.pace, c.clock = 10*second, func(now int64) int64 { return now - 5*hour + (now-t0)/1000 }
	c.live(day)
	got := c.run(alone)
	for _, m := range c.taken[allowance:] {
		require.Len(t, got.dates[m.n], 1)
		require.InDelta(t, m.taken, got.dates[m.n][0], 20*second)
	}
}

func TestDevicesOutvoteTheGatewayOnlyAsAMajorityOfThree(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		leads     []int64
		skew      int64
		unsettled bool
	}{
		{[]int64{day, day}, 0, false},
		{[]int64{day - 9, day, day + 9}, day, true},
		{[]int64{day, day, day, 0, 0}, day, true},
		{[]int64{day, day, day, 0, 0, 0}, 0, false},
		{[]int64{-day, -day, -day}, 0, false},
		{[]int64{minute, minute, minute}, 0, false},
		{[]int64{hour, 2 * hour, 3 * hour}, 0, true},
	} {
		var site dating.SiteClock
		site.Count(c.leads, t0)
		require.Equal(t, []any{c.skew, c.unsettled}, []any{site.Skew, site.Unsettled}, c.leads)
		site.Count(c.leads, t0+hour)
		require.Equal(t, []any{c.skew, false}, []any{site.Skew, site.Unsettled}, c.leads)
	}
}
