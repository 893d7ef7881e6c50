package clitest

import (
	"bytes"
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"kseg/format"
	"kseg/internal/dev/logtest"
	"kseg/internal/dev/packtest"
)

// written is a record with what became of it.
type written struct {
	logtest.Record
	producer         int64
	aborted, pending bool
}

// writeChangelog writes a partition of few keys and values, with tombstones, aborts and an open transaction.
func writeChangelog(t *testing.T, dir string, seed uint64) (records []written) {
	t.Helper()
	r, next := rand.New(rand.NewPCG(seed, 1)), int64(0)
	const segments, perSegment = 3, 40
	for segment := range segments {
		base := next
		var batches []logtest.Batch
		for i := range perSegment {
			producer, pending := logtest.Producer{ID: r.Int64N(4) - 1}, segment == segments-1 && i >= perSegment-3
			b := logtest.Batch{Magic: 2, Codec: format.Codec(r.IntN(5)), Transactional: producer.ID == 2}
			if segment == segments-1 && i == perSegment-3 {
				producer.ID, b.Transactional = 9, true
			}
			if producer.ID >= 0 {
				b.Producer = &producer
			}
			aborted := producer.ID == 2 && r.IntN(2) == 0
			for range 1 + r.IntN(5) {
				record := logtest.Record{Offset: next, Timestamp: logtest.Epoch + 10*next + r.Int64N(50)}
				if n := r.IntN(30); n > 0 {
					record.Key = fmt.Appendf(nil, "k%d", n)
				}
				if n := r.IntN(6); n > 0 {
					record.Value = fmt.Appendf(nil, `{"n":%d}`, n)
				}
				for range r.IntN(3) {
					record.Headers = append(record.Headers, logtest.Header{Key: fmt.Sprint("h", r.IntN(3)), Value: make([]byte, r.IntN(9))})
				}
				b.Records, records, next = append(b.Records, record), append(records, written{record, producer.ID, aborted, pending}), next+1
			}
			if batches = append(batches, b); producer.ID == 2 {
				batches = append(batches, logtest.Marker(next, logtest.Epoch+10*next, producer, map[bool]format.ControlType{true: format.Abort, false: format.Commit}[aborted]))
				next++
			}
		}
		check(t, logtest.WriteBatches(dir, base, batches...))
	}
	return records
}

// changelog is writeChangelog in a log directory whose log start offset is logStart.
func changelog(t *testing.T, seed uint64) (dir string, records []written) {
	t.Helper()
	dir = filepath.Join(t.TempDir(), "data", "table-0")
	write(t, filepath.Join(dir, "..", "log-start-offset-checkpoint"), fmt.Appendf(nil, "0\n1\ntable 0 %d\n", logStart))
	return dir, writeChangelog(t, dir, seed)
}

const logStart = 25

func (w written) committed() bool { return !w.aborted && !w.pending && w.Offset >= logStart }

func TestLatestIsTheTableThatAConsumerBuilds(t *testing.T) {
	t.Parallel()
	for seed := range uint64(4) {
		dir, records := changelog(t, seed)
		archive := write(t, filepath.Join(t.TempDir(), "a.tar"), packtest.Tar(packtest.Tree("data/", filepath.Dir(dir))...))
		every := func(written) bool { return true }
		for flags, c := range map[string]struct{ reads, shows func(written) bool }{
			"":                                    {every, every},
			"--where .value.n==2":                 {every, func(w written) bool { return string(w.Value) == `{"n":2}` }},
			"--producer-id 1":                     {every, func(w written) bool { return w.producer == 1 }},
			"--key k7":                            {every, func(w written) bool { return string(w.Key) == "k7" }},
			"--to-offset 100":                     {func(w written) bool { return w.Offset <= 100 }, every},
			"--now 1790000002000 --to-time -1s":   {func(w written) bool { return w.Timestamp <= logtest.Epoch+1000 }, every},
			"--from-time -1s --now 1790000004300": {every, func(w written) bool { return w.Timestamp >= logtest.Epoch+3300 }},
		} {
			last, want := map[string]int64{}, []string{}
			for _, w := range records {
				if w.committed() && w.Key != nil && c.reads(w) {
					last[string(w.Key)] = w.Offset
				}
			}
			for _, w := range records {
				if offset, has := last[string(w.Key)]; has && offset == w.Offset && w.Value != nil && c.shows(w) {
					want = append(want, fmt.Sprint(w.Offset))
				}
			}
			for _, path := range []string{dir, archive} {
				same(t, flags, column(jsonOf(t, 0, "record control", append([]string{"dump", path, "--latest"}, strings.Fields(flags)...)...), "offset"), want)
			}
		}
	}
}

