package window

import (
	"time"

	"github.com/streamgauge/streamgauge/window/internal/dating"
)

// IsBacklog reports whether a sample's date is so long before its arrival that it was not sent live. Both are epoch ms.
func IsBacklog(date, arrived int64) bool { return arrived-date > dating.Tolerance }

const (
	// sampleBytes is rather more than a sample takes of Redis until its window closes.
	sampleBytes = 256
	// usageSteps is how many parts the life of a sample is counted in.
	usageSteps = 16
)

// usage counts the samples that were stored within the life of one.
type usage struct {
	live, backlog [usageSteps]int64
	step          int64
	// unseen have been stored since Redis's memory was looked at.
	looked *Server
	unseen int64
}

// advance forgets what has closed, and returns the place of the present.
func (u *usage) advance(now time.Time, ttl int64, server *Server) int {
	step := now.UnixMilli() * usageSteps / ttl
	for past := max(u.step, step-usageSteps) + 1; past <= step; past++ {
		u.live[past%usageSteps], u.backlog[past%usageSteps] = 0, 0
	}
	if u.step = step; server != u.looked {
		u.looked, u.unseen = server, 0
	}
	return int(step % usageSteps)
}

func (a *adder) noteUsage(live, backlog int64) {
	u := &a.usage
	at := u.advance(a.cfg.Now(), a.cfg.ttl(), a.server.latest.Load())
	u.live[at], u.backlog[at], u.unseen = u.live[at]+live, u.backlog[at]+backlog, u.unseen+live+backlog
}

// RoomForBacklog reports whether more of the devices' backlogs can be added without taking the room that
// live samples need. It must not overlap a call to Add.
func (s *Store) RoomForBacklog() bool {
	server, u := s.server.latest.Load(), &s.adder.usage
	if server == nil || server.MaxMemory == 0 {
		return true
	}
	u.advance(s.cfg.Now(), s.cfg.ttl(), server)
	var live, backlog int64
	for i := range usageSteps {
		live, backlog = max(live, u.live[i]*usageSteps), backlog+u.backlog[i]
	}
	free := server.MaxMemory - server.UsedMemory - u.unseen*sampleBytes
	// Past the first bound they still get a little, or a Redis that is well filled for good would never take one.
	return free-live*sampleBytes > server.MaxMemory/4 || backlog == 0 || 4*backlog*sampleBytes < free
}
