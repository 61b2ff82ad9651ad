package probe

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/streamgauge/streamgauge/cmd/streamgauge/internal/console"
	"github.com/streamgauge/streamgauge/cmd/streamgauge/internal/feed"
	"github.com/streamgauge/streamgauge/ingest"
	"github.com/streamgauge/streamgauge/window/telemetry"
)

// printer writes a line a sample.
type printer struct {
	con     console.Console
	withIDs bool

	samples int
	rateSum float64
	packets telemetry.Packets
}

func (p *printer) line(cells [7]string, device, channel string) error {
	text := fmt.Sprintf("%-8s %7s %6s %8s %6s %4s %9s", cells[0], cells[1], cells[2], cells[3], cells[4], cells[5], cells[6])
	if p.withIDs {
		text += fmt.Sprintf("  %-20s  %s", device, channel)
	}
	return p.con.Linef("%s", strings.TrimRight(text, " "))
}

func (p *printer) print(ctx context.Context, from *ingest.Feed) (err error) {
	for samples := from.Take(ctx); samples != nil && err == nil; samples = from.Take(ctx) {
		if p.samples == 0 {
			err = p.line([7]string{"TIME", "LOSS%", "LOST", "RECEIVED", "KBPS", "FPS", "JITTER_MS"}, "DEVICE", "CHANNEL")
		}
		for _, s := range samples {
			cells := [7]string{time.UnixMilli(s.Timestamp).Format(time.TimeOnly), feed.Percent(s.LostRate), "-", "-", "-", "-", "-"}
			if p.samples, p.rateSum = p.samples+1, p.rateSum+s.LostRate; s.Counts != nil {
				cells[2], cells[3] = strconv.FormatInt(s.Counts.Lost, 10), strconv.FormatInt(s.Counts.Received, 10)
				p.packets.Lost, p.packets.Received = p.packets.Lost+s.Counts.Lost, p.packets.Received+s.Counts.Received
			}
			for i, extra := range s.Extras {
				cells[4+i] = strconv.FormatFloat(extra.Value, 'f', -1, 64)
			}
			err = errors.Join(err, p.line(cells, console.Name(s.DeviceNum), console.Name(s.ChannelNum)))
		}
	}
	return err
}

func (p *printer) sumUp() error {
	if p.samples == 0 {
		return errors.New("nothing was measured in that time")
	}
	p.con.Notef("mean loss %s %% over %d s; %d packets lost, %d received", feed.Percent(p.rateSum/float64(p.samples)), p.samples, p.packets.Lost, p.packets.Received)
	return nil
}
