package clitest

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"kseg/format"
	"kseg/index"
	"kseg/internal/dev/logtest"
)

var (
	resyncLogs  = flag.Uint64("logs", 60, "how many seeded logs to damage and salvage")
	resyncFirst = flag.Uint64("first-log", 0, "the seed of the first of them")
)

// resyncOutcome is how salvage's result differs from the batches that the hits spared.
type resyncOutcome struct {
	// wrong lists what was lost or gained though the bytes could tell.
	wrong []string
	// unseen counts the batches gained that no reader could tell from the log's own.
	unseen int
	// said counts those lost or gained where kseg says that there are two readings.
	said int
}

func resyncSalvage(t tester, scene *logtest.Scene, scratch string) (outcome resyncOutcome) {
	t.Helper()
	input, to := filepath.Join(scratch, "orders-0"), filepath.Join(scratch, "new")
	check(t, os.RemoveAll(scratch))
	check(t, scene.Write(input))
	result := kseg("salvage", input, "--to", to, "-o", "json")
	var got []byte
	logs, _ := filepath.Glob(filepath.Join(to, "*.log"))
	for _, path := range logs {
		if path != logtest.Path(to, scene.End, ".log") {
			got = append(got, read(t, path)...)
		}
	}
	judge := func(from, until int64, visible bool, what string, args ...any) {
		switch {
		case saysTwoReadings(result.rows(t, "finding"), logtest.Path(input, scene.Base, ".log"), from, until):
			outcome.said++
		case !visible:
			outcome.unseen++
		default:
			outcome.wrong = append(outcome.wrong, fmt.Sprintf(what, args...))
		}
	}
	kept := make([]bool, len(scene.Batches))
	for len(got) > 0 {
		batch := got[:format.ParseFrame(got).Size]
		got = got[len(batch):]
		at := int64(bytes.Index(scene.Damaged, batch))
		until := at + int64(len(batch))
		i, isBatch := slices.BinarySearch(scene.Starts, at)
		switch {
		case at < 0 && batch[16] == 2 && batch[22]&format.AttrControl != 0:
			// Salvage's own, which keeps the log's end where it was.
		case at < 0 && batch[16] == 2 && binary.BigEndian.Uint32(batch[57:]) == 0:
		case at < 0 && slices.Contains(scene.Starts, int64(bytes.Index(scene.Bytes, batch))):
			// It has its true leader epoch again.
		case !isBatch:
			judge(scene.Starts[max(i, 1)-1], until, true, "gained offset %d from byte %d, inside a batch", format.ParseFrame(batch).Offset, at)
		case scene.Intact(i):
			kept[i] = true
		case !bytes.Equal(batch[:8], scene.Bytes[at:at+8]):
			judge(at, until, falseOffsetShows(scene, i), "gained batch %d, whose offset is false", i)
		case scene.Padded && strings.Contains(result.stdout, fmt.Sprintf("from offset %d on have leader epoch", format.ParseFrame(batch).Offset)):
			// A running broker's checkpoint may have been copied before the epoch began, so a warning is all there can be.
			outcome.said++
		default:
			judge(at, until, true, "gained batch %d, whose leader epoch is false", i)
		}
	}
	for i := range kept {
		if scene.Intact(i) && !kept[i] {
			judge(scene.Starts[i], scene.Starts[i+1], true, "lost batch %d at byte %d (exit %d %s)", i, scene.Starts[i], result.exit, result.stderr[:min(len(result.stderr), 200)])
		}
	}
	return outcome
}

// saysTwoReadings reports whether a finding that has those words names these bytes of a log, or touches them.
func saysTwoReadings(findings []row, log string, from, until int64) bool {
	return slices.ContainsFunc(findings, func(f row) bool {
		message := f.text("message")
		return f.text("file") == log && strings.Contains(message, "read in two ways") &&
			(strings.Contains(message, fmt.Sprintf("at byte %d,", from)) || f.int("position") <= until && from <= f.int("position")+f.int("length"))
	})
}

