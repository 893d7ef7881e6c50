package clitest

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"kseg/format"
	"kseg/internal/dev/buckettest"
	"kseg/internal/dev/logtest"
)

// logsOf gives the bytes of a partition's logs, kept apart by a byte.
func logsOf(t *testing.T, dir string) (all []byte) {
	t.Helper()
	for _, path := range glob(t, filepath.Join(dir, "*.log")) {
		all = append(append(all, read(t, path)...), 0xee)
	}
	return all
}

func batchesOf(t *testing.T, dir string) (batches [][]byte) {
	t.Helper()
	for _, path := range glob(t, filepath.Join(dir, "*.log")) {
		for log := read(t, path); len(log) > 0; log = log[len(batches[len(batches)-1]):] {
			batches = append(batches, log[:format.ParseFrame(log).Size])
		}
	}
	return batches
}

// replicaOf copies a partition of the corpus, with the files of its log directory.
func replicaOf(t *testing.T, partition string) string {
	t.Helper()
	from, to := filepath.Join(corpus, "kafka-4.3"), t.TempDir()
	for _, path := range append(glob(t, filepath.Join(from, "*-checkpoint")), filepath.Join(from, "meta.properties")) {
		write(t, filepath.Join(to, filepath.Base(path)), read(t, path))
	}
	return copyTree(t, filepath.Join(from, partition), filepath.Join(to, partition))
}

func zeroed(from, length int) func([]byte) []byte {
	return func(b []byte) []byte { clear(b[from:min(len(b), from+length)]); return b }
}

func TestJoinedReplicasHaveEveryBatchThatAnyHas(t *testing.T) {
	t.Parallel()
	logtest.Draw(t, func(rt *rapid.T) {
		partition := rapid.SampledFrom([]string{"orders-0", "payments-0"}).Draw(rt, "partition")
		to := filepath.Join(t.TempDir(), partition)
		args, left := []string{"salvage", "--to", to}, []byte(nil)
		for range rapid.IntRange(2, 3).Draw(rt, "replicas") {
			dir := replicaOf(t, partition)
			for range rapid.IntRange(1, 2).Draw(rt, "edits") {
				logs := glob(t, filepath.Join(dir, "*.log"))
				path := logs[rapid.IntRange(0, len(logs)-1).Draw(rt, "log")]
				at := rapid.IntRange(0, len(read(t, path))).Draw(rt, "position")
				switch rapid.SampledFrom([]string{"zero", "zero", "cut", "remove"}).Draw(rt, "edit") {
				case "zero":
					edit(t, path, zeroed(at, 2000))
				case "cut":
					check(t, os.Truncate(path, int64(at)))
				case "remove":
					check(t, os.Remove(path))
				}
			}
			args, left = append(args, dir), append(left, logsOf(t, dir)...)
		}
		r, lost := kseg(args...), false
		for _, batch := range batchesOf(t, filepath.Join(corpus, "kafka-4.3", partition)) {
			if !bytes.Contains(left, batch) {
				lost = true
			} else if !bytes.Contains(logsOf(t, to), batch) {
				rt.Fatalf("the batch at offset %d is missing: %v", format.ParseFrame(batch).Offset, r)
			}
		}
		if r.exit != map[bool]int{false: 0, true: 1}[lost] {
			rt.Fatalf("a batch is lost: %v; %v", lost, r)
		}
	})
}

func TestAJoinBringsBackNothingThatWasRemoved(t *testing.T) {
	t.Parallel()
	// Every batch has three records and the same size. The first replica was compacted, and has then lost offsets 12 to 14.
	dirs, size := []string{filepath.Join(t.TempDir(), "t-0"), filepath.Join(t.TempDir(), "t-0"), filepath.Join(t.TempDir(), "t-0")}, 0
	for i, offsets := range [][]int64{{0, 2, 4, 6, 7, 8}, {0, 1, 2, 3, 4, 5, 6, 7}, {0, 2, 4, 6, 7}} {
		var log []byte
		for _, offset := range offsets {
			batch := slices.Clone(batchesOf(t, filepath.Join(corpus, "kafka-4.3/big-batches-0"))[0])
			binary.BigEndian.PutUint64(batch, uint64(3*offset))
			log, size = append(log, batch...), len(batch)
		}
		write(t, logtest.Path(dirs[i], 0, ".log"), log)
	}
	edit(t, logtest.Path(dirs[0], 0, ".log"), func(b []byte) []byte { b[3*size-10]++; return b })
	for other, want := range map[int][]string{1: {"0", "6", "18", "21", "24"}, 2: {"0", "6", "12", "18", "21", "24"}} {
		to := filepath.Join(t.TempDir(), "t-0")
		findings := jsonOf(t, 2-other, "finding", "salvage", dirs[0], dirs[other], "--to", to)
		same(t, "taken", slices.Contains(column(findings, "code"), "taken-from-replica"), other == 2)
		same(t, "offsets", column(jsonOf(t, 0, "batch", "dump", to), "baseOffset"), want)
	}
}

