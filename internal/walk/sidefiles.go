package walk

import (
	"kseg/internal/finding"
	"kseg/internal/logdir"
	"kseg/internal/sidefile"
)

// FailuresOnly passes on the files that cannot be read, and drops the findings.
// It is for a log that an answer only consults, or that was checked before.
type FailuresOnly struct{ finding.Reporter }

// Finding drops the finding.
func (FailuresOnly) Finding(finding.Finding) error { return nil }

// SideFiles reports the side files that an answer needs and cannot use, each once.
type SideFiles struct {
	Reporter finding.Reporter
	reported map[string]bool
}

// markReported marks path as reported, and returns true if it was not before.
func (s *SideFiles) markReported(path string) bool {
	if s.reported == nil {
		s.reported = map[string]bool{}
	}
	first := !s.reported[path]
	s.reported[path] = true
	return first
}

// ReportReadError takes the error from reading a file. It reports a failure unless the file
// does not exist, or was read and is malformed.
func (s *SideFiles) ReportReadError(path string, err error) {
	if err != nil && !logdir.IsAbsent(err) && !sidefile.IsMalformed(err) && s.markReported(path) {
		s.Reporter.Failure(logdir.InputError(path, err))
	}
}

// CheckCheckpoints is ReportReadError for the checkpoints of p's log directory. It also warns of a malformed one.
func (s *SideFiles) CheckCheckpoints(p *logdir.Partition, used ...sidefile.Checkpoint) error {
	for _, which := range used {
		for _, f := range p.CheckpointWarnings(which) {
			s.ReportReadError(f.File, p.LogDir.Checkpoint(which).Err)
			if !s.markReported(f.File) {
				continue
			}
			if err := s.Reporter.Finding(f); err != nil {
				return err
			}
		}
	}
	return nil
}

// TopicID is the id in p's partition.metadata, or empty.
func (s *SideFiles) TopicID(p *logdir.Partition) string {
	id, err := p.TopicID()
	s.ReportReadError(p.TopicIDFile, err)
	return id
}
