package settings

import (
	"cmp"
	"fmt"
	"time"

	"github.com/streamgauge/streamgauge/ingest/decode"
)

// Samples says how messages are read.
type Samples struct {
	MQTTTopic     string   `name:"mqtt-topic" placeholder:"FILTER" help:"The topics that carry samples. By default those of --topic-pattern, or else quality/#."`
	TopicPattern  string   `placeholder:"PATTERN" help:"Where the ids are in a topic, such as site/+/{deviceNum}/{channelNum}."`
	DevicePath    string   `placeholder:"PATH" help:"Where deviceNum is in a payload, such as camera.id."`
	ChannelPath   string   `placeholder:"PATH" help:"Where channelNum is."`
	UnitPath      string   `placeholder:"PATH" help:"Where unitId is."`
	LostRatePath  string   `placeholder:"PATH" help:"Where lostRate is, such as tracks.0.loss."`
	TimestampPath string   `placeholder:"PATH" help:"Where timestamp is."`
	LostRateUnit  string   `default:"percent" help:"The unit of lostRate: percent, fraction, or rtcp for 256ths."`
	Extra         []string `placeholder:"NAME[=PATH]" help:"A further field, such as bitrate, whose mean, min and max go on each result."`
	Transform     string   `placeholder:"PROGRAM" help:"A jq program that makes samples of each JSON value of a message. It has $$topic."`
	TransformFile string   `placeholder:"FILE" help:"A file that holds the program."`
	Zone
}

// Zone is the time zone.
type Zone struct {
	Timezone string `placeholder:"ZONE" help:"For dates that name no zone, such as Asia/Shanghai. By default the machine's."`
}

// Location loads the zone.
func (z Zone) Location() (*time.Location, error) {
	location, err := time.LoadLocation(cmp.Or(z.Timezone, "Local"))
	if err != nil {
		return nil, fmt.Errorf("--timezone %q: is not a zone such as UTC or Asia/Shanghai", z.Timezone)
	}
	return location, nil
}

// Decoder builds the decoder.
func (s Samples) Decoder() (*decode.Decoder, error) {
	location, err := s.Location()
	if err != nil {
		return nil, err
	}
	program, err := ValueOrFile("transform", s.Transform, s.TransformFile)
	if err != nil {
		return nil, err
	}
	return decode.New(decode.Config{
		Topic: s.MQTTTopic, TopicPattern: s.TopicPattern,
		DevicePath: s.DevicePath, ChannelPath: s.ChannelPath, UnitPath: s.UnitPath,
		LostRatePath: s.LostRatePath, TimestampPath: s.TimestampPath,
		LostRateUnit: s.LostRateUnit, Extras: s.Extra, Location: location, Transform: program,
		Names: decode.Names{
			Topic: "--mqtt-topic", TopicPattern: "--topic-pattern", Share: "--mqtt-share", LostRateUnit: "--lost-rate-unit", Extras: "--extra",
			DevicePath: "--device-path", ChannelPath: "--channel-path", UnitPath: "--unit-path", LostRatePath: "--lost-rate-path",
			TimestampPath: "--timestamp-path", Location: "--timezone", Transform: "--transform",
		},
	})
}
