package logdir

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"slices"

	"kseg/decode"
	"kseg/format"
	"kseg/index"
	"kseg/internal/finding"
	"kseg/internal/store"
)

func (in *openFile) readAll(size, limit int64) ([]byte, error) {
	if size > limit {
		return nil, &TooLargeError{limit}
	}
	if in.allBytes != nil && in.stream == nil {
		return in.allBytes, nil
	}
	data := make([]byte, size)
	n, err := io.ReadFull(in.reader(), data)
	// A running broker may have cut it since it was opened.
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		err = nil
	}
	return data[:n], err
}

// ReadIndex reads a whole .index, .timeindex or .txnindex into contents.
func (f *Files) ReadIndex(path string, kind format.FileKind, contents *index.Contents) error {
	in, size, err := f.openWithSize(path, indexLimit)
	if err != nil {
		return err
	}
	defer in.close()
	if in.isLFSPointer() {
		return errLFSPointer
	}
	used := size
	if in.stream == nil {
		// A running broker's indexes are sparse files of 10 MiB each, in every partition.
		used = store.DataEnd(in.file)
		if err := checkPadding(in, used); err != nil {
			return err
		}
		used = min(used, indexLimit)
	}
	contents.Reserve(used)
	if err := contents.Read(io.LimitReader(in.reader(), used), entrySize(kind)); err != nil {
		return err
	}
	if contents.Size == used {
		contents.Resize(size)
	}
	return nil
}

// ReadRequestedIndex is ReadIndex for a file that was asked for by name, and so may be anything.
func (f *Files) ReadRequestedIndex(file File, contents *index.Contents) error {
	if err := f.ReadIndex(file.Path, file.Kind, contents); err != nil {
		return err
	}
	if decode.LooksLikeText(contents.Data[:min(int64(len(contents.Data)), contents.Size)]) {
		return errTextNotBinary
	}
	if file.Offset < 0 && file.Kind != format.TxnIndexFile {
		return errNoBaseOffset
	}
	return nil
}

// ReadSnapshot reads a producer snapshot. corrupt is what is wrong with its bytes, and err why they could not be read.
func (f *Files) ReadSnapshot(path string) (producers []index.Producer, size int64, corrupt, err error) {
	in, size, err := f.openWithSize(path, snapshotLimit)
	if err != nil {
		return nil, 0, nil, err
	}
	defer in.close()
	// Read a large snapshot into memory only if its count of producers matches its size.
	const countAt, headerSize, entrySize = 6, 10, 46
	if size > checkpointLimit && size <= snapshotLimit && len(in.head) >= headerSize {
		if count := int64(binary.BigEndian.Uint32(in.head[countAt:])); headerSize+count*entrySize != size {
			return nil, size, fmt.Errorf("it counts %d producers, but has %d bytes", count, size), nil
		}
	}
	data, err := in.readAll(size, snapshotLimit)
	if err == nil && decode.LooksLikeText(data) {
		err = errTextNotBinary
	}
	if err != nil {
		return nil, 0, nil, err
	}
	producers, corrupt = index.ParseSnapshot(data)
	return producers, int64(len(data)), corrupt, nil
}

// CorruptSnapshotFinding reports what ReadSnapshot found wrong.
func (p *Partition) CorruptSnapshotFinding(path string, size int64, corrupt error) finding.Finding {
	return p.Finding(finding.SnapshotCorrupt, path, fmt.Sprintf("The snapshot is corrupt: %v.", corrupt)).Bytes(0, size, size)
}

// PartialEntryFinding reports an index that ends in the middle of an entry.
func (p *Partition) PartialEntryFinding(path string, contents *index.Contents) (finding.Finding, bool) {
	partial := contents.Ragged()
	if partial == 0 {
		return finding.Finding{}, false
	}
	message := fmt.Sprintf("The index ends %d bytes into an entry of %d.", partial, contents.EntrySize)
	return p.Finding(finding.IndexRagged, path, message).Bytes(contents.Size-partial, partial, contents.Size), true
}

func entrySize(kind format.FileKind) int {
	switch kind {
	case format.IndexFile:
		return index.OffsetEntrySize
	case format.TimeIndexFile:
		return index.TimeEntrySize
	}
	return index.TxnEntrySize
}

// OpenForSearch opens an index for a binary search. One that is missing or
// unreadable is empty, which costs time and nothing else.
func (f *Files) OpenForSearch(path string) (data io.ReaderAt, size int64, closeFile func()) {
	in, size, err := f.openWithSize(path, indexLimit)
	if err != nil {
		return nil, 0, func() {}
	}
	if in.stream == nil {
		return in.file, size, in.close
	}
	whole, err := in.readAll(size, indexLimit)
	if err != nil {
		return nil, 0, in.close
	}
	return bytes.NewReader(whole), int64(len(whole)), in.close
}

// LatestSnapshot finds the last valid producer snapshot that is wanted, as ProducerStateManager.loadFromSnapshot
// does. The offset is -1 if there is none.
func (p *Partition) LatestSnapshot(wanted func(offset int64, producers []index.Producer) bool) (int64, []index.Producer, error) {
	for _, file := range slices.Backward(p.Snapshots) {
		producers, _, corrupt, err := p.Files.ReadSnapshot(file.Path)
		if err != nil && !IsAbsent(err) {
			return -1, nil, InputError(file.Path, err)
		}
		if err == nil && corrupt == nil && wanted(file.Offset, producers) {
			return file.Offset, producers, nil
		}
	}
	return -1, nil, nil
}
