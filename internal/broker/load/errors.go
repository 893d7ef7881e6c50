package load

import (
	"cmp"
	"errors"
	"fmt"
	"io"

	"kseg/decode"
	"kseg/internal/finding"
	"kseg/internal/logdir"
)

// fatalError is a fault that ends the loading of a log, and so stops the broker's start.
type fatalError struct {
	finding finding.Finding
	// causeFiles are the files in which verify may already have reported this fault under another code, likeliest
	// first.
	causeFiles []string
}

func (e *fatalError) Error() string { return e.finding.Message }

// readError turns a failed read into a corruptRecordError for a bad sector, and otherwise into kseg's own failure.
func (r *reader) readError(s *segment, position int64, err error) error {
	if decode.IsMediaError(err) {
		return &corruptRecordError{s, position, "finds a sector that cannot be read"}
	}
	return logdir.InputError(s.path, cmp.Or(err, io.ErrUnexpectedEOF))
}

// readFailureFinding gives the finding for a position at which the broker fails to read a log. If the batches there are
// valid, the offset index must be wrong.
func readFailureFinding(p *logdir.Partition, s *segment, position int64, message string) (f finding.Finding, causeFiles []string) {
	if s.check != nil && s.indexPath != "" && (position < s.check.ValidBytes || s.check.ValidBytes == s.check.Size) && !s.recovered {
		return p.Finding(finding.IndexMismatch, s.indexPath, message), []string{s.indexPath, s.path}
	}
	return p.Finding(finding.DamagedBytes, s.path, message).Bytes(position, 0, finding.Unknown), []string{s.path}
}

// okOrReport returns true if err is nil. Otherwise it records err: as a blocker, with the finding that amend returns,
// or as kseg's own failure to read a file.
func (n *node) okOrReport(p *logdir.Partition, err error, amend func(finding.Finding) finding.Finding) bool {
	if bad, corrupt := errors.AsType[*corruptRecordError](err); corrupt {
		f, causeFiles := readFailureFinding(p, bad.segment, bad.position, fmt.Sprintf("At start the broker %s at byte %d of the log.", bad.reason, bad.position))
		err = &fatalError{f, causeFiles}
	}
	if stop, fatal := errors.AsType[*fatalError](err); fatal {
		n.addBlocker(amend(stop.finding), stop.causeFiles...)
	} else if err != nil {
		path, cause := logdir.SplitInputError(err)
		n.addFailure(cmp.Or(path, p.Dir), cause)
		n.uncheckedPaths = append(n.uncheckedPaths, p.Dir)
	}
	return err == nil
}
