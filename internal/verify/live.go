package verify

import (
	"slices"
	"time"

	"kseg/internal/finding"
	"kseg/internal/input"
	"kseg/internal/logdir"
)

// A broker that writes, rolls, truncates or compacts while its files are read
// can make them seem to disagree in more ways than can be listed. So a fault in
// a partition that is changing counts only if further checks find it again.

// confirmedReport returns the report, less what the broker's own work has caused.
func (c *partitionCheck) confirmedReport() (*Report, error) {
	const maxRechecks = 2
	latest, kept := c, c.Report
	for range maxRechecks {
		if !kept.hasProblems() || !latest.filesChanged() {
			break
		}
		p := input.Reload(c.Partition)
		if p == nil {
			kept.Findings, kept.Failures = []finding.Finding{c.changedNote("The partition was removed while it was being checked.")}, nil
			kept.forecastInput.Incomplete = true
			return &kept, nil
		}
		next, err := checkOne(c.ctx, c.options, p)
		if err != nil {
			return nil, err
		}
		if !next.hasProblems() || !next.filesChanged() {
			return &next.Report, nil
		}
		earlier := kept
		latest, kept = next, next.Report
		kept.forecastInput.Incomplete = true
		kept.Findings = slices.DeleteFunc(slices.Clone(next.Findings), earlier.newProblemFilter())
		if len(earlier.Failures) == 0 {
			kept.Failures = nil
		}
		if len(kept.Findings) < len(next.Findings) {
			kept.Findings = append(kept.Findings, c.changedNote("The files changed while they were being checked. Only faults that were found twice are reported."))
		}
	}
	return &kept, nil
}

func (c *partitionCheck) changedNote(message string) finding.Finding {
	f := c.Partition.Finding(finding.FileChanged, c.Partition.Path(), message)
	return f.With(finding.BrokerRunning)
}

// hasProblems reports whether there is a failure, error or warning that a running broker's writes could have caused.
func (r *Report) hasProblems() bool {
	return len(r.Failures) > 0 || slices.ContainsFunc(r.Findings, func(f finding.Finding) bool {
		return f.Severity > finding.Note && !f.Has(finding.NeverTransient)
	})
}

// newProblemFilter returns a test for the errors and warnings that the report does not have.
func (r *Report) newProblemFilter() func(finding.Finding) bool {
	type identity struct {
		code     finding.Code
		file     string
		position int64
	}
	has := map[identity]bool{}
	for _, f := range r.Findings {
		has[identity{f.Code, f.File, f.Position}] = f.Severity > finding.Note
	}
	return func(f finding.Finding) bool {
		return f.Severity > finding.Note && !has[identity{f.Code, f.File, f.Position}]
	}
}

// filesChanged reports whether the partition's files have changed since they were read.
func (c *partitionCheck) filesChanged() bool {
	// A pipe cannot be read twice.
	if p := c.Partition; p.RequestedFile != nil && len(p.Segments) > 0 && !p.Segments[0].Rereadable() {
		return false
	}
	if c.Partition.ListingChanged() || slices.ContainsFunc(c.logs, (*logdir.Reader).Changed) {
		return true
	}
	for _, f := range c.Findings {
		if info, err := c.Partition.Files.Stat(f.File); err == nil && info.Mode().IsRegular() && info.ModTime().After(c.started) && info.ModTime().Before(time.Now()) {
			return true
		}
	}
	// The broker may be between two steps, such as a marker and its index entry.
	return c.beingWritten && len(c.logs) > 0 && (c.logs[len(c.logs)-1].StillChanging() || c.Partition.ListingChanged())
}
