// Package decode reads MQTT messages as samples. It takes JSON as devices really write it, and
// rejects, with a cause, whatever could be read in two ways. docs/samples.md lists the forms.
package decode

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"golang.org/x/text/encoding/unicode"

	"github.com/streamgauge/streamgauge/window/telemetry"
)

// MaxMessageSize is the largest payload that is read, in bytes.
const MaxMessageSize = 1 << 20

// Config says where samples are and how to read them. The zero value reads the standard format.
type Config struct {
	// Topic is the MQTT filter. Empty means the filter that TopicPattern implies, or else quality/#.
	Topic string
	// TopicPattern places the ids in the topic, as in site/+/{deviceNum}/{channelNum}.
	// Without it they are the first two levels that the filter leaves open.
	TopicPattern string

	// Each path is keys and array indexes joined by dots, as in tracks.0.loss. Empty means the standard name.
	DevicePath, ChannelPath, UnitPath, LostRatePath, TimestampPath string

	// LostRateUnit is percent (the default), fraction or rtcp.
	LostRateUnit string
	// Extras are further readings to keep, each NAME or NAME=PATH.
	Extras []string
	// Transform is a jq program, whose outputs are read in place of each message.
	Transform string
	// Location is the zone of dates that name none. Nil means the machine's.
	Location *time.Location

	Names Names
}

// Names are what errors and rejects call the settings. Share is that of a subscriber's share group.
type Names struct {
	Topic, TopicPattern, Share, LostRateUnit, Extras, Location, Transform string
	DevicePath, ChannelPath, UnitPath, LostRatePath, TimestampPath        string
}

// Decoder reads messages. It is safe for concurrent use.
type Decoder struct {
	topics    topics
	fields    []field
	toPercent func(float64) float64
	location  *time.Location
	names     Names
	// transform is nil if there is none.
	transform *transform
	// notASample and noLostRate end the causes that are about a payload's shape.
	notASample, noLostRate string
}

// New checks the settings. Its errors name the setting and the value.
func New(c Config) (*Decoder, error) {
	topics, err := newTopics(c.Topic, c.TopicPattern, c.Names)
	if err != nil {
		return nil, err
	}
	fields, err := newFields(c)
	if err != nil {
		return nil, err
	}
	toPercent, ok := units[cmp.Or(c.LostRateUnit, "percent")]
	if !ok {
		return nil, fmt.Errorf("%s %q: use percent, fraction or rtcp", c.Names.LostRateUnit, c.LostRateUnit)
	}
	d := &Decoder{topics: topics, fields: fields, toPercent: toPercent, location: cmp.Or(c.Location, time.Local), names: c.Names}
	d.notASample = "(" + c.Names.Transform + " can make one of any JSON)"
	d.noLostRate = "is missing (if it has another name, set " + c.Names.LostRatePath + "; for another shape, " + c.Names.Transform + ")"
	if c.Transform != "" {
		d.notASample, d.noLostRate = "from "+c.Names.Transform, "is missing from what "+c.Names.Transform+" gives"
		d.transform, err = newTransform(c.Transform, c.Names.Transform)
	}
	return d, err
}

// Filter returns the MQTT filter to subscribe to.
func (d *Decoder) Filter() string { return d.topics.filter.String() }

// Decode appends the message's samples to dst and says why it refused the rest. Every message gives
// at least one sample or one reject, unless a transform has no output for it. Nothing that it returns refers to payload.
func (d *Decoder) Decode(dst []telemetry.Sample, topic string, payload []byte, arrivedMs int64) ([]telemetry.Sample, []Reject) {
	var rejects rejectList
	if len(payload) > MaxMessageSize {
		rejects.add(&fault{reason: TooLarge, problem: "the message is over 1 MiB; send smaller batches"}, string(payload[:maxExcerpt]))
		return dst, rejects
	}
	text, fromUTF16 := toText(payload)
	m := message{arrived: arrivedMs, transcoded: fromUTF16}
	if f := d.topics.read(topic, &m.topic); f != nil {
		rejects.add(f, text)
		return dst, rejects
	}

	if d.transform != nil {
		text, m.transcoded = d.transform.apply(topic, text, &rejects), true
	}
	before := len(dst)
	s := scanner{text: text, fields: d.fields, notASample: d.notASample}
	for s.nextElement() {
		element, f := s.element()
		var sample telemetry.Sample
		if f == nil {
			f = d.read(&sample, &s.values, &m)
		}
		if f != nil {
			rejects.add(f, element)
			continue
		}
		dst = append(dst, sample)
	}
	switch {
	case len(rejects) > 0, d.transform != nil:
	case s.openArrays > 0:
		rejects.add(&fault{reason: Malformed, problem: "the array has no closing ]; was the message cut off?"}, text)
	case len(dst) == before:
		rejects.add(&fault{reason: Empty, problem: "the message holds no sample"}, text)
	}
	return dst, rejects
}

// message is what the samples of one message share.
type message struct {
	topic   topicIDs
	arrived int64
	// transcoded is set if bytes that were not text have become U+FFFD.
	transcoded bool
}

func toText(payload []byte) (text string, fromUTF16 bool) {
	text = string(payload)
	if !strings.HasPrefix(text, "\xff\xfe") && !strings.HasPrefix(text, "\xfe\xff") {
		return text, false
	}
	// It fails only without a byte-order mark. Bad code units become U+FFFD.
	text, _ = unicode.UTF16(unicode.LittleEndian, unicode.ExpectBOM).NewDecoder().String(text)
	return text, true
}

// read fills sample from the values of one JSON object.
func (d *Decoder) read(sample *telemetry.Sample, v *values, m *message) (f *fault) {
	for i := range lostField {
		if v[i].conflict {
			return &fault{reason: Conflict, subject: d.fields[i].label, problem: "is given twice, with different values"}
		}
	}
	if f = d.loss(sample, v); f != nil {
		return f
	}
	if sample.Timestamp, f = d.timestamp(v[timestampField], m.arrived); f != nil {
		return f
	}
	if f = d.readIDs(sample, v, m); f != nil {
		return f
	}
	sample.Arrived = m.arrived
	sample.Extras = d.extras(v)
	return nil
}