func TestDuplicatesAreFoundUnderAnyProducerAndInAnyRange(t *testing.T) {
	t.Parallel()
	for seed := range uint64(4) {
		dir, records := changelog(t, seed)
		every := func(written) bool { return true }
		for flags, c := range map[string]struct{ reads, shows func(written) bool }{
			"":                  {every, every},
			"--committed":       {written.committed, every},
			"--from-offset 300": {every, func(w written) bool { return w.Offset >= 300 }},
			"--producer-id 1":   {every, func(w written) bool { return w.producer == 1 }},
			"--sort time":       {every, every},
		} {
			first, want := map[string]int64{}, []string{}
			for _, w := range records {
				id := fmt.Sprintf("%#v %#v", w.Key, w.Value)
				if offset, seen := first[id]; c.reads(w) && !seen {
					first[id] = w.Offset
				} else if c.reads(w) && c.shows(w) {
					want = append(want, fmt.Sprint(w.Offset, " ", offset))
				}
			}
			same(t, flags, column(jsonOf(t, 0, "record control", append([]string{"dump", dir, "--duplicates"}, strings.Fields(flags)...)...), "offset firstOffset"), want)
		}
		r := kseg("dump", dir, "--duplicates", "-o", "csv")
		contains(t, r.stdout+r.stderr, "valueEncoding,firstOffset", "was aborted or deleted (--committed leaves those out)")
	}
}

func TestLatestWarnsOnceOfDamage(t *testing.T) {
	t.Parallel()
	r := kseg("dump", filepath.Join(damaged, "wrong-crc"), "--latest", "-o", "json")
	contains(t, r.stderr, "a key may have a later record")
	same(t, "exit", r.exit, 1)
	same(t, "findings", len(r.rows(t, "finding")), 1)
}

func TestEqualSecretsAreNotShownToBeEqual(t *testing.T) {
	t.Parallel()
	const secret = "correct horse battery"
	dir := filepath.Join(t.TempDir(), "__cluster_metadata-0")
	batches := []logtest.Batch{secretBatch(secret), secretBatch(secret), secretBatch(secret), secretBatch(secret)}
	for i := range batches {
		batches[i].Records = batches[i].Records[1:2]
		batches[i].Records[0].Offset = int64(i)
	}
	// Damage can move a secret into a key or a header.
	batches[2].Records[0].Key, batches[3].Records[0].Headers = []byte(secret), []logtest.Header{{Key: secret}}
	check(t, logtest.WriteBatches(dir, 0, batches...))
	for _, command := range []string{"dump --latest", "dump --duplicates", "dump --sort time", "stats --by key", "stats --by header"} {
		leaksOf([]byte(secret)).refuse(t, kseg(append(strings.Fields(command), dir, "-o", "json")...))
	}
	same(t, "masked", len(jsonOf(t, 0, "record", "dump", dir, "--duplicates")), 0)
	same(t, "shown", column(jsonOf(t, 0, "record", "dump", dir, "--duplicates", "--show-secrets"), "offset"), []string{"1", "3"})
	same(t, "--where", len(jsonOf(t, 0, "usage", "stats", dir, "--by", "key", "--where", `tostring | contains("horse")`)), 0)
}

