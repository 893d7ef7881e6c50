package verify

import (
	"slices"

	"kseg/internal/broker/load"
	"kseg/internal/finding"
	"kseg/internal/store"
)

// forecastMerger joins what the start would do to the findings about its causes, so that one cause gives one finding.
type forecastMerger struct {
	*Result
	// byFile and byDir give indexes into Reports. They are made on first use.
	byFile map[string][]int
	byDir  map[string]int
}

// merge adds each of a forecast's consequences to the finding about its cause, or else as a finding of its own.
func (r *forecastMerger) merge(forecast *load.Forecast) {
	if len(forecast.Consequences)+len(forecast.Failures) == 0 {
		return
	}
	r.buildLookups()
	own := &Report{Failures: forecast.Failures}
	for _, c := range forecast.Consequences {
		switch cause := r.causeOf(c); {
		case c.Code == "":
			for _, f := range r.findingsIn(c.File) {
				if f.Position+max(1, f.Length) > c.Position || c.Position == 0 {
					*f = f.With(c.Condition)
				}
			}
		case cause != nil:
			if *cause = cause.With(c.Condition); c.Sentence != "" {
				cause.Message += " " + c.Sentence
			}
		default:
			report := own
			for _, dir := range []string{store.Absolute(store.Parent(c.File)), store.Absolute(c.File)} {
				if i, known := r.byDir[dir]; known {
					report = r.Reports[i]
				}
			}
			report.Findings = append(report.Findings, c.Finding)
		}
	}
	r.Reports = append(r.Reports, own)
}

// buildLookups makes byFile and byDir. It also copies the reports, since Result.Recheck needs them unchanged.
func (r *forecastMerger) buildLookups() {
	if r.byFile != nil {
		return
	}
	r.byFile, r.byDir = map[string][]int{}, map[string]int{}
	for i, report := range r.Reports {
		copied := *report
		copied.Findings, r.Reports[i] = slices.Clone(report.Findings), &copied
		if p := report.Partition; p != nil {
			r.byDir[store.Absolute(p.Dir)] = i
		}
		for _, f := range report.Findings {
			if places := r.byFile[f.File]; len(places) == 0 || places[len(places)-1] != i {
				r.byFile[f.File] = append(places, i)
			}
		}
	}
}

func (r *forecastMerger) findingsIn(file string) (found []*finding.Finding) {
	for _, i := range r.byFile[file] {
		for k := range r.Reports[i].Findings {
			if f := &r.Reports[i].Findings[k]; f.File == file {
				found = append(found, f)
			}
		}
	}
	return found
}

// causeOf finds the finding that a check has made of the same fault, or nil.
func (r *forecastMerger) causeOf(c load.Consequence) *finding.Finding {
	if c.Condition == "" {
		return nil
	}
	for _, file := range c.CauseFiles {
		// The fault is the last that begins at or before the position, or else the first.
		var cause *finding.Finding
		for _, f := range r.findingsIn(file) {
			if f.Severity == finding.Error && (cause == nil || file == c.File && f.Position <= c.Position && f.Position >= 0) {
				cause = f
			}
		}
		if cause != nil {
			return cause
		}
	}
	for _, f := range r.findingsIn(c.File) {
		if f.Code == c.Code {
			return f
		}
	}
	return nil
}
