package cmd

import (
	"kseg/internal/finding"
	"kseg/internal/walk"
)

// report counts the findings and failures on their way to the output. The verdict comes from it.
type report struct {
	finding.Tally
	// short says that the answer may lack records.
	short bool

	// rule assesses each finding again by where its file is, such as in an incomplete archive.
	rule   func(finding.Finding) finding.Finding
	print  func([]finding.Finding) error
	notice func(string)
}

// count takes findings that are printed as part of another result.
func (r *report) count(findings []finding.Finding) {
	for i := range findings {
		f := r.rule(findings[i])
		findings[i] = f
		r.Add(f)
		r.short = r.short || walk.Shortens(f)
	}
}

// Findings takes findings that are grouped by file.
func (r *report) Findings(findings []finding.Finding) error {
	r.count(findings)
	return r.print(findings)
}

func (r *report) Finding(f finding.Finding) error { return r.Findings([]finding.Finding{f}) }

func (r *report) Failure(err error) {
	r.Failures++
	r.notice(err.Error())
}
