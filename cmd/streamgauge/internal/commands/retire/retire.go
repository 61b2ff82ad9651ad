// Package retire is `streamgauge retire`, which tells a site that a stream is gone for good.
package retire

import (
	"context"
	"errors"
	"fmt"

	"github.com/streamgauge/streamgauge/cmd/streamgauge/internal/console"
	"github.com/streamgauge/streamgauge/cmd/streamgauge/internal/settings"
	"github.com/streamgauge/streamgauge/window"
	"github.com/streamgauge/streamgauge/window/telemetry"
)

// Cmd holds the flags.
type Cmd struct {
	Device         string `arg:"" help:"The deviceNum."`
	Channel        string `arg:"" optional:"" help:"One channelNum. Without it, all of the device's."`
	settings.Redis `group:"Redis"`
}

func (c *Cmd) Run(ctx context.Context, con console.Console) error {
	rdb, err := c.OpenRedis(ctx)
	if err != nil {
		return err
	}
	defer rdb.Close()
	retired, err := window.Retire(ctx, rdb, c.Namespace, telemetry.Stream{DeviceNum: c.Device, ChannelNum: c.Channel})
	switch {
	case err != nil:
		return err
	case len(retired) == 0 && c.Channel != "":
		return fmt.Errorf("the site has no stream with deviceNum %q and channelNum %q", c.Device, c.Channel)
	case len(retired) == 0:
		return fmt.Errorf("the site has no stream with deviceNum %q", c.Device)
	}
	for _, r := range retired {
		name := console.Name(r.DeviceNum) + "/" + console.Name(r.ChannelNum)
		if err = errors.Join(err, con.Linef("Retired %s.", name)); r.Listed {
			con.Notef("%s is in the camera list: remove its row, or it comes back when the list is next read", name)
		}
	}
	return err
}
