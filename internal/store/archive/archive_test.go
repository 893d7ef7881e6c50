package archive

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"compress/bzip2"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/fstest"
	"time"

	"github.com/google/go-cmp/cmp"

	"kseg/internal/dev/packtest"
	"kseg/internal/store"
)

// memory is a store of one file, named "a".
type memory []byte

func (memory) List(context.Context, string) ([]store.Entry, error) { return nil, fs.ErrNotExist }

func (m memory) Stat(_ context.Context, path string) (fs.FileInfo, error) {
	return fstest.MapFS{"a": {Data: m}}.Stat(path)
}

func (m memory) Open(ctx context.Context, _ string) (store.File, error) {
	return &file{ctx, bytes.NewReader(m), store.NewInfo("a", int64(len(m)), 0, time.Time{})}, nil
}

// opened is an archive as a command would see it.
type opened struct {
	*store.Tree
	incomplete, err error
}

// enter mounts data as "a", or as "-" from standard input.
func enter(t *testing.T, path string, data []byte, limit int64) *opened {
	t.Helper()
	o := &opened{}
	o.Tree = store.NewTree(memory(data), Mounter(Options{Limit: limit, Report: func(_ string, incomplete error) { o.incomplete = incomplete }}))
	o.SetStdin(t.Context(), bytes.NewReader(data))
	o.err = o.MountPath(t.Context(), path)
	t.Cleanup(func() { _ = o.Close() })
	return o
}

// read returns as much of a file as can be had, up to 4 MiB.
func (o *opened) read(path string) ([]byte, error) {
	f, err := o.Open(context.Background(), path)
	if err != nil {
		return nil, err
	}
	return io.ReadAll(io.NewSectionReader(f, 0, 4<<20))
}

// files maps each file below dir to its bytes, and then any error after a "!".
func (o *opened) files(dir string) map[string]string {
	files := map[string]string{}
	entries, _ := o.List(context.Background(), dir)
	for _, entry := range entries {
		if entry.Dir {
			for name, data := range o.files(dir + "/" + entry.Name) {
				files[entry.Name+"/"+name] = data
			}
		} else if data, err := o.read(dir + "/" + entry.Name); err != nil {
			files[entry.Name] = string(data) + "!" + err.Error()
		} else {
			files[entry.Name] = string(data)
		}
	}
	return files
}

func holds(t *testing.T, what, path string, data []byte, want map[string]string) {
	t.Helper()
	o := enter(t, path, data, 0)
	if got := o.files(path); !maps.Equal(got, want) || o.err != nil || o.incomplete != nil {
		t.Errorf("%s at %s: %v, %v\n%.1000s", what, path, o.err, o.incomplete, cmp.Diff(want, got))
	}
}

func fixture(tb testing.TB, name string) []byte {
	tb.Helper()
	data, err := os.ReadFile(filepath.Join("testdata", name))
	if err != nil {
		tb.Fatal(err)
	}
	return data
}

func bunzip(data []byte) []byte {
	plain, _ := io.ReadAll(bzip2.NewReader(bytes.NewReader(data)))
	return plain
}

// The fixtures are one directory, archived by GNU tar 1.34 with -S and by Info-ZIP 3.0.
func TestWhatTheRealToolsWrite(t *testing.T) {
	t.Parallel()
	sparse := make([]byte, 1<<20)
	for i := range 30 {
		copy(sparse[i*16384+8192:], fmt.Sprint("run ", i))
	}
	plain := strings.Repeat("plain\n", 100)
	want := map[string]string{
		"d/" + strings.Repeat("sparse-", 20): string(sparse), "d/holes": string(make([]byte, 100_000)), "d/plain": plain, "d/second": plain,
	}
	for _, name := range []string{"gnu.tar.bz2", "pax-0.0.tar.bz2", "pax-0.1.tar.bz2", "pax-1.0.tar.bz2", "info-zip.zip", "bzip2.zip", "zip64.zip"} {
		data := fixture(t, name)
		holds(t, name, "a", data, want)
		holds(t, name, "-", data, want)
		if strings.HasSuffix(name, ".bz2") {
			holds(t, name+", in place", "a", bunzip(data), want)
		} else if o := enter(t, "a", data[:len(data)-30], 0); !maps.Equal(o.files("a"), want) || o.incomplete == nil {
			t.Errorf("%s without its directory: %v, %v", name, o.err, o.incomplete)
		}
	}
}

