package decode

import (
	"encoding/json"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/streamgauge/streamgauge/window/telemetry"
)

func TestReadingsOfRealPayloads(t *testing.T) {
	type reading struct {
		telemetry.Stream
		LostRate  *float64
		Timestamp int64
	}
	var cases []struct {
		Name, Topic, Payload, Transform string
		Samples                         []reading
	}
	text, err := os.ReadFile("testdata/readings.json")
	require.NoError(t, err)
	require.NoError(t, json.Unmarshal(text, &cases))
	require.NotEmpty(t, cases)
	for _, c := range cases {
		samples, rejects := newDecoder(t, Config{Location: time.UTC, Transform: c.Transform}).Decode(nil, c.Topic, []byte(c.Payload), arrival)
		got := []reading{}
		for _, s := range samples {
			if got = append(got, reading{s.Stream, &s.LostRate, s.Timestamp}); s.Unmeasured {
				got[len(got)-1].LostRate = nil
			}
		}
		require.Equal(t, c.Samples, got, c.Name)
		require.Equal(t, len(c.Samples) == 0, len(rejects) > 0, c.Name)
	}
}

func TestPayloadOfAnotherShapePointsToTheTransform(t *testing.T) {
	d := newDecoder(t, Config{})
	for payload, reason := range map[string]Reason{
		`{"values":[{"lostRate":1}]}`: BadLostRate, `{"gate":{"loss":1}}`: BadLostRate, `{"payload":"{\"lostRate\":1}"}`: BadLostRate,
		`2.5`: Malformed, `"{\"lostRate\":1}"`: Malformed,
	} {
		refused(t, d, "quality/a/1", payload, reason, "--transform")
	}
}

func TestTransformTakesEachValueByItself(t *testing.T) {
	d := newDecoder(t, Config{Transform: `select(.kind != "status") | {channelNum: ($topic | split("/")[1] + "-main"), lostRate: (.loss * 100)}`})
	payload := "\ufeff" + `{"loss":0.01}{"kind":"status"}` + "\n" + `{"loss":0.09` + "\n" + `{"loss":{}}` + "\r\nonline\n" + `{"loss":0.02}` + "\x00"
	samples, rejects := d.Decode(nil, "quality/a", []byte(payload), arrival)
	require.Len(t, samples, 2)
	require.Equal(t, []any{"a-main", 1.0, 2.0}, []any{samples[0].ChannelNum, samples[0].LostRate, samples[1].LostRate})
	require.Len(t, rejects, 3)
	require.Equal(t, []Reason{Malformed, Transform, Malformed}, []Reason{rejects[0].Reason, rejects[1].Reason, rejects[2].Reason})

	samples, rejects = d.Decode(nil, "quality/a", []byte(`{"kind":"status"}`), arrival)
	require.Empty(t, samples)
	require.Empty(t, rejects, "no output means that the message is ignored")
}

func TestTransformIsBounded(t *testing.T) {
	t.Setenv("SECRET", "5")
	for program, cause := range map[string]string{
		`def f: f; f`: "takes over 100ms", `last(range(1e12))`: "takes over 100ms", `error("no")`: `fails: "error: no"`,
	} {
		refused(t, newDecoder(t, Config{Transform: program}), "quality/a/1", `{}`, Transform, cause)
	}
	padded := `{"a":"` + strings.Repeat("x", MaxMessageSize-10) + `"}` // so that the limit on time does not come first
	refused(t, newDecoder(t, Config{Transform: `repeat(1)`}), "quality/a/1", padded, Transform, "50,000 outputs")
	refused(t, newDecoder(t, Config{Transform: `repeat(.a)`}), "quality/a/1", padded, Transform, "8 MiB")
	refused(t, newDecoder(t, Config{Transform: `{lostRate: .}`}), "quality/a/1", `2,5`, Malformed, "needs valid JSON")
	require.True(t, accepted(t, newDecoder(t, Config{Transform: `{lostRate: (env.SECRET // $ENV.SECRET)}`}), "quality/a/1", `{}`).Unmeasured)
	refused(t, newDecoder(t, Config{Transform: `{deviceNum: .id, channelNum: 1, lostRate: 1}`}), "quality", "{\"id\":\"a\xff\"}", BadID, "not UTF-8")

	for program, cause := range map[string]string{`input`: "--transform", `import "a" as a; .`: "--transform", ".\n| {a: ]": "--transform: line 2", `$nope`: "$nope"} {
		_, err := New(Config{Transform: program, Names: names})
		require.ErrorContains(t, err, cause)
	}
}

func BenchmarkTransform(b *testing.B) {
	d := newDecoder(b, Config{Transform: `{unitId, lostRate, timestamp}`})
	var samples []telemetry.Sample
	b.ReportAllocs()
	for b.Loop() {
		samples, _ = d.Decode(samples[:0], "quality/34020000001320000001/1", []byte(clean), arrival)
	}
}
