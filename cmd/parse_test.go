package cmd

import (
	"strconv"
	"testing"
)

func TestValuesAsPeopleTypeThem(t *testing.T) {
	t.Parallel()
	const refused, day, at1430 = -99, 86_400_000, 1790001000000
	for _, c := range []struct {
		parse func(string) (int64, error)
		cases map[string]int64
	}{
		{parseCount, map[string]int64{
			"1186": 1186, "1,186": 1186, "1_186": 1186, "12,345,678": 12345678, "00000000000000000126": 126, "010": 10,
			"1,5": refused, "1.186": refused, "-1": refused, "": refused, "1,": refused, "0x10": refused, "9223372036854775808": refused,
		}},
		{parseSize, map[string]int64{
			"4096": 4096, "1,048,576": 1 << 20, "256MiB": 256 << 20, "1.5 GiB": 3 << 29, "64k": 64 << 10, "2MB": 2e6, "1.5": refused, "MiB": refused, "9999999TiB": refused,
		}},
		{parseDuration, map[string]int64{
			"604800000": 7 * day, "7d": 7 * day, "168h": 7 * day, "1h30m": 5_400_000, "0.5d": day / 2, "250ms": 250, "0": 0, "7 days": refused, "d": refused, "": refused,
		}},
		{parseTime, map[string]int64{
			"1790001000000": at1430, "2026-09-21": at1430 - 52_200_000, "2026-09-21 14:30": at1430, "2026-09-21T14:30:00Z": at1430,
			"2026-09-21T16:30:00+02:00": at1430, "2026-09-21 16:30 +0200": at1430, "2026-09-21 14:30:00,123": at1430 + 123,
			"2026-09-21 14:30:00.123 UTC": at1430 + 123, "21/09/2026": refused, "2026-13-01": refused, "2026-09-21 14:30 CET": refused, "14:30": refused,
		}},
	} {
		for text, want := range c.cases {
			if got, err := c.parse(text); (err != nil) != (want == refused) || err == nil && got != want {
				t.Errorf("%q: got %d and %v, want %d", text, got, err, want)
			}
		}
	}
}

// Whatever is accepted means the same when it is typed again as a plain number.
func FuzzValues(f *testing.F) {
	for _, text := range []string{"1,186", "10GiB", "1.5e9k", "1h30m", "7d", "2026-09-21 14:30", "9223372036854775807w", "50MiB/s", "-1"} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		for i, parse := range []func(string) (int64, error){parseCount, parseSize, parseDuration, parseTime, parseRate, parseProducerID} {
			if value, err := parse(text); err == nil && value >= 0 {
				if again, err := parse(strconv.FormatInt(value, 10)); again != value || err != nil {
					t.Errorf("parser %d reads %q as %d, and that as %d, %v", i, text, value, again, err)
				}
			}
		}
	})
}
