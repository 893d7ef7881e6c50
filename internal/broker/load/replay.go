package load

import (
	"encoding/binary"
	"errors"
	"fmt"
	"path/filepath"

	"kseg/decode"
	"kseg/format"
	"kseg/internal/finding"
	"kseg/internal/logdir"
	"kseg/internal/walk"
)

// maxMetadataBatchBytes is far above the 8 MiB that KRaft writes at most.
const maxMetadataBatchBytes = 64 << 20

var errUnexpectedBatch = errors.New("holds a compressed or huge batch, which KRaft does not write")

// replay builds the image as the controller does. Unlike package walk, the controller trusts every offset, and
// stops at a record that contradicts the image.
func (r *raftLog) replay() error {
	defer r.close()
	if r.snapshotPath != "" {
		if err := r.replaySnapshot(); err != nil {
			return err
		}
	}
	next := r.snapshotEnd
	for _, s := range r.segments[max(0, r.floorSegment(next)):] {
		if next >= r.end {
			break
		}
		position, err := r.translateOffset(s, next)
		for err == nil && position >= 0 {
			var f *frame
			if f, err = r.frameAt(s, position, s.size); f == nil {
				break
			}
			h := f.header()
			// The controller cannot write below the offset that it has replayed. A new leader's first records take a
			// few offsets.
			const firstWrites = 3
			if h.LastOffset > r.end+firstWrites && !h.Control() {
				return &corruptRecordError{s, position, "treats an offset beyond the log's end as committed"}
			}
			r.imageIncomplete = r.imageIncomplete || h.BaseOffset > next
			position, next, err = f.end(), h.LastOffset+1, r.applyBatch(s, f)
		}
		if err != nil {
			return err
		}
	}
	if next < r.end {
		message := fmt.Sprintf("The metadata log has no records from offset %d up to its last, empty segment, and the broker waits for them for ever.", next)
		return &fatalError{finding: r.partition.Finding(finding.MetadataUnusable, r.partition.Dir, message)}
	}
	return nil
}

// replaySnapshot follows RecordsSnapshotReader, which checks each CRC but never looks for the footer.
func (r *raftLog) replaySnapshot() error {
	info, err := r.files.Stat(r.snapshotPath)
	if err != nil {
		return logdir.InputError(r.snapshotPath, err)
	}
	s := &segment{path: r.snapshotPath, size: info.Size()}
	position, err := r.readSnapshot(s)
	if rest := s.size - position; err == nil && rest >= format.LogOverhead && rest <= format.FrameSize {
		var tail []byte
		if tail, err = r.readBytes(s, position, rest); err == nil && int64(int32(binary.BigEndian.Uint32(tail[8:]))) < format.MinSize(0)-format.LogOverhead {
			err = &corruptRecordError{s, position, "finds a damaged batch"}
		}
	}
	// The snapshot at offset 0 holds only the first voters, and may as well be empty.
	if err == nil && position == 0 && r.snapshotEnd > 0 {
		err = &corruptRecordError{s, 0, "finds no header"}
	}
	if cause, corrupt := errors.AsType[*corruptRecordError](err); corrupt {
		message := fmt.Sprintf("At start the broker %s at byte %d of its newest snapshot.", cause.reason, cause.position)
		f := r.partition.Finding(finding.KRaftSnapshotIncomplete, s.path, message).Bytes(cause.position, 0, s.size)
		return &fatalError{f, []string{s.path}}
	}
	r.imageIncomplete = r.lastControlType != format.SnapshotFooter && r.snapshotEnd > 0
	return err
}

// readSnapshot applies a KRaft snapshot's batches to the image, and gives the position at which it stopped.
func (r *raftLog) readSnapshot(s *segment) (position int64, err error) {
	for {
		f, err := r.frameAt(s, position, s.size)
		if f == nil {
			return position, err
		}
		if valid, err := r.isValidBatch(s, f); err != nil {
			return position, err
		} else if !valid {
			return position, &corruptRecordError{s, position, "finds a damaged batch"}
		}
		if err := r.applyBatch(s, f); err != nil {
			return position, err
		}
		if position == 0 && r.lastControlType != format.SnapshotHeader {
			return position, &corruptRecordError{s, 0, "finds no header"}
		}
		position = f.end()
	}
}

func (r *raftLog) applyBatch(s *segment, f *frame) error {
	extent := decode.Extent{Header: f.header(), Position: f.position, Size: f.Size, CRCValid: true}
	switch {
	case f.Magic != 2:
		return &corruptRecordError{s, f.position, "finds a batch of another format"}
	case extent.Codec() != format.None || f.Size > maxMetadataBatchBytes:
		return logdir.InputError(s.path, errUnexpectedBatch)
	}
	rest, err := r.readBytes(s, f.position+format.HeaderSize, f.Size-format.HeaderSize)
	if err != nil {
		return err
	}
	if r.lastBatchFile == nil || r.lastBatchFile.Path != s.path {
		r.lastBatchFile = &logdir.Segment{File: logdir.File{Path: s.path, FileName: format.ParseFileName(filepath.Base(s.path))}, Partition: r.partition}
	}
	record := walk.Record{Batch: &extent, Segment: r.lastBatchFile}
	r.lastControlType = -1
	for i := range extent.Count {
		size, err := record.Parse(rest, &extent.Header)
		if err != nil {
			return &corruptRecordError{s, f.position, "cannot read the records of a batch"}
		}
		if rest = rest[size:]; extent.Control() && i == 0 {
			// The caller's checks report a key that cannot be read.
			r.lastControlType, _ = format.ParseControlType(record.Key)
		}
		if contradiction := r.metadataLoader.Apply(&record); contradiction != "" {
			return r.contradictionError(&record, contradiction)
		}
	}
	return nil
}

func (r *raftLog) contradictionError(record *walk.Record, contradiction string) error {
	message := fmt.Sprintf("At start the controller refuses the record at offset %d: %s.", record.Offset, contradiction)
	causeFiles := []string{r.snapshotPath}
	for _, s := range r.partition.Segments {
		causeFiles = append(causeFiles, s.Path)
	}
	return &fatalError{r.partition.Finding(finding.MetadataUnusable, record.Segment.Path, message), causeFiles}
}
