package logdir

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"kseg/format"
	"kseg/index"
	"kseg/internal/dev/packtest"
	"kseg/internal/sidefile"
	"kseg/internal/store/compressed"
)

// holed writes head and, at the end of size bytes, tail, with a hole between.
func holed(t *testing.T, path string, size int64, head, tail []byte) string {
	t.Helper()
	file, err := os.Create(path)
	if err == nil {
		_, headErr := file.Write(head)
		_, tailErr := file.WriteAt(tail, size-int64(len(tail)))
		err = errors.Join(headErr, tailErr, file.Truncate(size), file.Close())
	}
	if err != nil {
		t.Fatal(err)
	}
	return path
}

func written(t *testing.T, name string, data []byte) string {
	t.Helper()
	return holed(t, filepath.Join(t.TempDir(), name), int64(len(data)), data, nil)
}

func readSideFile(files *Files, path string) (err error) {
	switch kind := format.ParseFileName(filepath.Base(path)).Kind; kind {
	case format.UnknownFile:
		_, err = files.ReadFile(path)
	case format.SnapshotFile:
		_, _, _, err = files.ReadSnapshot(path)
	default:
		err = files.ReadIndex(path, kind, new(index.Contents))
	}
	return err
}

// This test counts what the process allocates, and so runs alone.
func TestASideFileOverItsLimitTakesNoMemory(t *testing.T) {
	files := LocalFiles(t.Context())
	bomb := bytes.Repeat(packtest.Compress("zstd", bytes.Repeat([]byte{1}, 8<<20)), 200)
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	for name, mebibytes := range map[string]int64{
		"partition.metadata": 1, "meta.properties": 1, "quorum-state": 1, ".kafka_cleanshutdown": 1,
		"leader-epoch-checkpoint": 16, "recovery-point-offset-checkpoint": 16, "0.index": 64, "0.txnindex": 64, "0.snapshot": 256,
	} {
		huge := holed(t, filepath.Join(t.TempDir(), name), mebibytes<<20+1, nil, []byte{1})
		for _, path := range []string{huge, written(t, name, bomb)} {
			err := readSideFile(files, path)
			if _, refused := errors.AsType[*TooLargeError](err); !refused || !strings.Contains(err.Error(), fmt.Sprintf(" %d MiB", mebibytes)) {
				t.Errorf("%s: got %v", name, err)
			}
		}
	}
	_, _, corrupt, err := files.ReadSnapshot(holed(t, filepath.Join(t.TempDir(), "0.snapshot"), snapshotLimit, nil, nil))
	if fmt.Sprint(corrupt) != "it counts 0 producers, but has 268435456 bytes" || err != nil {
		t.Errorf("a snapshot of zeros: %v, %v", corrupt, err)
	}
	if runtime.ReadMemStats(&after); after.TotalAlloc-before.TotalAlloc > 32<<20 {
		t.Errorf("the refusals allocated %d bytes", after.TotalAlloc-before.TotalAlloc)
	}
}

func TestWhatIsWithinItsLimitIsRead(t *testing.T) {
	t.Parallel()
	files, entry := LocalFiles(t.Context()), index.OffsetEntry{Offset: 7, Position: 4096}.Append(nil, 0)
	if data, err := files.ReadFile(written(t, sidefile.TopicIDName, make([]byte, smallLimit))); len(data) != smallLimit || err != nil {
		t.Errorf("at the limit: %d bytes, %v", len(data), err)
	}
	for path, size := range map[string]int64{
		holed(t, filepath.Join(t.TempDir(), "0.index"), 1<<30, entry, nil):                               1 << 30,
		written(t, "0.index.lz4", packtest.Compress("lz4", slices.Concat(entry, make([]byte, 100_000)))): 100_008,
	} {
		var contents index.Contents
		if err := files.ReadIndex(path, format.IndexFile, &contents); !bytes.Equal(contents.Data, entry) || contents.Size != size || err != nil {
			t.Errorf("%s: %x of %d bytes, %v", path, contents.Data, contents.Size, err)
		}
	}
}