func TestOfDivergedReplicasTheLaterEpochWins(t *testing.T) {
	t.Parallel()
	a, b := filepath.Join(corpus, "diverged-a/orders-ledger-0"), filepath.Join(corpus, "diverged-b/orders-ledger-0")
	to := filepath.Join(t.TempDir(), "out")
	same(t, "findings", column(jsonOf(t, 1, "finding", "salvage", a, b, "--to", to), "code file"), []string{"replica-not-joined " + a})
	same(t, "batches", slices.Concat(batchesOf(t, to)...), slices.Concat(batchesOf(t, b)...))
}

func TestSalvageOfATopicWritesEachPartition(t *testing.T) {
	t.Parallel()
	cluster, to := filepath.Join(root, "testdata/cluster"), filepath.Join(t.TempDir(), "out")
	jsonOf(t, 0, "", "salvage", cluster, "--topic", "shop.ledger", "--to", to)
	records := func(path string) []string {
		return column(jsonOf(t, 0, "record", "dump", "-r", path, "--topic", "shop.ledger"), "partition offset timestamp key value")
	}
	same(t, "records", slices.Sorted(slices.Values(records(to))), slices.Sorted(slices.Values(records(cluster))))
	contains(t, kseg("salvage", cluster, "--topic", "shop.*", "--dry-run").stderr, "pick one topic")
	contains(t, kseg("salvage", cluster, "--topic", "shop.ledger", "--to", to).stderr, "already exists")
}

func TestADamagedEpochInTheLastBatchIsNoDivergence(t *testing.T) {
	t.Parallel()
	a, b := replicaOf(t, "orders-0"), replicaOf(t, "orders-0")
	batches := batchesOf(t, b)
	edit(t, logtest.Path(b, 250, ".log"), func(log []byte) []byte { log[len(log)-len(batches[len(batches)-1])+14] ^= 0x10; return log })
	same(t, "findings", len(jsonOf(t, 0, "finding", "salvage", a, b, "--dry-run")), 0)
}

// keyedHistory draws batches of a few keys, with tombstones and transactions. live has the offsets that a cleaner keeps once the tombstones have expired.
func keyedHistory(rt *rapid.T) (batches []logtest.Batch, live map[int64]bool, end int64) {
	latest := map[byte]logtest.Record{}
	for range rapid.IntRange(3, 12).Draw(rt, "batches") {
		kind := rapid.SampledFrom([]string{"plain", "plain", "commit", "abort"}).Draw(rt, "kind")
		b := logtest.Batch{Magic: 2, Codec: rapid.SampledFrom([]format.Codec{format.None, format.Gzip}).Draw(rt, "codec")}
		for range rapid.IntRange(1, 4).Draw(rt, "records") {
			r := logtest.Record{Offset: end, Timestamp: logtest.Epoch, Key: []byte{rapid.ByteRange('a', 'h').Draw(rt, "key")}}
			if rapid.IntRange(0, 3).Draw(rt, "tombstone") > 0 {
				r.Value = []byte("value")
			}
			if b.Records, end = append(b.Records, r), end+1; kind != "abort" {
				latest[r.Key[0]] = r
			}
		}
		if kind == "plain" {
			batches = append(batches, b)
			continue
		}
		b.Transactional, b.Producer = true, &logtest.Producer{ID: end}
		batches = append(batches, b, logtest.Marker(end, logtest.Epoch, *b.Producer, map[string]format.ControlType{"commit": format.Commit, "abort": format.Abort}[kind]))
		end++
	}
	live = map[int64]bool{}
	for _, r := range latest {
		live[r.Offset] = r.Value != nil
	}
	return batches, live, end
}

