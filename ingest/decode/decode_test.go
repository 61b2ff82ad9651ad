package decode

import (
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"
	_ "time/tzdata"
	"unicode/utf16"

	"github.com/stretchr/testify/require"

	"github.com/streamgauge/streamgauge/window/telemetry"
)

const (
	t0      = int64(1772403000000) // 2026-03-01T22:10:00Z
	arrival = t0 + 60_000
	clean   = `{"deviceNum":"34020000001320000001","channelNum":"1","unitId":"u1","lostRate":2.5,"timestamp":1772403000000}`
)

func newDecoder(t testing.TB, c Config) *Decoder {
	t.Helper()
	c.Names = names
	d, err := New(c)
	require.NoError(t, err)
	return d
}

func zone(t testing.TB, name string) *time.Location {
	t.Helper()
	location, err := time.LoadLocation(name)
	require.NoError(t, err)
	return location
}

// accepted decodes a message that must give one sample and nothing else.
func accepted(t *testing.T, d *Decoder, topic, payload string) telemetry.Sample {
	t.Helper()
	samples, rejects := d.Decode(nil, topic, []byte(payload), arrival)
	require.Empty(t, rejects, "%s %s", topic, payload)
	require.Len(t, samples, 1, "%s %s", topic, payload)
	return samples[0]
}

// refused decodes a message that must give one reject and nothing else.
func refused(t *testing.T, d *Decoder, topic, payload string, reason Reason, cause string) {
	t.Helper()
	samples, rejects := d.Decode(nil, topic, []byte(payload), arrival)
	require.Empty(t, samples, "%s %.200s", topic, payload)
	require.Len(t, rejects, 1, "%s %.200s", topic, payload)
	require.Equal(t, reason, rejects[0].Reason, rejects[0])
	require.Contains(t, rejects[0].Cause, cause)
}

type caseResult struct {
	telemetry.Stream
	SampleCount int
	LostRate    float64
	WindowStart int64 // 0 when dated on arrival
}

type sampleCase struct {
	Name     string
	Messages []struct{ Topic, Payload string }
	Results  []caseResult
}

func loadCases(t testing.TB) (cases []sampleCase) {
	t.Helper()
	data, err := os.ReadFile("testdata/cases.json")
	require.NoError(t, err)
	require.NoError(t, json.Unmarshal(data, &cases))
	require.Len(t, cases, 20)
	return cases
}

func TestCases(t *testing.T) {
	d := newDecoder(t, Config{Location: zone(t, "Asia/Shanghai")})
	for _, c := range loadCases(t) {
		t.Run(c.Name, func(t *testing.T) {
			var samples []telemetry.Sample
			for _, m := range c.Messages {
				samples, _ = d.Decode(samples, m.Topic, []byte(m.Payload), arrival)
			}
			require.ElementsMatch(t, c.Results, tenSecondMeans(samples))
		})
	}
}

func tenSecondMeans(samples []telemetry.Sample) (results []caseResult) {
	type at struct {
		telemetry.Stream
		ms int64
	}
	seen, windows := map[at]bool{}, map[at][]float64{}
	for _, s := range samples {
		ms, restamped := s.DatedAt()
		if s.Unmeasured || !restamped && seen[at{s.Stream, ms}] {
			continue
		}
		seen[at{s.Stream, ms}] = true
		key := at{s.Stream, ms - ms%10_000}
		if restamped {
			key.ms = 0
		}
		windows[key] = append(windows[key], s.LostRate)
	}
	for key, rates := range windows {
		sum := 0.0
		for _, rate := range rates {
			sum += rate
		}
		results = append(results, caseResult{key.Stream, len(rates), sum / float64(len(rates)), key.ms})
	}
	return results
}

func inUTF16(s string, bigEndian bool) string {
	var out []byte
	for _, unit := range utf16.Encode([]rune("\ufeff" + s)) {
		if bigEndian {
			unit = unit<<8 | unit>>8
		}
		out = append(out, byte(unit), byte(unit>>8))
	}
	return string(out)
}

func TestFormsOfOneSample(t *testing.T) {
	d := newDecoder(t, Config{})
	want := telemetry.Sample{Stream: telemetry.Stream{DeviceNum: "34020000001320000001", ChannelNum: "1"}, UnitID: "u1", LostRate: 2.5, Timestamp: t0, Arrived: arrival}
	replace := func(pairs ...string) string { return strings.NewReplacer(pairs...).Replace(clean) }
	for name, payload := range map[string]string{
		"clean":           clean,
		"UTF-8 mark":      "\ufeff" + clean,
		"UTF-16LE":        inUTF16(clean+"\r\n", false),
		"UTF-16BE":        inUTF16(clean, true),
		"padding":         " \t\r\n" + clean + "\r\n\x00\x00\x00",
		"pretty":          replace("{", "{\r\n  ", ",", ",\r\n  ", ":", " : ", "}", "\r\n}"),
		"trailing commas": "[" + replace("}", ",}") + ",]",
		"JSON sequence":   "\x1e" + clean + "\n",
		"key spelling":    replace("deviceNum", "DEVICE_NUM", "lostRate", " lost-rate ", "unitId", "Unit ID", "timestamp", `time\u0073tamp`),
		"same key twice":  replace("}", `,"lost_rate":"2.5"}`),
		"decimal comma":   replace("2.5", "2,5"),
		"other fields":    replace("}", `,"x":{"lostRate":9,"y":[1,2,{"deviceNum":"z"},]},"path":"C:\dir\\","ok":True,"v":inf,"s":"}{\"`+"\xff"+`"}`),
	} {
		t.Run(name, func(t *testing.T) { require.Equal(t, want, accepted(t, d, "quality", payload)) })
	}
}

