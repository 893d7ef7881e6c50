// Package source gives a log's bytes by position, from a file or a stream. It
// knows nothing of batches.
package source

import (
	"cmp"
	"context"
	"errors"
	"io"
	"math"
	"slices"
)

const sectorSize = 512

// Source is a log's bytes. It skips sectors that cannot be read.
type Source struct {
	// Size shrinks if the file does. For a stream it is the largest int64 until the stream ends.
	Size int64
	// MediaErr is the device's error for the last bad sector.
	MediaErr error
	// FatalErr is any read error other than a media error. Nothing is read after it.
	FatalErr error

	data   io.ReaderAt
	stream *stream
	// bestEffort ignores read errors, which another Source will meet and report.
	bestEffort bool
	// badSectors holds, in order, where each unreadable sector starts.
	badSectors []int64
}

// File reads size bytes at any position.
func File(data io.ReaderAt, size int64) *Source {
	if data == nil {
		size = 0
	}
	return &Source{data: data, Size: size}
}

// BestEffort is like File, but a read error only makes the read short.
func BestEffort(data io.ReaderAt, size int64) Source {
	return Source{data: data, Size: size, bestEffort: true}
}

// Stream reads r once, and drops what lies before from. Close it when done.
func Stream(ctx context.Context, r io.Reader, from int64) *Source {
	s := &Source{stream: startStream(ctx, r), Size: math.MaxInt64}
	s.stream.skipTo(from)
	return s
}

// IsStream reports whether bytes must be held to be read again.
func (s *Source) IsStream() bool { return s.stream != nil }

// Available counts the bytes that can be read without waiting.
func (s *Source) Available() int64 {
	if s.stream != nil {
		return s.stream.end
	}
	return s.Size
}

// SetBeforeWait has hook called before a stream is waited for. False ends the wait.
func (s *Source) SetBeforeWait(hook func() (keepWaiting bool)) {
	if s.stream != nil {
		s.stream.beforeWait = hook
	}
}

// Err is FatalErr, or else the error with which a stream ended.
func (s *Source) Err() error {
	if s.FatalErr == nil && s.stream != nil {
		return s.stream.readError()
	}
	return s.FatalErr
}

// Reaches reports whether the log is at least end bytes long. It waits for a stream to get there.
func (s *Source) Reaches(end int64) bool {
	if s.stream != nil && !s.stream.waitFor(end) {
		s.Size, s.FatalErr = s.stream.end, s.stream.interrupted
	}
	return end <= s.Size
}

// Stalled waits a moment for a stream to reach end, and reports whether it has neither done so nor ended.
func (s *Source) Stalled(end int64) bool { return s.stream != nil && s.stream.stalled(end) }

// Release promises that nothing more than LookBack before pos will be read again.
func (s *Source) Release(pos int64) {
	if s.stream != nil {
		s.stream.release(pos)
	}
}

// Read fills p from pos, and waits for no more than atLeast bytes of a stream.
func (s *Source) Read(p []byte, pos int64, atLeast int) int {
	if s.stream != nil {
		s.Reaches(pos + int64(atLeast))
		return s.stream.copyTo(p, pos)
	}
	if pos >= s.Size || s.FatalErr != nil {
		return 0
	}
	p = p[:min(int64(len(p)), s.Size-pos)]
	if s.TouchesBadSector(pos, pos+int64(len(p))) {
		return s.readBySector(p, pos)
	}
	n, err := s.data.ReadAt(p, pos)
	switch {
	case n == len(p) || s.bestEffort:
	case IsMediaError(err):
		n += s.readBySector(p[n:], pos+int64(n))
	default:
		s.truncateAt(pos+int64(n), err)
	}
	return n
}

// truncateAt takes pos as the log's size after a short read, and keeps err unless it is the file's end.
func (s *Source) truncateAt(pos int64, err error) {
	// A wrapped io.EOF is the end of a connection, not of the file.
	if s.Size = pos; !errors.Is(err, io.EOF) || errors.Unwrap(err) != nil {
		s.FatalErr = cmp.Or(err, io.ErrNoProgress)
	}
}

// readBySector fills p one sector at a time, with 0xff for those that cannot be read. It never asks twice for a bad
// sector: each try can take seconds.
func (s *Source) readBySector(p []byte, pos int64) int {
	for done := 0; done < len(p); {
		at := pos + int64(done)
		sector := at - at%sectorSize
		part := p[done:min(int64(len(p)), sector+sectorSize-pos)]
		slot, bad := slices.BinarySearch(s.badSectors, sector)
		if !bad {
			n, err := s.data.ReadAt(part, at)
			if bad = n < len(part); bad && !IsMediaError(err) {
				s.truncateAt(at+int64(n), err)
				return done + n
			}
			if bad {
				s.badSectors, s.MediaErr = slices.Insert(s.badSectors, slot, sector), err
			}
		}
		if bad {
			// Zeros would look like padding.
			for i := range part {
				part[i] = 0xff
			}
		}
		done += len(part)
	}
	return len(p)
}

// TouchesBadSector reports whether a read has failed between the two positions.
func (s *Source) TouchesBadSector(from, to int64) bool {
	return len(s.badSectors) > 0 && s.badSectorIn(from, to)
}

func (s *Source) badSectorIn(from, to int64) bool {
	slot, _ := slices.BinarySearch(s.badSectors, from-from%sectorSize)
	return slot < len(s.badSectors) && s.badSectors[slot] < to
}

// Close stops reading a stream.
func (s *Source) Close() {
	if s.stream != nil {
		s.stream.close()
	}
}
