package archive

import (
	"errors"
	"fmt"
	"io"

	"kseg/internal/store/compressed"
)

// errCutMember ends the read of a member of which the archive holds only the first bytes.
var errCutMember = errors.New("the archive is cut off inside this file; the file on the broker may be intact")

var errDamagedMember = errors.New("the archive is damaged inside this file; the file on the broker may be intact")

// incompleteError says that an archive is cut off or damaged.
type incompleteError struct {
	// Damage says what is wrong. It is empty if the archive is only cut off.
	Damage string
	// Zeroed says that zeros stand where members were.
	Zeroed bool
	// Member is the last member that was reached, and InsideMember says that its end is missing.
	Member       string
	InsideMember bool
}

func (e *incompleteError) Error() string {
	where := "before its first member"
	if e.InsideMember {
		where = "inside " + e.Member
	} else if e.Member != "" {
		where = "after " + e.Member
	}
	if e.Zeroed {
		return fmt.Sprintf("the archive is cut off %s: zeros follow that are not a tar's usual padding, so files may be missing; copy it again", where)
	}
	if e.Damage == "" {
		return fmt.Sprintf("the archive is cut off %s, so files may be missing; copy it again", where)
	}
	return fmt.Sprintf("the archive is damaged %s (%s), so files may be missing or changed; copy it again", where, e.Damage)
}

// memberError is the error for a read of the member that is cut off or damaged.
func (e *incompleteError) memberError() error {
	if e.Damage == "" {
		return errCutMember
	}
	return errDamagedMember
}

// damageError is damage to the archive's own structure.
type damageError string

func (e damageError) Error() string { return string(e) }

// asIncomplete returns nil unless err means that the archive is cut off or damaged. A failed read does not.
func asIncomplete(err error) *incompleteError {
	if broken, ok := errors.AsType[*compressed.StreamError](err); ok && !broken.Truncated {
		return &incompleteError{Damage: broken.Detail}
	} else if ok || errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return &incompleteError{}
	}
	if damage, ok := errors.AsType[damageError](err); ok {
		return &incompleteError{Damage: string(damage)}
	}
	return nil
}
