package clitest

import (
	"bytes"
	"fmt"
	"maps"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"kseg/internal/dev/logtest"
)

func TestSalvageRebuildsTheBrokersOwnFiles(t *testing.T) {
	t.Parallel()
	for _, original := range glob(t, corpus, "kafka-4.3", "*-[0-9]") {
		name, interval := filepath.Base(original), "512"
		if name == "customers-0" {
			continue
		}
		if strings.HasPrefix(name, "__") {
			interval = "4096"
		}
		input, to := copyOf(t, "kafka-4.3/"+name), filepath.Join(t.TempDir(), name)
		remove(t, input, "*index")
		same(t, name+": findings", len(jsonOf(t, 0, "finding", "salvage", input, "--to", to, "--index-interval-bytes", interval)), 0)
		want, got := contents(t, original), contents(t, to)
		maps.DeleteFunc(want, func(file, _ string) bool { return strings.HasSuffix(file, ".deleted") })
		// The broker takes no snapshot at offset 0.
		delete(got, "/00000000000000000000.snapshot")
		same(t, name, got, want)
	}
}

func TestSalvageKeepsEverySparedBatch(t *testing.T) {
	t.Parallel()
	partitions, scratch := livePartitions(t), t.TempDir()
	logtest.Draw(t, func(t *rapid.T) {
		r := logtest.Drawn(t)
		original := partitions[r.IntN(len(partitions))]
		remove(t, scratch, "*")
		input, to := copyTree(t, original, filepath.Join(scratch, filepath.Base(original))), filepath.Join(scratch, "new")
		spared := map[string][]string{}
		for _, log := range glob(t, input, "*.log") {
			data, batches := read(t, log), jsonOf(t, 0, "batch", "dump", log)
			wreck := logtest.NewWreck(data)
			for range r.IntN(3) {
				wreck.Damage(r)
			}
			write(t, log, wreck.Bytes)
			for _, batch := range batches {
				from, until := batch.int("position"), batch.int("position")+batch.int("size")
				if now, untouched := wreck.Spared(from, until); untouched && !lendsItsZeros(data, from, wreck.Bytes, now) {
					spared[filepath.Base(log)] = append(spared[filepath.Base(log)], string(data[from:until]))
				}
			}
		}
		before := contents(t, input)
		result := kseg("salvage", input, "--to", to)
		same(t, "the input", contents(t, input), before)
		if result.exit == 2 && len(spared) == 0 {
			return
		}
		if verified := kseg("verify", "--now", now, to); result.exit > 1 || verified.exit != 0 {
			t.Fatalf("%v\n%v", result, verified)
		}
		for name, batches := range spared {
			rest := string(read(t, filepath.Join(to, name)))
			for i, batch := range batches {
				var kept bool
				if _, rest, kept = strings.Cut(rest, batch); !kept {
					t.Fatalf("spared batch %d of %s is not there, in order\n%v", i, name, result)
				}
			}
		}
	})
}

// lendsItsZeros reports the one cut that has two readings: if the batch before has
// only lost zeros from its end, the file is the same as if this one had lost its first.
func lendsItsZeros(before []byte, was int64, after []byte, now int64) bool {
	const tail = 30
	for cut := int64(1); cut <= 8 && min(was, now) >= tail; cut++ {
		if bytes.Equal(before[was-tail:was], after[now+cut-tail:now+cut]) {
			return true
		}
	}
	return false
}

func TestSalvageDropsOnlyWhatIsAtFault(t *testing.T) {
	t.Parallel()
	clean := read(t, logtest.Path(filepath.Join(corpus, small), 0, ".log"))
	without := slices.Concat(clean[:766], clean[989:])
	epoch := scene{t, copyOf(t, small)}
	epoch.flip(0, ".log", 779)
	for input, want := range map[string][]byte{
		damaged + "/base-offset": without, damaged + "/wrong-crc": without, damaged + "/huge-length": without, epoch.dir: clean,
		damaged + "/torn-tail": clean[:4425], damaged + "/index-offset": clean, damaged + "/snapshot-crc": clean,
	} {
		to, exit := filepath.Join(t.TempDir(), "a", "orders-1"), min(1, len(clean)-len(want))
		rehearsal := jsonOf(t, exit, "finding summary", "salvage", input, "--to", to, "--dry-run", "--max-batch-bytes", "700")
		same(t, "what a dry run leaves", glob(t, to, "../../*"), nil)
		rows := jsonOf(t, exit, "finding summary", "salvage", input, "--to", to, "--max-batch-bytes", "700")
		same(t, input, read(t, logtest.Path(to, 0, ".log")), want)
		same(t, "the dry run's report", column(rehearsal, "code position length bytes"), column(rows, "code position length bytes"))
		same(t, "bytes lost", rows[len(rows)-1].int("lostBytes"), int64(len(read(t, logtest.Path(input, 0, ".log")))-len(want)))
		same(t, "epochs", string(read(t, to+"/leader-epoch-checkpoint")), "0\n1\n0 0\n")
	}
}

