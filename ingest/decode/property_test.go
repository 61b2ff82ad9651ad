package decode

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/stretchr/testify/require"

	"github.com/streamgauge/streamgauge/window/telemetry"
)

func pick[T any](r *rand.Rand, choices ...T) T { return choices[r.IntN(len(choices))] }

func jsonString(s string) string {
	text, _ := json.Marshal(s)
	return string(text)
}

func randomID(r *rand.Rand, alphabet []rune) string {
	id := []rune{'x'}
	for range r.IntN(6) {
		id = append(id, pick(r, alphabet...))
	}
	r.Shuffle(len(id), func(i, j int) { id[i], id[j] = id[j], id[i] })
	return string(id)
}

// randomSample returns a sample and one of the ways to write it on a line.
func randomSample(r *rand.Rand, alphabet []rune, local *time.Location) (telemetry.Sample, string) {
	s := telemetry.Sample{
		Stream:   telemetry.Stream{DeviceNum: randomID(r, alphabet), ChannelNum: strconv.FormatUint(r.Uint64(), 10)},
		LostRate: float64(r.IntN(100_001)) / 1000, Timestamp: t0 - r.Int64N(1e11), Arrived: arrival,
	}
	rate, at := strconv.FormatFloat(s.LostRate, 'f', -1, 64), time.UnixMilli(s.Timestamp)
	members := []string{
		pick(r, `"deviceNum":`, `"device_num" : `) + jsonString(s.DeviceNum),
		pick(r, `"channelNum":`, `"ChannelNum": `) + pick(r, s.ChannelNum, `"`+s.ChannelNum+`"`),
		pick(r, `"lostRate":`, `"LOST_RATE":`) + pick(r, rate, `"`+rate+` %"`, strings.Replace(rate, ".", ",", 1), fmt.Sprintf("%.6e", s.LostRate)),
		`"timestamp":` + pick(r,
			fmt.Sprint(s.Timestamp), fmt.Sprintf("%d.%03d", s.Timestamp/1000, s.Timestamp%1000), fmt.Sprint(at.UnixNano()+r.Int64N(1e6)),
			at.In(time.FixedZone("", (r.IntN(96)-48)*900)).Format(pick(r, `"`+time.RFC3339Nano+`"`, `"20060102T150405,000Z0700"`)),
			at.In(local).Format(`"2006-01-02 15:04:05.000"`)),
		`"prev":{"deviceNum":"decoy","channelNum":1,"lostRate":9}`,
	}
	r.Shuffle(len(members), func(i, j int) { members[i], members[j] = members[j], members[i] })
	return s, "{" + strings.Join(members, pick(r, ",", ", ")) + "}"
}

func TestAnySpellingGivesTheSameSamples(t *testing.T) {
	r, local := rand.New(rand.NewPCG(1, 2)), zone(t, "Asia/Kolkata")
	d := newDecoder(t, Config{Location: local})
	for range 1000 {
		var want []telemetry.Sample
		var elements []string
		for range 1 + r.IntN(5) {
			s, text := randomSample(r, []rune("aA0 /#:,{}[]\"\\\n\x00<东😀"), local)
			want, elements = append(want, s), append(elements, text)
		}
		payload := pick(r, "["+strings.Join(elements, ",")+"]", strings.Join(elements, pick(r, "", "\n", "\r\n", "\r", "\x00", ",\n")))
		payload = pick(r, payload, "\ufeff"+payload, inUTF16(payload, r.IntN(2) == 0))
		got, rejects := d.Decode(nil, "quality", []byte(payload), arrival)
		require.Empty(t, rejects, "%q", payload)
		require.Equal(t, want, got, "%q", payload)
	}
}

func TestCutOffElementsCostOnlyThemselves(t *testing.T) {
	r := rand.New(rand.NewPCG(3, 4))
	d := newDecoder(t, Config{Location: time.UTC})
	for range 2000 {
		var want []telemetry.Sample
		var elements []string
		for range 2 + r.IntN(6) {
			s, text := randomSample(r, []rune("aA0 /#东"), time.UTC)
			if r.IntN(3) == 0 {
				text = text[:1+r.IntN(len(text)-1)]
			} else {
				want = append(want, s)
			}
			elements = append(elements, text)
		}
		payload := pick(r, "["+strings.Join(elements, ",")+"]", strings.Join(elements, pick(r, "\n", "\r\n")))
		got, rejects := d.Decode(nil, "quality", []byte(payload), arrival)
		require.Equal(t, want, got, "%s", payload)
		require.Equal(t, len(want) < len(elements), len(rejects) > 0, "%s", payload)
	}
}