func TestSortingByTimeKeepsEachPartitionsOrder(t *testing.T) {
	t.Parallel()
	dir, r := t.TempDir(), rand.New(rand.NewPCG(1, 1))
	queues := make([][]logtest.Record, 3)
	for partition := range queues {
		var batches []logtest.Batch
		for offset := range int64(1500 * partition) {
			record := logtest.Record{Offset: offset, Timestamp: offset + r.Int64N(20), Value: bytes.Repeat([]byte("v"), 500)}
			if offset == 700 {
				record.Value = bytes.Repeat([]byte("v"), 2<<20)
			}
			queues[partition], batches = append(queues[partition], record), append(batches, logtest.Batch{Magic: 2, Records: []logtest.Record{record}})
		}
		check(t, logtest.WriteBatches(filepath.Join(dir, fmt.Sprint("t-", partition)), 0, batches...))
	}
	var want []string
	for len(queues[1])+len(queues[2]) > 0 {
		next := 1
		if len(queues[1]) == 0 || len(queues[2]) > 0 && queues[2][0].Timestamp < queues[1][0].Timestamp {
			next = 2
		}
		want, queues[next] = append(want, fmt.Sprintf("%d:%d:%d", next, queues[next][0].Offset, len(queues[next][0].Value))), queues[next][1:]
	}
	for flags, want := range map[string][]string{"": want, "-n 9": want[:9], "--tail 2000": want[len(want)-2000:]} {
		same(t, flags, strings.Fields(kseg(append([]string{"dump", dir, "--sort", "time", "-f", `%p:%o:%S\n`}, strings.Fields(flags)...)...).stdout), want)
	}
	same(t, "headings", strings.Count(kseg("dump", dir, "--sort", "time", "--width", "80").stdout, "PARTITION"), 1)
}

// writeRecords writes a partition of keys and values, which alternate.
func writeRecords(t *testing.T, dir string, pairs ...string) string {
	t.Helper()
	batch := logtest.Batch{Magic: 2}
	for pair := range slices.Chunk(pairs, 2) {
		batch.Records = append(batch.Records, logtest.Record{Offset: int64(len(batch.Records)), Key: []byte(pair[0]), Value: []byte(pair[1])})
	}
	check(t, logtest.WriteBatches(dir, 0, batch))
	return dir
}

// The bytes are those of recordKey and recordValue in Kafka 4.3.1's Checkpoint, Heartbeat and OffsetSync.
func TestMirrorMakersRecordsAreDecoded(t *testing.T) {
	t.Parallel()
	for topic, c := range map[string][4]string{
		"east.checkpoints.internal": {
			"000762696c6c696e67000b656173742e6f726465727300000003", "0000002000000000000100000000000004b000046ec3a965",
			`{"group":"billing","topic":"east.orders","partition":3}`, `{"upstreamOffset":9007199254740993,"offset":1200,"metadata":"née"}`,
		},
		"heartbeats": {"000465617374000477657374", "0000000001a0c4506c7b", `{"sourceClusterAlias":"east","targetClusterAlias":"west"}`, `{"timestamp":1790000000123}`},
		"mm2-offset-syncs.west.internal": {
			"00066f726465727300000007", "00000000000013880000000000001004", `{"topic":"orders","partition":7}`, `{"upstreamOffset":5000,"offset":4100}`,
		},
	} {
		key, _ := hex.DecodeString(c[0])
		value, _ := hex.DecodeString(c[1])
		r := jsonOf(t, 0, "record", "dump", "--latest", writeRecords(t, filepath.Join(t.TempDir(), topic+"-0"), string(key), string(value)))[0]
		same(t, topic, []string{parse[row](t, r["key"]).text("data"), parse[row](t, r["value"]).text("data")}, c[2:])
	}
	own := writeRecords(t, filepath.Join(t.TempDir(), "heartbeats-0"), "pump-1", "alive")
	same(t, "an application's heartbeats", column(jsonOf(t, 0, "record", "dump", "-r", own), "key value decodeError"), []string{"pump-1 alive "})
}

