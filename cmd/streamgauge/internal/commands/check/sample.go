package check

import (
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/streamgauge/streamgauge/cmd/streamgauge/internal/console"
	"github.com/streamgauge/streamgauge/ingest/decode"
	"github.com/streamgauge/streamgauge/window/telemetry"
)

// showSample prints how the payload in a file would be read, and fails if any of it is rejected.
func (c *Cmd) showSample(con console.Console) error {
	decoder, err := c.Decoder()
	if err != nil {
		return err
	}
	location, _ := c.Location() // Decoder has checked it.
	in, err := con.Open(c.Sample)
	if err != nil {
		return fmt.Errorf("--sample: %w", err)
	}
	defer in.Close()
	// One byte more, so that the decoder sees that it is too large.
	payload, err := io.ReadAll(io.LimitReader(in, decode.MaxMessageSize+1))
	if err != nil {
		return fmt.Errorf("--sample: %w", err)
	}
	topic := c.Topic
	if topic == "" {
		if topic = strings.TrimSuffix(decoder.Filter(), "/#"); strings.ContainsAny(topic, "+#") {
			return fmt.Errorf("give --topic: a topic that matches %s", decoder.Filter())
		}
	}

	samples, rejects := decoder.Decode(nil, topic, payload, time.Now().UnixMilli())
	for i := range samples {
		fmt.Fprintln(con.Out, describe(&samples[i], location, c.Timestamps))
	}
	if len(samples)+len(rejects) == 0 {
		fmt.Fprintln(con.Out, "ignored     --transform gives no sample for it")
	}
	var rejected int
	for _, reject := range rejects {
		rejected += reject.Count
		fmt.Fprintf(con.Out, "rejected    %s: %s; in %q\n", reject.Reason, console.Escape(reject.Cause), reject.Excerpt)
	}
	if rejected > 0 {
		return fmt.Errorf("%d read, %d rejected", len(samples), rejected)
	}
	return nil
}

func describe(s *telemetry.Sample, location *time.Location, timestamps telemetry.Timestamps) string {
	ids := fmt.Sprintf("deviceNum=%q channelNum=%q unitId=%q", s.DeviceNum, s.ChannelNum, s.UnitID)
	if s.Unmeasured {
		return "unmeasured  " + ids
	}
	text, c := "sample      "+ids, s.Counts
	if c == nil || !c.Unrated {
		text += fmt.Sprintf(" lostRate=%v%%", s.LostRate)
	}
	if c != nil && c.Totals {
		text += fmt.Sprintf(" lostPacketsTotal=%d receivedPacketsTotal=%d", c.Lost, c.Received)
	} else if c != nil {
		text += fmt.Sprintf(" lostPackets=%d receivedPackets=%d", c.Lost, c.Received)
	}
	for _, extra := range s.Extras {
		text += fmt.Sprintf(" %s=%v", extra.Name, extra.Value)
	}
	if s.Timestamp != 0 {
		text += fmt.Sprintf(" timestamp=%d (%s)", s.Timestamp, time.UnixMilli(s.Timestamp).In(location).Format("2006-01-02T15:04:05.000Z07:00"))
	}
	if _, restamped := s.DatedAt(); restamped || timestamps == telemetry.ArrivalTimestamps {
		text += ", dated on arrival"
	}
	return text
}
