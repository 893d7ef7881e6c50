package verify

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"kseg/internal/finding"
	"kseg/internal/sidefile"
	"kseg/internal/walk"
)

func startupOnly(t *testing.T, paths ...string) *Result {
	t.Helper()
	options := Options{Options: walk.Options{Jobs: 1}, StartupOnly: true, Now: time.Date(2027, 1, 1, 0, 0, 0, 0, time.UTC)}
	result, err := Check(t.Context(), options, resolve(t, paths...))
	must(t, err)
	return result
}

func forecastOf(result *Result) (text string) {
	for _, f := range result.Forecasts {
		text += fmt.Sprintf("starts %v, discards %+v;", f.Starts, f.Discards)
	}
	return text
}

// orders-0 has the segments 0, 126 and 250, and ends at offset 336.
func TestStartupOnlyReadsWhatTheStartReads(t *testing.T) {
	t.Parallel()
	const last = "orders-0/00000000000000000250.log"
	crash := func(dir string, recoveryPoint int) {
		must(t, os.Remove(filepath.Join(dir, sidefile.CleanShutdownName)))
		must(t, os.WriteFile(filepath.Join(dir, sidefile.RecoveryPoints.Name()), fmt.Appendf(nil, "0\n1\norders 0 %d\n", recoveryPoint), 0o644))
	}
	for name, c := range map[string]struct {
		edit     func(dir string)
		segments int64
		damaged  bool
	}{
		"a clean stop":              {func(string) {}, 0, false},
		"a crash":                   {func(dir string) { crash(dir, 250) }, 1, false},
		"a crash before a flush":    {func(dir string) { crash(dir, 200) }, 2, false},
		"a torn end":                {func(dir string) { must(t, os.Truncate(filepath.Join(dir, last), 9000)) }, 1, true},
		"a missing index":           {func(dir string) { must(t, os.Remove(filepath.Join(dir, "orders-0/00000000000000000126.index"))) }, 2, false},
		"a damaged flushed segment": {func(dir string) { must(t, os.Truncate(filepath.Join(dir, "orders-0/00000000000000000000.log"), 100)) }, 0, false},
	} {
		dir := copyOf(t, "corpus/kafka-4.3")
		c.edit(dir)
		result := startupOnly(t, dir)
		report := result.reportsBeforeForecast[filepath.Join(dir, "orders-0")]
		damaged := slices.ContainsFunc(report.Findings, func(f finding.Finding) bool { return f.Severity == finding.Error })
		if report.Segments != c.segments || damaged != c.damaged || !damaged && report.End != 336 || !slices.Contains(result.NotChecked, flushedNotChecked) {
			t.Errorf("%s: read %d segments up to offset %d, with %v; not checked: %v", name, report.Segments, report.End, report.Findings, result.NotChecked)
		}
	}
}

func TestStartupOnlyRaisesNoFalseAlarm(t *testing.T) {
	t.Parallel()
	for _, dir := range []string{"corpus/kafka-4.3", "corpus/kafka-4.3-running", "corpus/kafka-2.8-leader", "corpus/kafka-0.10.2", "cluster"} {
		whole, part := checked(t, filepath.Join(testdata, dir)), startupOnly(t, filepath.Join(testdata, dir))
		for i, forecast := range whole.Forecasts {
			if got := part.Forecasts[i].Expiries; !slices.Equal(got, forecast.Expiries) {
				t.Errorf("%s: the expiries are %+v, and with every byte read %+v", dir, got, forecast.Expiries)
			}
		}
		for _, f := range allFindings(part) {
			if f.Severity > finding.Note && !slices.Contains(allFindings(whole), f) {
				t.Errorf("%s: %+v", dir, f)
			}
		}
	}
}
