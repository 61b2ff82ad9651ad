package decode

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/streamgauge/streamgauge/window/telemetry"
)

func TestIDsKeepTheirText(t *testing.T) {
	d := newDecoder(t, Config{})
	with := func(id string) string { return `{"lostRate":1,"channelNum":1,"deviceNum":` + id + `}` }
	for written, want := range map[string]string{
		`007`: "007", `7`: "7", `1.0`: "1.0", `1.10`: "1.10", `-1`: "-1", `"1e3"`: "1e3", `"null"`: "null",
		`" a"`: " a", `"a "`: "a ", `"A"`: "A", `"a\u0000"`: "a\x00", `"a\/\"\\\n"`: "a/\"\\\n",
		`"\u4e1c"`: "东", `"\ud83d\ude00"`: "😀", `"\ufffd"`: "\ufffd", `"e\u0301"`: "e\u0301",
	} {
		require.Equal(t, want, accepted(t, d, "quality", with(written)).DeviceNum)
	}
	for written, cause := range map[string]string{
		`""`: "blank", `" \t"`: "blank", `"\u200b\u3000\u0000"`: "blank", `null`: "neither the payload nor the topic",
		"\"\xb6\xab\"": "not UTF-8", `"\ud800"`: "not UTF-8", `"\udc00\ud800"`: "not UTF-8", `"\ud800\u0041"`: "not UTF-8",
		`"a\qb"`: "broken escape", `"\u12"`: "broken escape",
		`3.402e+19`: "plain digits", `true`: "plain digits", `cam`: "plain digits", `1,5`: "plain digits", `["a"]`: "plain digits",
	} {
		refused(t, d, "quality", with(written), BadID, cause)
	}
	loneSurrogate := strings.Replace(inUTF16(with(`"?"`), false), "?\x00", "\x00\xd8", 1)
	refused(t, d, "quality", loneSurrogate, BadID, "not UTF-8")
	require.Empty(t, accepted(t, d, "quality/a/1", `{"lostRate":1,"unitId":" "}`).UnitID)
}

func TestIDsFromTopic(t *testing.T) {
	for _, c := range []struct{ filter, pattern, topic, ids, device, channel string }{
		{"", "", "quality/a/1", ``, "a", "1"},
		{"", "", "quality/a/1/", `"deviceNum":null`, "a", "1"},
		{"", "", "quality/a/", `"channelNum":2`, "a", "2"},
		{"", "", "quality/a/1/stats", `"channelNum":1`, "a", "1"},
		{"", "", "quality/a/b/eth/0", `"deviceNum":"a/b","channelNum":"eth/0"`, "a/b", "eth/0"},
		{"", "", "quality/a/b", `"deviceNum":"a/b","channelNum":1`, "a/b", "1"},
		{"plant/7/q/#", "", "plant/7/q/a/1", ``, "a", "1"},
		{"quality/+/+", "", "quality/a/1", ``, "a", "1"},
		{"quality/+/ch/+/stats", "", "quality/a/ch/1/stats", ``, "a", "1"},
		{"cams/+/stats", "", "cams/a/stats", `"channelNum":1`, "a", "1"},
		{"stats", "", "stats", `"deviceNum":"a","channelNum":1`, "a", "1"},
		{"", "site/+/{deviceNum}/{channelNum}", "site/x/a/1", ``, "a", "1"},
		{"site/x/#", "site/+/{channel_num}/{deviceNum}/#", "site/x/1/a/more", ``, "a", "1"},
	} {
		d := newDecoder(t, Config{Topic: c.filter, TopicPattern: c.pattern})
		got := accepted(t, d, c.topic, `{"lostRate":1,`+c.ids+`}`)
		require.Equal(t, telemetry.Stream{DeviceNum: c.device, ChannelNum: c.channel}, got.Stream, c)
	}

	d := newDecoder(t, Config{})
	refused(t, d, "quality/a/1", `{"lostRate":1,"deviceNum":"b"}`, IDMismatch, `deviceNum "b" contradicts the topic's "a"`)
	refused(t, d, "quality/a/1", `{"lostRate":1,"deviceNum":"a "}`, IDMismatch, `"a "`)
	refused(t, d, "quality/a/01", `{"lostRate":1,"channelNum":1}`, IDMismatch, `"01"`)
	refused(t, d, "quality/a/1", `{"lostRate":1,"deviceNum":"a/b","channelNum":1}`, IDMismatch, `"a/b"`)
	refused(t, d, "quality/a/1/main", `{"lostRate":1}`, BadID, "--topic-pattern")
	refused(t, d, "quality/a", `{"lostRate":1}`, BadID, "channelNum is in neither")
	refused(t, d, "quality/ /1", `{"lostRate":1}`, BadID, "blank")
	refused(t, d, "other/a/1", clean, WrongTopic, `outside the filter "quality/#"`)

	d = newDecoder(t, Config{Topic: "site/#", TopicPattern: "site/{unitId}/{deviceNum}/{channelNum}"})
	require.Equal(t, "u", accepted(t, d, "site/u/a/1", `{"lostRate":1}`).UnitID)
	refused(t, d, "site/u/a", clean, WrongTopic, "--topic-pattern")
}

func TestFilter(t *testing.T) {
	require.Equal(t, "quality/#", newDecoder(t, Config{}).Filter())
	require.Equal(t, "site/+/+/+", newDecoder(t, Config{TopicPattern: "site/+/{deviceNum}/{channelNum}"}).Filter())
	for filter, topics := range map[string]map[string]bool{
		"quality/#": {"quality": true, "quality/": true, "quality/a/1/x": true, "quality2/a": false, "Quality/a": false, "": false},
		"q/+":       {"q/a": true, "q/": true, "q": false, "q/a/": false},
		"#":         {"a/b": true, "$SYS/b": false},
	} {
		for topic, want := range topics {
			require.Equal(t, want, newDecoder(t, Config{Topic: filter}).topics.filter.matches(topic), "%s %s", filter, topic)
		}
	}
}
