package main

import (
	"fmt"
	"time"

	"github.com/streamgauge/streamgauge/testenv/browser"
	"github.com/streamgauge/streamgauge/testenv/fleet"
)

// timeViews loads each view of the fleet page in Chromium, which shares the machine, until it has been painted.
func (c *benchCentre) timeViews(from, to time.Time) {
	page, period := browser.Start(c.t).MustPage(), fmt.Sprintf("&from=%d&to=%d", from.UnixMilli(), to.UnixMilli())
	for _, view := range [][2]string{
		{"now", ""}, {"map of the night", "view=map" + period}, {"map of last night, by default", "view=map"}, {"map searched", "view=map&q=nvr-6" + period},
		{"camera", "view=camera&site=site-0&deviceNum=" + fleet.DeviceNum(50) + period},
	} {
		c.figure("fleet page, "+view[0]+", s", c.median(func() float64 {
			return page.MustNavigate(c.URL() + "/?" + view[1]).MustWaitLoad().MustEval(`async () => {
				do await new Promise(requestAnimationFrame); while (!document.querySelector("body.drawn"));
				await new Promise(requestAnimationFrame);
				return performance.now() / 1000;
			}`).Num()
		})).atMost(1)
		c.figure("fleet page, "+view[0]+", kB from the API", page.MustEval(`() => performance.getEntriesByType("resource")
			.filter((r) => r.initiatorType === "fetch").reduce((sum, r) => sum + r.encodedBodySize, 0) / 1000`).Num())
	}
}
