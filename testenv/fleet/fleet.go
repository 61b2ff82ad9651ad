// Package fleet simulates cameras that publish over MQTT, and checks results against a ledger of
// the samples that were acknowledged.
//
// A device keeps what it could not send, and sends again whatever was not acknowledged. Every sample
// follows from the seed, so the ledger is one counter a connection.
package fleet

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/streamgauge/streamgauge/ingest/endpoint"
)

// Config describes a fleet.
type Config struct {
	// Brokers share the connections. One that fails moves on to the next broker.
	Brokers []endpoint.Endpoint
	// Topic comes before the ids in each topic. The default is "quality".
	Topic string

	Streams, Connections int
	// Interval is the time between a stream's samples. The default is one second.
	Interval time.Duration
	// Burst, if set, makes the streams take their samples together, this often, and not evenly spread.
	Burst time.Duration
	// Start is the time of the first round of samples. The default is now. Rounds that are in the
	// past are sent as fast as the broker takes them.
	Start time.Time
	// Behind is how far the devices' clocks run behind.
	Behind time.Duration
	// ClockAllowance is how many samples a clock that is broken may leave uncounted, or at the device's date.
	ClockAllowance int64
	// Rounds is how many samples each stream sends. With zero they go on until Finish.
	Rounds int
	// Repeats is the share of samples that are sent twice, up to maxRepeatLag rounds later.
	Repeats float64
	Seed    uint64
	// FifthLossy makes every fifth stream have loss, and the rest none. Otherwise all have a little, and one in twelve more.
	FifthLossy bool
	// InFlight is how many messages a connection may have unacknowledged. The default is 1,000.
	InFlight int
	// Retry is the wait before a connection is tried again. The default is 200 ms.
	Retry time.Duration
	// OnError, if set, hears of each failed connection.
	OnError func(error)
}

// Fleet is a set of simulated streams.
type Fleet struct {
	cfg     Config
	rounds  atomic.Int64
	devices []*device
	// clocks has an entry for each stream, which is nil while its clock is right.
	clocks []atomic.Pointer[brokenClock]
	// waits counts acknowledgements by how long they took, in steps of waitStep. The last takes all longer ones.
	waits [1000]atomic.Int64
}

const waitStep = 10 * time.Millisecond

// New returns a fleet that has sent nothing.
func New(cfg Config) *Fleet {
	cfg.Topic, cfg.Interval = cmp.Or(cfg.Topic, "quality"), cmp.Or(cfg.Interval, time.Second)
	cfg.InFlight, cfg.Retry = cmp.Or(cfg.InFlight, 1000), cmp.Or(cfg.Retry, 200*time.Millisecond)
	cfg.Connections = min(max(cfg.Connections, 1), cfg.Streams)
	if cfg.Start.IsZero() {
		cfg.Start = time.Now()
	}
	f := &Fleet{cfg: cfg, clocks: make([]atomic.Pointer[brokenClock], cfg.Streams)}
	f.rounds.Store(cmp.Or(int64(cfg.Rounds), math.MaxInt32))
	for i := range cfg.Connections {
		f.devices = append(f.devices, &device{Fleet: f, index: i, streams: int64((cfg.Streams - i + cfg.Connections - 1) / cfg.Connections)})
	}
	return f
}

// Brokers parses addresses that are known to be URLs.
func Brokers(addresses ...string) (brokers []endpoint.Endpoint) {
	for _, address := range addresses {
		scheme, host, _ := strings.Cut(address, "://")
		brokers = append(brokers, endpoint.New(url.URL{Scheme: scheme, Host: host}))
	}
	return brokers
}

// Run publishes until every sample has been acknowledged, or ctx ends, or a broker refuses the login.
func (f *Fleet) Run(ctx context.Context) error {
	devices, ctx := errgroup.WithContext(ctx)
	for _, d := range f.devices {
		devices.Go(func() error { return d.run(ctx) })
	}
	return devices.Wait()
}