func TestSalvageSplitsWhatAnIndexCannotHold(t *testing.T) {
	t.Parallel()
	input, to := t.TempDir(), filepath.Join(t.TempDir(), "new")
	check(t, logtest.WriteBatches(input, 0, logtest.Simple(2, 0, "v"), logtest.Simple(2, math.MaxInt32, "v"), logtest.Simple(2, math.MaxInt32+1, "v")))
	jsonOf(t, 0, "", "salvage", input, "--to", to)
	same(t, "logs", glob(t, to, "*.log"), []string{logtest.Path(to, 0, ".log"), logtest.Path(to, math.MaxInt32+1, ".log")})
}

func TestSalvageRefusesAPlaceThatWouldDoHarm(t *testing.T) {
	t.Parallel()
	input, elsewhere := copyWithContext(t, small), t.TempDir()
	check(t, os.Symlink(input, elsewhere+"/link"))
	check(t, os.Symlink("nowhere", elsewhere+"/dangling"))
	before := contents(t, filepath.Dir(input))
	for to, why := range map[string]string{
		elsewhere: "already exists", elsewhere + "/dangling/": "already exists", input + "/new": "inside the input", elsewhere + "/link/a/b": "inside the input",
		input + "-rescued": "log directory", elsewhere + "/link/../new-0": "log directory", elsewhere + "/none/../link/x": "does not exist",
	} {
		r := kseg("salvage", input, "--to", to)
		same(t, to, r.exit, 2)
		contains(t, r.stderr, why)
	}
	same(t, "the log directory", contents(t, filepath.Dir(input)), before)
	same(t, "new folders", slices.Concat(glob(t, input+"-*"), glob(t, input, "../new*"), glob(t, input, "../.kseg*")), nil)
}

func TestSalvageKeepsModesAndTimes(t *testing.T) {
	t.Parallel()
	input, to := copyOf(t, payments), filepath.Join(t.TempDir(), "new")
	for i, path := range glob(t, input, "*") {
		modified := time.Date(2020, 1, 1+i, 0, 0, 0, 0, time.UTC)
		check(t, os.Chmod(path, 0o640|os.FileMode(i%2*4)))
		check(t, os.Chtimes(path, modified, modified))
	}
	same(t, "exit", kseg("salvage", input, "--to", to).exit, 0)
	for _, path := range glob(t, input, "*") {
		want, err := os.Stat(path)
		check(t, err)
		got, err := os.Stat(filepath.Join(to, want.Name()))
		check(t, err)
		same(t, path, fmt.Sprint(got.Mode(), got.ModTime()), fmt.Sprint(want.Mode(), want.ModTime()))
	}
}

func TestSalvageCanSeedProducerState(t *testing.T) {
	t.Parallel()
	to := filepath.Join(t.TempDir(), "new")
	same(t, "warnings", kseg("salvage", filepath.Join(corpus, payments), "--to", to).stderr, "")
	// Kafka 4.3.1 takes these bytes for a snapshot of no producers.
	same(t, "the snapshot", read(t, logtest.Path(to, 0, ".snapshot")), []byte("\x00\x01\x48\x67\x4b\xc7\x00\x00\x00\x00"))
	same(t, "snapshots", len(glob(t, to, "*.snapshot")), 5)
}

func TestSalvageDoesNotGiveUpALogBehindABrokenLink(t *testing.T) {
	t.Parallel()
	dir := copyOf(t, rolled)
	remove(t, dir, "*126.log")
	if err := os.Symlink("unmounted/126.log", logtest.Path(dir, 126, ".log")); err != nil {
		t.Skip(err)
	}
	result := kseg("salvage", dir, "--dry-run")
	same(t, "exit code", result.exit, 2)
	contains(t, result.stderr, "is a link that leads to no such file")
}

