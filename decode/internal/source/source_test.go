package source

import (
	"bytes"
	"fmt"
	"io"
	"syscall"
	"testing"
	"testing/iotest"
)

type readerFunc func(p []byte, position int64) (int, error)

func (f readerFunc) ReadAt(p []byte, position int64) (int, error) { return f(p, position) }

func TestABadSectorIsAskedForAloneOnlyOnce(t *testing.T) {
	t.Parallel()
	failures := 0
	src := File(readerFunc(func(p []byte, position int64) (int, error) {
		if position < 1024 && position+int64(len(p)) > 512 {
			failures++
			return 0, syscall.EIO
		}
		clear(p)
		return len(p), nil
	}), 2048)
	b := make([]byte, 2048)
	for range 3 {
		if n := src.Read(b, 0, len(b)); n != len(b) || bytes.Count(b, []byte{0xff}) != 512 || src.Err() != nil {
			t.Fatalf("read %d bytes, and %v", n, src.Err())
		}
	}
	if failures != 2 || !src.TouchesBadSector(1023, 1024) || src.TouchesBadSector(0, 512) || src.TouchesBadSector(1024, 2048) {
		t.Errorf("%d reads failed; the bad sectors are %v", failures, src.badSectors)
	}
}

func TestOnlyTheFilesOwnEndShortensIt(t *testing.T) {
	t.Parallel()
	for err, fails := range map[error]bool{io.EOF: false, fmt.Errorf("connection: %w", io.EOF): true, nil: true} {
		src := File(readerFunc(func([]byte, int64) (int, error) { return 10, err }), 100)
		if n := src.Read(make([]byte, 100), 0, 100); n != 10 || src.Size != 10 || (src.Err() != nil) != fails {
			t.Errorf("%v: read %d of %d, and %v", err, n, src.Size, src.Err())
		}
	}
}

func TestAWindowOverASlowStream(t *testing.T) {
	t.Parallel()
	data := bytes.Repeat([]byte("0123456789"), 1000)
	src := Stream(t.Context(), iotest.OneByteReader(bytes.NewReader(data)), 3)
	defer src.Close()
	var w Window
	w.Reset(src)
	for pos := int64(3); pos < int64(len(data)); pos += 997 {
		src.Release(pos)
		if got := w.At(pos, 50); len(got) < min(50, len(data)-int(pos)) || !bytes.HasPrefix(data[pos:], got) {
			t.Fatalf("at %d: got %q", pos, got)
		}
	}
}
