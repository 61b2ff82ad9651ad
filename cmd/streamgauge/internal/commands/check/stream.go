package check

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/streamgauge/streamgauge/cmd/streamgauge/internal/feed"
	"github.com/streamgauge/streamgauge/deploy"
	"github.com/streamgauge/streamgauge/window/outbox"
	"github.com/streamgauge/streamgauge/window/telemetry"
)

// shortAge is a long weekend, after which someone wants to know how it went.
const shortAge = 72 * time.Hour

// maxAge returns the age that --max-age gives, where 0 is for ever, or else that of the shipped stream.
func (c *Cmd) maxAge() (time.Duration, error) {
	switch text := strings.TrimSpace(c.MaxAge); {
	case text == "":
		return deploy.JetStream().MaxAge, nil
	case !c.CreateStream:
		return 0, fmt.Errorf("--max-age %q: needs --create-stream", c.MaxAge)
	case text == "0":
		return 0, nil
	}
	age, ok := feed.ParseAge(c.MaxAge)
	if !ok {
		return 0, fmt.Errorf("--max-age %q: give a length of time such as 30d or 12h, or 0 to keep results for ever", c.MaxAge)
	}
	return age, nil
}

func (list *checklist) createStream(ctx context.Context, js jetstream.JetStream, c *Cmd) (name string, created bool) {
	config := deploy.JetStream(c.NATSSubject, c.EventsSubject)
	config.Replicas, config.MaxAge = c.Replicas, list.maxAge
	if config.MaxAge > 0 {
		config.Duplicates = min(config.Duplicates, config.MaxAge)
	}
	if _, err := js.CreateStream(ctx, config); err != nil {
		list.fail("cannot create the stream %s (the server needs JetStream: nats-server -js): %v", config.Name, err)
		return "", false
	}
	list.ok("created the stream %s", config.Name)
	return config.Name, true
}

// lengthenAge applies --max-age to a stream that exists, unless that would delete results.
func (list *checklist) lengthenAge(ctx context.Context, js jetstream.JetStream, config *jetstream.StreamConfig, c *Cmd) {
	age, longer := list.maxAge, *config
	switch longer.MaxAge = age; {
	case c.MaxAge == "" || age == config.MaxAge:
	case age != 0 && (config.MaxAge == 0 || age < config.MaxAge):
		list.fail("--max-age %s would delete results from %s, so it is left as it is; `nats stream edit` can shorten it", c.MaxAge, config.Name)
	default:
		if _, err := js.UpdateStream(ctx, longer); err != nil {
			list.fail("cannot change max_age of %s: %v", config.Name, err)
		} else {
			*config = longer
		}
	}
}

// resultSize is about the bytes of a result with a 20-digit id and some loss, its header included.
func resultSize(site string, extras []string) int {
	const header, mean, now = 60, 12.345678901, 1_800_000_000_000
	r := telemetry.Result{
		ID: telemetry.Digest(nil), Site: site, Stream: telemetry.Stream{DeviceNum: "34020000001320000001", ChannelNum: "1"},
		WindowStart: now, WindowEnd: now, CreateTime: now, ModifyTime: now, SampleCount: 60, ExpectedCount: 60,
		LostRate: mean, LostRateMin: mean, LostRateMax: mean, LostRateP95: mean, Extras: map[string]telemetry.ExtraSummary{},
	}
	for _, extra := range extras {
		name, _, _ := strings.Cut(extra, "=")
		r.Extras[name] = telemetry.ExtraSummary{Mean: mean, Min: mean, Max: mean, Count: 60}
	}
	return header + len(outbox.ResultItem(&r).Body)
}

func inWords(age time.Duration) string {
	if age >= 48*time.Hour && age%(24*time.Hour) == 0 {
		return fmt.Sprintf("%d days", age/(24*time.Hour))
	}
	return age.String()
}

// streamSettings names those that break or narrow the promise.
func (list *checklist) streamSettings(ctx context.Context, js jetstream.JetStream, name string, c *Cmd) {
	stream, err := js.Stream(ctx, name)
	if err != nil {
		list.warn("cannot read the settings of %s: %v", name, cmp.Or(js.Conn().LastError(), err))
		return
	}
	config := stream.CachedInfo().Config
	if config.Metadata[feed.CentreKey] != "" && c.MaxAge != "" {
		list.fail("%s is a centre's own, which has --keep-windows and --keep-rollups in place of --max-age", name)
		return
	} else if config.Metadata[feed.CentreKey] != "" {
		list.ok("%s is a centre's own, and keeps each result until that has stored it", name)
		return
	}
	switch list.lengthenAge(ctx, js, &config, c); {
	case config.MaxAge == 0:
		list.ok("%s keeps results whatever their age", name)
	case config.MaxAge < shortAge:
		list.warn("%s has max_age: %s, so it deletes results that soon, read or not; `streamgauge check --create-stream --max-age 30d` lengthens it", name, inWords(config.MaxAge))
	default:
		list.ok("%s deletes results after %s", name, inWords(config.MaxAge))
	}
	if size := resultSize(list.site, c.Extra); config.MaxMsgSize > 0 && int(config.MaxMsgSize) < size {
		list.fail("%s has max_msg_size: %d, and a result takes about %d bytes, so results would be parked", name, config.MaxMsgSize, size)
	}
	if config.PersistMode == jetstream.AsyncPersistMode {
		list.fail("%s has persist_mode: async, so a crash of NATS loses confirmed results", name)
	}
	if config.Storage != jetstream.FileStorage {
		list.fail("%s has storage: memory, so a restart of NATS loses confirmed results", name)
	}
	if config.NoAck {
		list.fail("%s has no_ack set, so it confirms nothing", name)
	}
	if config.Sealed {
		list.fail("%s is sealed, so it takes nothing", name)
	}
	if config.MaxMsgsPerSubject > 0 && !config.DiscardNewPerSubject {
		list.fail("%s has max_msgs_per_subject: %d, so each result past that pushes out an older one", name, config.MaxMsgsPerSubject)
	}
	if config.Retention == jetstream.InterestPolicy {
		list.warn("%s has retention: interest, so it drops results while it has no consumer", name)
	}
	if config.Discard == jetstream.DiscardOld && (config.MaxMsgs > 0 || config.MaxBytes > 0) {
		list.warn("%s has discard: old with a size limit, so a backlog can push out results that nobody has read", name)
	}
	if config.Duplicates < deploy.JetStream().Duplicates {
		list.warn("%s has duplicate_window: %v, so after a longer outage it may store a result twice; readers must go by id", name, config.Duplicates)
	}
	if config.Replicas == 1 && js.Conn().ConnectedClusterName() != "" {
		list.warn("%s has num_replicas: 1 in a cluster, so it is lost with its server", name)
	}
}
