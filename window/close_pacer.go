package window

import (
	"sync/atomic"
	"time"
)

const (
	// A script closes about batchSamples, or smallBatch while commits come within hurriedWithin of each other.
	// Intake waits while a script runs, and behind a broker with 20 messages in flight each wait of 4 ms costs half its throughput.
	batchSamples, smallBatch = 7680, 600
	hurriedWithin            = 30 * time.Millisecond
	// longestWait is more than a sample waits for its group commit, unless intake is held up.
	longestWait = time.Second
)

// closePacer shares Redis between closing and intake.
type closePacer struct {
	now                                        func() time.Time
	window, sampleInterval                     time.Duration
	intakeFirstUntil, hurriedUntil, lastCommit atomic.Pointer[time.Time]
	// pendingSince is when the oldest sample arrived that is still on its way to Redis, in epoch ms, or 0.
	pendingSince atomic.Int64
}

// behind is how many ms closing stays behind the clock, so that no window closes before the samples
// that arrived in time for it are stored.
func (p *closePacer) behind() int64 {
	if since := p.pendingSince.Load(); since != 0 {
		return min(max(p.now().UnixMilli()-since, 0), 2*longestWait.Milliseconds())
	}
	return 0
}

func (p *closePacer) noteCommit() {
	now := p.now()
	if last := p.lastCommit.Swap(&now); last != nil && now.Sub(*last) < hurriedWithin {
		p.hurriedUntil.Store(new(now.Add(longestWait)))
	}
}

// batchSize is how many samples and windows to close at once. A batch waits for the disk and for
// intake's commits, so when those are slow only larger ones catch up. Small ones double for each half
// second that the windows are overdue.
func (p *closePacer) batchSize(overdue time.Duration) (samples int64, windows int) {
	samples = batchSamples
	if until := p.hurriedUntil.Load(); until != nil && p.now().Before(*until) {
		samples = smallBatch << min(overdue/(time.Second/2), 3)
	}
	return samples, int(min(max(time.Duration(samples)*p.sampleInterval/p.window, 8), duePage))
}

func (p *closePacer) giveWay(d time.Duration) { p.intakeFirstUntil.Store(new(p.now().Add(d))) }

// pause is how long to wait after a batch. A slow acknowledgement can split windows, while a slow
// result is only slow. So intake goes first, until closing is a whole window behind.
func (p *closePacer) pause(began time.Time, overdue time.Duration) time.Duration {
	if until := p.intakeFirstUntil.Load(); until == nil || !p.now().Before(*until) || overdue >= p.window {
		return 0
	}
	return min(4*p.now().Sub(began), time.Second/2)
}