// Start runs the fleet in the background until ctx ends, and returns a function that waits for Run's outcome.
func (f *Fleet) Start(ctx context.Context) (wait func() error) {
	var running errgroup.Group
	running.Go(func() error { return f.Run(ctx) })
	return running.Wait
}

// Finish makes the round that is under way the last.
func (f *Fleet) Finish() {
	f.rounds.Store(min(f.rounds.Load(), int64(time.Since(f.cfg.Start)/f.cfg.Interval)+1))
}

// Acknowledged is how many distinct samples have been acknowledged.
func (f *Fleet) Acknowledged() (samples int64) {
	for _, d := range f.devices {
		samples += d.acknowledged()
	}
	return samples
}

// Connected is how many connections are up.
func (f *Fleet) Connected() (n int) {
	for _, d := range f.devices {
		if d.connected.Load() {
			n++
		}
	}
	return n
}

// Lag returns the longest time by which an acknowledgement came after its sample was taken, since
// the last call.
func (f *Fleet) Lag() (worst time.Duration) {
	for _, d := range f.devices {
		worst = max(worst, time.Duration(d.lag.Swap(0)))
	}
	return worst
}

// WaitP99 returns the time, rounded up, within which 99 % of samples were acknowledged since the last call.
func (f *Fleet) WaitP99() time.Duration {
	upTo, total := make([]int64, len(f.waits)), int64(0)
	for i := range f.waits {
		total += f.waits[i].Swap(0)
		upTo[i] = total
	}
	step, _ := slices.BinarySearch(upTo, total-total/100)
	return time.Duration(step+1) * waitStep
}

// devicePrefix is a GB/T 28181 camera id without its serial number.
const devicePrefix = "3402000000132"

// DeviceNum names a stream.
func DeviceNum(stream int) string { return fmt.Sprintf("%s%07d", devicePrefix, stream+1) }

// UnitID is shared by a hundred streams.
func UnitID(stream int) string { return "u" + strconv.Itoa(stream/100+1) }

// due is when a stream takes a sample. The streams are spread over the interval.
func (f *Fleet) due(stream int, round int64) time.Time {
	phase := f.cfg.Interval * time.Duration(stream) / time.Duration(f.cfg.Streams)
	return f.cfg.Start.Add(time.Duration(round)*f.cfg.Interval + phase.Truncate(f.cfg.Burst))
}

// timestamp is in epoch ms. Like a real device's, it wanders: by up to 2 % of the interval.
func (f *Fleet) timestamp(stream int, round int64) int64 {
	return f.due(stream, round).Add(-f.cfg.Behind).UnixMilli() + int64(f.random(stream, round, 1)%uint64(f.cfg.Interval.Milliseconds()/50+1))
}

// LostRate is what a stream reports in a round.
func (f *Fleet) LostRate(stream int, round int64) float64 {
	return float64(f.loss(stream, round)) / 1000
}

// loss is a sample's lostRate in thousandths of a percent.
func (f *Fleet) loss(stream int, round int64) int64 {
	ceiling, bursty := uint64(600), stream%12 == 4
	if f.cfg.FifthLossy {
		if bursty = stream%5 == 4; !bursty {
			return 0
		}
	}
	if bursty && f.random(stream, round/4, 2)%3 == 0 {
		ceiling = 10_000 + f.random(stream, 0, 3)%50_000
	}
	return int64(f.random(stream, round, 4) % ceiling)
}

const maxRepeatLag = 8

// repeated returns the round whose sample a stream sends again after this one's, if any.
func (f *Fleet) repeated(stream int, round int64) (int64, bool) {
	if float64(f.random(stream, round, 5)%1e6) >= f.cfg.Repeats*1e6 {
		return 0, false
	}
	return max(0, round-int64(f.random(stream, round, 6)%(maxRepeatLag+1))), true
}

func (f *Fleet) random(stream int, round int64, purpose uint64) uint64 {
	var source rand.PCG
	source.Seed(f.cfg.Seed^purpose<<56^uint64(round), uint64(stream)<<24^uint64(round))
	source.Uint64()
	return source.Uint64()
}
