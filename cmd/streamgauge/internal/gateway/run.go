package gateway

import (
	"context"
	"errors"
	"time"

	"github.com/streamgauge/streamgauge/cmd/streamgauge/internal/web"
)

// stopWithin is how long the parts that use Redis have to stop. With the stop of the gateway's own
// Redis, it stays under 10 s.
const stopWithin = 5 * time.Second

// Run works until ctx ends or a part fails for good.
func (g *Gateway) Run(ctx context.Context) error {
	defer g.release()
	ctx, fail := context.WithCancel(ctx)
	defer fail()
	start := func(run func(context.Context) error) *part { return startPart(run, fail) }

	http := start(func(ctx context.Context) error { return g.HTTP.Run(ctx, web.GatewayRoutes(g.Monitor), g.log) })
	own := start(func(ctx context.Context) error {
		if g.own == nil {
			return nil
		}
		return g.own.Run(ctx)
	})
	intake := start(g.Pipeline.Run)
	measuring := start(g.Cameras.Run)
	monitor := start(g.Monitor.Run)
	opened := make(chan struct{})
	store := start(func(ctx context.Context) error {
		if err := g.Store.Open(ctx); err != nil {
			return err
		}
		close(opened)
		g.log.Info().Str("site", g.Store.Site()).Str("http", "http://"+g.HTTP.Addr()).Msg("the gateway is running")
		return g.Store.Run(ctx)
	})
	relay := start(func(ctx context.Context) error {
		// Nothing is touched in a Redis whose format has not been checked.
		select {
		case <-ctx.Done():
			return nil
		case <-opened:
			return g.Reporter.Run(ctx)
		}
	})

	<-ctx.Done()
	g.log.Info().Msg("stopping")
	// Intake stops first, while Redis can still take its last samples. Open windows and waiting results
	// stay in Redis for the next start. If Redis is stalled, closing the client frees whoever waits on it.
	giveUp := time.AfterFunc(stopWithin, func() { g.rdb.Close() })
	defer giveUp.Stop()
	monitor.cancel()
	measuring.cancel()
	intake.stop()
	store.cancel()
	relay.stop()
	store.stop()
	own.stop()
	measuring.stop()
	monitor.stop()
	http.stop()
	return errors.Join(own.err, store.err, intake.err, relay.err, http.err)
}

// part is a loop that is stopped by itself, so that the order of a shutdown can be chosen.
type part struct {
	cancel context.CancelFunc
	done   chan struct{}
	err    error
}

func startPart(run func(context.Context) error, onFailure func()) *part {
	ctx, cancel := context.WithCancel(context.Background())
	p := &part{cancel: cancel, done: make(chan struct{})}
	go func() {
		defer close(p.done)
		if err := run(ctx); err != nil && !errors.Is(err, context.Canceled) {
			p.err = err
			onFailure()
		}
	}()
	return p
}

func (p *part) stop() {
	p.cancel()
	<-p.done
}
