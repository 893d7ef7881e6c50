package clitest

import (
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"kseg/format"
	"kseg/internal/dev/logtest"
)

func TestUsageByKeyHeaderAndProducerIsThatOfTheRecordsWritten(t *testing.T) {
	t.Parallel()
	dir, records := changelog(t, 1)
	for flags, shares := range map[string]func(written) map[string]int{
		"key": func(w written) map[string]int { return map[string]int{string(w.Key): len(w.Key) + len(w.Value)} },
		"key --where .aborted": func(w written) map[string]int {
			return map[bool]map[string]int{true: {string(w.Key): len(w.Key) + len(w.Value)}}[w.aborted]
		},
		"header": func(w written) map[string]int {
			sizes := map[string]int{}
			for _, h := range w.Headers {
				sizes[h.Key] += len(h.Key) + len(h.Value)
			}
			return sizes
		},
	} {
		sums, want, got := map[string][2]int{}, map[string]string{}, map[string]string{}
		for _, w := range records {
			for name, size := range shares(w) {
				sums[name] = [2]int{sums[name][0] + size, sums[name][1] + 1}
				want[name] = fmt.Sprint(sums[name][0], sums[name][1])
			}
		}
		rows := jsonOf(t, 0, "usage summary", append([]string{"stats", dir, "--by"}, strings.Fields(flags)...)...)
		rows, summary := rows[:len(rows)-1], rows[len(rows)-1]
		for _, r := range rows {
			got[string(r.bytes("name"))] = r.pick("bytes records")
		}
		same(t, flags, got, want)
		delete(want, "")
		same(t, flags+": distinct", summary.pick("distinct approximate"), fmt.Sprint(len(want), " false"))
		same(t, flags+": sorted", slices.IsSortedFunc(rows, func(a, b row) int { return int(b.int("bytes") - a.int("bytes")) }), true)
		same(t, flags+": top", column(jsonOf(t, 0, "usage", append([]string{"stats", dir, "--top", "2", "--by"}, strings.Fields(flags)...)...), "name"), column(rows[:2], "name"))
	}

	dir = filepath.Join(t.TempDir(), "t-0")
	var batches []logtest.Batch
	sizes := [2]int{}
	for i := range int64(24) {
		b := logtest.Batch{Magic: 2, Producer: &logtest.Producer{ID: i % 2}, Records: []logtest.Record{{Offset: i, Value: make([]byte, i%2*2000)}}}
		batches, sizes[i%2] = append(batches, b), sizes[i%2]+len(b.Bytes())
	}
	check(t, logtest.WriteBatches(dir, 0, batches...))
	same(t, "producers", column(jsonOf(t, 0, "usage", "stats", dir, "--by", "producer"), "name bytes records batches tinyBatches"),
		[]string{fmt.Sprint("1 ", sizes[1], " 12 12 false"), fmt.Sprint("0 ", sizes[0], " 12 12 true")})
}

// twoNodes makes the log directories of two brokers of one cluster.
func twoNodes(t *testing.T) (dir string, nodes [2]string) {
	t.Helper()
	dir = t.TempDir()
	for i := range nodes {
		nodes[i] = filepath.Join(dir, fmt.Sprint("node-", i+1))
		write(t, filepath.Join(nodes[i], "meta.properties"), fmt.Appendf(nil, "version=0\nbroker.id=%d\ncluster.id=6MrvfKtBQ2iZFPSwu9vtpg\n", i+1))
	}
	return dir, nodes
}

func batchAt(offset int64, key, value string) logtest.Batch {
	return logtest.Batch{Magic: 2, Records: []logtest.Record{{Offset: offset, Timestamp: logtest.Epoch, Key: []byte(key), Value: []byte(value)}}}
}

func TestUsageByTopicNodeAndPartitionIsThatOfTheFiles(t *testing.T) {
	t.Parallel()
	dir, nodes := twoNodes(t)
	a, b, c := batchAt(0, "k", "v"), batchAt(1, "k", "v"), batchAt(2, "k", "v")
	size := len(a.Bytes())
	check(t, logtest.WriteBatches(filepath.Join(nodes[0], "t-0"), 0, a, b, c))
	check(t, logtest.WriteBatches(filepath.Join(nodes[1], "t-0"), 0, a, b))
	check(t, logtest.WriteBatches(filepath.Join(nodes[0], "t-1"), 0, a))
	for flags, want := range map[string][]string{
		"topic":                {fmt.Sprint("t ", 4*size, " 4 1.5")},
		"topic --all-replicas": {fmt.Sprint("t ", 6*size, " 6 1.5")},
		"partition":            {fmt.Sprint("t-0 ", 3*size, " 3 1.5"), fmt.Sprint("t-1 ", size, " 1 0.5")},
		"node":                 {fmt.Sprint("1 ", 4*size, " 4 "), fmt.Sprint("2 ", 2*size, " 2 ")},
	} {
		same(t, flags, column(jsonOf(t, 0, "usage", append([]string{"stats", dir, "--by"}, strings.Fields(flags)...)...), "name bytes records skew"), want)
	}
	// The table reads no log, and so does not see this.
	write(t, logtest.Path(filepath.Join(nodes[0], "t-1"), 0, ".log"), []byte(strings.Repeat("x", size)))
	r := kseg("stats", nodes[0], "--by", "topic")
	same(t, "exit", r.exit, 0)
	contains(t, r.stdout, fmt.Sprintf("t %d B 100%% 2 1.5x ▇", 4*size))
}

