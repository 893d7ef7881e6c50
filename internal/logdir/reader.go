package logdir

import (
	"io/fs"
	"time"

	"kseg/decode"
	"kseg/format"
	"kseg/internal/store"
	"kseg/internal/store/foreign"
)

// Reader is an open log.
type Reader struct {
	decode.Log
	Segment *Segment
	// Info is the file as it was when opened. It is nil for a pipe.
	Info fs.FileInfo
	// FirstOffset is the base offset in the log's first bytes, which may be damaged.
	FirstOffset int64

	input *openFile
}

// Open opens the log. Its errors do not name the file: see InputError.
func (s *Segment) Open() (*Reader, error) {
	in, err := s.Partition.Files.open(s.Path, s.Partition.RequestedFile != nil)
	if err != nil {
		return nil, err
	}
	if err = foreign.CheckHead(in.head); in.isLFSPointer() {
		err = errLFSPointer
	}
	if err == nil {
		err = s.checkKRaftSnapshotSize(in)
	}
	if err != nil {
		in.close()
		return nil, err
	}
	r := &Reader{Segment: s, Info: in.info, input: in}
	r.Log = decode.Log{Stream: in.stream, Size: -1, Named: s.Base() >= 0, Base: s.Base(), Next: s.Next, Evidence: s.gatherEvidence}
	if in.stream == nil {
		r.Data, r.Size = in.file, in.info.Size()
	}
	if len(in.head) >= format.FrameSize {
		r.FirstOffset = format.ParseFrame(in.head).Offset
	}
	// A snapshot is taken at the log's end at each shutdown.
	if snapshots := s.Partition.Snapshots; !s.Closed() && len(snapshots) > 0 && snapshots[len(snapshots)-1].Offset > s.Offset {
		r.ExpectedEnd = snapshots[len(snapshots)-1].Offset
	}
	return r, nil
}

// Close closes the file.
func (r *Reader) Close() { r.input.close() }

// Rereadable reports whether the log can be read twice, which a pipe cannot.
func (s *Segment) Rereadable() bool { return !s.Partition.Files.isPipe(s.Path) }

func (r *Reader) isRegularFile() bool { return r.input.file != nil }

// Changed reports whether the file has been written, replaced or removed since it was opened.
func (r *Reader) Changed() bool {
	if !r.isRegularFile() {
		return false
	}
	now, err := r.Segment.Partition.Files.Stat(r.Segment.Path)
	return err != nil || !store.Unchanged(r.Info, now)
}

// StillChanging is like Changed, but if the file was written in the last 200 ms, it waits that long for another write.
func (r *Reader) StillChanging() bool {
	const maxWait, step = 200 * time.Millisecond, 5 * time.Millisecond
	for !r.Changed() {
		if !r.isRegularFile() || r.Segment.Trimmed() {
			return false
		}
		if age := time.Since(r.Info.ModTime()); age > maxWait || age < -maxWait {
			return false
		}
		time.Sleep(step)
	}
	return true
}

// TotalSize is the bytes that the segments' logs take on disk now.
func TotalSize(segments []*Segment) (total int64) {
	for _, segment := range segments {
		if info, err := segment.Partition.Files.Stat(segment.Path); err == nil {
			total += info.Size()
		}
	}
	return total
}