func text(name, data string) packtest.Member { return packtest.Member{Name: name, Data: []byte(data)} }

func TestNamesAndLinks(t *testing.T) {
	t.Parallel()
	data := packtest.Tar(
		packtest.Member{Name: "p-0/early", Type: tar.TypeLink, Target: "./p-0/log"},
		text("./p-0/log", "old"), text("/etc/rooted", "1"), text("../../above", "2"), text("p-0/._log", "mac"), text("__MACOSX/p-0/log", "mac"),
		packtest.Member{Name: "p-0/before", Type: tar.TypeLink, Target: "p-0/log"}, text("p-0//log", "new"),
		packtest.Member{Name: "p-0/", Type: tar.TypeDir}, text("p-0", "a file does not replace a directory"),
		packtest.Member{Name: "p-0/lost", Type: tar.TypeLink, Target: "/etc/passwd"},
		packtest.Member{Name: "p-0/soft", Type: tar.TypeSymlink, Target: "log"},
		packtest.Member{Name: "p-1", Type: tar.TypeSymlink, Target: "p-0"}, packtest.Member{Name: "fifo", Type: tar.TypeFifo},
	)
	holds(t, "two tars in a row", "a", slices.Concat(data, packtest.Tar(text("more", "3"))), map[string]string{
		"p-0/log": "new", "p-0/early": "new", "p-0/before": "old", "etc/rooted": "1", "above": "2", "more": "3", "fifo": "",
		"p-0/lost": "!" + errNoLinkTarget.Error(), "p-0/soft": "!" + errSymlink.Error(),
	})
	o := enter(t, "a", data, 0)
	if _, err := o.List(t.Context(), "a/p-1"); !errors.Is(err, errSymlink) {
		t.Errorf("a partition that is a link: %v", err)
	}
	if info, err := o.Stat(t.Context(), "a/fifo"); err != nil || info.Mode().Type() != fs.ModeIrregular {
		t.Errorf("a pipe must not look like one that can be opened: %v, %v", info, err)
	}
	if _, err := o.Stat(t.Context(), "a/p-0/log/x"); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("below a file: %v", err)
	}
	holds(t, "backslashes", "a", packtest.Zip(zip.Store, text(`p-0\log`, "1")), map[string]string{"p-0/log": "1"})
	inner := packtest.Member{Name: "disk.tgz", Data: packtest.Compress("gzip", packtest.Tar(text("var/p-0/log", "1")))}
	holds(t, "one inside another", "a/disk.tgz/var", packtest.Zip(zip.Deflate, inner), map[string]string{"p-0/log": "1"})
}

func noise(seed uint64, size int) []byte {
	random, data := rand.New(rand.NewPCG(seed, 0)), make([]byte, size)
	for i := range data {
		data[i] = "abcdefgh"[random.IntN(8)]
	}
	return data
}

func TestACutGivesWhatIsThereAndSaysSo(t *testing.T) {
	t.Parallel()
	members := []packtest.Member{{Name: "one", Data: noise(1, 700)}, {Name: "two", Data: noise(2, 1024)}, {Name: "three", Data: noise(3, 300)}}
	whole := packtest.Tar(members...)
	for name, data := range map[string][]byte{
		"tar": whole[:len(whole)-blockSize], "tgz": packtest.Compress("gzip", whole),
		"stored zip": packtest.Zip(zip.Store, members...), "zip": packtest.Zip(zip.Deflate, members...),
	} {
		most := 0
		for size := 300; size < len(data); size += 13 {
			o, total := enter(t, "a", data[:size], 0), 0
			if incomplete, is := errors.AsType[*incompleteError](o.incomplete); o.Mounted("a") && (!is || incomplete.Damage != "" || !o.Incomplete("a/one")) || o.err != nil {
				t.Fatalf("%s cut to %d bytes: %v, %v", name, size, o.incomplete, o.err)
			}
			for _, m := range members {
				got, err := o.read("a/" + m.Name)
				if !o.Mounted("a") || errors.Is(err, fs.ErrNotExist) {
					continue
				}
				if total += len(got); !bytes.HasPrefix(m.Data, got) || len(got) < len(m.Data) && !errors.Is(err, errCutMember) {
					t.Fatalf("%s cut to %d bytes: %s has %d bytes, and %v", name, size, m.Name, len(got), err)
				}
			}
			if total < most {
				t.Errorf("%s cut to %d bytes gives %d, and a shorter one gave %d", name, size, total, most)
			}
			most = total
		}
		if most != 700+1024+300 {
			t.Errorf("%s cut near its end gives %d bytes", name, most)
		}
	}
}

