package decode

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"iter"
	"os"
	"path/filepath"
	"slices"

	"kseg/format"
	"kseg/index"
)

var errNotRegular = errors.New("is not a regular file")

// File is a log on the local disk. Each of its iterators starts again at Log.From.
type File struct {
	Log
	Options
	file *os.File
}

// Open opens a segment's log, or a KRaft snapshot, for reading. It takes the base offset from
// the name, and the Evidence from the other files in the directory.
func Open(path string) (*File, error) {
	// Opening a pipe would wait for a writer.
	info, err := os.Stat(path)
	if err == nil && !info.Mode().IsRegular() {
		err = &fs.PathError{Op: "open", Path: path, Err: errNotRegular}
	}
	if err != nil {
		return nil, err
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	f := &File{Log: Log{Data: file, Size: info.Size()}, file: file}
	switch name := format.ParseFileName(filepath.Base(path)); {
	case name.Kind == format.KRaftSnapshotFile:
		f.Named = true
	case name.Offset >= 0:
		f.Named, f.Base = true, name.Offset
		if name.Exact && name.State == format.Live {
			f.useSiblingFiles(filepath.Dir(path), name.Stem)
		}
	}
	return f, nil
}

// useSiblingFiles sets Next, ExpectedEnd and Evidence from the other files in the log's directory.
func (f *File) useSiblingFiles(dir, stem string) {
	// The log can be read without these files, so errors are ignored.
	entries, _ := os.ReadDir(dir)
	var snapshots []int64
	for _, entry := range entries {
		switch name := format.ParseFileName(entry.Name()); {
		case !name.Exact || name.State != format.Live || name.Offset <= f.Base:
		case name.Kind == format.SnapshotFile:
			snapshots = append(snapshots, name.Offset)
		case name.Kind == format.LogFile && (f.Next == 0 || name.Offset < f.Next):
			f.Next = name.Offset
		}
	}
	if f.Next == 0 && len(snapshots) > 0 {
		f.ExpectedEnd = slices.Max(snapshots)
	}
	f.Evidence = func() Evidence {
		return Evidence{
			Index:     readIndexEntries(filepath.Join(dir, stem+format.IndexFile.Extension()), index.OffsetEntrySize),
			TimeIndex: readIndexEntries(filepath.Join(dir, stem+format.TimeIndexFile.Extension()), index.TimeEntrySize),
			Ends:      snapshots,
		}
	}
}

func readIndexEntries(path string, entrySize int) []byte {
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
		return nil
	}
	file, err := os.Open(path)
	if err != nil {
		return nil
	}
	defer file.Close()
	var contents index.Contents
	if contents.Read(file, entrySize) != nil {
		return nil
	}
	return contents.Data[:contents.Len()*entrySize]
}

// Close closes the file. Calling it again does nothing.
func (f *File) Close() error {
	file := f.file
	if f.file = nil; file == nil {
		return nil
	}
	return file.Close()
}

// Pieces yields every batch and every damaged range. Each may be used until the next. An error
// comes last, with a nil piece.
func (f *File) Pieces() iter.Seq2[*Piece, error] {
	return f.Log.Pieces(context.Background(), f.Options)
}

// Pieces scans the log on one core, until ctx ends. An error is the last that it yields.
func (l *Log) Pieces(ctx context.Context, options Options) iter.Seq2[*Piece, error] {
	return func(yield func(*Piece, error) bool) {
		scanner := NewScanner(l, options)
		defer scanner.Close()
		for piece, err := range scanner.Pieces() {
			if ctx.Err() != nil {
				piece, err = nil, ctx.Err()
			}
			if !yield(piece, err) || err != nil {
				return
			}
		}
	}
}

// Batches yields the valid batches. For each fault it yields a nil piece and a *DamageError, and
// continues if the loop does.
func (f *File) Batches() iter.Seq2[*Piece, error] {
	return func(yield func(*Piece, error) bool) {
		for piece, err := range f.Pieces() {
			switch {
			case err != nil, piece.Sound() && piece.Kind == Batch:
			case piece.Fault != nil:
				piece, err = nil, &DamageError{Extent: piece.Extent}
			case piece.Kind == OverLimit:
				piece, err = nil, &DamageError{Extent: piece.Extent, Err: ErrOverLimit}
			default:
				continue
			}
			if !yield(piece, err) {
				return
			}
		}
	}
}

// Records yields the records of the valid batches, with errors as Batches does. It leaves out
// control records, but not the records of aborted transactions. A record's bytes may be used
// until the next.
func (f *File) Records() iter.Seq2[format.Record, error] {
	return func(yield func(format.Record, error) bool) {
		for batch, err := range f.Batches() {
			if err != nil && !yield(format.Record{}, err) {
				return
			}
			if err != nil || batch.Control() {
				continue
			}
			for record, err := range batch.All() {
				if !yield(record, err) {
					return
				}
			}
		}
	}
}

// Pieces yields the pieces that Next would, and then Err if that is not nil.
func (s *Scanner) Pieces() iter.Seq2[*Piece, error] {
	return func(yield func(*Piece, error) bool) {
		for s.Next() {
			if !yield(&s.piece, nil) {
				return
			}
		}
		if err := s.Err(); err != nil {
			yield(nil, err)
		}
	}
}

// All yields the batch's records, except those under a wrong CRC, and then a *DamageError if
// anything is wrong with them.
func (p *Piece) All() iter.Seq2[format.Record, error] {
	return func(yield func(format.Record, error) bool) {
		records := p.Records()
		for records.Next() {
			if records.Intact && !yield(records.Record, nil) {
				return
			}
		}
		if err := records.Err(); err != nil || p.Fault != nil {
			yield(format.Record{}, &DamageError{Extent: p.Extent, Err: err})
		}
	}
}

// DamageError is a part of a log that an iterator could not read.
type DamageError struct {
	Extent
	// Err is what is wrong with the records, if the batch is otherwise valid.
	Err error
}

func (e *DamageError) Error() string {
	switch {
	case e.Fault == nil:
		return fmt.Sprintf("the batch at byte %d: %v", e.Position, e.Err)
	case e.Kind == Batch:
		return fmt.Sprintf("the batch at byte %d: %v", e.Position, e.Fault.Cause)
	}
	return fmt.Sprintf("%d bytes at byte %d: %v (%v)", e.Size, e.Position, e.Kind, e.Fault.Cause)
}

func (e *DamageError) Unwrap() error { return e.Err }
