package decode

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func withTime(written string) string { return `{"lostRate":1,"timestamp":` + written + `}` }

func TestTimestampSpellings(t *testing.T) {
	d := newDecoder(t, Config{Location: zone(t, "Asia/Shanghai")})
	for want, spellings := range map[int64][]string{
		t0: {
			`1772403000`, `1772403000.0`, `1772403000000`, `1772403000000.7`, `1772403000000000`, `1772403000000000000`,
			`1.772403e9`, `1.772403E+12`, `17724030000000e-1`, `" 1772403000 "`, `"0001772403000"`, `+1772403000`,
			`"2026-03-01T22:10:00Z"`, `"2026-03-01t22:10:00z"`, `"2026-03-01 22:10:00 UTC"`, `"2026-03-01T22:10Z"`, `"20260301T221000Z"`,
			`"2026-03-01T23:10:00+01"`, `"2026-03-01T23:10:00+0100"`, `"2026-03-02T03:40:00+05:30"`, `"2026-03-01 18:40:00 -03:30"`,
			`"2026-03-01T17:10:00−05:00"`, `"2026-03-02 06:10:00 GMT+8"`, `"2026-03-01 23:10:00 +0100 CET"`,
			`"2026-03-01T23:10:00+01:00[Europe/Berlin]"`, `"2026-03-02T06:10:00"`, `"2026/3/2 6:10:00"`, `"20260302T061000"`,
			`20260302061000`, `"20260302061000"`, `2026-03-01T22:10:00Z`,
		},
		t0 + 1:   {`1772403000.001`, `1772403000,001`, `"2026-03-01T22:10:00.001Z"`},
		t0 + 500: {`1772403000.5`, `"2026-03-01T22:10:00,5Z"`, `"20260301T231000,50+0100"`, `20260302061000500`, `"20260302061000.5"`},
		// A float64 would round these into the next window.
		t0 + 9999:      {`1772403009999999999`, `1772403009.9999999999`, `"2026-03-01T22:10:09.9999999999Z"`},
		t0 + 6_600_000: {`"2026-03-01T24:00:00Z"`, `"2026-03-01T23:59:60Z"`},
		0:              {`null`, `0`, `0.0`, `1e-9`, `"1970-01-01T08:00:00"`},
		-1000:          {`-1`},
	} {
		for _, written := range spellings {
			require.Equal(t, want, accepted(t, d, "quality/a/1", withTime(written)).Timestamp, written)
		}
	}
	for _, written := range []string{
		`""`, `"now"`, `nan`, `true`, `{}`, `1e20`, `1e99999`, `"1,772,403,000"`, `"2026-03-01"`, `"22:10:00"`, `"01/03/2026 22:10:00"`,
		`"2026-02-29T00:00:00Z"`, `"2026-13-01T00:00:00Z"`, `"2026-03-00T00:00:00Z"`, `"2026-03-01T24:00:01Z"`, `"2026-03-01T22:60:00Z"`,
		`"2026-03-01T22:10:00+25:00"`, `"2026-03-01 22:10:00 IST"`, `"2026-03-01 13:10:00 PM"`, `"2026-03-01T22:10.5Z"`,
		`"2026-03-01T22:10:00[Europe/Berlin]"`, `20261301221000`,
	} {
		refused(t, d, "quality/a/1", withTime(written), BadTimestamp, "timestamp")
	}
}

// Berlin's clocks skip 02:00 to 03:00 on 29 March 2026, and show that hour twice on 25 October.
func TestLocalTimeAcrossClockChanges(t *testing.T) {
	d := newDecoder(t, Config{Location: zone(t, "Europe/Berlin")})
	ms := func(utc string) int64 {
		at, err := time.Parse(time.DateTime, utc)
		require.NoError(t, err)
		return at.UnixMilli()
	}
	for _, c := range []struct{ local, arrived, want, cause string }{
		{"2026-03-29 01:59:59", "2026-03-30 00:00:00", "2026-03-29 00:59:59", ""},
		{"2026-03-29 03:00:00", "2026-03-30 00:00:00", "2026-03-29 01:00:00", ""},
		{"2026-03-29 02:30:00", "2026-03-29 01:30:00", "", "does not exist"},
		{"2026-10-25 02:30:00", "2026-10-25 00:30:01", "2026-10-25 00:30:00", ""},
		{"2026-10-25 02:30:00", "2026-10-25 01:10:00", "2026-10-25 00:30:00", ""},
		{"2026-10-25 02:30:00", "2026-10-25 01:30:01", "2026-10-25 01:30:00", ""},
		{"2026-10-25 02:30:00", "2026-10-25 06:00:00", "", "came twice"},
		{"2026-10-25 03:00:00", "2026-10-25 06:00:00", "2026-10-25 02:00:00", ""},
	} {
		samples, rejects := d.Decode(nil, "quality/a/1", []byte(withTime(`"`+c.local+`"`)), ms(c.arrived))
		if c.cause != "" {
			require.Empty(t, samples, c)
			require.Contains(t, rejects[0].Cause, c.cause)
			continue
		}
		require.Empty(t, rejects, c)
		require.Equal(t, ms(c.want), samples[0].Timestamp, c)
	}
}