// falseOffsetShows reports whether anything on the disk contradicts the offset that batch i now
// has. In a compacted log, one that has moved within its gap can leave files that a broker might
// have written.
func falseOffsetShows(scene *logtest.Scene, i int) bool {
	if !scene.Compacted {
		return true
	}
	moved := int64(binary.BigEndian.Uint64(scene.Damaged[scene.Starts[i]:]) - binary.BigEndian.Uint64(scene.Bytes[scene.Starts[i]:]))
	_, last := scene.Batches[i].Offsets()
	indexed := func(entries []byte, size, at int) bool {
		return slices.ContainsFunc(slices.Collect(slices.Chunk(entries, size)), func(entry []byte) bool {
			return scene.Base+int64(binary.BigEndian.Uint32(entry[at:])) == last
		})
	}
	if indexed(scene.Indexes.Offsets, index.OffsetEntrySize, 0) || indexed(scene.Indexes.Times, index.TimeEntrySize, 8) {
		return true
	}
	// Between two batches of one producer lie at least as many offsets as sequence numbers.
	nearer := i + cmp.Compare(moved, 0)
	return scene.Batches[i].Producer != nil && 0 <= nearer && nearer < len(scene.Batches) && scene.Batches[nearer].Producer != nil && scene.Intact(nearer)
}

func TestSalvageSeesThroughHitsOnUncoveredFields(t *testing.T) {
	t.Parallel()
	scratch := filepath.Join(t.TempDir(), "scratch")
	logtest.Draw(t, func(t *rapid.T) {
		sketch := logtest.DrawSketch(t, logtest.UncoveredFields)
		// Without gaps, every such hit can be seen.
		sketch.Compacted = false
		if outcome := resyncSalvage(t, sketch.Build(), scratch); len(outcome.wrong) > 0 || outcome.said > 0 {
			t.Fatalf("%+v", outcome)
		}
	})
}

func TestSeededLogsLoseNoBatchAndGainNone(t *testing.T) {
	t.Parallel()
	scratch, exact, unseen, said := filepath.Join(t.TempDir(), "scratch"), 0, map[bool]int{}, map[bool]int{}
	for seed := *resyncFirst; seed < *resyncFirst+*resyncLogs; seed++ {
		scene := logtest.SeededSketch(seed, logtest.AllTargets).Build()
		switch outcome := resyncSalvage(t, scene, scratch); {
		case len(outcome.wrong) > 0:
			t.Errorf("seed %d, %+v: %v", seed, scene.Shape, outcome.wrong[0])
		case outcome.said > 0:
			said[scene.Compacted]++
		case outcome.unseen > 0:
			unseen[scene.Compacted]++
		default:
			exact++
		}
	}
	t.Logf("%d logs are exact; by whether compacted, %v are said to have two readings and %v have damage that cannot be seen", exact, said, unseen)
}

func TestBatchesInOrderInsideAValueAreNotTheLog(t *testing.T) {
	t.Parallel()
	// In this log, zeros hide the header of a batch whose values are two batches in order.
	scene := logtest.SeededSketch(4957, logtest.AllTargets).Build()
	same(t, "lost or gained", resyncSalvage(t, scene, filepath.Join(t.TempDir(), "scratch")).wrong, nil)
}

func TestTheCasesOfAFalseLengthAndAFalseOffset(t *testing.T) {
	t.Parallel()
	const cases = "../../../testdata/cases/"
	same(t, "batches", len(jsonOf(t, 1, "batch", "dump", cases+"length-into-zeros/orders-1")), 16)
	to := filepath.Join(t.TempDir(), "new")
	kseg("salvage", cases+"stray-offset/orders-1", "--to", to)
	var got, want []int64
	for _, record := range jsonOf(t, 0, "record", "dump", "-r", to) {
		got = append(got, record.int("offset"))
	}
	for offset := range int64(40) {
		if offset < 32 || offset > 34 {
			want = append(want, offset)
		}
	}
	same(t, "offsets", fmt.Sprint(got), fmt.Sprint(want))

	old := kseg("verify", cases+"kafka-07/t-0")
	same(t, "exit on Kafka 0.7", old.exit, 2)
	contains(t, old.stderr, "0.7")
}

