package decode

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"
)

// filter is an MQTT topic filter, level by level.
type filter []string

func parseFilter(text string, names Names) (filter, error) {
	if !utf8.ValidString(text) || strings.ContainsRune(text, 0) {
		return nil, errors.New("a topic must be UTF-8 without NUL")
	}
	if strings.HasPrefix(text, "$share/") {
		return nil, fmt.Errorf("leave out $share/GROUP/ and use %s GROUP", names.Share)
	}
	f := filter(strings.Split(text, "/"))
	for i, level := range f {
		if len(level) > 1 && strings.ContainsAny(level, "+#") || level == "#" && i < len(f)-1 {
			return nil, errors.New("+ and # must each be a whole level, and # the last")
		}
	}
	return f, nil
}

func (f filter) String() string { return strings.Join(f, "/") }

func isWildcard(level string) bool { return level == "+" || level == "#" }

func (f filter) matches(topic string) bool {
	if isWildcard(f[0]) && strings.HasPrefix(topic, "$") { // [MQTT-4.7.2-1]
		return false
	}
	more := true
	for _, want := range f {
		if want == "#" { // It covers the parent level too. [MQTT 4.7.1.2]
			return true
		}
		if !more {
			return false
		}
		var level string
		if level, topic, more = strings.Cut(topic, "/"); want != "+" && want != level {
			return false
		}
	}
	return !more
}

// overlaps reports whether some topic matches both filters.
func (f filter) overlaps(g filter) bool {
	switch {
	case len(f) > 0 && f[0] == "#", len(g) > 0 && g[0] == "#":
		return true
	case len(f) == 0 || len(g) == 0:
		return len(f) == len(g)
	}
	return (f[0] == g[0] || f[0] == "+" || g[0] == "+") && f[1:].overlaps(g[1:])
}

// Overlaps reports whether a subscription to an MQTT filter could match a topic that carries samples.
func (d *Decoder) Overlaps(text string) bool {
	f := filter(strings.Split(text, "/"))
	if f[0] == "$share" && len(f) > 2 {
		f = f[2:]
	}
	if strings.HasPrefix(f[0], "$") && isWildcard(d.topics.filter[0]) { // [MQTT-4.7.2-1]
		return false
	}
	return f.overlaps(d.topics.filter) && (d.topics.pattern == nil || f.overlaps(d.topics.pattern))
}

// topics knows which topics carry samples, and which of their levels are ids.
type topics struct {
	filter  filter
	pattern filter // nil without Config.TopicPattern
	// levels gives the level of each id, or -1.
	levels [idFields]int
	names  Names
}

func newTopics(topic, pattern string, names Names) (t topics, err error) {
	t.levels, t.names = [idFields]int{-1, -1, -1}, names
	if pattern != "" {
		if err := t.setPattern(pattern); err != nil {
			return t, fmt.Errorf("%s %q: %w", names.TopicPattern, pattern, err)
		}
		if topic == "" {
			t.filter = t.pattern
			return t, nil
		}
	}
	if t.filter, err = parseFilter(cmp.Or(topic, "quality/#"), names); err != nil {
		return t, fmt.Errorf("%s %q: %w", names.Topic, topic, err)
	}
	if slices.ContainsFunc(t.filter, func(level string) bool { return placeholder(level) >= 0 }) {
		return t, fmt.Errorf("%s %q: names in braces belong in %s", names.Topic, topic, names.TopicPattern)
	}
	if pattern == "" {
		t.levels[deviceField] = t.filter.openLevel(0)
		if device := t.levels[deviceField]; device >= 0 {
			t.levels[channelField] = t.filter.openLevel(device + 1)
		}
	} else if !t.filter.overlaps(t.pattern) {
		return t, fmt.Errorf("no topic matches both %s %q and %s %q; leave out %[1]s", names.Topic, topic, names.TopicPattern, pattern)
	}
	return t, nil
}

// openLevel returns the first level at or after from that the filter does not fix, or -1.
func (f filter) openLevel(from int) int {
	for i := from; i < len(f); i++ {
		if isWildcard(f[i]) {
			return i
		}
	}
	if f[len(f)-1] == "#" {
		return from
	}
	return -1
}

// placeholder returns the id that a level such as {deviceNum} stands for, or -1.
func placeholder(level string) int {
	return slices.IndexFunc(standardNames[:idFields], func(name string) bool { return SameKey(level, "{"+name+"}") })
}

func (t *topics) setPattern(pattern string) (err error) {
	if t.pattern, err = parseFilter(pattern, t.names); err != nil {
		return err
	}
	for i, level := range t.pattern {
		if !strings.ContainsAny(level, "{}") {
			continue
		}
		id := placeholder(level)
		if id < 0 {
			return fmt.Errorf("level %q must be just {deviceNum}, {channelNum} or {unitId}", level)
		}
		if t.levels[id] >= 0 {
			return fmt.Errorf("%s appears twice", level)
		}
		t.levels[id], t.pattern[i] = i, "+"
	}
	return nil
}

// topicIDs is what one topic says about its samples.
type topicIDs struct {
	// ids are empty where the topic gives none.
	ids [idFields]string
	// tail is the topic from the device's level on. It is empty under a pattern.
	tail string
	// deeper marks a topic with an open level after the channel's, which may tell two streams apart.
	deeper bool
}

func (t *topics) read(topic string, out *topicIDs) *fault {
	if !t.filter.matches(topic) {
		return &fault{reason: WrongTopic, subject: "topic", value: topic, problem: "is outside the filter", other: t.filter.String(), advice: "(see " + t.names.Topic + ")"}
	}
	if t.pattern != nil && !t.pattern.matches(topic) {
		return &fault{reason: WrongTopic, subject: "topic", value: topic, problem: "does not fit", advice: t.names.TopicPattern}
	}
	for i, more := 0, true; more; i++ {
		if t.pattern == nil && i == t.levels[deviceField] {
			out.tail = topic
		}
		var level string
		level, topic, more = strings.Cut(topic, "/")
		if id := slices.Index(t.levels[:], i); id >= 0 {
			out.ids[id] = level
		} else if t.pattern == nil && level != "" && t.filter.openLevel(i) == i {
			out.deeper = true
		}
	}
	return nil
}
