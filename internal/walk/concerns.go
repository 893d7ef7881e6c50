package walk

import (
	"kseg/internal/finding"
	"kseg/internal/logdir"
	"kseg/internal/sidefile"
)

// Concerns is the reporter of a command that answers a question other than "is
// it damaged?". It passes on errors and warnings, and remembers that it did.
type Concerns struct {
	Reporter finding.Reporter
	// Incomplete says that part of the log is missing or was not read, and Failed
	// that a file could not be read at all.
	Incomplete, Failed bool
}

// Finding passes on all but notes.
func (c *Concerns) Finding(f finding.Finding) error {
	if f.Severity == finding.Note {
		return nil
	}
	c.Incomplete = true
	return c.Reporter.Finding(f)
}

// Failure passes err on.
func (c *Concerns) Failure(err error) {
	c.Incomplete, c.Failed = true, true
	c.Reporter.Failure(err)
}

// Shortens reports whether an answer may lack records because of a finding.
func Shortens(f finding.Finding) bool {
	return f.Severity == finding.Error || f.Severity == finding.Warning && f.Has(finding.MayLackRecords)
}

// WarnOfCheckpoints warns of each checkpoint that the answer uses and that cannot be read.
func (c *Concerns) WarnOfCheckpoints(p *logdir.Partition, used ...sidefile.Checkpoint) error {
	for _, f := range p.CheckpointWarnings(used...) {
		if err := c.Reporter.Finding(f); err != nil {
			return err
		}
	}
	return nil
}
