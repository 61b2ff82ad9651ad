package health

import (
	"cmp"
	"errors"
	"fmt"
	"time"

	"github.com/streamgauge/streamgauge/reporter"
	"github.com/streamgauge/streamgauge/window"
)

// stalledAfter is later than the outage grace lets any window be.
const stalledAfter = 45 * time.Second

// lossIsNews is how long an emptied Redis or a lost session is a problem. After that it is a note.
const lossIsNews = time.Hour

// UnheardAdvice gives the likely causes of a subscription that brings nothing.
const UnheardAdvice = "Check that devices publish to this broker, on topics within --mqtt-topic; that its access rules let this user read them, " +
	"since Mosquitto grants any subscription and then filters; and, with --mqtt-share, that it has $share and another gateway does not take all."

type findings []Finding

func (f *findings) add(what, do string) { *f = append(*f, Finding{what, do}) }

// Problems returns what the status says of each, for a heartbeat.
func (m *Monitor) Problems() []string {
	o, texts := m.observe(), []string{}
	if !o.uplink.Connected { // A heartbeat that arrives shows otherwise: the link's other connection is just behind.
		o.uplink.Connected, o.uplink.Problem = true, nil
	}
	for _, problem := range o.problems() {
		texts = append(texts, problem.What)
	}
	return texts
}

// checks are in the order that samples flow. Their names are the labels of streamgauge_problems.
var checks = []struct {
	name string
	find func(observation, *findings)
}{
	{"cameras", observation.checkCameras}, {"certificates", observation.checkCertificates}, {"mqtt", observation.checkMQTT},
	{"subscription", observation.checkSubscription}, {"limits", observation.checkLimits}, {"rejects", observation.checkRejects},
	{"redis", observation.checkRedis}, {"streams", observation.checkStreams}, {"closing", observation.checkClosing},
	{"uplink", observation.checkUplink}, {"backlog", observation.checkBacklog},
}

// problems are empty only if all is well.
func (o observation) problems() []Finding {
	f := findings{}
	for _, check := range checks {
		check.find(o, &f)
	}
	return f
}

func (o observation) checkClosing(f *findings) {
	if o.counts != nil && o.counts.Overdue > stalledAfter {
		f.add(fmt.Sprintf("Windows are not closing in time: the oldest is %v overdue.", o.counts.Overdue.Round(time.Second)),
			"After an outage, wait half a minute. Otherwise read the log, and look for a busy CPU or a slow disk. Their samples are kept.")
	}
}

func (o observation) checkMQTT(f *findings) {
	if o.intake.Up && o.intake.Problem == "" {
		return
	}
	what := fmt.Sprintf("MQTT: %s.", cmp.Or(o.intake.Problem, "not connected yet"))
	if o.cfg.MQTTTarget == "" {
		f.add(what, "If devices are refused, raise --mqtt-max-connections or the limit on open files. The log has more.")
	} else {
		f.add(what, "Check the broker at "+o.cfg.MQTTTarget+", and that this user may subscribe. `streamgauge check` tests the link.")
	}
}

func (o observation) checkSubscription(f *findings) {
	if o.intake.SessionsLost > 0 && time.Since(o.intake.LastSessionLost) < lossIsNews {
		f.add(o.sessionLost())
	}
	if since := o.intake.UnheardSince; o.intake.Up && !since.IsZero() && time.Since(since) > o.cfg.Windows.SilentAfter {
		f.add(fmt.Sprintf("MQTT: subscribed for %v, but no message has come.", time.Since(since).Round(time.Second)), UnheardAdvice)
	}
}

func (o observation) sessionLost() (what, do string) {
	return fmt.Sprintf("The broker had lost the gateway's session at %s: what it took while the gateway was not subscribed is lost.", utc(o.intake.LastSessionLost)),
		"Make it keep sessions through a restart (`persistence true` in Mosquitto), and for longer than the gateway can be away."
}

func utc(t time.Time) string { return t.UTC().Format(time.DateTime + " UTC") }

