// Command bench measures the delay queue beside hibiken/asynq on one Redis, which it starts.
//
//	go run -C delay/bench .
package main

import (
	"context"
	"flag"
	"fmt"
	"log"
	"os"
	"runtime"
	"text/tabwriter"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/streamgauge/streamgauge/testenv"
)

func main() {
	rounds := flag.Int("rounds", 3, "runs of each rate; the best one counts")
	flag.Parse()
	if *rounds < 1 {
		log.Fatal("-rounds must be 1 or more")
	}
	err := testenv.Run(func(t testenv.TB) {
		server := testenv.StartRedis(t, "--appendonly", "no")
		rdb := redis.NewClient(&redis.Options{Addr: server.Addr, PoolSize: 256, ReadTimeout: time.Minute})
		defer rdb.Close()
		b := bench{t: t, ctx: context.Background(), rdb: rdb, rounds: *rounds}
		b.compare(newOurs(rdb), newAsynq(rdb))
	})
	if err != nil {
		log.Fatal(err)
	}
}

// figures are one queue's results. Rates are jobs a second.
type figures struct {
	adds, handled, bytes float64
	lateness
}

func (b bench) measure(q queue) figures {
	return figures{adds: b.addRate(q), handled: b.handleRate(q), bytes: b.bytesPerJob(q), lateness: b.lateness(q)}
}

func (b bench) compare(ours ourQueue, peer queue) {
	d, a := b.measure(ours), b.measure(peer)
	batched := b.batchAddRate(ours)
	short, long := b.rateWithBacklog(ours, 100_000), b.rateWithBacklog(ours, 1_000_000)

	fmt.Printf("\nRedis %s without persistence, %d cores, %s, %d-byte payloads, one job a handler call\n\n",
		b.info("Server", "redis_version"), runtime.NumCPU(), runtime.Version(), payloadSize)
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	defer table.Flush()
	fmt.Fprintln(table, "\tdelay\tasynq\tratio\ttarget\t")
	row := func(target string, met bool, format string, values ...any) {
		verdict := "MISSED"
		if met {
			verdict = "met"
		}
		fmt.Fprintf(table, "%s\t%s\t%s\n", fmt.Sprintf(format, values...), target, verdict)
	}
	ratio := func(name string, ours, peer float64, target string, met bool) {
		row(target, met, "%s\t%.0f\t%.0f\t%.2f", name, ours, peer, ours/peer)
	}
	ratio("adds a second, one a call", d.adds, a.adds, "1 or more", d.adds >= a.adds)
	ratio("adds a second, in batches (asynq has none)", batched, a.adds, "1 or more", batched >= a.adds)
	ratio("due jobs handled a second", d.handled, a.handled, "10 or more", d.handled >= 10*a.handled)
	ratio("Redis bytes a waiting job", d.bytes, a.bytes, "0.67 or less", 3*d.bytes <= 2*a.bytes)
	row("under 20", d.p99 < 20*time.Millisecond, "p99 lateness at 1,000 jobs/s, ms\t%.1f\t%.1f\t", d.p99.Seconds()*1000, a.p99.Seconds()*1000)
	row("0", d.early == 0, "early runs of %d\t%d\t%d\t", timedJobs, d.early, a.early)
	row("0.80 or more", long >= 0.8*short, "handled a second, 1,000,000 / 100,000 waiting\t%.0f / %.0f\t\t%.2f", long, short, long/short)
}
