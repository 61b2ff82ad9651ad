package check

import (
	"context"
	"maps"
	"slices"

	"github.com/rs/zerolog"
	"golang.org/x/sync/errgroup"

	"github.com/streamgauge/streamgauge/cmd/streamgauge/internal/cameras"
	"github.com/streamgauge/streamgauge/cmd/streamgauge/internal/console"
	"github.com/streamgauge/streamgauge/ingest/probe"
	"github.com/streamgauge/streamgauge/window/telemetry"
)

// camerasAtOnce are tried together, each until its first packet.
const camerasAtOnce = 64

// cameras needs no limit on its time, as each camera and each server has one.
func (list *checklist) cameras(ctx context.Context, config cameras.Config) {
	list.link = "cameras"
	if listed, probed := len(config.List.Labels), len(config.List.Cameras); config.List.Labels != nil {
		list.ok("the list has %d to probe, and %d without a url that must report by other means", probed, listed-probed)
	}
	set := cameras.New(config, zerolog.Nop())
	streams := slices.SortedFunc(maps.Keys(config.List.Cameras), telemetry.Stream.Compare)
	states := make([]probe.State, len(streams))
	var trying errgroup.Group
	trying.SetLimit(camerasAtOnce)
	for i, stream := range streams {
		trying.Go(func() error {
			states[i] = set.Prober.Try(ctx, config.List.Cameras[stream])
			return nil
		})
	}
	_ = trying.Wait() // None returns an error.
	name := func(s telemetry.Stream) string {
		text := console.Name(s.DeviceNum) + "/" + console.Name(s.ChannelNum)
		if label := config.List.Labels[s]; label.Name != "" {
			text += " (" + label.Name + ")"
		}
		return text
	}
	for i, stream := range streams {
		if failure := states[i].Failure; failure != nil {
			list.fail("%s: %v", name(stream), failure)
		} else {
			list.ok("%s: video comes over %s", name(stream), states[i].Transport)
		}
	}

	for _, poller := range set.Pollers {
		state := poller.Poll(ctx)
		if state.Problem != nil {
			list.fail("%s at %s: %v", state.Server, state.Address, state.Problem)
			continue
		}
		list.ok("%s at %s has a figure for %d of its streams", state.Server, state.Address, state.Measurable)
		for _, stream := range slices.SortedFunc(maps.Keys(state.Unmeasurable), telemetry.Stream.Compare) {
			list.warn("%s: %s", name(stream), state.Unmeasurable[stream])
		}
	}
}
