package load

import (
	"bufio"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"

	"kseg/format"
	"kseg/internal/broker/release"
	"kseg/internal/logdir"
	"kseg/internal/store"
)

// segment is Kafka's LogSegment, which goes from batch to batch by the length
// fields alone, and checks no CRC outside recovery.
type segment struct {
	base int64
	// These are the segment's files. A path is empty for a file that the start creates.
	path, indexPath, txnIndexPath string
	size                          int64
	// check is nil if the caller did not check the log.
	check *SegmentCheck
	// recovered says that the log has been cut to its valid batches, which end before next.
	recovered bool
	next      int64
	// index is the offset index that recovery wrote, or nil. It is left empty for batches that the caller has found
	// valid, since a search from the log's start gives the same answers.
	index *offsetIndex
}

// frame is the position and header of a batch, like Kafka's FileChannelRecordBatch.
type frame struct {
	format.Frame
	position    int64
	headerBytes [format.HeaderSize]byte
	// headerBytesRead is less than len(headerBytes) near the end of the file.
	headerBytesRead int
}

func (f *frame) end() int64 { return f.position + f.Size }

func (f *frame) header() (h format.Header) {
	h.Parse(f.headerBytes[:])
	return h
}

// corruptRecordError is Kafka's CorruptRecordException, or another exception that a log's bytes cause.
type corruptRecordError struct {
	segment  *segment
	position int64
	// reason continues "At start the broker".
	reason string
}

func (e *corruptRecordError) Error() string { return e.reason }

// reader reads one segment's log at a time.
type reader struct {
	*inputs
	files   *logdir.Files
	release *release.Release

	openedSegment *segment
	file          store.File
	// window buffers the file's bytes from the position windowAt, since most batches are small.
	window   []byte
	windowAt int64
}

const windowSize = 32 << 10

func (r *reader) openLog(s *segment) (err error) {
	if r.openedSegment == s {
		return nil
	}
	r.close()
	if r.file, err = r.files.Tree.Open(r.ctx, s.path); err != nil {
		return logdir.InputError(s.path, err)
	}
	r.openedSegment = s
	return nil
}

func (r *reader) close() {
	if r.openedSegment != nil {
		_ = r.file.Close() // Nothing was written, so nothing can be lost.
	}
	r.openedSegment, r.window = nil, r.window[:0]
}

// readBytes gives up to n bytes, fewer at the log's end. They are valid until the next call.
func (r *reader) readBytes(s *segment, position, n int64) ([]byte, error) {
	if err := r.openLog(s); err != nil {
		return nil, err
	}
	n = min(n, s.size-position)
	if position < r.windowAt || position+n > r.windowAt+int64(len(r.window)) {
		r.window, r.windowAt = append(r.window[:0], make([]byte, min(max(n, windowSize), s.size-position))...), position
		got, err := r.file.ReadAt(r.window, position)
		if r.window = r.window[:got]; int64(got) < n {
			return nil, r.readError(s, position, err)
		}
	}
	return r.window[position-r.windowAt:][:n], nil
}

// frameAt follows FileLogInputStream.nextBatch. It gives nil where no whole batch lies before end.
func (r *reader) frameAt(s *segment, position, end int64) (*frame, error) {
	if position >= end-format.FrameSize {
		return nil, nil
	}
	head, err := r.readBytes(s, position, format.HeaderSize)
	if err != nil {
		return nil, err
	}
	length := int64(int32(binary.BigEndian.Uint32(head[8:])))
	f := &frame{Frame: format.ParseFrame(head), position: position}
	if f.Size = format.LogOverhead + length; f.Size < format.MinSize(0) {
		return nil, &corruptRecordError{s, position, fmt.Sprintf("finds a batch of length %d", length)}
	}
	if f.headerBytesRead = copy(f.headerBytes[:], head); f.end() > end {
		return nil, nil
	}
	return f, nil
}

