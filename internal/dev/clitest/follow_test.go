package clitest

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"kseg/cmd"
	"kseg/format"
	"kseg/internal/dev/logtest"
)

// sharedText is an output that can be read while it is written.
type sharedText struct {
	mutex sync.Mutex
	text  strings.Builder
}

func (s *sharedText) Write(b []byte) (int, error) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	return s.text.Write(b)
}

func (s *sharedText) String() string {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	return s.text.String()
}

// follower is a dump --follow that prints each value and a space.
type follower struct {
	t              *testing.T
	dir            string
	stdout, stderr sharedText
	want           string
}

func follow(t *testing.T, dir string, flags ...string) *follower {
	t.Helper()
	f, done := &follower{t: t, dir: dir}, make(chan int)
	ctx, cancel := context.WithCancel(context.Background())
	go func() {
		done <- cmd.Run(ctx, append([]string{"kseg", "dump", dir, "-F", "-f", "%s "}, flags...), cmd.Streams{Out: &f.stdout, Err: &f.stderr})
	}()
	t.Cleanup(func() {
		cancel()
		<-done
	})
	return f
}

// expect waits for these values, and no others, to be printed next.
func (f *follower) expect(values string) {
	f.t.Helper()
	f.want += values + " "
	for deadline := time.Now().Add(time.Minute); len(f.stdout.String()) < len(f.want) && time.Now().Before(deadline); {
		time.Sleep(10 * time.Millisecond)
	}
	if got := f.stdout.String(); got != f.want {
		f.t.Fatalf("got %q, want %q\n%s", got, f.want, f.stderr.String())
	}
}

func (f *follower) writeAt(base int64, position int, data []byte) {
	f.t.Helper()
	file, err := os.OpenFile(logtest.Path(f.dir, base, ".log"), os.O_WRONLY|os.O_CREATE, 0o644)
	check(f.t, err)
	_, err = file.WriteAt(data, int64(position))
	check(f.t, err)
	check(f.t, file.Close())
}

// letters encodes a batch for each letter, from an offset on.
func letters(offset int64, values string) (log []byte) {
	for i, value := range values {
		log = append(log, batchAt(offset+int64(i), "k", string(value)).Bytes()...)
	}
	return log
}

// aLook is long enough for a follower to look at the files, unless the machine is busy.
const aLook = 400 * time.Millisecond

func TestFollowingLosesAndRepeatsNothing(t *testing.T) {
	t.Parallel()
	dir, size := filepath.Join(t.TempDir(), "t-0"), len(letters(0, "a"))
	write(t, logtest.Path(dir, 0, ".log"), letters(0, "ab"))
	f := follow(t, dir)
	f.expect("a b")

	// A batch is half written, at the file's end and then into preallocated zeros.
	f.writeAt(0, 2*size, letters(2, "cd")[:size+30])
	f.expect("c")
	f.writeAt(0, 3*size, letters(3, "d"))
	f.writeAt(4, 0, make([]byte, 4096))
	f.writeAt(4, 0, letters(4, "ef")[:2*size-4])
	f.expect("d e")
	time.Sleep(aLook)
	f.writeAt(4, size, letters(5, "f"))
	f.expect("f")

	// The cleaner joins two segments, of which the second has a record that was not read.
	cleaned := write(t, logtest.Path(dir, 0, ".log.cleaned"), append(letters(1, "b"), letters(5, "fg")...))
	f.writeAt(7, 0, nil)
	check(t, os.Rename(cleaned, logtest.Path(dir, 0, ".log.swap")))
	check(t, os.Rename(logtest.Path(dir, 4, ".log"), logtest.Path(dir, 4, ".log.deleted")))
	check(t, os.Rename(logtest.Path(dir, 0, ".log.swap"), logtest.Path(dir, 0, ".log")))
	f.writeAt(7, 0, letters(7, "hij"))
	f.expect("g h i j")
	remove(t, logtest.Path(dir, 0, ".log"))
	f.writeAt(7, 3*size, letters(10, "k"))
	f.expect("k")
	same(t, "standard error", f.stderr.String(), "")

	// The log is truncated, and grows past its old end, between two looks.
	check(t, os.Rename(write(t, filepath.Join(t.TempDir(), "new"), letters(7, "hWXYZ")), logtest.Path(dir, 7, ".log")))
	f.expect("W X Y Z")
	contains(t, f.stderr.String(), "truncated to offset 8")
	check(t, os.Truncate(logtest.Path(dir, 7, ".log"), int64(3*size)))
	time.Sleep(aLook)
	f.writeAt(7, 3*size, letters(10, "l"))
	f.expect("l")

	// Damage is reported once a batch follows it.
	broken := letters(11, "mn")
	broken[size-2] = '!'
	f.writeAt(7, 4*size, broken)
	f.expect("! n")
	same(t, "reports", strings.Count(f.stderr.String(), "error:"), 1)

	// Retention overtakes the reader.
	check(t, os.Rename(logtest.Path(dir, 7, ".log"), logtest.Path(dir, 7, ".log.deleted")))
	f.writeAt(20, 0, letters(20, "o"))
	f.expect("o")
	contains(t, f.stderr.String(), "offsets 13 to 19 were deleted before they could be read")
}

func TestFollowingCommittedRecordsWaitsForTheMarker(t *testing.T) {
	t.Parallel()
	dir, producer := filepath.Join(t.TempDir(), "t-0"), logtest.Producer{ID: 1}
	inTransaction := func(offset int64, value string) []byte {
		b := batchAt(offset, "k", value)
		b.Producer, b.Transactional = &producer, true
		return b.Bytes()
	}
	log := append(append(letters(0, "ab"), inTransaction(2, "X")...), letters(3, "c")...)
	write(t, logtest.Path(dir, 0, ".log"), log)
	all, tail := follow(t, dir, "--committed"), follow(t, dir, "--committed", "--tail", "1")
	all.expect("a b")
	tail.expect("b")
	log = append(append(log, logtest.Marker(4, 0, producer, format.Abort).Bytes()...), inTransaction(5, "d")...)
	all.writeAt(0, 0, log)
	all.expect("c")
	tail.expect("c")
	all.writeAt(0, len(log), logtest.Marker(6, 0, producer, format.Commit).Bytes())
	all.expect("d")
	tail.expect("d")
}

func TestFollowingEndsAtItsLimitAndNeedsADisk(t *testing.T) {
	t.Parallel()
	dir := filepath.Join(t.TempDir(), "t-0")
	write(t, logtest.Path(dir, 0, ".log"), append(letters(0, "abc"), letters(3, "d")[:40]...))
	for flags, want := range map[string]string{"-n 2": "ab", "--from-offset 1 --to-offset 2": "bc", "--tail 1 --to-offset 2": "c"} {
		r := kseg(append([]string{"dump", dir, "-F", "-f", "%s"}, strings.Fields(flags)...)...)
		same(t, flags, r.stdout+r.stderr, want)
	}
	contains(t, kseg("dump", "-F", filepath.Join(root, "testdata", "tiered", "bucket")).stderr, "does not grow")
}