// windowedKeys has a time window, a changelog's, a session and no window, after a text key and after an Avro key.
func windowedKeys(t *testing.T) string {
	t.Helper()
	at := func(ms int64) string { return string(binary.BigEndian.AppendUint64(nil, uint64(logtest.Epoch+ms))) }
	dir := t.TempDir()
	writeRecords(t, filepath.Join(dir, "_schemas-0"),
		`{"keytype":"SCHEMA","subject":"avro-key","version":1,"magic":1}`, `{"subject":"avro-key","version":1,"id":1,"schema":"\"string\""}`)
	for topic, key := range map[string]string{"text": "u1", "avro": "\x00\x00\x00\x00\x01\x04u1"} {
		writeRecords(t, filepath.Join(dir, topic+"-0"), key+at(0), "a", key+at(1)+"\x00\x00\x00\x07", "b", key+at(9)+at(2), "c", key+"\xff", "d")
	}
	writeRecords(t, filepath.Join(dir, "long-0"), strings.Repeat("k", 5000), "v")
	return dir
}

func TestAWindowedKeyShowsItsWindow(t *testing.T) {
	t.Parallel()
	dir := windowedKeys(t)
	want := []string{"u1 1790000000000 ", "u1 1790000000001 ", "u1 1790000000002 1790000000009"}
	for _, flags := range []string{"text --key-format windowed", "avro --key-format windowed --schemas " + dir, "avro --schemas " + dir} {
		args := append([]string{"dump", dir, "--key", "u1", "--where", ".windowStart", "--latest", "--topic"}, strings.Fields(flags)...)
		same(t, flags, column(jsonOf(t, 0, "record", args...), "key windowStart windowEnd"), want)
		contains(t, kseg(args...).stdout, "@2026-09-21 14:13:20 a", "@2026-09-21 14:13:20.002+7ms c")
	}
	same(t, "other bytes", jsonOf(t, 0, "record", "dump", "-r", dir, "--topic", "avro", "--schemas", dir)[3].pick("key keySuffix"), "u1 ff")
	same(t, "no window", column(jsonOf(t, 0, "record", "dump", dir, "--topic", "text", "--key-format", "windowed", "--undecodable"), "offset"), []string{"3"})
	same(t, "--by key", column(jsonOf(t, 0, "usage", "stats", dir, "--topic", "avro", "--schemas", dir, "--by", "key", "--top", "1"), "name windowStart"), []string{"u1 1790000000002"})
}

func TestUndecodableFindsTheValueThatIsNotJSON(t *testing.T) {
	t.Parallel()
	dir := writeRecords(t, filepath.Join(t.TempDir(), "t-0"), "a", `{"n":1}`, "b", `{"n":`, "c", "12", "d", "", "e", "\"\xff\"")
	r := kseg("dump", dir, "--undecodable", "--value-format", "json", "-o", "json")
	same(t, "offsets", column(r.rows(t, "record"), "offset decodeError"), []string{"1 it is not JSON", "3 it is not JSON", "4 it is not JSON"})
	same(t, "asks for schemas", strings.Contains(r.stderr, "--schemas"), false)
}

func TestATimeMayCountBackFromNowInEveryCommand(t *testing.T) {
	t.Parallel()
	cluster := filepath.Join(root, "testdata", "cluster")
	for _, c := range [][4]string{
		{"find", filepath.Join(corpus, "kafka-4.3", "orders-0"), "--time", "2026-09-22 16:35"},
		{"topics", cluster, "--at", "2026-12-25 10:48:30"}, {"cluster", cluster, "--at", "2026-12-25 10:48:30"}, {"groups", cluster, "--at", "2026-12-25 10:48:30"},
	} {
		later := strings.NewReplacer("09-22", "09-24", "12-25", "12-27").Replace(c[3])
		want := kseg(c[:]...)
		same(t, c[0]+" answers", want.stdout != "", true)
		same(t, c[0], kseg(c[0], c[1], c[2], "-2d", "--now", later).stdout, want.stdout)
	}
	contains(t, kseg("find", cluster, "--time", "-1").stderr, "is not a time")
}
