package verify

import (
	"context"
	"slices"

	"kseg/internal/agree"
	"kseg/internal/broker/load"
	"kseg/internal/finding"
)

// compareLogs adds where each node's logs disagree. It needs the forecasts' findings in the reports.
func (r *forecastMerger) compareLogs(ctx context.Context, forecasts []*load.Forecast) error {
	// The logs that belong to no forecast come last.
	forecasts = append(slices.Clip(forecasts), nil)
	logs := make([][]agree.Log, len(forecasts))
	for _, report := range r.Reports {
		p := report.Partition
		// No coordinator loads what lies outside a broker's log directory.
		if p == nil || p.RequestedFile != nil || p.Remote != nil || p.LogDir == nil || !p.LogDir.HasBrokerFiles {
			continue
		}
		at := slices.IndexFunc(forecasts, func(f *load.Forecast) bool {
			return f == nil || slices.Contains(f.Dirs, p.LogDir.Path)
		})
		unusable := func(f finding.Finding) bool {
			return f.Effect == finding.BlocksReaders || f.Effect >= finding.Discards || f.Has(finding.NotChecked)
		}
		log := report.AsLog()
		log.IsServed = log.IsServed && !slices.ContainsFunc(report.Findings, unusable)
		logs[at] = append(logs[at], log)
	}
	for i, forecast := range forecasts {
		result, err := agree.Check(ctx, r.options.Options, r.options.Now, r.options.LeadersPinned, forecast, logs[i])
		if ctx.Err() != nil {
			return ctx.Err()
		}
		found := &load.Forecast{}
		if err != nil {
			found.Failures = []error{err}
		}
		for _, d := range result.Disagreements {
			for _, f := range d.Findings {
				found.Consequences = append(found.Consequences, load.Consequence{Finding: f})
			}
		}
		r.merge(found)
		r.Disagreements, r.NotChecked = append(r.Disagreements, result.Disagreements...), append(r.NotChecked, result.NotChecked...)
	}
	return nil
}

// AsLog gives a partition's report in the form that package agree compares.
func (r *Report) AsLog() agree.Log {
	return agree.Log{Partition: r.Partition, End: max(0, r.End), Producers: &r.EndState, IsServed: !r.forecastInput.Incomplete}
}
