package logdir

import (
	"bytes"
	"fmt"
	"io"

	"kseg/decode"
	"kseg/format"
	"kseg/index"
	"kseg/internal/finding"
	"kseg/internal/store"
)

// ReadFile reads a whole small file, gzipped or not.
func (f *Files) ReadFile(path string) ([]byte, error) {
	const limit = 1 << 30
	in, err := f.openInput(path, false)
	if err != nil {
		return nil, err
	}
	defer in.close()
	if in.info.Size() > limit {
		return nil, errFileTooLong
	}
	if in.stream == nil && in.info.Size() < format.HeaderSize && int64(len(in.head)) == in.info.Size() {
		return in.head, nil
	}
	data, err := io.ReadAll(io.LimitReader(in.reader(), limit+1))
	if len(data) > limit {
		return nil, errFileTooLong
	}
	return data, err
}

// ReadIndex reads a whole .index, .timeindex or .txnindex into contents.
func (f *Files) ReadIndex(path string, kind format.FileKind, contents *index.Contents) error {
	in, err := f.openInput(path, false)
	if err != nil {
		return err
	}
	defer in.close()
	if in.isLFSPointer() {
		return errLFSPointer
	}
	if in.stream != nil {
		return contents.Read(in.stream, entrySize(kind))
	}
	// A running broker's indexes are 10 MiB of hole each, in every partition.
	size := in.info.Size()
	used := size
	if sparse, tells := in.file.(store.Sparse); tells {
		used = sparse.DataEnd()
	}
	contents.Reserve(used)
	if err := contents.Read(io.NewSectionReader(in.file, 0, used), entrySize(kind)); err != nil {
		return err
	}
	if contents.Size == used {
		contents.Resize(size)
	}
	return nil
}

// ReadGivenIndex is ReadIndex for a file that was asked for by name, and so may be anything.
func (f *Files) ReadGivenIndex(file File, contents *index.Contents) error {
	if err := f.ReadIndex(file.Path, file.Kind, contents); err != nil {
		return err
	}
	if decode.LooksLikeText(contents.Data[:min(int64(len(contents.Data)), contents.Size)]) {
		return errTextIndex
	}
	if file.Offset < 0 && file.Kind != format.TxnIndexFile {
		return errNoBase
	}
	return nil
}

// ReadSnapshot reads a producer snapshot. corrupt is what is wrong with its
// bytes, and err why there are none.
func (f *Files) ReadSnapshot(path string) (producers []index.Producer, size int64, corrupt, err error) {
	data, err := f.ReadFile(path)
	if err == nil && decode.LooksLikeText(data) {
		err = errTextIndex
	}
	if err != nil {
		return nil, 0, nil, err
	}
	producers, corrupt = index.ParseSnapshot(data)
	return producers, int64(len(data)), corrupt, nil
}

// CorruptSnapshot reports what ReadSnapshot found wrong.
func (p *Partition) CorruptSnapshot(path string, size int64, corrupt error) finding.Finding {
	return p.Finding(finding.SnapshotCorrupt, path, fmt.Sprintf("The snapshot is corrupt: %v.", corrupt)).Bytes(0, size, size)
}

// RaggedIndex reports an index that ends in the middle of an entry.
func (p *Partition) RaggedIndex(path string, contents *index.Contents) (finding.Finding, bool) {
	ragged := contents.Ragged()
	if ragged == 0 {
		return finding.Finding{}, false
	}
	message := fmt.Sprintf("The index ends %d bytes into an entry of %d.", ragged, contents.EntrySize)
	return p.Finding(finding.IndexRagged, path, message).Bytes(contents.Size-ragged, ragged, contents.Size), true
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

// OpenForSearch opens an index to be read in place. One that is missing or
// unreadable is empty, which costs time and nothing else.
func (f *Files) OpenForSearch(path string, kind format.FileKind) (data io.ReaderAt, size int64, closeFile func()) {
	in, err := f.openInput(path, false)
	if err != nil {
		return nil, 0, func() {}
	}
	if in.stream == nil {
		return in.file, in.info.Size(), in.close
	}
	var contents index.Contents
	if contents.Read(in.stream, entrySize(kind)) != nil {
		return nil, 0, in.close
	}
	return bytes.NewReader(contents.Data), int64(len(contents.Data)), in.close
}
