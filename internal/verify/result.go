package verify

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"

	"kseg/internal/agree"
	"kseg/internal/broker/load"
	"kseg/internal/finding"
	"kseg/internal/logdir"
	"kseg/internal/sidefile"
	"kseg/internal/store"
)

// Result is all that was found, with each finding assessed together with its whole node.
type Result struct {
	Totals
	Reports []*Report
	// Forecasts has a forecast for each node that was given whole, or whose given part already shows a problem.
	Forecasts []*load.Forecast
	// NotChecked says, in sentences, what no forecast covers.
	NotChecked []string
	// Disagreements are between a node's logs. Their findings are in Reports too.
	Disagreements []agree.Disagreement

	options Options
	// reportsBeforeForecast has the partitions' reports, by path, without what the forecast adds.
	reportsBeforeForecast map[string]*Report
	// requestedDirs has the partition directories of which single files were given.
	requestedDirs map[string]bool
}

// Check verifies what was found, and forecasts the start of each node, in one pass over the logs.
func Check(ctx context.Context, options Options, found logdir.Found) (*Result, error) {
	return (&Result{options: options}).Recheck(ctx, found, nil)
}

// Recheck is Check on the same paths after some files were written, renamed or
// removed. It reads only what those can affect.
func (r *Result) Recheck(ctx context.Context, found logdir.Found, changed func(path string) bool) (*Result, error) {
	next := &Result{options: r.options, reportsBeforeForecast: make(map[string]*Report, len(found.Partitions)), requestedDirs: map[string]bool{}}
	all := withoutRepeats(append(slices.Clip(found.Partitions), futurePartitions(found.LogDirs)...))
	reused, known := map[string]*Report{}, map[string]reusableSegment{}
	found.Partitions = slices.DeleteFunc(all, func(p *logdir.Partition) bool {
		old := r.reportsBeforeForecast[p.Path()]
		if old == nil {
			return false
		}
		if old.stillTrueFor(p, changed) {
			reused[p.Path()] = old.copyFor(p)
			return true
		}
		for _, s := range p.Segments {
			if stored, is := old.reusable[s.Path]; is && !changed(s.Path) && !changed(s.Index) && !changed(s.TimeIndex) && s.TxnIndex == "" {
				known[s.Path] = stored
			}
		}
		return false
	})
	if err := runReusing(ctx, r.options, found, known, next.addReport); err != nil {
		return nil, err
	}
	for _, path := range slices.Sorted(maps.Keys(reused)) {
		_ = next.addReport(reused[path]) // It never fails.
	}
	if slices.ContainsFunc(next.Reports, func(report *Report) bool { return report.SkippedFlushed }) {
		next.NotChecked = append(next.NotChecked, flushedNotChecked)
	}
	return next, next.addForecasts(ctx, found)
}

// futurePartitions lists the directories that a move between disks is filling. A start can make such a directory the
// live partition.
func futurePartitions(dirs []*logdir.LogDir) (partitions []*logdir.Partition) {
	for _, dir := range dirs {
		// The forecast lists them too, and reports the error.
		listed, _ := dir.PartitionsEndingIn(logdir.FutureDir)
		partitions = append(partitions, listed...)
	}
	return partitions
}

func (r *Result) addReport(report *Report) error {
	r.Add(report.Totals)
	if p := report.Partition; p != nil {
		// Several files of one directory are one partition.
		if p.RequestedFile != nil {
			if r.requestedDirs[partitionPath(p)] {
				r.Partitions -= report.Partitions
			}
			r.requestedDirs[partitionPath(p)] = true
		}
		r.reportsBeforeForecast[report.Partition.Path()] = report
	}
	r.Reports = append(r.Reports, report)
	return nil
}

// stillTrueFor reports whether the report is still true: no file that the check used has changed.
func (r *Report) stillTrueFor(p *logdir.Partition, changed func(path string) bool) bool {
	old := r.Partition
	if p.RequestedFile != nil || !slices.Equal(old.FileNames(), p.FileNames()) || old.CleanShutdown() != p.CleanShutdown() || len(r.Failures) > 0 {
		return false
	}
	for _, which := range sidefile.Checkpoints {
		if old.Checkpointed(which) != p.Checkpointed(which) {
			return false
		}
	}
	return !changed(p.Dir) && !slices.ContainsFunc(p.FileNames(), func(name string) bool { return changed(store.Join(p.Dir, name)) })
}