func TestAnIndexThatBytesHaveSlippedUnderCostsNoBatch(t *testing.T) {
	t.Parallel()
	dir := copyOf(t, "kafka-4.3-running/big-batches-0")
	// The cut is inside the second batch, and the index has the third.
	edit(t, logtest.Path(dir, 0, ".log"), func(b []byte) []byte { return slices.Delete(b, 600, 717) })
	same(t, "the sound batches", column(jsonOf(t, 1, "batch", "dump", dir), "baseOffset crcValid")[:2], []string{"0 true", "6 true"})
}

// The last batch of this partition has the offsets 60 to 74, and starts at byte 2322.
const franz, franzLast = "/client-franz-go-0", 2322

func TestAByteWrittenOverTheLastOffsetIsSeen(t *testing.T) {
	t.Parallel()
	for at := range 7 {
		for _, value := range []byte{0x07, 0x5a} {
			dir := copyOf(t, "kafka-4.3"+franz)
			edit(t, logtest.Path(dir, 0, ".log"), func(b []byte) []byte { b[franzLast+at] = value; return b })
			same(t, fmt.Sprintf("%#x in byte %d", value, at), column(jsonOf(t, 1, "finding", "salvage", dir, "--dry-run"), "code firstOffset lastOffset")[0], "offset-order 60 74")
		}
	}
}

func TestALastBatchThatNothingConfirmsIsInDoubt(t *testing.T) {
	t.Parallel()
	dir := copyOf(t, "kafka-4.3-running"+franz)
	remove(t, dir, "*index")
	edit(t, logtest.Path(dir, 0, ".log"), func(b []byte) []byte { b[franzLast+6] = 2; return b })
	same(t, "findings", column(jsonOf(t, 1, "finding", "salvage", dir, "--dry-run"), "code position")[0], "offset-in-doubt 2322")
	contains(t, kseg("salvage", dir, "--dry-run").stdout, "OFFSETS IN DOUBT")
}

func TestAnEmptySegmentsNameCountsUnlessTheLogRunsPastIt(t *testing.T) {
	t.Parallel()
	dir := copyOf(t, "kafka-4.3-running"+franz)
	write(t, logtest.Path(dir, 20, ".log"), nil)
	same(t, "records, with a false name", jsonOf(t, 0, "summary", "salvage", dir, "--dry-run")[0].int("records"), 75)
	remove(t, dir, "*20.log")
	write(t, logtest.Path(dir, 75, ".log"), nil)
	edit(t, logtest.Path(dir, 0, ".log"), func(b []byte) []byte { b[franzLast+6] = 2; return b })
	same(t, "with a false offset", column(jsonOf(t, 1, "finding", "salvage", dir, "--dry-run"), "code firstOffset lastOffset")[0], "offset-order 60 74")
}

func TestIndexesOfTheLastSurvivingRecordAreNoDispute(t *testing.T) {
	t.Parallel()
	cleaned := logtest.Simple(2, 9, "a", "b", "c")
	cleaned.Span = &[2]int64{9, 12}
	dir, log := filepath.Join(t.TempDir(), "t-0"), logtest.NewLog(logtest.Simple(2, 0, "a"), cleaned, logtest.Simple(2, 20, "a"), logtest.Simple(2, 21, "a"))
	check(t, logtest.WriteBatches(dir, 0, log.Batches...))
	indexes := index.NewBuilder(0, 0)
	for i, last := range []int64{0, 11, 20, 21} {
		indexes.Add(&format.Header{LastOffset: last, MaxTimestamp: log.Batches[i].MaxTimestamp()}, log.Starts[i])
	}
	write(t, logtest.Path(dir, 0, ".index"), indexes.Offsets)
	write(t, logtest.Path(dir, 0, ".timeindex"), indexes.Times)
	same(t, "findings", column(jsonOf(t, 0, "finding", "verify", "--now", now, dir), "code"), []string{"offset-gap"})
}