func TestAHoleInACompactedLogGetsTheRecordsThatItsCleanerHadKept(t *testing.T) {
	t.Parallel()
	logtest.Draw(t, func(rt *rapid.T) {
		history, live, end := keyedHistory(rt)
		var cleaned []logtest.Batch
		var want []string
		for _, b := range history {
			first, last := b.Offsets()
			b.Span, b.Records = &[2]int64{first, last}, slices.DeleteFunc(slices.Clone(b.Records), func(r logtest.Record) bool { return !b.Control && !live[r.Offset] })
			if len(b.Records) == 0 {
				continue
			}
			for _, r := range b.Records {
				if !b.Control {
					want = append(want, fmt.Sprint(r.Offset))
				}
			}
			cleaned = append(cleaned, b)
		}
		if len(cleaned) == 0 {
			rt.Skip("every key was deleted")
		}
		// Only the best replica has the last batch.
		best, other, to := filepath.Join(t.TempDir(), "t-0"), filepath.Join(t.TempDir(), "t-0"), filepath.Join(t.TempDir(), "t-0")
		check(t, logtest.WriteBatches(other, 0, history...))
		check(t, logtest.WriteBatches(best, 0, cleaned...))
		check(t, logtest.WriteBatches(best, end, logtest.Batch{Magic: 2, Records: []logtest.Record{{Offset: end, Timestamp: logtest.Epoch, Key: []byte("z"), Value: []byte("value")}}}))
		write(t, filepath.Join(best, "../cleaner-offset-checkpoint"), fmt.Appendf(nil, "0\n1\nt 0 %d\n", end))
		hit := cleaned[rapid.IntRange(0, len(cleaned)-1).Draw(rt, "damaged")].Bytes()
		edit(t, logtest.Path(best, 0, ".log"), func(b []byte) []byte { b[bytes.Index(b, hit)+len(hit)-1] ^= 1; return b })

		jsonOf(rt, 0, "", "salvage", best, other, "--to", to)
		// A tombstone that had expired may come back, and changes nothing.
		got := slices.DeleteFunc(jsonOf(rt, 0, "record", "dump", "-r", to), func(r row) bool { return r.text("value") != "value" })
		same(rt, "offsets", column(got, "offset"), append(want, fmt.Sprint(end)))
	})
}

func TestSalvageTakesWhatALocalSegmentHasLostFromTheBucket(t *testing.T) {
	t.Parallel()
	server := tieredServer(t)
	server.PutTree("", tieredBucket)
	for name, bases := range map[string][]int64{"clicks-0": {301, 387}, "payments-0": {300, 439}, "sensor.readings-0": {440}} {
		whole := filepath.Join(t.TempDir(), name)
		jsonOf(t, 0, "", "salvage", filepath.Join(tieredData, name), "--remote", tieredBucket, "--to", whole)
		for _, damage := range []func([]byte) []byte{zeroed(500, 2000), func(b []byte) []byte { return b[:len(b)/2] }, func([]byte) []byte { return nil }} {
			dir := filepath.Join(copyTree(t, tieredData, filepath.Join(t.TempDir(), "data")), name)
			for _, base := range bases {
				edit(t, logtest.Path(dir, base, ".log"), damage)
			}
			for _, remote := range []string{tieredBucket, "s3://logs/tiered/prod-a"} {
				to := filepath.Join(t.TempDir(), name)
				findings := jsonOf(t, 0, "finding", "salvage", dir, "--remote", remote, "--endpoint-url", server.URL, "--to", to)
				same(t, name+"'s findings", slices.Compact(column(findings, "code")), []string{"taken-from-replica"})
				same(t, name+"'s logs", logsOf(t, to), logsOf(t, whole))
			}
		}
	}
}

func TestSalvageTakesOnlyTheLogsOwnBatchesFromTheBucket(t *testing.T) {
	t.Parallel()
	// The replica rolls at other offsets than the leader that uploaded, which was deposed at offset 30.
	own, deposed := buckettest.History{{0, 0}, {1, 30}}, buckettest.History{{0, 0}}
	bucketDir, dir, to := t.TempDir(), filepath.Join(t.TempDir(), "orders-0"), filepath.Join(t.TempDir(), "orders-0")
	bucket := buckettest.Orders(buckettest.Aiven, buckettest.Into(bucketDir))
	bucket.Upload(deposed, 0, 18)
	bucket.Upload(deposed, 18, 48)
	for base := int64(0); base < 72; base += 12 {
		check(t, logtest.WriteBatches(dir, base, own.Batches(base, base+12)...))
	}
	write(t, filepath.Join(dir, "leader-epoch-checkpoint"), own.Checkpoint(72))
	for _, base := range []int64{12, 36} {
		edit(t, logtest.Path(dir, base, ".log"), zeroed(0, 1<<20))
	}
	jsonOf(t, 1, "", "salvage", dir, "--remote", bucketDir, "--to", to)
	var want []string
	for offset := range int64(72) {
		if offset < 36 || offset >= 48 {
			want = append(want, own.Value(offset))
		}
	}
	same(t, "values", column(kseg("dump", "-r", to, "-o", "json").rows(t, "record"), "value"), want)
}

