package archive

import (
	"errors"
	"fmt"
	"io"

	"kseg/internal/store/packed"
)

// ErrCutMember ends the read of a member of which the archive holds only the first bytes.
var ErrCutMember = errors.New("the archive is cut off inside this file; that says nothing of the file on the broker")

var errBrokenMember = errors.New("the archive is damaged inside this file; that says nothing of the file on the broker")

// Flaw says that an archive is cut off or damaged. What comes before is still read.
type Flaw struct {
	// Damage says what is wrong, and is empty for a cut.
	Damage string
	// Zeroed says that zeros stand where members were.
	Zeroed bool
	// Member is the last one that was begun, and Inside says that it is not whole.
	Member string
	Inside bool
}

func (f *Flaw) Error() string {
	where := "before its first member"
	if f.Inside {
		where = "inside " + f.Member
	} else if f.Member != "" {
		where = "after " + f.Member
	}
	if f.Zeroed {
		return fmt.Sprintf("the archive is cut off %s: zeros follow that are not a tar's usual padding, so files may be missing; copy it again", where)
	}
	if f.Damage == "" {
		return fmt.Sprintf("the archive is cut off %s, so the answer may lack files; copy it again", where)
	}
	return fmt.Sprintf("the archive is damaged (%s), as was noticed %s, so files may be missing or changed; copy it again", f.Damage, where)
}

func (f *Flaw) memberError() error {
	if f.Damage == "" {
		return ErrCutMember
	}
	return errBrokenMember
}

// damageError is a fault in the archive's own structure.
type damageError string

func (e damageError) Error() string { return string(e) }

// flawOf tells an archive's own faults from a failure to read it, for which it returns nil.
func flawOf(err error) *Flaw {
	if broken, ok := errors.AsType[*packed.BrokenError](err); ok && !broken.Cut {
		return &Flaw{Damage: broken.Detail}
	} else if ok || errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return &Flaw{}
	}
	if damage, ok := errors.AsType[damageError](err); ok {
		return &Flaw{Damage: string(damage)}
	}
	return nil
}
