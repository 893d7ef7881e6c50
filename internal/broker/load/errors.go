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

// fatalError is a fault that ends the loading of a log, and with it the start.
type fatalError struct {
	finding  finding.Finding
	suspects []string
}

func (h *fatalError) Error() string { return h.finding.Message }

func (r *reader) readError(s *segment, position int64, err error) error {
	if decode.IsMediaError(err) {
		return &corruptRecordError{s, position, "finds a sector that cannot be read"}
	}
	return logdir.InputError(s.path, cmp.Or(err, io.ErrUnexpectedEOF))
}

// findingAt gives the finding for a position at which the broker fails to read a log. If the batches there are
// valid, the offset index must be wrong.
func findingAt(p *logdir.Partition, s *segment, position int64, message string) (f finding.Finding, suspects []string) {
	if s.checked != nil && s.indexPath != "" && (position < s.checked.ValidBytes || s.checked.ValidBytes == s.checked.Size) && !s.recovered {
		return p.Finding(finding.IndexMismatch, s.indexPath, message), []string{s.indexPath, s.path}
	}
	return p.Finding(finding.DamagedBytes, s.path, message).Bytes(position, 0, finding.Unknown), []string{s.path}
}

// succeeded reports whether err is nil. If not, it records err as a blocker or as a failure.
func (n *node) succeeded(p *logdir.Partition, err error, amend func(finding.Finding) finding.Finding) bool {
	if r, corrupt := errors.AsType[*corruptRecordError](err); corrupt {
		f, suspects := findingAt(p, r.segment, r.position, fmt.Sprintf("At start the broker %s at byte %d of the log.", r.reason, r.position))
		err = &fatalError{f, suspects}
	}
	if h, fatal := errors.AsType[*fatalError](err); fatal {
		n.block(amend(h.finding), h.suspects...)
	} else if err != nil {
		path, cause := logdir.SplitInputError(err)
		n.fail(cmp.Or(path, p.Dir), cause)
		n.unchecked = append(n.unchecked, p.Dir)
	}
	return err == nil
}
