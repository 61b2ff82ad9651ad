package decode

import (
	"math"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/streamgauge/streamgauge/window/telemetry"
)

func withRate(written string) string { return `{"lostRate":` + written + `}` }

func TestLostRateSpellings(t *testing.T) {
	d := newDecoder(t, Config{})
	for written, want := range map[string]float64{
		`2.5`: 2.5, `+2.5`: 2.5, `02.50`: 2.5, `25e-1`: 2.5, `0.25E+01`: 2.5, `2,5`: 2.5, `2.5%`: 2.5, `2.`: 2, `.5`: 0.5,
		`"2.5"`: 2.5, `" 2.5 "`: 2.5, `"2.5%"`: 2.5, `"2,5\u00a0%"`: 2.5, `"1,234"`: 1.234, `100`: 100, `0`: 0, `-0.00`: 0,
	} {
		s := accepted(t, d, "quality/a/1", withRate(written))
		require.False(t, s.Unmeasured, written)
		require.Equal(t, math.Float64bits(want), math.Float64bits(s.LostRate), written)
	}
	for _, written := range []string{`-1`, `"-1"`, `-0.01`, `null`, `NULL`, `None`, `"null"`, `nan`, `NaN`, `-nan`, `"nan"`, `"nan%"`, `-nan(ind)`, `-1.#IND00`, `-inf`, `-Infinity`} {
		require.True(t, accepted(t, d, "quality/a/1", withRate(written)).Unmeasured, written)
	}
	for _, written := range []string{`""`, `"high"`, `true`, `inf`, `Infinity`, `0x10`, `1_0`, `"1,2,3"`, `1,2,3`, `"1.2,3"`, `"2 5"`, `.`, `-`, `1e`, `[2]`, `{"a":1}`} {
		refused(t, d, "quality/a/1", withRate(written), BadLostRate, "is not a number")
	}
	for _, written := range []string{`100.001`, `250`, `1e999`} {
		refused(t, d, "quality/a/1", withRate(written), BadLostRate, "over 100 %")
	}
}

func TestLostRateUnits(t *testing.T) {
	for _, c := range []struct {
		unit, written string
		want          float64
	}{
		{"percent", "0.5", 0.5}, {"fraction", "0.29", 29}, {"fraction", "0.07", 7}, {"fraction", "1", 100},
		{"fraction", `"0.5%"`, 0.5}, {"rtcp", "64", 25}, {"rtcp", "255", 99.609375},
	} {
		require.Equal(t, c.want, accepted(t, newDecoder(t, Config{LostRateUnit: c.unit}), "quality/a/1", withRate(c.written)).LostRate, c)
	}
	refused(t, newDecoder(t, Config{LostRateUnit: "fraction"}), "quality/a/1", withRate("2.5"), BadLostRate, "--lost-rate-unit")
	refused(t, newDecoder(t, Config{LostRateUnit: "rtcp"}), "quality/a/1", withRate("300"), BadLostRate, "--lost-rate-unit")
}

func TestForeignPayload(t *testing.T) {
	d := newDecoder(t, Config{
		DevicePath: "id", ChannelPath: "src.stream", UnitPath: `host\.name`, LostRatePath: "tracks.1.loss", TimestampPath: "t",
		Extras: []string{"fps=tracks.1.fps", "raw=tracks.1.loss"},
	})
	got := accepted(t, d, "quality", `{"_id":5,"id":"a","T":21,"t":1772403000,"Src":{"Stream":"main"},"host.name":"nvr","lostRate":9,
		"tracks":[{"loss":8,"fps":0},{"loss":2.5,"fps":25},{"loss":7}]}`)
	require.Equal(t, telemetry.Sample{
		Stream: telemetry.Stream{DeviceNum: "a", ChannelNum: "main"}, UnitID: "nvr", LostRate: 2.5, Timestamp: t0, Arrived: arrival,
		Extras: []telemetry.Extra{{Name: "fps", Value: 25}, {Name: "raw", Value: 2.5}},
	}, got)
	refused(t, d, "quality/a/1", `{"tracks":[{"loss":8}]}`, BadLostRate, "lostRate (at tracks.1.loss) is missing")
}

func TestBadExtraCostsOnlyItself(t *testing.T) {
	d := newDecoder(t, Config{Extras: []string{"bitrate", "rssi"}})
	for _, written := range []string{`null`, `nan`, `inf`, `1e16`, `-1e999`, `"fast"`, `"4,096"`, `{}`, `1,"bit_rate":5,"bitrate":2`} {
		got := accepted(t, d, "quality/a/1", `{"lostRate":1,"RSSI":"-70,5","bitrate":`+written+`}`)
		require.Equal(t, []telemetry.Extra{{Name: "rssi", Value: -70.5}}, got.Extras, written)
	}
}
