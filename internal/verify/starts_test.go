package verify

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"kseg/internal/broker/load"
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
	return checkedAs(t, false, paths...)
}

func checkedAs(t *testing.T, recorded bool, paths ...string) *Result {
	t.Helper()
	options := Options{Options: walk.Options{Jobs: 1}, Now: time.Date(2027, 1, 1, 0, 0, 0, 0, time.UTC)}
	// The recorded brokers ran with retention and the cleaner off.
	if recorded {
		options.Startup.Properties = []load.Properties{{Path: "server.properties", Values: map[string]string{"log.cleaner.enable": "false", "log.retention.ms": "-1"}}}
	}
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
				result := checkedAs(t, true, dir)
				for _, difference := range append(differences(c, result), lossDifferences(t, c, dir, healthy, result)...) {
					t.Errorf("%s: %s", c.Name, difference)
				}
				options := result.options
				options.StartupOnly = true
				part, err := Check(t.Context(), options, resolve(t, dir))
				must(t, err)
				if got, want := forecastOf(part), forecastOf(result); got != want {
					t.Errorf("%s: with StartupOnly the forecast is %s, and without %s", c.Name, got, want)
				}
				must(t, c.Undo(testdata, dir))
			}
		})
	}
}

func differences(c starts.Case, result *Result) (found []string) {
	if len(result.Forecasts) != 1 || result.Forecasts[0].Starts != c.Starts {
		return []string{fmt.Sprintf("the broker's start was %v (%s), and kseg says: %s", c.Starts, c.Error, outline(result))}
	}
	var worst finding.Assessment
	if all := allFindings(result); len(all) > 0 {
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
	return found
}

// cutInTheMiddle has the cases whose consumer read on to the end, past a gap that the start had made.
var cutInTheMiddle = map[string]bool{"short-name": true, "zeroed-page-no-index": true}

// lossDifferences goes through every partition that consumers were asked for, so that a loss
// which is not forecast counts as much as a forecast which did not come true.
func lossDifferences(t *testing.T, c starts.Case, dir string, healthy map[string]*starts.Served, result *Result) (found []string) {
	t.Helper()
	if !c.Starts || c.Served == nil || len(result.Forecasts) != 1 {
		return nil
	}
	for name, before := range healthy {
		loss, err := c.Loss(testdata, dir, name, before)
		must(t, err)
		served := c.Served[name]
		if served == nil {
			served = &starts.Served{Start: -1, End: -1}
		}
		want := loss.Outside
		if cutInTheMiddle[c.Name] {
			want += loss.Inside
		}
		var got int64
		for _, d := range result.Forecasts[0].Discards {
			if fmt.Sprintf("%s-%d", d.Topic, d.Partition) != name {
				continue
			}
			got += d.Records
			if d.LogStartOffset != served.Start || d.LogEndOffset != served.End {
				found = append(found, fmt.Sprintf("the discard is %+v, but the broker served %+v", d, served))
			}
		}
		if got != want {
			found = append(found, fmt.Sprintf("%s lost %d readable records, and the forecast is %d; the broker served %+v", name, want, got, served))
		}
		// What the edits destroyed, or what lies behind damage, is no discard, but a finding must name its partition.
		names := func(f finding.Finding) bool {
			return f.Severity > finding.Note && fmt.Sprintf("%s-%d", f.Topic, f.Partition) == name
		}
		if _, differs := c.Served[name]; differs && got == 0 && served.Records < before.Records && !slices.ContainsFunc(allFindings(result), names) {
			found = append(found, fmt.Sprintf("of %s the broker served only %+v, and no finding says so", name, served))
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
