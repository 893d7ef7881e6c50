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
		return &corruptRecordError{s, position, "meets a sector that cannot be read"}
	}
	return logdir.InputError(s.path, cmp.Or(err, io.ErrUnexpectedEOF))
}

func unlessRefusal(err error) error {
	if _, refused := errors.AsType[*corruptRecordError](err); refused {
		return nil
	}
	return err
}

// blame says what is at fault where the broker goes wrong at a position in a log.
// Among sound batches, only the index can have led it astray.
func blame(p *logdir.Partition, s *segment, position int64, message string) (f finding.Finding, suspects []string) {
	if s.known != nil && s.indexPath != "" && (position < s.known.SoundUntil || s.known.SoundUntil == s.known.Size) && !s.recovered {
		return p.Finding(finding.IndexMismatch, s.indexPath, message), []string{s.indexPath, s.path}
	}
	return p.Finding(finding.DamagedBytes, s.path, message).Bytes(position, 0, finding.Unknown), []string{s.path}
}

// settle records why a log could not be loaded, if it could not.
func (n *node) settle(p *logdir.Partition, err error, amend func(finding.Finding) finding.Finding) bool {
	if r, refused := errors.AsType[*corruptRecordError](err); refused {
		f, suspects := blame(p, r.segment, r.position, fmt.Sprintf("At start the broker %s at byte %d of the log.", r.reason, r.position))
		err = &fatalError{f, suspects}
	}
	if h, halted := errors.AsType[*fatalError](err); halted {
		n.block(amend(h.finding), h.suspects...)
	} else if err != nil {
		path, cause := logdir.SplitInputError(err)
		n.fail(cmp.Or(path, p.Dir), cause)
		n.unsettled = append(n.unsettled, p.Dir)
	}
	return err == nil
}