func TestMessagesWithoutSamples(t *testing.T) {
	d := newDecoder(t, Config{})
	for _, c := range []struct {
		payload string
		reason  Reason
		cause   string
	}{
		{"", Empty, "no sample"},
		{"\ufeff [ ]\r\n\x00", Empty, "no sample"},
		{"online", Malformed, "expected a JSON object"},
		{"2.5", Malformed, "expected a JSON object"},
		{`"{\"lostRate\":1}"`, Malformed, "expected a JSON object"},
		{`{lostRate:1}`, Malformed, `a key in double quotes at "lostRate:1}"`},
		{`{'lostRate': 1}`, Malformed, "a key in double quotes"},
		{`{"lostRate":2`, Malformed, "cut off"},
		{`{"lostRate":2 5}`, Malformed, "a comma or }"},
		{`{"lostRate":2, 5}`, Malformed, "a key"},
		{`{"lostRate":,"a":1}`, Malformed, "a value"},
		{`{"lostRate":1,"lost_rate":2}`, Conflict, "lostRate is given twice"},
		{`{"lostRate":1,"deviceNum":"a","deviceNum":"b"}`, Conflict, "deviceNum"},
		{`{"lostRate":1,"timestamp":1772403000,"timestamp":null}`, Conflict, "timestamp"},
		{`{"data":{"lostRate":1}}`, BadLostRate, "--lost-rate-path"},
	} {
		refused(t, d, "quality/a/1", c.payload, c.reason, c.cause)
	}
}

func TestLimits(t *testing.T) {
	d := newDecoder(t, Config{})
	full := clean + strings.Repeat(" ", MaxMessageSize-len(clean))
	accepted(t, d, "quality", full)
	refused(t, d, "quality", full+" ", TooLarge, "1 MiB")

	nest := func(n int) string {
		return `{"lostRate":1,"x":` + strings.Repeat("[", n) + strings.Repeat("]", n) + "}"
	}
	accepted(t, d, "quality/a/1", nest(31))
	refused(t, d, "quality/a/1", nest(32), TooLarge, "32 deep")
	refused(t, d, "quality/a/1", nest(400_000), TooLarge, "32 deep")

	id := strings.Repeat("x", 256)
	accepted(t, d, "quality/"+id+"/1", `{"lostRate":1}`)
	refused(t, d, "quality/"+id+"x/1", `{"lostRate":1}`, BadID, "256 bytes")
	refused(t, d, "quality/a", `{"lostRate":1,"channelNum":"`+id+`x"}`, BadID, "256 bytes")
}

func TestJunkIsCountedInFewRejects(t *testing.T) {
	payload := strings.Repeat("x\n{}\n", 100_000) + `{"lostRate":1,"timestamp":"soon"}` + clean
	samples, rejects := newDecoder(t, Config{}).Decode(nil, "quality", []byte(payload), arrival)
	require.Len(t, samples, 1)
	require.Len(t, rejects, maxDetailed+1)
	counts := map[Reason]int{}
	for _, r := range rejects {
		counts[r.Reason] += r.Count
	}
	require.Equal(t, map[Reason]int{Malformed: 100_000, BadLostRate: 100_000, BadTimestamp: 1}, counts)
}