func TestOnlyWhatHasAnotherValidCopyIsSafeToRemove(t *testing.T) {
	t.Parallel()
	dir, nodes := twoNodes(t)
	a, b, other := batchAt(0, "k", "a"), batchAt(1, "k", "b"), batchAt(1, "k", "x")
	const id = ".0123456789abcdef0123456789abcdef"
	want := map[string]string{}
	for _, c := range []struct {
		name, verdict string
		own, live     []logtest.Batch
	}{
		{"copied-0" + id + "-stray", "stray true", []logtest.Batch{a}, []logtest.Batch{a, b}},
		{"moved-0" + id + "-delete", "delete true", []logtest.Batch{a, b}, []logtest.Batch{a, b}},
		{"empty-0" + id + "-delete", "delete true", nil, nil},
		{"gone-0" + id + "-delete", "delete false", []logtest.Batch{a}, nil},
		{"twice-0" + id + "-stray", "stray false", []logtest.Batch{a}, nil},
		{"twice-0" + id + "-delete", "delete false", []logtest.Batch{a}, nil},
		{"behind-0" + id + "-stray", "stray false", []logtest.Batch{a, b}, []logtest.Batch{a}},
		{"diverged-0" + id + "-stray", "stray false", []logtest.Batch{a, b}, []logtest.Batch{a, other}},
		{"compacted-0" + id + "-stray", "stray false", []logtest.Batch{a, b}, []logtest.Batch{b}},
		{"damaged-0" + id + "-stray", "stray false", []logtest.Batch{a, b}, []logtest.Batch{a, b}},
	} {
		path := filepath.Join(nodes[0], c.name)
		check(t, logtest.WriteBatches(path, 0, c.own...))
		want[path] = fmt.Sprint(c.verdict, " ", len(strings.Join(slices.Collect(maps.Values(contents(t, path))), "")))
		if name, _, _ := strings.Cut(c.name, "."); c.live != nil {
			check(t, logtest.WriteBatches(filepath.Join(nodes[1], name), 0, c.live...))
		}
	}
	edit(t, logtest.Path(filepath.Join(nodes[1], "damaged-0"), 0, ".log"), func(b []byte) []byte { b[len(b)-2]++; return b })
	live := filepath.Join(nodes[0], "live-0")
	check(t, logtest.WriteBatches(live, 1, b))
	for name, safe := range map[string]bool{logtest.Path(live, 0, ".log.deleted"): false, logtest.Path(live, 0, ".index.deleted"): true, logtest.Path(live, 1, ".log.cleaned"): true} {
		want[write(t, name, a.Bytes())] = fmt.Sprint("leftover ", safe, " ", len(a.Bytes()))
	}
	got := map[string]string{}
	for _, r := range jsonOf(t, 0, "reclaimable", "stats", dir, "--node", "1", "--reclaimable", "--now", "1790000000000") {
		got[r.text("path")] = r.pick("reason safe bytes")
	}
	same(t, "items", got, want)

	// What is named is no copy, neither of itself nor of another item.
	named := append(glob(t, nodes[0], "twice-0*"), glob(t, nodes[0], "gone-0*")...)
	same(t, "named", column(jsonOf(t, 0, "reclaimable", append([]string{"stats", "--reclaimable"}, named...)...), "safe"), []string{"false", "false", "false"})
}

func TestRemovingAllThatIsSafeLosesNoRecord(t *testing.T) {
	t.Parallel()
	dir := copyTree(t, filepath.Join(root, "testdata", "cluster"), t.TempDir())
	held := func() []string {
		var records []string
		for _, log := range append(glob(t, dir, "*", "*", "*", "*.log"), glob(t, dir, "*", "*", "*", "*.log.deleted")...) {
			records = append(records, column(kseg("dump", "-r", log, "-o", "json").rows(t, "record"), "topic partition offset timestamp")...)
		}
		slices.Sort(records)
		return slices.Compact(records)
	}
	before, removed := held(), map[string]int{}
	var expired []string
	for _, r := range kseg("stats", dir, "--reclaimable", "--now", "2027-06-01", "-o", "json").rows(t, "reclaimable") {
		if r.text("reason") == "expired" {
			expired = append(expired, r.text("path"))
		}
		if r.text("safe") == "true" {
			removed[r.text("reason")]++
			check(t, os.RemoveAll(r.text("path")))
		}
	}
	same(t, "records", held(), before)
	same(t, "some of each were safe", removed["expired"] > 0 && removed["leftover"] > 0 && removed["expired"] < len(expired), true)
}

