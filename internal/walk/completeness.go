package walk

import (
	"kseg/internal/finding"
	"kseg/internal/logdir"
	"kseg/internal/sidefile"
)

// CompletenessReporter passes on errors, warnings and failures, and remembers that they make a command's answer incomplete.
// It drops notes. It is for the commands that do not look for damage.
type CompletenessReporter struct {
	Reporter finding.Reporter
	// Incomplete says that part of the log is missing or was not read, and Failed
	// that a file could not be read at all.
	Incomplete, Failed bool
}

// Finding passes on every finding except notes.
func (r *CompletenessReporter) Finding(f finding.Finding) error {
	if f.Severity == finding.Note {
		return nil
	}
	r.Incomplete = true
	return r.Reporter.Finding(f)
}

// Failure passes err on.
func (r *CompletenessReporter) Failure(err error) {
	r.Incomplete, r.Failed = true, true
	r.Reporter.Failure(err)
}

// MakesIncomplete reports whether an answer may lack records because of a finding.
func MakesIncomplete(f finding.Finding) bool {
	return f.Severity == finding.Error || f.Severity == finding.Warning && f.Has(finding.MayLackRecords)
}

// WarnOfCheckpoints warns of each checkpoint that the answer uses and that cannot be read.
func (r *CompletenessReporter) WarnOfCheckpoints(p *logdir.Partition, used ...sidefile.Checkpoint) error {
	for _, f := range p.CheckpointWarnings(used...) {
		if err := r.Reporter.Finding(f); err != nil {
			return err
		}
	}
	return nil
}
