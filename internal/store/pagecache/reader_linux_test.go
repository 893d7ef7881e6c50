package pagecache

import (
	"bytes"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"sync"
	"testing"

	"kseg/internal/dev/cachetest"
)

const mib = 1 << 20

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// coldFile writes random bytes, and leaves just the given ranges in the cache.
func coldFile(t *testing.T, size int, cached ...pageRange) (path string, data []byte) {
	t.Helper()
	path, data = filepath.Join(t.TempDir(), "file"), make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{}).Read(data)
	must(t, os.WriteFile(path, data, 0o600))
	must(t, cachetest.Drop(path))
	if cachedBytes(t, path) > 0 {
		t.Skip("the temporary directory is in memory")
	}
	for _, r := range cached {
		must(t, cachetest.Load(path, r.start, r.length))
	}
	return path, data
}

func cachedPages(t *testing.T, path string) []byte {
	t.Helper()
	pages, err := cachetest.Cached(path)
	must(t, err)
	return pages
}

func cachedBytes(t *testing.T, path string) int64 {
	t.Helper()
	return int64(bytes.Count(cachedPages(t, path), []byte{1})) * pageSize
}

func open(t *testing.T, path string, size int, deferred *Deferred) *Reader {
	t.Helper()
	file, err := os.Open(path)
	must(t, err)
	return NewReader(file, int64(size), deferred)
}

func expect(t *testing.T, r *Reader, data []byte, from, to int) {
	t.Helper()
	buffer := make([]byte, 200_000)
	for ; from < to; from += len(buffer) {
		part := buffer[:min(len(buffer), to-from)]
		if n, err := r.ReadAt(part, int64(from)); err != nil || !bytes.Equal(part[:n], data[from:from+len(part)]) {
			t.Errorf("at %d: %d bytes, and %v", from, n, err)
			return
		}
	}
}

func TestReadingLeavesEachPageAsItWas(t *testing.T) {
	const size = 12*mib + 1234
	for name, pattern := range map[string]func(read func(from, to int)){
		"whole":   func(read func(from, to int)) { read(0, size) },
		"a part":  func(read func(from, to int)) { read(mib, 5*mib) },
		"look-up": func(read func(from, to int)) { read(7*mib, 7*mib+100) },
		"backwards": func(read func(from, to int)) {
			for end := size; end > 0; end -= mib {
				read(max(0, end-mib), end)
			}
		},
		"three cores": func(read func(from, to int)) {
			var cores sync.WaitGroup
			for core := range 3 {
				cores.Go(func() {
					for from := core * mib; from < size; from += 3 * mib {
						read(from, min(size, from+mib+100))
					}
				})
			}
			cores.Wait()
		},
	} {
		t.Run(name, func(t *testing.T) {
			path, data := coldFile(t, size, pageRange{0, 1}, pageRange{3*mib + 70_000, 100_000}, pageRange{size - 3*mib, 3 * mib})
			before, deferred := cachedPages(t, path), new(Deferred)
			r := open(t, path, size, deferred)
			pattern(func(from, to int) { expect(t, r, data, from, to) })
			must(t, r.Close())
			if deferred.Drop(); !bytes.Equal(cachedPages(t, path), before) {
				t.Errorf("%d bytes are cached, and %d pages were", cachedBytes(t, path), bytes.Count(before, []byte{1}))
			}
		})
	}
}

func TestPagesAreDroppedWhileALargeFileIsRead(t *testing.T) {
	usual := maxBlocks
	defer func() { maxBlocks = usual }()
	maxBlocks = maxReadAhead/blockSize + 4
	const size = 64 * mib
	path, data := coldFile(t, size)
	r := open(t, path, size, nil)
	// The second round meets blocks that the first has dropped.
	for range 2 {
		for from := 0; from < size; from += 8 * mib {
			expect(t, r, data, from, from+8*mib)
			if cached := cachedBytes(t, path); cached > int64(maxBlocks)*blockSize {
				t.Fatalf("%d bytes are cached at %d", cached, from)
			}
		}
	}
	if must(t, r.Close()); cachedBytes(t, path) > 0 {
		t.Errorf("%d bytes are left", cachedBytes(t, path))
	}
}

func TestASmallReadStaysCachedUntilTheEnd(t *testing.T) {
	path, data := coldFile(t, mib)
	deferred := new(Deferred)
	r := open(t, path, mib, deferred)
	expect(t, r, data, 0, 100)
	if must(t, r.Close()); cachedBytes(t, path) != pageSize {
		t.Errorf("%d bytes are cached, want one page", cachedBytes(t, path))
	}
	if deferred.Drop(); cachedBytes(t, path) > 0 {
		t.Error("it is still cached")
	}
}

func TestAFileMayShrinkWhileItIsRead(t *testing.T) {
	for _, hidden := range []bool{false, true} {
		path, data := coldFile(t, 8*mib)
		r := open(t, path, 8*mib, nil)
		r.cacheStateHidden = hidden
		expect(t, r, data, 0, mib)
		must(t, os.Truncate(path, mib+10))
		for position, want := range map[int64]int{mib: 10, 7 * mib: 0} {
			if n, err := r.ReadAt(make([]byte, 100), position); n != want || err != io.EOF { //nolint:errorlint // A wrapped one is not the file's end.
				t.Errorf("at %d: %d bytes, and %v", position, n, err)
			}
		}
		must(t, r.Close())
	}
}
