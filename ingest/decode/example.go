package decode

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"
)

// DeviceOf returns the deviceNum that a topic names, or none.
func (d *Decoder) DeviceOf(topic string) string {
	var found topicIDs
	d.topics.read(topic, &found)
	return found.ids[deviceField]
}

// Example returns a message for a first try, or nothing if these settings would not take it, as with fields of other names.
func (d *Decoder) Example() (topic, payload string) {
	ids := [idFields]string{deviceField: "test-camera", channelField: "1", unitField: "test-unit"}
	levels := slices.Clone(d.topics.filter)
	if d.topics.pattern != nil {
		levels = slices.Clone(d.topics.pattern)
	}
	if levels[len(levels)-1] == "#" {
		levels = levels[:len(levels)-1]
		for len(levels) <= slices.Max(d.topics.levels[:]) {
			levels = append(levels, "+")
		}
	}
	for i, level := range levels {
		if id := slices.Index(d.topics.levels[:], i); id >= 0 {
			levels[i] = ids[id]
		} else if level == "+" {
			levels[i] = "x"
		}
	}
	sample := struct {
		DeviceNum  string  `json:"deviceNum,omitempty"`
		ChannelNum string  `json:"channelNum,omitempty"`
		LostRate   float64 `json:"lostRate"`
	}{LostRate: 1}
	if d.topics.levels[deviceField] < 0 {
		sample.DeviceNum = ids[deviceField]
	}
	if d.topics.levels[channelField] < 0 {
		sample.ChannelNum = ids[channelField]
	}
	text, _ := json.Marshal(sample) // It has nothing that can fail.
	topic = cmp.Or(strings.Join(levels, "/"), "x")
	if samples, _ := d.Decode(nil, topic, text, 0); len(samples) == 0 {
		return "", ""
	}
	return topic, string(text)
}