func (o observation) checkRedis(f *findings) {
	if o.redis.Emptied > 0 && time.Since(o.redis.LastEmptied) < lossIsNews {
		f.add(o.emptied())
	}
	const freeDisk = "Free room on the disk of --data-dir, or let the backlog drain."
	makeRoom := "Let the backlog drain, or raise --redis-max-memory (maxmemory with --redis-url)."
	if o.diskCapsMemory() {
		makeRoom = "Its disk has room for no more. " + freeDisk
	}
	switch down := o.redisDown(); {
	case o.diskFull():
		f.add(fmt.Sprintf("Intake is held back: %v.", o.redis.Problem), freeDisk+" Nothing that was acknowledged is dropped.")
	case down != nil:
		f.add(fmt.Sprintf("Redis is down: %v.", down),
			"Check Redis ("+o.cfg.RedisTarget+"), its disk and the gateway's log. No sample is acknowledged until Redis has it.")
	case errors.Is(o.redis.Problem, window.ErrFull) || errors.Is(o.intake.HeldBack, window.ErrFull):
		f.add("Intake is held back: Redis is full.", makeRoom+" Nothing that was acknowledged is dropped.")
	case o.redis.Problem != nil:
		f.add(fmt.Sprintf("Intake is held back: %v.", o.redis.Problem), "Change that setting. Intake resumes by itself.")
	case o.intake.HeldBack != nil:
		f.add(fmt.Sprintf("Intake is held back: %v.", o.intake.HeldBack), "Check Redis's log and its disk. Intake resumes by itself.")
	case o.nearlyFull():
		f.add("Redis is over 90 % full. When it is full, intake is held back.", makeRoom)
	}
}

func (o observation) emptied() (what, do string) {
	return fmt.Sprintf("Redis was found empty at %s: its open windows, waiting results and deduplication history are lost.", utc(o.redis.LastEmptied)),
		"Find out whether it was flushed, replaced or restarted without its append-only file. Devices that still have their samples can send them again."
}

func (o observation) nearlyFull() bool {
	server := o.redis.Server
	return server.MaxMemory > 0 && server.UsedMemory > server.MaxMemory/10*9
}

// notes are worth knowing, though the gateway works.
func (o observation) notes() []Finding {
	f := findings{}
	o.noteCameras(&f)
	const useStream = "For production, put a stream on the subject: `streamgauge check --create-stream`."
	switch {
	case o.cfg.Delivery == reporter.Core:
		f.add("In core mode any subscriber takes a result for good, even if it then fails.", useStream)
	case o.counts != nil && o.counts.Results.Unconfirmed > 0 && o.uplink.Mode != reporter.JetStream:
		f.add(plural(o.counts.Results.Unconfirmed, "unconfirmed result")+": someone was subscribed, but nothing tells that they arrived and were used.",
			"They are kept for up to 24 hours, and `streamgauge queue resend --since AGE` sends them again. "+useStream)
	case o.uplink.Mode == reporter.Core:
		f.add("No stream has answered. Results that a subscriber takes without an answer stay unconfirmed.", useStream)
	}
	if o.redis.Emptied > 0 && time.Since(o.redis.LastEmptied) >= lossIsNews {
		f.add(o.emptied())
	}
	if o.intake.SessionsLost > 0 && time.Since(o.intake.LastSessionLost) >= lossIsNews {
		f.add(o.sessionLost())
	}
	if o.intake.BacklogWaits {
		f.add("Devices' buffers wait for room in Redis, so that live samples keep theirs.", "They go on as windows close. A higher cap on Redis's memory takes them sooner.")
	}
	if behind := o.redis.ClockBehind; behind > 0 {
		f.add(fmt.Sprintf("This machine's clock is not synchronised, and most devices agree on a time %v later. Samples are dated by theirs.", behind.Round(time.Second)),
			"Set up time synchronisation. Until then, events and createTime carry this machine's time.")
	}
	o.noteRejects(&f)
	_, ofFiles := OfFiles(o.files)
	if f = append(f, ofFiles...); o.redisDown() != nil {
		return f
	}
	if n := o.counts; n.SilentStreams < n.Streams && 2*n.SilentStreams >= n.Streams {
		f.add(fmt.Sprintf("Half or more of the streams are silent: %d of %d.", n.SilentStreams, n.Streams),
			"Check what they share, such as a switch, a recorder or a password, and the latest rejects.")
	}
	if o.redis.Server.MaxMemory == 0 {
		f.add("Redis has no maxmemory, so a long outage can use up the machine's memory.", "Set maxmemory to at most a quarter of it.")
	}
	if !o.redis.Server.AppendOnly {
		f.add("Redis has appendonly off, so a crash of Redis loses acknowledged samples.", "To close that gap, "+window.PersistenceAdvice+".")
	}
	if o.redis.EventsMissing {
		f.add("Redis's expiry events do not arrive, so windows close a second later.", "Add Ex to notify-keyspace-events.")
	}
	return f
}
