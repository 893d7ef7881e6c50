package repair

import (
	"errors"

	"kseg/internal/finding"
	"kseg/internal/logdir"
	"kseg/internal/rebuild"
	"kseg/internal/store/overlay"
)

// overlaySink keeps what is rebuilt of one partition. A log is only a list of byte ranges, until the plan is written.
type overlaySink struct {
	overlay *overlay.Store
	// needsIndexes says whether the rebuilt indexes of an unchanged log may be written. If not, their memory is freed.
	needsIndexes func(*logdir.Segment) bool

	segments []rebuiltSegment
	// snapshots are those that may have to be written, and findings the errors that have a remedy.
	snapshots []rebuild.Snapshot
	findings  []finding.Finding
	// stopErr is a failure to read that does not count as lost data, and so stops the work.
	stopErr error

	// source is the log that was opened last, and log the new log being made.
	source *logdir.Reader
	log    *overlay.Content
}

type rebuiltSegment struct {
	*rebuild.Segment
	log *overlay.Content
}

// isNew reports whether the partition had no segment of this name.
func (b rebuiltSegment) isNew() bool { return b.Source == nil || b.Source.Offset != b.Base }

var errCompressed = errors.New("is compressed, which a broker cannot read; decompress it, and run again")

func (c *overlaySink) Finding(f finding.Finding) error {
	if f.Severity == finding.Error && f.Action != finding.NoAction {
		c.findings = append(c.findings, f)
	}
	return nil
}

func (c *overlaySink) Failure(err error) {
	if !rebuild.IsUnrecoverable(err) {
		c.stopErr = err
	}
}

func (c *overlaySink) Source(log *logdir.Reader) error {
	if log != nil && log.Stream != nil {
		return logdir.InputError(log.Segment.Path, errCompressed)
	}
	if log != nil {
		c.source = log
	}
	return c.stopErr
}

func (c *overlaySink) Begin(s *rebuild.Segment) error {
	// Retention uses the file's modification time if the records have none.
	c.log = &overlay.Content{Modified: c.source.Info.ModTime()}
	if s.Source != nil {
		c.log.Source = c.overlay.Source(s.Source.Path)
	}
	return nil
}

func (c *overlaySink) CopyRange(position, size int64) error {
	c.log.AppendRange(position, size)
	return nil
}

func (c *overlaySink) Append(data []byte) error {
	c.log.Append(data)
	return nil
}

func (c *overlaySink) End(s *rebuild.Segment) error {
	if !s.Altered && !s.Trimmed && !c.needsIndexes(s.Source) {
		s.ForgetIndexes()
	}
	c.segments = append(c.segments, rebuiltSegment{s, c.log})
	return nil
}

func (c *overlaySink) Snapshot(s rebuild.Snapshot) error {
	if s.Path == "" && s.AtSegmentBoundary || s.Corrupt || s.Stale {
		c.snapshots = append(c.snapshots, s)
	}
	return nil
}