func TestSalvageLeavesOutDeletedRecords(t *testing.T) {
	t.Parallel()
	// Kafka deleted the records of this partition below offset 150, which is inside a batch.
	trimmed, to := filepath.Join(corpus, "kafka-4.3", "trimmed-0"), filepath.Join(t.TempDir(), "trimmed-0")
	same(t, "summary", column(jsonOf(t, 0, "summary", "salvage", trimmed, "--to", to), "records deletedRecords"), []string{"110 40"})
	same(t, "epochs", read(t, to+"/leader-epoch-checkpoint"), read(t, trimmed+"/leader-epoch-checkpoint"))
	same(t, "first log", glob(t, to, "*.log")[0], logtest.Path(to, 150, ".log"))
	same(t, "all", column(jsonOf(t, 0, "summary", "salvage", trimmed, "--dry-run", "--log-start-offset", "0"), "records deletedRecords"), []string{"150 0"})
	same(t, "a start beyond the end", refusal(t, "salvage", trimmed, "--log-start-offset", "261"), []string{})

	dir := copyWithContext(t, "kafka-4.3/trimmed-0")
	scene{t, dir}.flip(110, ".log", 100)
	jsonOf(t, 0, "", "salvage", dir, "--dry-run")
	write(t, filepath.Join(dir, "../log-start-offset-checkpoint"), make([]byte, 20))
	contains(t, kseg("salvage", dir, "--dry-run").stderr, "--log-start-offset 150 to leave them out")
}

func TestAPartitionCopiedAloneDoesNotBringDeletedRecordsBackSilently(t *testing.T) {
	t.Parallel()
	// Kafka deleted the records from 110 to 149, and only the log directory's checkpoint says so.
	alone := filepath.Join(t.TempDir(), "trimmed-0")
	if err := os.CopyFS(alone, os.DirFS(filepath.Join(corpus, "kafka-4.3", "trimmed-0"))); err != nil {
		t.Fatal(err)
	}
	const warning = "the records below offset 150 seem to have been deleted"
	contains(t, kseg("salvage", alone, "--dry-run").String(), "exit 0", warning, "--log-start-offset 150")
	same(t, "summary", column(jsonOf(t, 0, "summary", "salvage", alone, "--dry-run", "--log-start-offset", "150"), "records deletedRecords"), []string{"110 40"})
	contains(t, kseg("dump", alone, "--committed").stderr, warning)
	contains(t, kseg("dump", logtest.Path(alone, 110, ".log"), "-r").stderr, warning)
	contains(t, kseg("find", alone, "--offset", "149").stderr, warning)
	same(t, "above it", kseg("dump", alone, "-r", "--from-offset", "150").stderr+kseg("find", alone, "--offset", "150").stderr, "")

	// A log from before leader epochs gets its first entry when the broker is upgraded.
	upgraded := filepath.Join(t.TempDir(), "old-0")
	write(t, logtest.Path(upgraded, 0, ".log"), logtest.Batch{Magic: 1, Records: []logtest.Record{{Offset: 0, Value: []byte("v")}}}.Bytes())
	write(t, filepath.Join(upgraded, "leader-epoch-checkpoint"), []byte("0\n1\n0 1\n"))
	same(t, "an upgraded log", kseg("dump", upgraded, "-r").stderr, "")
}

func TestSalvageStartsALogAtAnyOffset(t *testing.T) {
	t.Parallel()
	const fields = "offset timestamp key value headers producerId sequence aborted"
	partitions, to := livePartitions(t), filepath.Join(t.TempDir(), "new-0")
	logtest.Draw(t, func(t *rapid.T) {
		r := logtest.Drawn(t)
		original := partitions[r.IntN(len(partitions))]
		records := jsonOf(t, 0, "record", "dump", "-r", "--decoder", "none", original)
		if remove(t, to); len(records) == 0 || strings.Contains(original, "__cluster_metadata") {
			return
		}
		n := r.IntN(len(records))
		start := records[n].int("offset") + 1
		jsonOf(t, 0, "", "salvage", original, "--to", to, "--log-start-offset", fmt.Sprint(start))
		same(t, fmt.Sprint(original, " from ", start), column(jsonOf(t, 0, "record", "dump", "-r", to), fields), column(records[n+1:], fields))
	})
}

func TestAnUnreadableFirstSegmentDoesNotHideThatRecordsWereDeleted(t *testing.T) {
	t.Parallel()
	dir := copyWithContext(t, "kafka-4.3/trimmed-0")
	// The log now starts at 240, inside its second segment, and nothing of the first can be read.
	write(t, filepath.Join(dir, "leader-epoch-checkpoint"), []byte("0\n1\n0 240\n"))
	write(t, logtest.Path(dir, 110, ".log"), bytes.Repeat([]byte{0xff}, 1000))
	checkpoint := filepath.Join(dir, "../log-start-offset-checkpoint")
	write(t, checkpoint, make([]byte, 20))
	contains(t, kseg("salvage", dir, "--dry-run").String(), "exit 2", "--log-start-offset 240 to leave them out")
	remove(t, checkpoint)
	contains(t, kseg("salvage", dir, "--dry-run").stderr, "the records below offset 240 seem to have been deleted")
}
