package main

import (
	"fmt"
	"os"
	"syscall"
	"time"

	"github.com/dustin/go-humanize"
	"golang.org/x/sys/unix"

	"github.com/streamgauge/streamgauge/testenv"
)

// wear counts what reaches the block device under the temporary folder, so nothing else may write to that.
func (b *bench) wear(t testenv.TB) {
	for _, target := range []struct{ streams, gb int }{{20, 4}, {1000, 20}, {10_000, 160}} {
		alone(t, func(t testenv.TB) {
			l := b.standard()
			l.streams, l.connections = target.streams, target.streams
			s := b.startSite(t, l)
			p := startPacing(t, l, s.mqttURL, true)
			// In its first window the gateway also writes its reserve file, which it does only once.
			time.Sleep(time.Until(p.start.Add(warmUp + l.window)))

			p.WaitP99()
			disk, log := written(t, s.gateway.DataDir), s.redis.info("aof_current_size")
			time.Sleep(l.span())
			disk, log = written(t, s.gateway.DataDir)-disk, s.redis.info("aof_current_size")-log

			// A rewrite is due every few minutes or days. One is made now, and counted as often as it would come.
			time.Sleep(l.window / 2)
			s.redis.rewrite()
			base := s.redis.info("aof_base_size")
			disk += base * s.redis.rewritesFor(log)

			name := humanize.Comma(int64(l.streams)) + " streams"
			b.add(name+": GB written a day", disk/1e9*(24*time.Hour).Seconds()/l.span().Seconds()).atMost(float64(target.gb))
			b.add(name+": bytes of log a sample", log/l.span().Seconds()/float64(l.streams))
			b.add(name+": MB of log after a rewrite", base/1e6)
			b.add(name+": p99 wait for an ack, s", p.WaitP99().Seconds()).atMost(1)
		})
	}
}

// written returns the bytes written to the block device that holds a folder.
func written(t testenv.TB, dir string) float64 {
	var stat syscall.Stat_t
	testenv.Must(t, syscall.Stat(dir, &stat))
	syscall.Sync()
	device := uint64(stat.Dev) //nolint:unconvert // It has other types on other systems.
	text, err := os.ReadFile(fmt.Sprintf("/sys/dev/block/%d:%d/stat", unix.Major(device), unix.Minor(device)))
	if err != nil {
		t.Fatalf("%s is on no block device; set TMPDIR to a folder that is: %v", dir, err)
	}
	var skipped, sectors float64
	_, err = fmt.Sscan(string(text), &skipped, &skipped, &skipped, &skipped, &skipped, &skipped, &sectors)
	testenv.Must(t, err)
	return sectors * 512
}
