package logdir

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"math"
	"path/filepath"
	"strings"

	"kseg/format"
	"kseg/internal/sidefile"
)

// The most that a side file may hold, decompressed.
const (
	// smallLimit is for files of a few lines, such as partition.metadata.
	smallLimit = 1 << 20
	// checkpointLimit is 60,000 partitions with the longest names, or 700,000 epochs.
	checkpointLimit = 16 << 20
	// indexLimit does not count the preallocated zeros. A broker's default is 10 MiB.
	indexLimit = 64 << 20
	// snapshotLimit is over five million producers.
	snapshotLimit = 256 << 20
	// kraftSnapshotLimit is for a KRaft snapshot, which is read as a log. A broker opens no larger one.
	kraftSnapshotLimit = math.MaxInt32 + 1
	// otherLimit is for what a flag names, such as a schema.
	otherLimit = 64 << 20
)

// TooLargeError refuses a file that holds more than any of its kind.
type TooLargeError struct{ limit int64 }

func (e *TooLargeError) Error() string {
	return fmt.Sprintf("holds over %d MiB, far more than a file of its kind", e.limit>>20)
}

func limitOf(path string) int64 {
	name := filepath.Base(path)
	if name == sidefile.BootstrapName {
		return checkpointLimit
	}
	switch format.ParseFileName(name).Kind {
	case format.SnapshotFile, format.KRaftSnapshotFile:
		return snapshotLimit
	case format.IndexFile, format.TimeIndexFile, format.TxnIndexFile:
		return indexLimit
	}
	switch {
	case strings.HasSuffix(name, "-checkpoint"):
		return checkpointLimit
	case name == sidefile.TopicIDName, name == sidefile.QuorumStateName, name == sidefile.MetaName, name == sidefile.CleanShutdownName:
		return smallLimit
	}
	return otherLimit
}

// openWithSize opens a side file, and gives its size decompressed. A compressed one is
// read through first, so that one which is too large takes no memory.
func (f *Files) openWithSize(path string, limit int64) (in *openFile, size int64, err error) {
	if in, err = f.open(path, false); err != nil {
		return nil, 0, err
	}
	if in.stream == nil {
		return in, in.info.Size(), nil
	}
	size, err = io.Copy(io.Discard, io.LimitReader(in.stream, limit+1))
	if size > limit {
		err = &TooLargeError{limit}
	}
	if err == nil {
		err = in.readHead()
	}
	if err != nil {
		in.close()
		return nil, 0, err
	}
	return in, size, nil
}

// checkKRaftSnapshotSize refuses a KRaft snapshot that is too large, before it is read as a log.
func (s *Segment) checkKRaftSnapshotSize(in *openFile) error {
	if s.Kind != format.KRaftSnapshotFile || in.file == nil {
		return nil
	}
	limit := limitOf(s.Path)
	switch {
	case in.stream != nil:
		measured, _, err := s.Partition.Files.openWithSize(s.Path, limit)
		if err == nil {
			measured.close()
		} else if _, tooLarge := errors.AsType[*TooLargeError](err); tooLarge {
			return err
		}
		return nil
	case limit == snapshotLimit:
		limit = kraftSnapshotLimit
	}
	if in.info.Size() > limit {
		return &TooLargeError{limit}
	}
	return nil
}

// checkPadding checks that an index has only zeros from indexLimit up to used, the start of its last hole.
func checkPadding(in *openFile, used int64) error {
	if in.info.Size() > math.MaxInt32 {
		return &TooLargeError{math.MaxInt32 + 1}
	}
	if used <= indexLimit {
		return nil
	}
	block, zeros := make([]byte, 64<<10), make([]byte, 64<<10)
	for position := int64(indexLimit); position < used; position += int64(len(block)) {
		n, err := in.file.ReadAt(block, position)
		if !bytes.Equal(block[:n], zeros[:n]) {
			return &TooLargeError{indexLimit}
		}
		if err != nil && !errors.Is(err, io.EOF) {
			return err
		}
	}
	return nil
}
