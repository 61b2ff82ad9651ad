package health

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/streamgauge/streamgauge/delay/wake"
	"github.com/streamgauge/streamgauge/ingest"
)

// recentSteps is how many times in --silent-after the counts of samples are noted.
const recentSteps = 6

// Run keeps the counts that tell recent samples from earlier ones, until ctx ends.
func (m *Monitor) Run(ctx context.Context) error {
	noted, told := make([]SampleCounts, recentSteps), false
	for !wake.Sleep(ctx.Done(), m.cfg.Windows.SilentAfter/recentSteps) {
		latest := judgedCounts(m.Pipeline.Status(), m.Pipeline.Rejects())
		idle := latest.Stored == noted[recentSteps-1].Stored
		m.earlier.Store(new(noted[0]))
		noted = append(noted[1:], latest)
		// This problem takes --silent-after to show, and should not wait as long again for a heartbeat.
		was := told
		if told = idle && m.observe().measuresNothing(); told && !was {
			m.Reporter.HurryHeartbeat()
		}
	}
	return nil
}

// losesSample is false for a retained message, which a broker replays at each reconnect though it has counted.
func losesSample(reason string) bool {
	return reason != ingest.ReasonConnection && reason != ingest.ReasonSubscription && reason != ingest.ReasonRetained
}

// judgedCounts has only the rejects that lose a sample.
func judgedCounts(s ingest.Status, rejects ingest.Rejects) SampleCounts {
	c := SampleCounts{Stored: s.Stored, Duplicate: s.Duplicate, Unmeasured: s.Unmeasured}
	for reason, n := range rejects.Counts {
		if losesSample(reason) {
			c.Rejected += n
		}
	}
	return c
}

func (c SampleCounts) since(earlier SampleCounts) SampleCounts {
	return SampleCounts{
		Stored: c.Stored - earlier.Stored, Duplicate: c.Duplicate - earlier.Duplicate,
		Unmeasured: c.Unmeasured - earlier.Unmeasured, Rejected: c.Rejected - earlier.Rejected,
	}
}

func (c SampleCounts) total() uint64 { return c.Stored + c.Duplicate + c.Unmeasured + c.Rejected }

// awaitsFirstSample is true until this gateway has stored one, unless another in its namespace does.
func (o observation) awaitsFirstSample() bool {
	return o.intake.Stored == 0 && o.counts != nil && o.counts.OpenWindows == 0
}

// measuresNothing gives a new site as long to be heard as any stream has.
func (o observation) measuresNothing() bool {
	n := o.counts
	return n != nil && n.SilentStreams == n.Streams && (n.Streams > 0 || o.uptime >= o.cfg.Windows.SilentAfter)
}

// checkStreams leaves it to the other checks while samples cannot be taken.
func (o observation) checkStreams(f *findings) {
	if fault, _ := notReady(o.intake, o.redis); fault != "" || !o.measuresNothing() {
		return
	}
	what := fmt.Sprintf("Nothing is measured: every stream is silent (%d).", o.counts.Streams)
	do := "Check what they share, such as a switch, a recorder or a password. `streamgauge retire` takes off one that is gone for good."
	if o.counts.Streams == 0 {
		what, do = "Nothing is measured: the site has no stream.", "Give --cameras or a media server, or have devices publish. The gateway's page shows how."
	}
	if o.recent.Unmeasured > 0 {
		do = "Samples come, but have no reading of the loss. The gateway's page names their streams."
	} else if refused, found := o.latestReject(o.cfg.Windows.SilentAfter, ingest.ReasonConnection); found {
		do = fmt.Sprintf("Connections are refused (%s). %s", refused.Cause, seeRejects)
	}
	f.add(what, do)
}

const seeRejects = "The gateway's page and /api/rejects name the senders."

// latestReject returns the newest one for a reason, if it is no older than age.
func (o observation) latestReject(age time.Duration, reason string) (ingest.Reject, bool) {
	i := slices.IndexFunc(o.rejects.Latest, func(r ingest.Reject) bool { return r.Reason == reason })
	if i < 0 || time.Since(time.UnixMilli(o.rejects.Latest[i].Time)) >= age {
		return ingest.Reject{}, false
	}
	return o.rejects.Latest[i], true
}

// mostlyRejected does not go by the first seconds, in which devices may only have said that they are online.
func (o observation) mostlyRejected() bool {
	return 2*o.recent.Rejected > o.recent.total() && o.uptime >= o.cfg.Windows.SilentAfter/recentSteps
}

func (o observation) checkRejects(f *findings) {
	if o.mostlyRejected() {
		f.add(o.rejected("Most samples are rejected"))
	}
}

func (o observation) noteRejects(f *findings) {
	if o.recent.Rejected > 0 && !o.mostlyRejected() {
		f.add(o.rejected("Some samples are rejected"))
	}
}

func (o observation) rejected(lead string) (what, do string) {
	what = fmt.Sprintf("%s: %d of the last %d.", lead, o.recent.Rejected, o.recent.total())
	if i := slices.IndexFunc(o.rejects.Latest, func(r ingest.Reject) bool { return losesSample(r.Reason) }); i >= 0 {
		what += fmt.Sprintf(" The latest: %s.", o.rejects.Latest[i].Cause)
	}
	return what, "They count in no result. " + seeRejects + " `streamgauge check --sample` shows how a payload is read."
}

// overLimitIsNews is how long after the last sample that a limit refused that is a problem.
const overLimitIsNews = 5 * time.Minute

// checkLimits reports good samples that are dropped.
func (o observation) checkLimits(f *findings) {
	for _, limit := range []struct{ reason, flags string }{
		{ingest.ReasonTooManyStreams, "--max-streams or --max-device-streams"}, {ingest.ReasonWindowFull, "--max-window-samples"},
	} {
		if dropped, found := o.latestReject(overLimitIsNews, limit.reason); found {
			f.add(fmt.Sprintf("Samples are being dropped: %s.", dropped.Cause), "The latest rejects name the sender. Fix it, or raise "+limit.flags+".")
		}
	}
	if dropped := o.cameras.Dropped; dropped.Samples > 0 && time.Since(dropped.Last) < lossIsNews {
		f.add(o.samplesDropped())
	}
}
