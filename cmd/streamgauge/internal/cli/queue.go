package cli

import (
	"context"
	"errors"
	"fmt"

	"github.com/redis/go-redis/v9"

	"github.com/streamgauge/streamgauge/cmd/streamgauge/internal/queuecmd"
	"github.com/streamgauge/streamgauge/cmd/streamgauge/internal/settings"
	"github.com/streamgauge/streamgauge/reporter"
	"github.com/streamgauge/streamgauge/window"
)

type queueCmd struct {
	queuecmd.Cmd
	settings.Redis `group:"Redis"`
}

func (c *queueCmd) env(console Console) *queuecmd.Env {
	return &queuecmd.Env{Open: c.open, In: console.In, Out: console.Out}
}

func (c *queueCmd) open(ctx context.Context) (redis.UniversalClient, string, error) {
	rdb, err := c.RedisClient()
	if err != nil {
		return nil, "", err
	}
	if _, err := window.CheckFormat(ctx, rdb, c.Namespace); err != nil {
		rdb.Close()
		if c.RedisURL == "" && !errors.Is(err, window.ErrUnusable) {
			return nil, "", fmt.Errorf("no gateway is running on --data-dir %s, or it belongs to another user: %w", c.DataDir, err)
		}
		return nil, "", fmt.Errorf("open Redis at %s: %w", c.RedisTarget(), err)
	}
	return rdb, reporter.QueuePrefix(c.Namespace), nil
}
