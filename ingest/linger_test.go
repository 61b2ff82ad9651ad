package ingest

import (
	"context"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rs/zerolog"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/streamgauge/streamgauge/ingest/decode"
	"github.com/streamgauge/streamgauge/window"
	"github.com/streamgauge/streamgauge/window/telemetry"
)

// simulation is the writer and some senders in fake time, with commits of 500 µs.
type simulation struct {
	t       *testing.T
	queue   *queue
	began   time.Time
	commits []time.Duration
}

func (s *simulation) Add(_ context.Context, samples []telemetry.Sample) ([]window.Outcome, error) {
	time.Sleep(500 * time.Microsecond)
	s.commits = append(s.commits, time.Since(s.began))
	return make([]window.Outcome, len(samples)), nil
}

func (*simulation) RoomForBacklog() bool                       { return true }
func (*simulation) Undecided([]telemetry.Sample) time.Duration { return 0 }
func (*simulation) SetIntake(bool)                             {}
func (*simulation) Pending(int64)                              {}
func (*simulation) GiveWay(time.Duration)                      {}

// simulate runs until all the devices have returned.
func simulate(t *testing.T, devices ...func(*simulation)) (s *simulation) {
	decoder, err := decode.New(decode.Config{})
	require.NoError(t, err)
	synctest.Test(t, func(t *testing.T) {
		s = &simulation{t: t, began: time.Now()}
		s.queue = newQueue(s.RoomForBacklog)
		var running sync.WaitGroup
		for _, device := range devices {
			running.Go(func() { device(s) })
		}
		go func() { running.Wait(); s.queue.close() }()
		(&writer{store: s, decoder: decoder, queue: s.queue, rejects: newRejectLog(decoder, zerolog.Nop())}).run(t.Context())
		time.Sleep(time.Second) // The last acknowledgements arrive.
	})
	return s
}

// perSecond is the rate of commits after the first five seconds.
func (s *simulation) perSecond() float64 {
	first, _ := slices.BinarySearch(s.commits, 5*time.Second)
	return float64(len(s.commits)-first-1) / (s.commits[len(s.commits)-1] - s.commits[first]).Seconds()
}

// client has an in-flight window, and is a round trip away.
type client struct {
	*simulation
	Sender
	window chan struct{}
}

func (s *simulation) connect(inFlight int, roundTrip time.Duration) *client {
	c := &client{simulation: s, window: make(chan struct{}, inFlight)}
	c.Acknowledge = func(acks []Verdict) {
		time.AfterFunc(roundTrip, func() {
			for range acks {
				<-c.window
			}
		})
	}
	return c
}

func (c *client) publish() {
	c.window <- struct{}{}
	if err := c.queue.Put(context.Background(), &Message{From: &c.Sender, Topic: "quality/cam/1", Payload: []byte(`{"lostRate":1}`), Ack: 1}, 0); err != nil {
		c.t.Error(err)
	}
}

// publishAndWait needs a window of 1.
func (c *client) publishAndWait() {
	c.publish()
	c.window <- struct{}{}
	<-c.window
}

// stream sends bursts of messages for a time, and returns the most that ever fell behind.
func (c *client) stream(perSecond, burst int, lasting time.Duration) (behind int) {
	began, interval := time.Now(), time.Second/time.Duration(perSecond)
	for i := range int(lasting / interval) {
		due := i - i%burst
		time.Sleep(time.Until(began.Add(time.Duration(due) * interval)))
		c.publish()
		behind = max(behind, int(time.Since(began)/interval)-due)
	}
	return behind
}

// cameras each send once a second on a connection of their own, up to 80 ms late. One message in 200
// is held up by its network for as much as 700 ms more.
func cameras(n int, lasting time.Duration) (devices []func(*simulation)) {
	for i := range n {
		devices = append(devices, func(s *simulation) {
			random := rand.New(rand.NewPCG(uint64(i), 0))
			c, phase := s.connect(1+i%2*9, 5*time.Millisecond), time.Duration(random.Int64N(int64(time.Second)))
			for due := phase; due < lasting; due += time.Second {
				late := random.Int64N(int64(80 * time.Millisecond))
				if random.IntN(200) == 0 {
					late += random.Int64N(int64(700 * time.Millisecond))
				}
				time.Sleep(time.Until(s.began.Add(due + time.Duration(late))))
				c.publish()
			}
		})
	}
	return devices
}

