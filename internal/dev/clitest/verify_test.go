package clitest

import (
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"kseg/format"
	"kseg/internal/dev/logtest"
)

func TestHealthyFilesRaiseNoAlarm(t *testing.T) {
	t.Parallel()
	paths := slices.Concat([]string{corpus}, glob(t, corpus, "*[^lz]"), livePartitions(t), glob(t, corpus, "*", "*-delete"),
		glob(t, corpus, "*", "*", "0*"), glob(t, corpus, "*", "*.checkpoint"))
	for _, path := range paths {
		for _, depth := range []string{"--quick=false", "--quick"} {
			if r := kseg("verify", "--strict", "--now", now, depth, path); r.exit != 0 {
				t.Errorf("%v", r)
			}
		}
	}
	for _, dir := range livePartitions(t) {
		alone := copyTree(t, dir, filepath.Join(t.TempDir(), "renamed"))
		if r := kseg("verify", "--strict", "--now", now, alone); r.exit != 0 {
			t.Errorf("%s, without its log directory: %v", dir, r)
		}
	}
}

// TestFlippedBitsAreFound gives the rates in docs/verify.md; -v prints them.
func TestFlippedBitsAreFound(t *testing.T) {
	t.Parallel()
	if testing.Short() {
		t.Skip("it verifies 4,800 times")
	}
	for _, name := range []string{rolled, payments, "kafka-4.3/customers-0", "kafka-0.10.2/orders-mixed-0"} {
		dir := copyWithContext(t, name)
		for pattern, least := range map[string]float64{"*.log": 99.5, "*index": 95} {
			const flips = 600
			var bytesOf []string
			for _, path := range glob(t, dir, pattern) {
				bytesOf = append(bytesOf, slices.Repeat([]string{path}, len(read(t, path)))...)
			}
			r, found := rand.New(rand.NewPCG(7, 7)), 0
			for range flips {
				at, bit := r.IntN(len(bytesOf)), byte(1)<<r.IntN(8)
				flip := func(b []byte) []byte { b[at-slices.Index(bytesOf, bytesOf[at])] ^= bit; return b }
				edit(t, bytesOf[at], flip)
				exit := kseg("verify", "--strict", "--now", now, dir, "-o", "json").exit
				if found += exit; exit > 1 {
					t.Fatalf("%s: a flipped bit gives exit code %d", bytesOf[at], exit)
				}
				edit(t, bytesOf[at], flip)
			}
			rate := 100 * float64(found) / flips
			if t.Logf("%s %s: %.1f%%", name, pattern, rate); rate < least {
				t.Errorf("%s %s: %.1f%% of flips are found, want %v%%", name, pattern, rate, least)
			}
		}
	}
}

func TestTheTableCapsRepeatsAndDrawsAMap(t *testing.T) {
	t.Parallel()
	s := scene{t, copyOf(t, small)}
	for _, batch := range jsonOf(t, 0, "batch", "dump", s.dir)[:12] {
		s.flip(0, ".log", int(batch.int("position"))+70)
	}
	table := kseg("verify", s.dir).stdout
	same(t, "findings shown", strings.Count(table, "error bad-crc"), 5)
	contains(t, table, "and 7 more bad-crc", "█···", "] 4,993 bytes", "DAMAGED: 12 errors")
	same(t, "findings in JSON", len(jsonOf(t, 1, "finding", "verify", s.dir)), 12)
}

func TestABombGetsAFindingWithinTheLimit(t *testing.T) {
	const limit = 8 << 20
	var batches []logtest.Batch
	for codec := format.Gzip; codec <= format.Zstd; codec++ {
		payload := logtest.Compress(codec, 2, make([]byte, 8*limit))
		for range 4 {
			bomb := logtest.Simple(2, int64(len(batches)), "v")
			bomb.Codec, bomb.Payload = codec, payload
			batches = append(batches, bomb)
		}
	}
	dir := t.TempDir()
	check(t, logtest.WriteBatches(dir, 0, append(batches, logtest.Simple(2, 16, "after"))...))
	for _, command := range [][]string{{"verify"}, {"dump", "-r"}} {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		rows := jsonOf(t, 1, "finding record", append(command, dir, "--jobs", "8", "--max-batch-bytes", fmt.Sprint(limit))...)
		runtime.ReadMemStats(&after)
		same(t, "findings", column(rows[:16], "code"), slices.Repeat([]string{"over-limit"}, 16))
		contains(t, rows[0].text("message"), "--max-batch-bytes")
		// Unpacking them all would take 128 times the limit. Each zstd window takes one.
		if allocated := after.TotalAlloc - before.TotalAlloc; allocated > 24*limit {
			t.Errorf("%v allocated %d MiB in all", command, allocated>>20)
		}
	}
	same(t, "the record after them", column(jsonOf(t, 1, "record", "dump", "-r", dir, "--max-batch-bytes", "8MiB"), "value"), []string{"after"})
}

func TestALogOverTwoGiBIsRead(t *testing.T) {
	t.Parallel()
	if testing.Short() {
		t.Skip("it reads 2 GiB of a sparse file several times")
	}
	// Zeros inside the values leave holes in the file, so it takes no room on disk.
	const size, count = 100 << 20, 21
	dir := t.TempDir()
	file, err := os.Create(logtest.Path(dir, 0, ".log"))
	check(t, err)
	batch := logtest.Simple(2, 0, string(make([]byte, size))).Bytes()
	for offset := range int64(count) {
		batch[7] = byte(offset)
		_, err := file.WriteAt(batch[:100], offset*int64(len(batch)))
		check(t, err)
	}
	end := count * int64(len(batch))
	_, err = file.WriteAt(logtest.Simple(2, count, "the last").Bytes(), end)
	check(t, err)
	check(t, file.Close())

	same(t, "findings", column(jsonOf(t, 1, "finding", "verify", dir), "code position"), []string{fmt.Sprint("segment-too-large ", math.MaxInt32)})
	records := jsonOf(t, 0, "record", "dump", "-r", dir, "--value-format", "none", "--from-offset", "20")
	same(t, "records", column(records, "offset position valueSize"), []string{fmt.Sprint(20, end-int64(len(batch)), size), fmt.Sprint(21, end, 8)})
}
