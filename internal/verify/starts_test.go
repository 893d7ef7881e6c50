package verify

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"kseg/internal/dev/starts"
	"kseg/internal/finding"
	"kseg/internal/input"
	"kseg/internal/logdir"
	"kseg/internal/walk"
)

const testdata = "../../testdata"

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func resolve(t *testing.T, paths ...string) logdir.Found {
	t.Helper()
	found := input.Resolve(logdir.LocalFiles(t.Context()), paths...)
	if len(found.Failures) > 0 {
		t.Fatal(found.Failures)
	}
	return found
}

func checked(t *testing.T, paths ...string) *Result {
	t.Helper()
	options := Options{Options: walk.Options{Jobs: 1}, Now: time.Date(2027, 1, 1, 0, 0, 0, 0, time.UTC)}
	result, err := Check(t.Context(), options, resolve(t, paths...))
	must(t, err)
	return result
}

// TestTheForecastIsWhatARealBrokerDid goes through every recorded start.
func TestTheForecastIsWhatARealBrokerDid(t *testing.T) {
	t.Parallel()
	cases, err := starts.Load(testdata)
	must(t, err)
	healthy := cases[slices.IndexFunc(cases, func(c starts.Case) bool { return c.Name == "healthy" })].Served
	for _, from := range []string{"kafka-4.3", "kafka-4.3-running"} {
		t.Run(from, func(t *testing.T) {
			t.Parallel()
			dir := t.TempDir()
			must(t, starts.Case{From: from}.Make(testdata, dir))
			for _, c := range cases {
				if c.From != from {
					continue
				}
				for _, edit := range c.Edits {
					must(t, edit.Apply(dir))
				}
				for _, difference := range differences(c, healthy, checked(t, dir)) {
					t.Errorf("%s: %s", c.Name, difference)
				}
				must(t, c.Undo(testdata, dir))
			}
		})
	}
}

func differences(c starts.Case, healthy map[string]*starts.Served, result *Result) (found []string) {
	if len(result.Forecasts) != 1 || result.Forecasts[0].Starts != c.Starts {
		return []string{fmt.Sprintf("the broker's start was %v (%s), and kseg says: %s", c.Starts, c.Error, outline(result))}
	}
	var worst finding.Assessment
	if all := result.Findings(); len(all) > 0 {
		worst = all[0].Assessment
	}
	forecast := result.Forecasts[0]
	harmed := !c.Starts || c.Served == nil || len(c.Served) > 0 && c.Name != "healthy"
	switch {
	case harmed && worst.Effect == finding.None, len(c.Edits) == 0 && worst.Severity > finding.Note:
		found = append(found, fmt.Sprintf("harm was %v, and the worst finding is %+v", harmed, worst))
	case !c.Starts != (worst.Effect == finding.NoStart), c.Starts && len(forecast.Discards) > 0 != (worst.Effect == finding.Discards):
		found = append(found, fmt.Sprintf("the worst effect, %s, does not fit the forecast", worst.Effect))
	}
	for _, d := range forecast.Discards {
		name := fmt.Sprintf("%s-%d", d.Topic, d.Partition)
		served, differs := c.Served[name]
		// Consumers were not asked for internal topics, nor for a copy's new name.
		if !c.Starts || c.Served == nil || healthy[name] == nil {
			continue
		}
		if served == nil {
			served = &starts.Served{Start: -1, End: -1}
		}
		if !differs || d.LogStartOffset != served.Start || d.LogEndOffset != served.End {
			found = append(found, fmt.Sprintf("the discard is %+v, but the broker served %+v", d, served))
		}
	}
	return found
}

func TestDiscardsCountWhatConsumersLost(t *testing.T) {
	t.Parallel()
	cases, err := starts.Load(testdata)
	must(t, err)
	// Each is the healthy count, less the records in the damage, less those that the broker still served.
	for name, want := range map[string]string{
		"no-topic-id":        "orders-0: 336 from 0",
		"short-name":         "orders-0: 124 from 126",
		"log-start-past-end": "orders-0: 336 from 0",
		"partition-gone":     "",
		"emptied-last-log":   "",
		"future-alone":       "",
	} {
		dir := t.TempDir()
		must(t, cases[slices.IndexFunc(cases, func(c starts.Case) bool { return c.Name == name })].Make(testdata, dir))
		var got []string
		for _, d := range checked(t, dir).Forecasts[0].Discards {
			got = append(got, fmt.Sprintf("%s-%d: %d from %d", d.Topic, d.Partition, d.Records, d.FirstOffset))
		}
		if strings.Join(got, ", ") != want {
			t.Errorf("%s: got %q, want %q", name, got, want)
		}
	}
}

func copyOf(t *testing.T, path string) string {
	t.Helper()
	dir := t.TempDir()
	must(t, os.CopyFS(dir, os.DirFS(filepath.Join(testdata, path))))
	return dir
}