func TestCompactionFreesTheRecordsThatALaterOneReplaces(t *testing.T) {
	t.Parallel()
	_, nodes := twoNodes(t)
	dir := filepath.Join(nodes[0], "t-0")
	producer := logtest.Producer{ID: 1}
	replaced, aborted := batchAt(0, "a", "old"), batchAt(3, "b", "aborted")
	aborted.Producer, aborted.Transactional = &producer, true
	check(t, logtest.WriteBatches(dir, 0, replaced, batchAt(1, "b", "stays"), batchAt(2, "a", "stays"), aborted, logtest.Marker(4, logtest.Epoch, producer, format.Abort)))
	// The cleaner does not look at the active segment.
	check(t, logtest.WriteBatches(dir, 5, batchAt(5, "a", "new")))
	properties := write(t, filepath.Join(t.TempDir(), "server.properties"), []byte("log.cleanup.policy=compact\n"))
	same(t, "items", column(jsonOf(t, 0, "reclaimable", "stats", nodes[0], "--reclaimable", "--server-properties", properties), "reason safe byBroker bytes"),
		[]string{fmt.Sprint("compaction false true ", len(replaced.Bytes())+len(aborted.Bytes()))})
}

func TestCompressionIsWithinATenthOfCompressingEveryBatch(t *testing.T) {
	t.Parallel()
	dir, r, orders := filepath.Join(t.TempDir(), "t-0"), rand.New(rand.NewPCG(1, 1)), &logtest.Orders{}
	noise := rand.NewChaCha8([32]byte{})
	var batches []logtest.Batch
	var want, larger [format.Zstd + 1]float64
	joined, joinedSize := logtest.Batch{Magic: 2}, 0
	measure := func(b logtest.Batch, sizes *[format.Zstd + 1]float64) {
		plain := b.Bytes()[format.HeaderSize:]
		for codec := range sizes {
			sizes[codec] += float64(format.HeaderSize + len(logtest.Compress(format.Codec(codec), 2, plain)))
		}
	}
	// It is large enough to be sampled, and its last third does not compress.
	const count = 4000
	for i := range count {
		orders.PerBatch = 1 + r.IntN(120)
		b := orders.Batch()
		for k := 0; i > count*2/3 && k < len(b.Records); k++ {
			_, _ = noise.Read(b.Records[k].Value)
		}
		measure(b, &want)
		if joined.Records, joinedSize = append(joined.Records, b.Records...), joinedSize+len(b.Bytes()); joinedSize >= 128<<10 || i == count-1 {
			measure(joined, &larger)
			joined.Records, joinedSize = nil, 0
		}
		b.Codec = format.Codec(i % 2 * int(format.Snappy))
		batches = append(batches, b)
	}
	check(t, logtest.WriteBatches(dir, 0, batches...))
	rows := jsonOf(t, 0, "compression", "stats", dir, "--compression")
	same(t, "codecs", column(rows, "codec"), []string{"none", "gzip", "snappy", "lz4", "zstd"})
	for codec, r := range rows {
		for field, want := range map[string]float64{"bytes": want[codec], "largerBatchBytes": larger[codec]} {
			if t.Logf("%s %s: %.3f", r.text("codec"), field, float64(r.int(field))/want); math.Abs(float64(r.int(field))/want-1) > 0.1 {
				t.Errorf("%s of %s: got %d, want %.0f", field, r.text("codec"), r.int(field), want)
			}
		}
	}
}

func TestReclaimablePathsAreAllWholeOrAllInOneDirectory(t *testing.T) {
	t.Parallel()
	dir, nodes := twoNodes(t)
	var paths []string
	for i, topic := range []string{"a", "a-much-longer-name"} {
		live := filepath.Join(nodes[i], topic+"-0")
		check(t, logtest.WriteBatches(live, 1, batchAt(1, "k", "v")))
		paths = append(paths, write(t, logtest.Path(live, 0, ".index.deleted"), make([]byte, 8)))
	}
	contains(t, kseg("stats", dir, "--reclaimable").stdout, " "+paths[0], " "+paths[1])
	// This has room for the first path, but not for the second.
	short := kseg("stats", dir, "--reclaimable", "--width", fmt.Sprint(len(paths[0])+45)).stdout
	contains(t, short, "The paths are in "+dir, " "+paths[0][len(dir)+1:], " "+paths[1][len(dir)+1:])
	same(t, "times that the directory is named", strings.Count(short, dir), 1)
}
