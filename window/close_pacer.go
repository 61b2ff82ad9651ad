package window

import (
	"sync/atomic"
	"time"
)

// batchSamples is about the most samples that close in one script. Intake waits while a script runs,
// and behind a broker with 20 messages in flight each wait of 4 ms costs half its throughput.
const batchSamples = 600

// closePacer shares Redis between closing and intake.
type closePacer struct {
	now                    func() time.Time
	window, sampleInterval time.Duration
	intakeFirstUntil       atomic.Pointer[time.Time]
}

// batchSize is how many samples and windows to close at once. A batch waits for the disk and for
// intake's commits, so when those are slow only larger ones catch up. They double for each half
// second that the windows are overdue.
func (p *closePacer) batchSize(overdue time.Duration) (samples int64, windows int) {
	samples = batchSamples << min(overdue/(time.Second/2), 3)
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