func TestADivergedReplicaFillsAHoleBelowTheOffsetWhereItDiverged(t *testing.T) {
	t.Parallel()
	a, whole := filepath.Join(corpus, "diverged-a/orders-ledger-0"), filepath.Join(corpus, "diverged-b/orders-ledger-0")
	b, to := copyTree(t, whole, filepath.Join(t.TempDir(), "orders-ledger-0")), filepath.Join(t.TempDir(), "out")
	edit(t, logtest.Path(b, 0, ".log"), func(log []byte) []byte { log[70] ^= 1; return log })
	jsonOf(t, 1, "", "salvage", a, b, "--to", to)
	same(t, "batches", slices.Concat(batchesOf(t, to)...), slices.Concat(batchesOf(t, whole)...))
}

func TestACompactedLogGetsItsFirstSegmentBack(t *testing.T) {
	t.Parallel()
	record := func(offset int64, key string) logtest.Batch {
		return logtest.Batch{Magic: 2, Records: []logtest.Record{{Offset: offset, Timestamp: logtest.Epoch, Key: []byte(key), Value: []byte("value")}}}
	}
	best, other, to := filepath.Join(t.TempDir(), "t-0"), filepath.Join(t.TempDir(), "t-0"), filepath.Join(t.TempDir(), "t-0")
	check(t, logtest.WriteBatches(other, 0, record(0, "a"), record(1, "b"), record(2, "a")))
	check(t, logtest.WriteBatches(best, 3, record(3, "c")))
	write(t, filepath.Join(best, "leader-epoch-checkpoint"), []byte("0\n1\n0 0\n"))
	write(t, filepath.Join(best, "../cleaner-offset-checkpoint"), []byte("0\n1\nt 0 3\n"))
	write(t, filepath.Join(best, "../log-start-offset-checkpoint"), []byte("0\n0\n"))
	jsonOf(t, 0, "", "salvage", best, other, "--to", to)
	same(t, "records", column(jsonOf(t, 0, "record", "dump", "-r", to), "offset key"), []string{"1 b", "2 a", "3 c"})
}

func TestAnOlderRecordOfTheSameSizeDoesNotStandInForALostOne(t *testing.T) {
	t.Parallel()
	record := func(offset int64) logtest.Batch {
		return logtest.Batch{Magic: 2, Records: []logtest.Record{{Offset: offset, Timestamp: logtest.Epoch, Key: []byte("k"), Value: []byte("value")}}}
	}
	best, behind, to := filepath.Join(t.TempDir(), "t-0"), filepath.Join(t.TempDir(), "t-0"), filepath.Join(t.TempDir(), "t-0")
	check(t, logtest.WriteBatches(behind, 0, record(0)))
	check(t, logtest.WriteBatches(best, 0, record(4)))
	check(t, logtest.WriteBatches(best, 5, record(5)))
	write(t, filepath.Join(best, "../cleaner-offset-checkpoint"), []byte("0\n1\nt 0 5\n"))
	edit(t, logtest.Path(best, 0, ".log"), zeroed(0, 1<<20))
	jsonOf(t, 1, "", "salvage", best, behind, "--to", to)
	same(t, "records", sortedRows(t, "record", "offset", "dump", "-r", to), []string{"5"})
}

func TestAHoleIsFilledFromTheStartOfAnotherReplicasSegment(t *testing.T) {
	t.Parallel()
	var batches []logtest.Batch
	for offset := range int64(6) {
		batches = append(batches, logtest.Batch{Magic: 2, Records: []logtest.Record{{Offset: offset, Timestamp: logtest.Epoch, Value: []byte("value")}}})
	}
	// Only the best replica has the last batch, and only the other has rolled at the damaged one.
	best, other, to := filepath.Join(t.TempDir(), "t-0"), filepath.Join(t.TempDir(), "t-0"), filepath.Join(t.TempDir(), "t-0")
	check(t, logtest.WriteBatches(best, 0, batches...))
	check(t, logtest.WriteBatches(other, 0, batches[:2]...))
	check(t, logtest.WriteBatches(other, 2, batches[2:5]...))
	edit(t, logtest.Path(best, 0, ".log"), func(b []byte) []byte { b[3*len(batches[0].Bytes())-2] ^= 1; return b })
	jsonOf(t, 0, "", "salvage", best, other, "--to", to)
	same(t, "records", sortedRows(t, "record", "offset", "dump", "-r", to), []string{"0", "1", "2", "3", "4", "5"})
}
