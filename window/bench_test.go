package window

import (
	"fmt"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/streamgauge/streamgauge/testenv"
	"github.com/streamgauge/streamgauge/window/telemetry"
)

// BenchmarkWindow stores and closes windows of 10,000 streams, and tells where Redis's time and log go.
// Samples that came long ago take the indexed path.
func BenchmarkWindow(b *testing.B) {
	const streams, seconds = 10_000, 60
	for name, age := range map[string]int64{"live": 0, "indexed": 3_600_000} {
		b.Run(name, func(b *testing.B) {
			ctx, clock, server := b.Context(), stoppedClock(), testenv.StartRedis(b, "--appendfsync", "always", "--auto-aof-rewrite-percentage", "0")
			rdb, cfg := server.Client(b), DefaultConfig()
			rdb.AddHook(clock)
			cfg.Now = clock.now
			s := New(rdb, cfg)
			require.NoError(b, s.Open(ctx))
			s.SetIntake(true)
			info := func(section, name string) float64 {
				value, _ := strconv.ParseFloat(rdb.InfoMap(ctx, section).Item(section, name), 64)
				return value
			}
			cpu := func() float64 { return info("CPU", "used_cpu_user") + info("CPU", "used_cpu_sys") }
			second := 0
			storeUpTo := func(end int) {
				for samples := make([]telemetry.Sample, streams); second < end; second++ {
					for i := range samples {
						at := t0 + int64(second*1000+i/20)
						samples[i] = telemetry.Sample{
							Stream: channel1(fmt.Sprintf("3402000000132%07d", i)), UnitID: "u1", LostRate: float64(i*second%600) / 1000, Timestamp: at, Arrived: at + age,
						}
					}
					for commit := range slices.Chunk(samples, streams/2) {
						_, err := s.Add(ctx, commit)
						require.NoError(b, err)
					}
					clock.jump(time.Second)
					require.NoError(b, s.clockWatch.sync(ctx))
				}
			}
			var storing, closing float64
			var took time.Duration
			storeUpTo(7)
			log := info("Persistence", "aof_current_size")
			for b.Loop() {
				before := cpu()
				storeUpTo(second + seconds)
				stored, began := cpu(), time.Now()
				require.NoError(b, s.closer.step(ctx))
				storing, closing, took = storing+stored-before, closing+cpu()-stored, took+time.Since(began)
			}
			samples := float64(b.N * streams * seconds)
			b.ReportMetric(storing*1e6/samples, "store-µs/sample")
			b.ReportMetric(closing*1e6/samples, "close-µs/sample")
			b.ReportMetric(took.Seconds()/float64(b.N), "s/close")
			b.ReportMetric((info("Persistence", "aof_current_size")-log)/samples, "log-B/sample")
		})
	}
}
