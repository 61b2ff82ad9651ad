package health

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"

	"github.com/streamgauge/streamgauge/reporter"
)

// Status is the body of /api/status. Its sentences are shown as they are by the page and by
// `streamgauge status`. They can quote a server, so escape them. Times are epoch ms.
type Status struct {
	// OK is true when there are no Problems. Notes do not count against it.
	OK bool `json:"ok"`
	// Ready is true while samples can be taken, as /readyz is.
	Ready    bool      `json:"ready"`
	Summary  string    `json:"summary"`
	Problems []Finding `json:"problems"`
	Notes    []Finding `json:"notes"`

	Site    string `json:"site"`
	Version string `json:"version"`
	Started int64  `json:"started"`
	Time    int64  `json:"time"`

	Links Links `json:"links"`
	// Delivery is the mode in use, or for auto the one that fits who answers. It is auto until that is known.
	Delivery reporter.Mode `json:"delivery"`
	// Windows, Unconfirmed, Backlog and Streams are null when Redis did not give them.
	Windows     *Windows      `json:"windows"`
	Unconfirmed *Unconfirmed  `json:"unconfirmed"`
	Backlog     *Backlog      `json:"backlog"`
	Streams     *StreamCounts `json:"streams"`
	Cameras     CameraCounts  `json:"cameras"`
	Room        Room          `json:"room"`
	Samples     SampleCounts  `json:"samples"`
	// Delivered counts results since the start, unconfirmed ones included.
	Delivered uint64 `json:"delivered"`
	// FirstSample comes only while the site has no stream.
	FirstSample *FirstSample `json:"firstSample,omitempty"`

	Thresholds
}

// Thresholds are the lostRate, in percent, from which a sample is degraded or severe.
type Thresholds struct {
	Degraded float64 `json:"degradedThreshold"`
	Severe   float64 `json:"severeThreshold"`
}

// Finding is something that an operator should know, and what to do about it.
type Finding struct {
	What string `json:"what"`
	Do   string `json:"do"`
}

// Links are the gateway's three connections.
type Links struct {
	MQTT  Link `json:"mqtt"`
	Redis Link `json:"redis"`
	NATS  Link `json:"nats"`
}

// Link is one connection. It can be Up and yet not OK, as NATS is with nobody subscribed.
type Link struct {
	Up     bool   `json:"up"`
	OK     bool   `json:"ok"`
	Target string `json:"target"`
	Text   string `json:"text"`
}

// Windows are those that are open. OverdueSeconds is how far the oldest is past its deadline.
type Windows struct {
	Open           int64   `json:"open"`
	OverdueSeconds float64 `json:"overdueSeconds"`
}

// Backlog is what waits for delivery. Results is List + Delay, and leaves out Parked.
type Backlog struct {
	Results    int64   `json:"results"`
	List       int64   `json:"list"`
	Delay      int64   `json:"delay"`
	AgeSeconds float64 `json:"ageSeconds"`
	Parked     int64   `json:"parked"`
	Paused     bool    `json:"paused"`
	Text       string  `json:"text"`
}

// Unconfirmed is what was sent to a subscriber that did not answer, and is still kept. It is no backlog.
type Unconfirmed struct {
	Results int64 `json:"results"`
	Events  int64 `json:"events"`
}

// StreamCounts is the size of the site. Total includes Silent.
type StreamCounts struct {
	Total  int64 `json:"total"`
	Silent int64 `json:"silent"`
}

// Room is how long an outage Redis can still hold. When Hours is null, Text says why.
type Room struct {
	Hours     *float64 `json:"hours"`
	UsedBytes int64    `json:"usedBytes"`
	MaxBytes  int64    `json:"maxBytes"`
	Text      string   `json:"text"`
}

// SampleCounts are since the start.
type SampleCounts struct {
	Stored     uint64 `json:"stored"`
	Duplicate  uint64 `json:"duplicate"`
	Unmeasured uint64 `json:"unmeasured"`
	Rejected   uint64 `json:"rejected"`
	// Dropped were probed or polled while Redis took none, and there was no room to keep them.
	Dropped uint64 `json:"dropped"`
}

// Thresholds returns those in force.
func (m *Monitor) Thresholds() Thresholds {
	return Thresholds{m.cfg.Windows.Degraded, m.cfg.Windows.Severe}
}