func FuzzDecode(f *testing.F) {
	for _, c := range loadCases(f) {
		for _, m := range c.Messages {
			f.Add(m.Topic, []byte(m.Payload))
		}
	}
	f.Add("quality/a/1", []byte(`{"lostRate":"2,5%","fps":1e3,"t":[{"j":-2}],"unitId":"\ud83d\ude00"}`+"\n"+`{"a":[{"b":`))
	f.Add("quality/a/1", []byte(inUTF16(withTime(`"20261025T023000,5"`), true)))
	d := newDecoder(f, Config{Location: zone(f, "Europe/Berlin"), Extras: []string{"fps", "jitter=t.0.j"}})

	f.Fuzz(func(t *testing.T, topic string, payload []byte) {
		scratch := bytes.Clone(payload)
		samples, rejects := d.Decode(nil, topic, scratch, arrival)
		require.True(t, bytes.Equal(payload, scratch), "the payload was changed")
		clear(scratch)
		require.NotZero(t, len(samples)+len(rejects), "the message vanished")
		require.LessOrEqual(t, len(rejects), maxDetailed+len(Reasons))
		for _, r := range rejects {
			require.True(t, slices.Contains(Reasons, r.Reason) && r.Count > 0 && r.Cause != "", r)
			require.True(t, utf8.ValidString(r.Cause) && utf8.ValidString(r.Excerpt) && len(r.Cause) < 1000 && len(r.Excerpt) <= maxExcerpt, r)
		}
		for _, s := range samples {
			checkSample(t, d, topic, s)
		}
		if json.Valid(payload) && bytes.HasPrefix(payload, []byte("{")) {
			checkAgainstStandardLibrary(t, payload, samples, rejects)
		}
	})
}

// checkSample holds a sample to the limits, and to being read the same when written the standard way.
func checkSample(t *testing.T, d *Decoder, topic string, s telemetry.Sample) {
	require.True(t, strings.HasPrefix(topic+"/", "quality/"))
	if levels := strings.Split(topic, "/"); len(levels) > 1 && levels[1] != "" {
		require.Equal(t, levels[1], strings.Split(s.DeviceNum, "/")[0], "the device contradicts the topic")
	}
	require.True(t, s.LostRate >= 0 && s.LostRate <= 100, s)
	for _, e := range s.Extras {
		require.LessOrEqual(t, math.Abs(e.Value), maxExtra)
	}
	rate := fmt.Sprint(s.LostRate)
	if s.Unmeasured {
		rate = "null"
	}
	again := accepted(t, d, "quality", fmt.Sprintf(`{"deviceNum":%s,"channelNum":%s,"unitId":%s,"lostRate":%s}`,
		jsonString(s.DeviceNum), jsonString(s.ChannelNum), jsonString(s.UnitID), rate))
	s.Timestamp, s.Extras, s.Counts = 0, nil, nil
	require.Equal(t, s, again)
}

// checkAgainstStandardLibrary compares the reading of one valid JSON object with encoding/json's.
func checkAgainstStandardLibrary(t *testing.T, payload []byte, samples []telemetry.Sample, rejects []Reject) {
	require.Equal(t, 1, len(samples)+len(rejects))
	if len(rejects) == 1 {
		require.NotEqual(t, Malformed, rejects[0].Reason)
		return
	}
	var members map[string]json.RawMessage
	require.NoError(t, json.Unmarshal(payload, &members))
	var device *string
	if json.Unmarshal(members["deviceNum"], &device) == nil && device != nil {
		require.Equal(t, *device, samples[0].DeviceNum)
	}
	var rate *float64
	if json.Unmarshal(members["lostRate"], &rate) == nil && rate != nil {
		require.Equal(t, *rate < 0, samples[0].Unmeasured)
		require.Equal(t, max(*rate, 0), samples[0].LostRate)
	}
	if ms, err := strconv.ParseInt(string(members["timestamp"]), 10, 64); err == nil && ms >= 1e11 && ms < 1e13 {
		require.Equal(t, ms, samples[0].Timestamp)
	}
}