func TestDamageToTheArchiveIsNamedAsSuch(t *testing.T) {
	t.Parallel()
	members := []packtest.Member{{Name: "one", Data: noise(1, 1000)}, {Name: "two", Data: noise(2, 1000)}}
	flipped, zeroed, wrongSum := packtest.Tar(members...), packtest.Tar(members...), packtest.Compress("gzip", packtest.Tar(members...))
	flipped[3*blockSize+1]++
	clear(zeroed[3*blockSize:][:blockSize])
	wrongSum[len(wrongSum)-6]++
	for name, data := range map[string][]byte{"a flipped header": flipped, "a zeroed header": zeroed, "a wrong checksum": wrongSum} {
		o := enter(t, "a", data, 0)
		if incomplete, is := errors.AsType[*incompleteError](o.incomplete); !is || incomplete.Damage == "" || o.files("a")["one"] != string(members[0].Data) {
			t.Errorf("%s: %v, %v", name, o.incomplete, o.err)
		}
	}
	zipped := packtest.Zip(zip.Deflate, members...)
	zipped[bytes.Index(zipped, []byte(directoryMagic))+16]++
	if _, err := enter(t, "a", zipped, 0).read("a/one"); !errors.Is(err, errDamagedMember) {
		t.Errorf("a wrong CRC in a zip: %v", err)
	}
}

func TestADeflatedMemberIsReadAtAnyPosition(t *testing.T) {
	t.Parallel()
	want := bytes.Repeat(noise(1, 20_011), 250)
	for i := 0; i < len(want); i += 997 {
		want[i] = byte(i >> 10)
	}
	f, err := enter(t, "a", packtest.Zip(zip.Deflate, packtest.Member{Name: "log", Data: want}), 0).Open(t.Context(), "a/log")
	if err != nil {
		t.Fatal(err)
	}
	u, random := f.(*file).data.(*compressedMember), rand.New(rand.NewPCG(1, 2))
	for i := range 40 {
		for start := int64(0); start < u.size; start += pageSize {
			u.pages.Remove(start)
		}
		got, position := make([]byte, random.IntN(3*pageSize)), random.IntN(len(want))
		if i == 20 {
			position = len(want) - 1
		}
		n, err := f.ReadAt(got, int64(position))
		if !bytes.Equal(got[:n], want[position:min(len(want), position+len(got))]) || err != nil && !errors.Is(err, io.EOF) {
			t.Fatalf("%d bytes at %d: got %d, and %v", len(got), position, n, err)
		}
	}
	if len(u.checkpoints) == 0 {
		t.Error("every jump back started from the beginning")
	}
}

// zeros is a gzipped tar of members that are all zeros, made without compressing them all.
func zeros(size int64, names ...string) (data []byte) {
	megabyte := packtest.Compress("gzip", make([]byte, 1<<20))
	for _, name := range names {
		var header bytes.Buffer
		_ = tar.NewWriter(&header).WriteHeader(&tar.Header{Name: name, Size: size, Format: tar.FormatGNU})
		data = slices.Concat(data, packtest.Compress("gzip", header.Bytes()), bytes.Repeat(megabyte, int(min(size>>20, 10))))
	}
	return append(data, packtest.Compress("gzip", make([]byte, 2*blockSize))...)
}

