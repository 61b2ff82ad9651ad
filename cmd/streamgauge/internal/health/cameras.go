package health

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/streamgauge/streamgauge/window/telemetry"
)

// CameraCounts are the streams that this gateway probes or polls. The two do not add up to Total while cameras have yet to answer.
type CameraCounts struct {
	Total      int `json:"total"`
	Measured   int `json:"measured"`
	Unmeasured int `json:"unmeasured"`
}

func (o observation) cameraCounts() CameraCounts {
	c := CameraCounts{Total: o.cameras.Probed, Measured: o.cameras.Measured, Unmeasured: o.cameras.Failed}
	for _, server := range o.cameras.Servers {
		c.Total += server.Measurable + len(server.Unmeasurable)
		c.Measured, c.Unmeasured = c.Measured+server.Measurable, c.Unmeasured+len(server.Unmeasurable)
	}
	return c
}

const whyUnmeasured = "The page and `streamgauge check` say why for each."

// checkCameras reports a source that measures nothing. A large site always has some camera that is down.
func (o observation) checkCameras(f *findings) {
	if o.cameras.Failed > 0 && o.cameras.Failed == o.cameras.Probed {
		f.add("None of the probed cameras is measured"+o.example(), whyUnmeasured)
	}
	for _, server := range o.cameras.Servers {
		switch {
		case server.Problem != nil:
			f.add(fmt.Sprintf("%s at %s cannot be polled: %v.", server.Server, server.Address, server.Problem),
				"Check that its API is on, and the address and login. `streamgauge check` tests them.")
		case server.Measurable == 0 && len(server.Unmeasurable) > 0:
			f.add(fmt.Sprintf("%s has a figure for none of its streams%s", server.Server, example(server.Unmeasurable)), whyUnmeasured)
		}
	}
}

func (o observation) noteCameras(f *findings) {
	if n := o.cameraCounts(); n.Unmeasured > 0 && n.Measured > 0 {
		f.add(fmt.Sprintf("%d of %d probed or polled streams are not measured%s", n.Unmeasured, n.Total, o.example()), whyUnmeasured)
	}
	for _, server := range o.cameras.Servers {
		if server.Asked && server.Problem == nil && server.Measurable+len(server.Unmeasurable) == 0 {
			f.add(server.Server+" has no stream to measure.", "Streams are found as they start to publish.")
		}
	}
	if dropped := o.cameras.Dropped; dropped.Samples > 0 && time.Since(dropped.Last) >= lossIsNews {
		f.add(o.samplesDropped())
	}
}

func (o observation) samplesDropped() (what, do string) {
	return fmt.Sprintf("%d probed or polled samples were dropped while Redis took none, the last at %s.", o.cameras.Dropped.Samples, utc(o.cameras.Dropped.Last)),
		"Their windows have fewer samples, or no result. The log says what was wrong with Redis."
}

func (o observation) example() string { return example(o.cameras.Unmeasured) }

// example ends a sentence with the first stream's reason.
func example(unmeasured map[telemetry.Stream]string) string {
	first := slices.MinFunc(slices.Collect(maps.Keys(unmeasured)), telemetry.Stream.Compare)
	return fmt.Sprintf(", such as %.100s/%.100s (%s).", first.DeviceNum, first.ChannelNum, unmeasured[first])
}