// In these batches 1, 2 and 3 are good samples, and 9 must never be taken for one.
func TestBadElementSparesItsNeighbours(t *testing.T) {
	d := newDecoder(t, Config{})
	layouts := map[string]string{
		"array":           `[{"lostRate":1},%s,{"lostRate":2},{"lostRate":3}]`,
		"lines":           "{\"lostRate\":1}\n%s\n{\"lostRate\":2}\n{\"lostRate\":3}\n",
		"CR lines":        "{\"lostRate\":1}\r%s\r{\"lostRate\":2}\r{\"lostRate\":3}",
		"NUL after each":  "{\"lostRate\":1}\x00%s\x00{\"lostRate\":2}\x00{\"lostRate\":3}\x00",
		"array by lines":  "[{\"lostRate\":1},\n %s,\n {\"lostRate\":2},\n {\"lostRate\":3}]",
		"pretty, CRLF":    "[\r\n  {\r\n    \"lostRate\": 1\r\n  },\r\n  %s,\r\n  {\r\n    \"lostRate\": 2\r\n  },\r\n  {\r\n    \"lostRate\": 3\r\n  }\r\n]",
		"last of array":   `[{"lostRate":1},{"lostRate":2},{"lostRate":3},%s]`,
		"last of several": `{"lostRate":1}{"lostRate":2} {"lostRate":3}%s`,
	}
	bad := []string{
		`{`, `{"lost`, `{"lostRate"`, `{"lostRate":`, `{"lostRate":9`, `{"lostRate":9,`, `{"lostRate":"9`, `{"unitId":"a\`,
		`{"lostRate" 9}`, `{"lostRate:9}`, `{lostRate":9}`, `{"lostRate":9 "a":"}"}`, `{"lostRate":"high"}`,
		`{"a" 1,"prev":{"lostRate":9}}`, `{"prev" {"lostRate":9}}`, `{"prev":{"lostRate":9},"lostRate":9`,
		`{"a":"x,"old":[{"lostRate":9},{"lostRate":9}]}`, `{"old":[{"a":1,{"lostRate":9}]}`,
		"{\"a\" 1,\"old\":[\n{\"lostRate\":9},\n{\"lostRate\":9}\n]}",
		`ev":{"lostRate":9}}`, `null`, `9`, `"text, with {braces}"`, "\xff\xfe\x01",
	}
	for name, layout := range layouts {
		for _, element := range bad {
			payload := fmt.Sprintf(layout, element)
			samples, rejects := d.Decode(nil, "quality/a/1", []byte(payload), arrival)
			var rates []float64
			for _, s := range samples {
				rates = append(rates, s.LostRate)
			}
			require.Equal(t, []float64{1, 2, 3}, rates, "%s: %q", name, payload)
			require.Len(t, rejects, 1, "%s: %q", name, payload)
		}
	}
}

func TestCutOffArrayKeepsItsSamplesAndSaysSo(t *testing.T) {
	samples, rejects := newDecoder(t, Config{}).Decode(nil, "quality", []byte("["+clean+","), arrival)
	require.Len(t, samples, 1)
	require.Len(t, rejects, 1)
	require.Contains(t, rejects[0].Cause, "no closing ]")
}

func TestWrongSettingsNameFlagAndValue(t *testing.T) {
	many := make([]string, maxExtras+1)
	for i := range many {
		many[i] = fmt.Sprint("e", i)
	}
	for want, c := range map[string]Config{
		`--mqtt-topic "a/#/b"`:                      {Topic: "a/#/b"},
		`--mqtt-topic "a/b+"`:                       {Topic: "a/b+"},
		`--mqtt-topic "$share/g/a/#"`:               {Topic: "$share/g/a/#"},
		`--mqtt-topic "a/{deviceNum}"`:              {Topic: "a/{deviceNum}"},
		`--topic-pattern "a/{device}"`:              {TopicPattern: "a/{device}"},
		`--topic-pattern "a/cam{deviceNum}"`:        {TopicPattern: "a/cam{deviceNum}"},
		`--topic-pattern "{deviceNum}/{deviceNum}"`: {TopicPattern: "{deviceNum}/{deviceNum}"},
		`both --mqtt-topic "quality/#"`:             {Topic: "quality/#", TopicPattern: "site/{deviceNum}"},
		`both --mqtt-topic "a/+"`:                   {Topic: "a/+", TopicPattern: "a/{deviceNum}/{channelNum}"},
		`--lost-rate-path "tracks[0].loss"`:         {LostRatePath: "tracks[0].loss"},
		`--device-path "a..b"`:                      {DevicePath: "a..b"},
		`--timestamp-path "$.ts"`:                   {TimestampPath: "$.ts"},
		`--lost-rate-unit "ppm"`:                    {LostRateUnit: "ppm"},
		`--extra "=a"`:                              {Extras: []string{"=a"}},
		`--extra "a="`:                              {Extras: []string{"a="}},
		`--extra "a=b": that name`:                  {Extras: []string{"a", "a=b"}},
		`--extra "e16": at most 16`:                 {Extras: many},
	} {
		c.Names = names
		_, err := New(c)
		require.ErrorContains(t, err, want)
	}
}

func BenchmarkDecode(b *testing.B) {
	d := newDecoder(b, Config{})
	for _, c := range []struct{ name, payload string }{
		{"one", clean},
		{"date", strings.Replace(clean, "1772403000000", `"2026-03-01T22:10:00Z"`, 1)},
		{"hundred", "[" + strings.Repeat(clean+",", 99) + clean + "]"},
		{"junk", strings.Repeat("{", MaxMessageSize)},
	} {
		b.Run(c.name, func(b *testing.B) {
			payload := []byte(c.payload)
			var samples []telemetry.Sample
			b.ReportAllocs()
			for b.Loop() {
				samples, _ = d.Decode(samples[:0], "quality/34020000001320000001/1", payload, arrival)
			}
		})
	}
}

var names = Names{
	Topic: "--mqtt-topic", TopicPattern: "--topic-pattern", Share: "--mqtt-share", LostRateUnit: "--lost-rate-unit", Extras: "--extra",
	DevicePath: "--device-path", ChannelPath: "--channel-path", UnitPath: "--unit-path", LostRatePath: "--lost-rate-path",
	TimestampPath: "--timestamp-path", Location: "--timezone", Transform: "--transform",
}
