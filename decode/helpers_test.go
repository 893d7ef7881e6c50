package decode_test

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"

	"kseg/decode"
	"kseg/internal/dev/logtest"
)

// failer is what *testing.T and *rapid.T have in common.
type failer interface {
	Helper()
	Fatal(args ...any)
}

func fileLog(data []byte) *decode.Log {
	return &decode.Log{Data: bytes.NewReader(data), Size: int64(len(data)), Named: true}
}

func streamLog(data []byte) *decode.Log {
	return &decode.Log{Stream: bytes.NewReader(data), Named: true}
}

// scanAll reads a log, and checks that its pieces leave out no byte of size.
func scanAll(t failer, log *decode.Log, size int, options decode.Options) []decode.Extent {
	t.Helper()
	scanner := decode.NewScanner(log, options)
	defer scanner.Close()
	var pieces []decode.Extent
	end := int64(0)
	for scanner.Next() {
		piece := scanner.Piece()
		if piece.Position != end || piece.Size <= 0 {
			t.Fatal(fmt.Sprintf("a piece of %d bytes at %d follows one that ends at %d", piece.Size, piece.Position, end))
		}
		for records := piece.Records(); records.Next(); {
			continue
		}
		pieces, end = append(pieces, piece.Extent), piece.End()
	}
	if scanner.Err() == nil && end != int64(size) {
		t.Fatal(fmt.Sprintf("the pieces add up to %d of %d bytes", end, size))
	}
	return pieces
}

func scanBytes(t failer, data []byte) []decode.Extent {
	t.Helper()
	return scanAll(t, fileLog(data), len(data), decode.Options{})
}

// outline is a short form of pieces: a sound batch's first offset, or what is wrong.
func outline(pieces []decode.Extent) string {
	var words []string
	for _, p := range pieces {
		switch {
		case p.Kind != decode.Batch:
			words = append(words, [...]string{"", "over-limit", "padding", "torn", "damaged", "unreadable"}[p.Kind])
		case !p.CRCValid:
			words = append(words, "bad-crc")
		case p.Misplaced:
			words = append(words, "stray")
		default:
			words = append(words, fmt.Sprint(p.BaseOffset))
		}
	}
	return fmt.Sprint(words)
}

// counting is a log of n one-record batches, at offsets 0 to n-1.
func counting(magic int8, n int) *logtest.Log {
	var batches []logtest.Batch
	for offset := range int64(n) {
		batches = append(batches, logtest.Simple(magic, offset, "a value that is long enough to take a few bytes"))
	}
	return logtest.NewLog(batches...)
}

func readFile(t failer, path string) []byte {
	t.Helper()
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return data
}

// recordsError is what is wrong with the records of a log's first batch.
func recordsError(data []byte) error {
	scanner := decode.NewScanner(fileLog(data), decode.Options{})
	scanner.Next()
	_, err := readRecords(scanner.Piece())
	return err
}

// firstLog reads the first log of the first partition in the corpus that matches the pattern.
func firstLog(t failer, pattern string) []byte {
	t.Helper()
	paths, err := filepath.Glob("../testdata/corpus/" + pattern + "/*.log")
	if len(paths) == 0 {
		t.Fatal("no log in", pattern, err)
	}
	return readFile(t, paths[0])
}
