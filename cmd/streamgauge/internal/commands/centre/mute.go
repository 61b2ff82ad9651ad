package centre

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/streamgauge/streamgauge/cmd/streamgauge/internal/console"
	"github.com/streamgauge/streamgauge/cmd/streamgauge/internal/feed"
	"github.com/streamgauge/streamgauge/reporter/centre/store"
	"github.com/streamgauge/streamgauge/window/telemetry"
)

// Scope narrows a mute from its whole site.
type Scope struct {
	Unit    string `env:"-" xor:"scope" placeholder:"ID" help:"Only this unit and its cameras."`
	Device  string `env:"-" xor:"scope" placeholder:"ID" help:"Only this deviceNum."`
	Channel string `env:"-" placeholder:"ID" help:"Only this channel of it."`
}

func (s Scope) at(site string) (store.Mute, error) {
	if s.Channel != "" && s.Device == "" {
		return store.Mute{}, errors.New("--channel needs --device")
	}
	return store.Mute{Site: site, UnitID: s.Unit, Stream: telemetry.Stream{DeviceNum: s.Device, ChannelNum: s.Channel}}, nil
}

func describe(m store.Mute) string {
	text := "site " + console.Name(m.Site)
	for _, part := range [][2]string{{"unit", m.UnitID}, {"device", m.DeviceNum}, {"channel", m.ChannelNum}} {
		if part[1] != "" {
			text += ", " + part[0] + " " + console.Name(part[1])
		}
	}
	return text
}

type muteCmd struct {
	Site string `arg:"" optional:"" help:"The site's name."`
	Scope
	For string `env:"-" placeholder:"AGE" help:"How long, such as 2h or 3d. Needed with a site."`
}

func (cmd *muteCmd) Run(ctx context.Context, con console.Console, c *Cmd) error {
	location, badZone := c.Location()
	mute, err := cmd.at(cmd.Site)
	if err = errors.Join(badZone, err); err != nil {
		return err
	}
	length, good := feed.ParseAge(cmd.For)
	listing := *cmd == muteCmd{}
	if !listing && (cmd.Site == "" || !good) {
		return errors.New("give a site and a length of time, as in: streamgauge centre mute north --for 2h")
	}
	return c.withExistingStore(func(s *store.Store) error {
		now := time.Now()
		if mute.Until = now.Add(length).UnixMilli(); !listing {
			if err := s.Mute(ctx, now, mute); err != nil {
				return fmt.Errorf("%s: %w", describe(mute), err)
			}
		}
		mutes, err := s.Mutes(ctx, now)
		if err != nil {
			return err
		}
		rows := [][]string{{"UNTIL", "MUTED"}}
		for _, m := range mutes {
			rows = append(rows, []string{feed.Clock(m.Until, location), describe(m)})
		}
		return con.Table(rows)
	})
}

type unmuteCmd struct {
	Site string `arg:"" help:"The site's name."`
	Scope
}

func (cmd *unmuteCmd) Run(ctx context.Context, c *Cmd) error {
	mute, err := cmd.at(cmd.Site)
	if err != nil {
		return err
	}
	return c.withExistingStore(func(s *store.Store) error {
		was, err := s.Unmute(ctx, time.Now(), mute)
		if err == nil && !was {
			err = fmt.Errorf("%s has no mute of its own; `streamgauge centre mute` lists them", describe(mute))
		}
		return err
	})
}