func TestSendersThatDoNotWaitShareTwoCommitsASecond(t *testing.T) {
	t.Parallel()
	streaming := func(perSecond, burst, inFlight int) []func(*simulation) {
		return []func(*simulation){func(s *simulation) {
			require.Zero(t, s.connect(inFlight, 0).stream(perSecond, burst, 30*time.Second))
		}}
	}
	for name, devices := range map[string][]func(*simulation){
		"20 cameras":                        cameras(20, time.Minute),
		"500 cameras":                       cameras(500, time.Minute),
		"a broker":                          streaming(1000, 1, 1000),
		"a broker that sends in bursts":     streaming(1000, 20, 1000),
		"a broker of 20 cameras":            streaming(20, 1, 20),
		"a recorder's channels all at once": streaming(64, 64, 1000),
		"four samples a second":             streaming(4, 1, 1000),
	} {
		perSecond := simulate(t, devices...).perSecond()
		t.Logf("%s: %.2f commits a second", name, perSecond)
		assert.Less(t, perSecond, 2.0, name)
	}
}

func TestLingerDoesNotHoldUpSendersThatWait(t *testing.T) {
	t.Parallel()
	behind := func(perSecond, inFlight int, others ...func(*simulation)) (behind int) {
		simulate(t, append(others, func(s *simulation) { behind = s.connect(inFlight, 0).stream(perSecond, 1, 10*time.Second) })...)
		return behind
	}
	require.Less(t, behind(5000, 20), 150) // Mosquitto's defaults, which drop what is 1,000 behind
	require.Less(t, behind(500, 1), 20)
	require.Less(t, behind(5000, 20, cameras(200, 10*time.Second)...), 150)
	require.Less(t, behind(5000, 1000), 150)
}

func TestSmallWindowIsCommittedOnlyAsOftenAsItFills(t *testing.T) {
	t.Parallel()
	s := simulate(t, func(s *simulation) { require.Less(t, s.connect(20, 0).stream(100, 1, 30*time.Second), 10) })
	require.Less(t, s.perSecond(), 8.0)
}

func TestQuietBrokerThatGetsBusyDoesNotFallBehind(t *testing.T) {
	t.Parallel()
	simulate(t, func(s *simulation) {
		c := s.connect(20, 0)
		c.stream(2, 1, 10*time.Second)
		require.Less(t, c.stream(5000, 1, 3*time.Second), 300)
	})
}

// Mosquitto 2.0.11 lets its window drift.
func TestSenderWhoseWindowShrinksDoesNotFallBehind(t *testing.T) {
	t.Parallel()
	simulate(t, func(s *simulation) {
		c := s.connect(300, 0)
		c.stream(5000, 1, 10*time.Second)
		for range 280 {
			c.window <- struct{}{}
		}
		require.Less(t, c.stream(5000, 1, 10*time.Second), 300)
	})
}

func TestSenderThatHasConnectedToPublishOnceDoesNotWait(t *testing.T) {
	t.Parallel()
	simulate(t, append(cameras(20, 10*time.Second), func(s *simulation) {
		for range 10 {
			time.Sleep(777 * time.Millisecond)
			began := time.Now()
			s.connect(1, 0).publishAndWait()
			require.LessOrEqual(t, time.Since(began), time.Millisecond)
		}
	})...)
}

func TestCameraUploadsItsBufferAtTheLinksPaceAndThenLingersAgain(t *testing.T) {
	t.Parallel()
	// Alone and about 400 ms away, it would send once a second as before, and so could not be told from a live one.
	for roundTrip, others := range map[time.Duration]int{time.Millisecond: 0, 50 * time.Millisecond: 0, 200 * time.Millisecond: 0, 400 * time.Millisecond: 20} {
		simulate(t, append(cameras(others, 2*time.Minute), func(s *simulation) {
			c := s.connect(1, roundTrip)
			c.stream(1, 1, 10*time.Second)
			began, n := time.Now(), int(time.Minute/roundTrip/4)
			for range n {
				c.publishAndWait()
			}
			require.Less(t, time.Since(began), time.Duration(n)*(roundTrip+time.Millisecond/2)*5/4, roundTrip)
			c.stream(1, 1, 70*time.Second)
			require.False(t, c.pace.hurried.Load(), roundTrip)
		})...)
	}
}

func TestSenderThatSleepsAfterEachAcknowledgementKeepsItsRate(t *testing.T) {
	t.Parallel()
	for _, others := range []int{0, 20} {
		sent := 0
		simulate(t, append(cameras(others, 5*time.Minute), func(s *simulation) {
			for c := s.connect(1, time.Millisecond); time.Since(s.began) < 5*time.Minute; sent++ {
				c.publishAndWait()
				time.Sleep(time.Second)
			}
		})...)
		require.Greater(t, sent, 285, "beside %d cameras", others)
	}
}