// isValidBatch follows RecordBatch.ensureValid.
func (r *reader) isValidBatch(s *segment, f *frame) (bool, error) {
	magic := min(f.Magic, 2)
	if magic < 0 || f.Size < format.MinSize(magic) {
		return false, nil
	}
	if err := r.openLog(s); err != nil {
		return false, err
	}
	if f.Size <= windowSize {
		batch, err := r.readBytes(s, f.position, f.Size)
		return err == nil && format.Checksum(batch) == f.header().CRC, err
	}
	sum, from := crc32.New(format.CRCTable(magic)), format.CRCStart(magic)
	if _, err := bufio.NewReaderSize(io.NewSectionReader(r.file, f.position+from, f.Size-from), windowSize).WriteTo(sum); err != nil {
		return false, r.readError(s, f.position, err)
	}
	return sum.Sum32() == f.header().CRC, nil
}

// validAt reports whether a valid batch starts at position.
func (r *reader) validAt(s *segment, position int64) (bool, error) {
	f, err := r.frameAt(s, position, s.size)
	if _, corrupt := errors.AsType[*corruptRecordError](err); corrupt {
		return false, nil
	}
	if f == nil {
		return false, err
	}
	return r.isValidBatch(s, f)
}

// skipValid moves from a batch's start to the end of the batches that are known to be valid.
func (r *reader) skipValid(s *segment, position int64) (int64, error) {
	if s.check == nil || position >= s.check.ValidBytes {
		return position, nil
	}
	if position > 0 {
		if valid, err := r.validAt(s, position); !valid {
			return position, err
		}
	}
	return s.check.ValidBytes, nil
}

// lastOffsetOf is the last offset of the segment's batch f.
func (s *segment) lastOffsetOf(f *frame) (int64, error) {
	if f.Magic < 2 {
		return f.Offset, nil
	}
	if f.headerBytesRead < format.HeaderSize {
		return 0, &corruptRecordError{s, f.position, "finds half a batch header"}
	}
	return f.header().LastOffset, nil
}

// translateOffset follows LogSegment.translateOffset: the position of the batch that holds or follows target, or -1.
func (r *reader) translateOffset(s *segment, target int64) (int64, error) {
	offsets, err := r.offsetIndexOf(s)
	if err != nil {
		return -1, err
	}
	position := offsets.lookUp(target)
	if s.check != nil && target >= s.check.ValidEndOffset {
		position, err = r.skipValid(s, position)
	}
	var previous, f *frame
	for ; err == nil; previous, position = f, f.end() {
		if f, err = r.frameAt(s, position, s.size); err != nil || f == nil {
			break
		}
		if !r.release.SearchesByBaseOffset {
			if last, err := s.lastOffsetOf(f); err != nil || last >= target {
				return f.position, err
			}
		} else if err = r.checkWrapper(s, f); f.Offset >= target {
			break
		}
	}
	if err != nil {
		return -1, err
	}
	if previous != nil && (f == nil || f.Offset > target) {
		if last, err := s.lastOffsetOf(previous); err != nil || last >= target {
			return previous.position, err
		}
	}
	if f == nil {
		return -1, nil
	}
	return f.position, nil
}

// checkWrapper fails on damage that looks like a v0 or v1 wrapper, which is decompressed to learn its first offset.
func (r *reader) checkWrapper(s *segment, f *frame) error {
	if f.Magic >= 2 || f.headerBytes[format.FrameSize]&format.AttrCodecMask == 0 || s.check != nil && f.end() <= s.check.ValidBytes {
		return nil
	}
	if valid, err := r.isValidBatch(s, f); valid || err != nil {
		return err
	}
	return &corruptRecordError{s, f.position, "cannot decompress bytes that look like a v0 or v1 message"}
}

// nextOffset follows LogSegment.readNextOffset, which reads on from the last index entry.
func (r *reader) nextOffset(s *segment) (int64, error) {
	if s.recovered {
		return s.next, nil
	}
	offsets, err := r.offsetIndexOf(s)
	if err != nil {
		return 0, err
	}
	found, err := r.translateOffset(s, offsets.lastOffset())
	if err != nil || found < 0 {
		return s.base, err
	}
	position, err := r.skipValid(s, found)
	var last *frame
	for err == nil {
		var f *frame
		if f, err = r.frameAt(s, position, s.size); f == nil {
			break
		}
		last, position = f, f.end()
	}
	switch {
	case err != nil:
		return 0, err
	case last == nil:
		return s.check.ValidEndOffset, nil
	}
	offset, err := s.lastOffsetOf(last)
	return offset + 1, err
}