func TestAPackedFileIsKnownByItsBytesAndNeverReadShort(t *testing.T) {
	t.Parallel()
	files := LocalFiles(t.Context())
	for _, packing := range []string{"gzip", "bzip2", "xz", "zstd", "lz4"} {
		data := packtest.CompressedSample(packing)
		if got, err := files.ReadFile(written(t, "plain", data)); string(got) != packtest.Sample || err != nil {
			t.Errorf("%s: %q, %v", packing, got, err)
		}
		for _, size := range []int{12, len(data) - 1} {
			if _, err := files.ReadFile(written(t, "cut", data[:size])); !strings.Contains(fmt.Sprint(err), packing+" stream is cut off") {
				t.Errorf("%s cut to %d bytes: %v", packing, size, err)
			}
		}
	}
	damaged := []byte("\x1f\x8b\x08\x00 is where this log's damage happens to begin")
	if got, err := files.ReadFile(written(t, "0.log", damaged)); !bytes.Equal(got, damaged) || err != nil {
		t.Errorf("what only begins like gzip: %q, %v", got, err)
	}
}

func TestAPackedLogStopsAtABomb(t *testing.T) {
	t.Parallel()
	data := packtest.Compress("gzip", make([]byte, 1<<20))
	log := &limitedDecompressor{Reader: compressed.NewReader(compressed.Gzip, bytes.NewReader(data)), size: int64(len(data)), produced: 1 << 30}
	if n, err := io.Copy(io.Discard, log); n < 200*int64(len(data)) || !errors.Is(err, errExpandsTooFar) {
		t.Errorf("after %d more bytes: %v", n, err)
	}
}

func TestRangesAndHintsAreTheSameForAPackedSegment(t *testing.T) {
	t.Parallel()
	log := []byte("\x00" + packtest.Sample)
	offsets := index.OffsetEntry{Offset: 107, Position: 4096}.Append(nil, 100)
	times := slices.Concat(index.TimeEntry{Timestamp: 55, Offset: 105}.Append(nil, 100), make([]byte, index.TimeEntrySize))
	for how, pack := range map[string]func([]byte) []byte{"plain": bytes.Clone, "xz": func(b []byte) []byte { return packtest.Compress("xz", b) }} {
		s := &Segment{
			File:      File{written(t, "100.log", pack(log)), format.ParseFileName("100.log")},
			Partition: &Partition{Files: LocalFiles(t.Context())},
			Index:     written(t, "100.index", pack(offsets)), TimeIndex: written(t, "100.timeindex", pack(times)),
		}
		byOffset, byTime := s.LastEntries()
		// The broker takes the padding for the last entry.
		if brokers, known := s.LargestIndexedTime(); byOffset.Offset != 107 || byTime.Offset != 105 || brokers != 0 || !known {
			t.Errorf("%s: %v, %v, %d", how, byOffset, byTime, brokers)
		}
		reader, err := s.Open()
		if err != nil {
			t.Fatal(err)
		}
		ranges := reader.NewRangeReader()
		var got bytes.Buffer
		if err := errors.Join(ranges.CopyTo(&got, 1, 7), ranges.CopyTo(&got, 31, 3)); got.String() != "offset 186" || err != nil {
			t.Errorf("%s: %q, %v", how, &got, err)
		}
		if err := ranges.CopyTo(io.Discard, 900, 100); err == nil || !strings.HasPrefix(err.Error(), s.Path) || reader.Changed() {
			t.Errorf("%s, past the end: %v", how, err)
		}
		if err := os.Truncate(s.Path, 5); err != nil || !reader.Changed() {
			t.Errorf("%s: a cut went unnoticed: %v", how, err)
		}
		ranges.Close()
		reader.Close()
	}
}

func TestAnErrorNamesItsInputOnceAndNoKey(t *testing.T) {
	t.Parallel()
	cause := &os.PathError{Op: "open", Path: "elsewhere", Err: errors.New("why")}
	for path, want := range map[string]string{
		"./a@b/0.log": "./a@b/0.log: why", "-": "standard input: why", "s3://logs/a@b": "s3://logs/a@b: why",
		"s3://KEY:SEC/RET@logs/p": "s3://…@logs/p: why",
	} {
		if got := InputError(path, cause).Error(); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
