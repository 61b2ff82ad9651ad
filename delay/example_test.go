package delay_test

import (
	"context"
	"fmt"
	"log"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/streamgauge/streamgauge/delay"
	"github.com/streamgauge/streamgauge/testenv"
)

type Order struct {
	Number int
	Item   string
}

// Cancel an order unless it is paid in time.
func Example() {
	withRedis(func(rdb *redis.Client) error {
		ctx, stop := context.WithCancel(context.Background())
		defer stop()
		timeouts := delay.New(rdb, "shop:", "order-timeouts")

		// Two orders are placed. A real shop would allow 30 minutes.
		for _, order := range []Order{{1, "teapot"}, {2, "kettle"}} {
			job := delay.Job{ID: fmt.Sprint("order-", order.Number), Delay: 200 * time.Millisecond}
			if _, err := delay.AddJSON(ctx, timeouts, job, order); err != nil {
				return err
			}
		}

		// The first is paid.
		inTime, err := timeouts.Cancel(ctx, "order-1")
		if err != nil {
			return err
		}
		fmt.Println("order 1 paid in time:", inTime)

		// The second is not. The worker could be in any process.
		return timeouts.Work(ctx, delay.WorkOptions{Workers: 4},
			delay.JSON(func(_ context.Context, _ delay.Job, order Order) error {
				fmt.Printf("order %d timed out: the %s goes back on sale\n", order.Number, order.Item)
				stop()
				return nil
			}))
	})
	// Output:
	// order 1 paid in time: true
	// order 2 timed out: the kettle goes back on sale
}

// withRedis runs f against a redis-server of its own.
func withRedis(f func(*redis.Client) error) {
	err := testenv.Run(func(t testenv.TB) {
		if err := f(testenv.StartRedis(t).Client(t)); err != nil {
			t.Fatalf("%v", err)
		}
	})
	if err != nil {
		log.Fatal(err)
	}
}
