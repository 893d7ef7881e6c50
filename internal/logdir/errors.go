package logdir

import (
	"errors"
	"io/fs"

	"kseg/internal/store"
)

// InputError names the file and the cause, once each.
func InputError(path string, err error) error { return &inputError{path, Cause(err)} }

// Cause is err without the operation and path that the system adds.
func Cause(err error) error {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		return pathErr.Err
	}
	return err
}

type inputError struct {
	path  string
	cause error
}

func (e *inputError) Error() string {
	if e.path == store.Stdin {
		return "standard input: " + e.cause.Error()
	}
	return store.Redact(e.path) + ": " + e.cause.Error()
}

func (e *inputError) Unwrap() error { return e.cause }

// IsAbsent reports whether err means that a listed file is gone.
func IsAbsent(err error) bool { return errors.Is(err, fs.ErrNotExist) }

// SplitInputError returns the path and the cause of an InputError.
func SplitInputError(err error) (path string, cause error) {
	if input, ok := errors.AsType[*inputError](err); ok {
		return input.path, input.cause
	}
	return "", err
}

// MalformedMessage is the message of a finding about a file that the broker would refuse.
func MalformedMessage(err error) string {
	return "The broker cannot read the file: " + Cause(err).Error() + "."
}