// copyFor copies the report for p, a new listing of the same partition.
func (r *Report) copyFor(p *logdir.Partition) *Report {
	moved, forecastInput := *r, *r.forecastInput
	moved.Partition, moved.forecastInput, forecastInput.Partition, forecastInput.LogDir = p, &forecastInput, p, p.LogDir
	return &moved
}

func (r *Result) addForecasts(ctx context.Context, found logdir.Found) error {
	dirs := found.LogDirs
	checks := make([]*load.PartitionCheck, 0, len(r.Reports))
	var partial []string
	for _, report := range r.Reports {
		switch p := report.Partition; {
		case p == nil || report.forecastInput.LogDir == nil:
		case !slices.Contains(dirs, report.forecastInput.LogDir):
			if p.RequestedFile == nil && p.LogDir.HasBrokerFiles && !slices.Contains(partial, p.LogDir.Path) {
				partial = append(partial, p.LogDir.Path)
				r.NotChecked = append(r.NotChecked, "whether the broker will start: only part of "+p.LogDir.Path+" was given.")
			}
		case p.RequestedFile == nil:
			checks = append(checks, report.forecastInput)
		}
	}
	forecasts, err := load.Predict(ctx, load.Options{Options: r.options.Options, Startup: r.options.Startup, Now: r.options.Now, EmptyDirs: emptyDirs(found)}, dirs, checks)
	if err != nil {
		return err
	}
	merger := &forecastMerger{Result: r}
	for _, forecast := range forecasts {
		merger.merge(forecast)
		if r.NotChecked = append(r.NotChecked, forecast.NotChecked...); forecast.WorthPrinting() {
			r.Forecasts = append(r.Forecasts, forecast)
		}
	}
	return merger.compareLogs(ctx, forecasts)
}

// Findings gives all findings, the worst first. Those of one file and rank stay together. The notes come a report at a
// time, since a copy of all of a cluster's would be a fifth of the memory.
func (r *Result) Findings(yield func([]finding.Finding) bool) {
	worst := findingsWithSeverity(finding.Error, r.Reports...)
	slices.SortStableFunc(worst, func(a, b finding.Finding) int { return cmp.Compare(b.Effect, a.Effect) })
	more := yield(append(worst, findingsWithSeverity(finding.Warning, r.Reports...)...))
	for i := 0; more && i < len(r.Reports); i++ {
		if notes := findingsWithSeverity(finding.Note, r.Reports[i]); len(notes) > 0 {
			more = yield(notes)
		}
	}
}

func findingsWithSeverity(severity finding.Severity, reports ...*Report) (found []finding.Finding) {
	for _, report := range reports {
		for i := range report.Findings {
			if report.Findings[i].Severity == severity {
				found = append(found, report.Findings[i])
			}
		}
	}
	return found
}

// HasErrors reports whether any error is about the node's files.
func (r *Result) HasErrors(node *load.Forecast) bool {
	isOwn := func(f finding.Finding) bool {
		return f.Severity == finding.Error && slices.ContainsFunc(node.Dirs, func(dir string) bool { return strings.HasPrefix(f.File, store.Join(dir, "")) })
	}
	ofProperties := func(c load.Consequence) bool { return c.Code == finding.ServerProperties }
	return slices.ContainsFunc(node.Consequences, ofProperties) ||
		slices.ContainsFunc(r.Reports, func(report *Report) bool { return slices.ContainsFunc(report.Findings, isOwn) })
}

// DamagedCount counts the partitions that have an error.
func (r *Result) DamagedCount() int64 {
	damaged := map[string]bool{}
	for _, report := range r.Reports {
		if report.Partition != nil && slices.ContainsFunc(report.Findings, func(f finding.Finding) bool { return f.Severity == finding.Error }) {
			damaged[partitionPath(report.Partition)] = true
		}
	}
	return int64(len(damaged))
}

// partitionPath is the same for all files of one partition directory.
func partitionPath(p *logdir.Partition) string {
	if p.Standalone {
		return p.Path()
	}
	return p.Dir
}