// Status looks at the gateway now.
func (m *Monitor) Status() Status {
	o := m.observe()
	fault, _ := notReady(o.intake, o.redis)
	s := Status{
		Ready: fault == "", Problems: o.problems(), Notes: o.notes(),
		Site: cmp.Or(m.Store.Site(), o.cfg.Windows.Site), Version: o.cfg.Version, Started: m.started.UnixMilli(), Time: time.Now().UnixMilli(),
		Links:    Links{o.mqttLink(), o.redisLink(), o.natsLink()},
		Delivery: o.uplink.Mode, Delivered: o.uplink.Delivered, Room: o.room(),
		Samples:    SampleCounts{o.intake.Stored, o.intake.Duplicate, o.intake.Unmeasured, o.intake.Rejected, o.cameras.Dropped.Samples},
		Cameras:    o.cameraCounts(),
		Thresholds: m.Thresholds(),
	}
	if n := o.counts; n != nil {
		s.Backlog, s.Streams = n.backlog(), &StreamCounts{n.Streams, n.SilentStreams}
		s.Windows = &Windows{n.OpenWindows, n.Overdue.Seconds()}
		s.Unconfirmed = &Unconfirmed{n.Results.Unconfirmed, n.Events.Unconfirmed}
		if n.Streams == 0 {
			s.FirstSample = &o.cfg.FirstSample
		}
	}
	switch s.OK = len(s.Problems) == 0; {
	case s.OK && o.awaitsFirstSample():
		s.Summary = "Waiting for the first sample."
	case s.OK:
		s.Summary = "All is well."
	case !s.Ready:
		s.Summary = "Samples are not being taken."
	case o.measuresNothing() && o.uplink.Problem == nil:
		s.Summary = "Nothing is measured."
	case o.uplink.Problem != nil && o.counts != nil:
		s.Summary = "Results are not reaching the centre. They are kept until they can."
	default:
		s.Summary = "The gateway needs attention."
	}
	return s
}

func (o observation) mqttLink() Link {
	l := Link{Up: o.intake.Up, OK: o.intake.Up && o.intake.Problem == "", Target: cmp.Or(o.cfg.MQTTTarget, strings.Join(o.cfg.Listening, ", "))}
	switch {
	case !l.Up:
		l.Text = "down"
	case l.Target == "":
		l.Text = "off"
	case o.cfg.MQTTTarget != "":
		l.Text = "subscribed"
	default:
		l.Text = "listening, " + plural(int64(o.intake.Connections), "connection")
	}
	return l
}

func (o observation) redisLink() Link {
	l := Link{Up: o.redisDown() == nil, Target: o.cfg.RedisTarget, Text: "down"}
	if server := o.redis.Server; l.Up {
		l.OK = o.redis.Problem == nil && o.intake.HeldBack == nil && !o.nearlyFull()
		l.Text = "using " + humanize.IBytes(uint64(server.UsedMemory))
		if server.MaxMemory > 0 {
			l.Text += " of " + humanize.IBytes(uint64(server.MaxMemory))
		}
	}
	return l
}

func (o observation) natsLink() Link {
	l := Link{Up: o.uplink.Connected, OK: o.uplink.Problem == nil, Target: o.cfg.NATSTarget}
	switch {
	case !l.Up:
		l.Text = "down"
	case !l.OK:
		l.Text = fmt.Sprintf("failing, in %s mode", o.uplink.Mode)
	default:
		l.Text = fmt.Sprintf("connected, in %s mode", o.uplink.Mode)
	}
	return l
}

func (c *counts) backlog() *Backlog {
	b := &Backlog{
		Results: c.Results.Items + c.delayed(), List: c.Results.Items, Delay: c.delayed(), AgeSeconds: c.backlogAge().Seconds(),
		Parked: c.queue.Parked, Paused: c.queue.Paused, Text: "empty",
	}
	if b.Results > 0 {
		b.Text = fmt.Sprintf("%s, the oldest %v", plural(b.Results, "result"), c.backlogAge().Round(time.Second))
	}
	return b
}

func (o observation) room() Room {
	r := Room{UsedBytes: o.redis.Server.UsedMemory, MaxBytes: o.redis.Server.MaxMemory}
	switch hours, known := o.roomHours(); {
	case known:
		r.Hours, r.Text = &hours, "room for "+inWords(hours)+" of outage"
		if o.diskCapsMemory() {
			r.Text += ", limited by the disk"
		}
	case o.redisDown() != nil:
		r.Text = "room unknown while Redis is down"
	case r.MaxBytes == 0:
		r.Text = "room unknown: Redis has no maxmemory"
	default:
		r.Text = "room unknown until a stream sends"
	}
	return r
}

// inWords rounds down.
func inWords(hours float64) string {
	if hours < 2 {
		return plural(int64(hours*60), "minute")
	}
	return plural(int64(hours), "hour")
}

func plural(n int64, noun string) string { return english.Plural(int(n), noun, "") }
