package decode

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestDatesAsLanguagesAndDevicesPrintThem(t *testing.T) {
	d := newDecoder(t, Config{Location: zone(t, "Asia/Shanghai")})
	const moment = 1798700000000 // 2026-12-31T06:53:20Z
	for want, spellings := range map[int64][]string{
		moment: {
			"Thu, 31 Dec 2026 06:53:20 GMT", "Thu, 31 Dec 2026 07:53:20 +0100", "31 Dec 2026 01:53:20 EST", "Thursday, 31-Dec-26 06:53:20 GMT",
			"Thu Dec 31 14:53:20 2026", "Thu Dec 31 06:53:20 UTC 2026", "Thu Dec 31 14:53:20 CST 2026", "Thu Dec 31 06:53:20 AM UTC 2026",
			"Thu 31 Dec 2026 02:53:20 PM CST", "Thu Dec 31 01:53:20 -0500 2026", "Thu Dec 31 2026 14:53:20 GMT+0800 (China Standard Time)",
			"Thu Dec 31 2026 14:53:20 GMT+0800 (中国标准时间)", "Thu Dec 31 14:53:20 GMT+08:00 2026", "31/Dec/2026:06:53:20 +0000", "Dec 31 14:53:20",
			"dec/31/2026 14:53:20", "2026-Dec-31 14:53:20", "31-DEC-2026 14:53:20", "Dec 31, 2026, 2:53:20\u202fPM", "December 31st, 2026 at 2:53:20 p.m.",
			"Thursday, December 31, 2026 2:53:20 PM", "12/31/2026 2:53:20 PM", "12/31/2026, 6:53:20 AM +00:00", "31/12/2026 14:53:20", "31-12-2026 14:53:20",
			"12-31-2026 Thu 14:53:20", "31.12.2026, 14:53:20", "14:53:20 31.12.2026", "14:53:20 UTC+8 Thu Dec 31 2026", "2026-12-31 02:53:20 PM", "2026-12-31 07:53:20 CET",
			"2026:12:31 14:53:20", "2026-12-31_14-53-20", "2026-12-31-14.53.20", "2026-12-31T06-53-20Z", "2026/12/31,14:53:20", "2026-12-31 14:53:20 +0800 +08",
			"2026年12月31日 14:53:20", "2026年12月31日 星期四 14时53分20秒", "2026/12/31 下午2:53:20", "2026-12-31T06:53:20+00:00Z", "2026-12-31 06:53:20 +00:00:00",
			"/Date(1798700000000)/", "/Date(1798700000000-0500)/", `\/Date(1798700000000)\/`,
		},
		moment + 123: {"2026-12-31 14:53:20.123 +0800 CST m=+12.000000001", "31.12.2026 06:53:20.123999 +0000", "2026-12-31 14:53:20:123", "Dec 31 2026 14:53:20,123"},
		time.Date(2026, 4, 3, 4, 0, 0, 0, time.UTC).UnixMilli():  {"03.04.2026 12:00", "3 April 2026 12:00 PM"},
		time.Date(2026, 4, 3, 16, 0, 0, 0, time.UTC).UnixMilli(): {"04/04/2026 12:00 AM"},
	} {
		for _, written := range spellings {
			samples, rejects := d.Decode(nil, "quality/a/1", []byte(withTime(jsonString(written))), moment+86_400_000)
			if assert.Empty(t, rejects, written) {
				assert.Equal(t, want, samples[0].Timestamp, written)
			}
		}
	}
	for written, cause := range map[string]string{
		"03/04/2026 06:53:20": "day/month or month/day", "03-04-2026 6:53 AM": "day/month or month/day", "26/12/31,06:53:20+08": "two digits",
		"26-Dec-27 06:53:20": "two digits", "Thu Dec 31 06:53:20 PST 2026": "no single meaning", "31 Feb 2026 06:53:20": "does not exist",
		"396 Jan 2026 06:53:20": "does not exist", "13/13/2026 06:53:20": "does not exist", "Dec 31 2026": "is neither", "Dec Jan 3 2026 06:53:20": "zone",
		"31 Dec 2026 06:53:20 +0000 5": "is neither", "31 Dezember 2026 06:53:20": "is neither",
	} {
		refused(t, d, "quality/a/1", withTime(jsonString(written)), BadTimestamp, cause)
	}
}

func TestEveryLayoutOfPackageTimeIsRead(t *testing.T) {
	d := newDecoder(t, Config{Location: zone(t, "America/Chicago")})
	for hours := range 3000 {
		at := time.UnixMilli(t0).Add(time.Duration(hours) * 7 * time.Hour).In(d.location)
		for _, layout := range []string{time.UnixDate, time.RubyDate, time.RFC850, time.RFC1123, time.RFC1123Z, time.RFC3339, "2006-01-02 15:04:05 -0700 MST"} {
			require.Equal(t, at.UnixMilli(), accepted(t, d, "quality/a/1", withTime(at.Format(`"`+layout+`"`))).Timestamp, at.Format(layout))
		}
	}
}
