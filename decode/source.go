package decode

import (
	"cmp"
	"context"
	"errors"
	"io"
	"math"
	"slices"
)

const sectorSize = 512

// source gives a log's bytes by position, from a file or a stream, and steps
// over sectors that cannot be read.
type source struct {
	data   io.ReaderAt
	stream *stream
	// size shrinks if the file does. A stream's is the largest int64 until it ends.
	size int64
	// timid makes a read error a short read, to be looked into later.
	timid bool
	// badSectors holds, in order, where each unreadable sector starts.
	badSectors []int64
	readErr    error
	// failed is an error that is not the medium's. Nothing is read after it.
	failed error
}

func newSource(ctx context.Context, log *Log) *source {
	if log.Stream != nil {
		return &source{stream: startStream(ctx, log.Stream), size: math.MaxInt64}
	}
	return &source{data: log.Data, size: log.Size}
}

// reaches reports whether the log is at least end bytes long.
func (s *source) reaches(end int64) bool {
	if s.stream != nil && !s.stream.fill(end) {
		s.size, s.failed = s.stream.end, s.stream.interrupted
	}
	return end <= s.size
}

// stalled reports whether a stream that has not ended is slow to reach end.
func (s *source) stalled(end int64) bool { return s.stream != nil && s.stream.stalled(end) }

// release promises that nothing before pos will be read again.
func (s *source) release(pos int64) {
	if s.stream != nil {
		s.stream.release(pos)
	}
}

// read fills p from pos, and waits for no more than atLeast bytes of a stream.
func (s *source) read(p []byte, pos int64, atLeast int) int {
	if s.stream != nil {
		s.reaches(pos + int64(atLeast))
		return s.stream.copyTo(p, pos)
	}
	if pos >= s.size || s.failed != nil {
		return 0
	}
	p = p[:min(int64(len(p)), s.size-pos)]
	if s.touchesBadSector(pos, pos+int64(len(p))) {
		return s.readBySector(p, pos)
	}
	n, err := s.data.ReadAt(p, pos)
	switch {
	case n == len(p) || s.timid:
	case errors.Is(err, io.EOF):
		s.size = pos + int64(n)
	case IsMediaError(err):
		n += s.readBySector(p[n:], pos+int64(n))
	default:
		s.failed, s.size = cmp.Or(err, io.ErrNoProgress), pos+int64(n)
	}
	return n
}

// readBySector never asks twice for a bad sector: each try can take seconds.
func (s *source) readBySector(p []byte, pos int64) int {
	for done := 0; done < len(p); {
		at := pos + int64(done)
		sector := at - at%sectorSize
		part := p[done:min(int64(len(p)), sector+sectorSize-pos)]
		slot, bad := slices.BinarySearch(s.badSectors, sector)
		if !bad {
			n, err := s.data.ReadAt(part, at)
			if n < len(part) && !IsMediaError(err) {
				if !errors.Is(err, io.EOF) {
					s.failed = cmp.Or(err, io.ErrNoProgress)
				}
				s.size = at + int64(n)
				return done + n
			}
			if bad = n < len(part); bad {
				s.badSectors, s.readErr = slices.Insert(s.badSectors, slot, sector), err
			}
		}
		if bad {
			// Not zeros, which would pass for padding.
			for i := range part {
				part[i] = 0xff
			}
		}
		done += len(part)
	}
	return len(p)
}

func (s *source) touchesBadSector(from, to int64) bool {
	if len(s.badSectors) == 0 {
		return false
	}
	slot, _ := slices.BinarySearch(s.badSectors, from-from%sectorSize)
	return slot < len(s.badSectors) && s.badSectors[slot] < to
}

func (s *source) close() {
	if s.stream != nil {
		s.stream.close()
	}
}
