package cmd

import (
	"kseg/internal/finding"
	"kseg/internal/walk"
)

// reporter counts the findings and failures on their way to the output. The exit code depends on its counts.
type reporter struct {
	finding.Tally
	// incomplete says that the answer may lack records.
	incomplete bool

	// reassess assesses each finding again by where its file is, such as in an incomplete archive.
	reassess func(finding.Finding) finding.Finding
	// print prints findings among the results, and notice a message on standard error.
	print  func([]finding.Finding) error
	notice func(string)
}

// count reassesses findings in place and counts them, without printing them.
func (r *reporter) count(findings []finding.Finding) {
	for i := range findings {
		f := r.reassess(findings[i])
		findings[i] = f
		r.Add(f)
		r.incomplete = r.incomplete || walk.MakesIncomplete(f)
	}
}

// Findings counts and prints findings that are grouped by file.
func (r *reporter) Findings(findings []finding.Finding) error {
	r.count(findings)
	return r.print(findings)
}

func (r *reporter) Finding(f finding.Finding) error { return r.Findings([]finding.Finding{f}) }

// Failure counts and prints an input that could not be read.
func (r *reporter) Failure(err error) {
	r.Failures++
	r.notice(err.Error())
}