func TestLimits(t *testing.T) {
	t.Parallel()
	var overlapping bytes.Buffer
	w := zip.NewWriter(&overlapping)
	for _, name := range []string{"1.log", "2.log"} {
		_, _ = w.CreateRaw(&zip.FileHeader{Name: name, Method: zip.Deflate, UncompressedSize64: 1 << 30})
	}
	_ = w.Close()
	for name, c := range map[string]struct {
		path  string
		data  []byte
		limit int64
		want  string
	}{
		"a tar bomb, from its header alone": {"a", zeros(1<<40, "0.log"), 0, "looks like a decompression bomb"},
		"an index is no excuse":             {"a", zeros(1<<40, "0.index"), 0, "looks like a decompression bomb"},
		"a zip bomb":                        {"a", overlapping.Bytes(), 0, "looks like a decompression bomb"},
		"over the user's limit":             {"a", zeros(4<<20, "0.log"), 3 << 20, "3 MiB that --max-unpacked allows"},
		"the same from a pipe":              {"-", zeros(4<<20, "0.log"), 3 << 20, "3 MiB that --max-unpacked allows"},
		"padded indexes do not count":       {"a", zeros(10<<20, "0.index", "0.timeindex"), 1 << 20, "<nil>"},
		"unless they hold something":        {"-", packtest.Tar(packtest.Member{Name: "0.index", Data: noise(1, 2<<20)}), 1 << 20, "--max-unpacked"},
		"directories without end":           {"a", packtest.Tar(text(strings.Repeat("a/", 5000)+"log", "")), 0, "64 directories deep"},
		"more than any disk has":            {"a", zeros(1<<58, "0.log"), 1 << 60, "set TMPDIR"},
	} {
		if o := enter(t, c.path, c.data, c.limit); !strings.Contains(fmt.Sprint(o.err), c.want) || o.incomplete != nil {
			t.Errorf("%s: %v, %v", name, o.err, o.incomplete)
		}
	}
	full := newArchive(time.Time{})
	full.memberCount = maxMembers - 2
	if err := full.add("two/more/directories", &member{}); !errors.Is(err, errTooManyMembers) {
		t.Errorf("too many members: %v", err)
	}
}

func TestTheTempFileLeavesZerosOutAndRoomOnTheDisk(t *testing.T) {
	t.Parallel()
	s, err := newTempFile(&sizeLimiter{limit: 1 << 30})
	if err != nil {
		t.Fatal(err)
	}
	defer s.Close()
	s.freeSpace = func(*os.File) int64 { return spareSpace + 2*tempBlockSize - s.size }
	data := slices.Concat(noise(1, tempBlockSize), make([]byte, 5*tempBlockSize), noise(2, 2*tempBlockSize))
	kept, err := s.store(bytes.NewReader(data), &memberData{}, 0, int64(len(data)), func(int64) error { return nil })
	if kept != 7*tempBlockSize || s.size != 2*tempBlockSize || !strings.Contains(fmt.Sprint(err), "needs at least 256 KiB more") {
		t.Errorf("kept %d bytes in %d, and then: %v", kept, s.size, err)
	}
}

func TestWhatIsNoArchiveIsLeftAsItWas(t *testing.T) {
	t.Parallel()
	log := slices.Concat(make([]byte, 257), []byte("ustar\x00"), noise(1, 100_000))
	for _, data := range [][]byte{nil, log, noise(1, 1000), packtest.Compress("gzip", log), packtest.Compress("xz", log)[:2000]} {
		o := enter(t, "-", data, 0)
		pipe, _ := o.OpenPipe(t.Context(), "-")
		if left, err := io.ReadAll(pipe); !bytes.Equal(left, data) || err != nil || o.err != nil || enter(t, "a", data, 0).Mounted("a") {
			t.Errorf("%d of %d bytes are left: %v, %v", len(left), len(data), err, o.err)
		}
	}
}

func FuzzArchive(f *testing.F) {
	f.Add(packtest.Tar(text("p-0/log", "data"), packtest.Member{Name: "link", Type: tar.TypeLink, Target: "p-0/log"}))
	f.Add(packtest.Zip(zip.Deflate, text("p-0/log", "data"))[:70])
	f.Add(fixture(f, "zip64.zip"))
	f.Add(bunzip(fixture(f, "gnu.tar.bz2"))[:5000])
	f.Add(bunzip(fixture(f, "pax-1.0.tar.bz2"))[:8000])
	f.Fuzz(func(t *testing.T, data []byte) {
		inPlace, piped := enter(t, "a", data, 8<<20), enter(t, "-", data, 8<<20)
		if inPlace.err == nil && piped.err == nil && !maps.Equal(inPlace.files("a"), piped.files("-")) {
			t.Errorf("a file and a pipe differ:\n%.1000s", cmp.Diff(inPlace.files("a"), piped.files("-")))
		}
	})
}
