package demo

import (
	"context"
	"fmt"
	"time"

	"github.com/streamgauge/streamgauge/cmd/streamgauge/internal/settings"
	"github.com/streamgauge/streamgauge/delay/wake"
	"github.com/streamgauge/streamgauge/reporter/centre/store"
	"github.com/streamgauge/streamgauge/testenv/night"
)

// loadNight stores the last eight hours, and the days before them, as `centre import` would.
func (d *demo) loadNight(ctx context.Context) error {
	d.night = night.Until(time.Now())
	var messages []store.Message
	for _, m := range append(d.night.Before(), d.night.Messages(d.night.Start.Add(night.Length))...) {
		messages = append(messages, store.Read(m.Body, 0))
	}
	_, err := d.centre.Store.Add(ctx, time.Now(), messages)
	return err
}

// continueNight keeps its sites reporting.
func (d *demo) continueNight(ctx context.Context, subjects settings.NATS) {
	for next := d.night.Start.Add(night.Length + night.Step); !wake.Sleep(ctx.Done(), time.Until(next)); next = next.Add(night.Step) {
		for _, m := range d.night.At(next) {
			_ = d.centre.JetStream.Conn().Publish(m.Subject(subjects.NATSSubject, subjects.EventsSubject), m.Body) // It fails only once the centre has stopped.
		}
	}
}

func (d *demo) tellNight() {
	n, url := d.night, d.centre.Wording.BaseURL
	clock := func(t time.Time) string { return t.Format("15:04") }
	fmt.Fprintf(d.Out, `
The centre also has a simulated night of three sites, from %s:
  north  the four cameras on switch-a lost packets from %s to %s, and Cellar has never reported
  south  Staff car park is getting worse, and has had bad video since %s
  east   its uplink was down from %s to %s, and its results came afterwards
Open the fleet page, or ask:
  streamgauge report --since 8h --centre-url %s
  curl %s/api/incidents
`, clock(n.Start), clock(n.SwitchFault), clock(n.SwitchFixed), clock(n.Worsened), clock(n.UplinkCut), clock(n.UplinkBack), url, url)
}
