package clitest

import (
	"encoding/hex"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"
	"unicode"

	"kseg/format"
	"kseg/internal/dev/logtest"
)

func TestDiffOfRealReplicas(t *testing.T) {
	t.Parallel()
	diff := func(exit int, a, b, fields string) []string {
		return column(jsonOf(t, exit, "diff", "diff", filepath.Join(corpus, a), filepath.Join(corpus, b)), fields)
	}
	same(t, "diverged", diff(1, "diverged-a", "diverged-b", "relation firstDifference leaderEpochA leaderEpochB onlyInA onlyInB"), []string{"diverged 230 1 3 0 40"})
	same(t, "leader and follower", diff(0, "kafka-2.8-leader", "kafka-2.8-follower", "relation"),
		[]string{"same", "same", "consistent", "same", "same", "same", "same"})
	same(t, "a partition in a log directory", diff(0, "kafka-4.3/orders-1", "kafka-4.3-running", "topic partition relation"), []string{"orders 1 same"})
	same(t, "one side only", diff(0, "diverged-a", "every-record-type", "relation")[4:], []string{"only-b", "only-a"})
}

func TestDiffComparesRecordsNotBatches(t *testing.T) {
	t.Parallel()
	a := t.TempDir()
	check(t, logtest.WriteBatches(a, 0, logtest.Simple(2, 0, "a", "b", "", "d")))
	for want, change := range map[string]func(*logtest.Record){
		"same null 0 0":     func(*logtest.Record) {},
		"diverged 2 0 0":    func(r *logtest.Record) { r.Value = nil },
		"diverged 2 0 0 ":   func(r *logtest.Record) { r.Timestamp++ },
		"diverged 2 0 0  ":  func(r *logtest.Record) { r.Headers = []logtest.Header{{Key: "h"}} },
		"diverged 2 0 0   ": func(r *logtest.Record) { r.Key, r.Value = r.Value, r.Key },
		"gap null 1 0":      nil,
	} {
		b, rest := t.TempDir(), logtest.Simple(2, 2, "", "d")
		if rest.Codec = format.Zstd; change == nil {
			rest.Records = rest.Records[1:]
		} else {
			change(&rest.Records[0])
		}
		check(t, logtest.WriteBatches(b, 0, logtest.Simple(1, 0, "a"), logtest.Simple(2, 1, "b")))
		check(t, logtest.WriteBatches(b, 2, rest))
		got := kseg("diff", a, b, "-o", "json").rows(t, "diff")
		same(t, "relation", column(got, "relation firstDifference onlyInA onlyInB"), []string{strings.TrimSpace(want)})
	}
}

func TestDiffTellsAGapFromCompaction(t *testing.T) {
	t.Parallel()
	// replica has the records at these offsets, in a broker's log directory.
	replica := func(cleanerCheckpoint string, offsets ...int64) string {
		dir := filepath.Join(t.TempDir(), "t-0")
		var batches []logtest.Batch
		for _, offset := range offsets {
			batches = append(batches, logtest.Simple(2, offset, "v"))
			batches[len(batches)-1].Records[0].Key = []byte("k")
		}
		check(t, logtest.WriteBatches(dir, offsets[0], batches...))
		write(t, dir+"/../meta.properties", read(t, filepath.Join(firstNode, "meta.properties")))
		write(t, dir+"/../cleaner-offset-checkpoint", []byte(cleanerCheckpoint))
		return dir
	}
	const never, cleaned = "0\n0\n", "0\n1\nt 0 4\n"
	whole := replica(never, 0, 1, 2, 3, 4)
	for other, want := range map[string]string{
		replica(never, 0, 1, 4): "1 gap 2", replica(cleaned, 0, 1, 4): "0 consistent null",
		replica(never, 0, 1, 2): "0 consistent null", replica(never, 3, 4): "0 consistent null",
	} {
		for _, r := range []result{kseg("diff", whole, other, "-o", "json"), kseg("diff", other, whole, "-o", "json")} {
			same(t, r.String(), fmt.Sprint(r.exit, " ", r.rows(t, "diff")[0].pick("relation firstGap")), want)
		}
	}
	contains(t, kseg("diff", whole, replica(never, 0, 4)).stdout, "the first at offset 1", "RECORDS MISSING")

	dir := copyWithContext(t, rolled)
	remove(t, dir, "*126.*")
	same(t, "a segment is gone", jsonOf(t, 1, "diff", "diff", dir, filepath.Join(corpus, rolled))[0].pick("relation firstGap"), "gap 126")
}

func TestDiffFindsASegmentThatIsGoneFromACompactedLog(t *testing.T) {
	t.Parallel()
	// replica has a record for each letter, which is its key. A capital is a tombstone.
	replica := func(keys string, cleanedUpTo int) string {
		dir := filepath.Join(t.TempDir(), "t-0")
		var batches []logtest.Batch
		for offset, key := range keys {
			b := logtest.Simple(2, int64(offset), "v")
			if b.Records[0].Key = []byte{byte(unicode.ToLower(key))}; unicode.IsUpper(key) {
				b.Records[0].Value = nil
			}
			if key != '.' {
				batches = append(batches, b)
			}
		}
		check(t, logtest.WriteBatches(dir, 0, batches...))
		write(t, dir+"/../meta.properties", read(t, filepath.Join(firstNode, "meta.properties")))
		write(t, dir+"/../cleaner-offset-checkpoint", fmt.Appendf(nil, "0\n1\nt 0 %d\n", cleanedUpTo))
		return dir
	}
	for pair, want := range map[[2]string]string{
		{"abcab", "..cab"}: "consistent null", {"abAcd", ".b.cd"}: "consistent null", {"ab", ".b.cd"}: "consistent null",
		{"abcab", "...ab"}: "gap 2", {"abcad", "a..ad"}: "gap 1",
	} {
		a, b := replica(pair[0], 0), replica(pair[1], 4)
		for _, r := range []result{kseg("diff", a, b, "-o", "json"), kseg("diff", b, a, "-o", "json")} {
			same(t, fmt.Sprint(pair), r.rows(t, "diff")[0].pick("relation firstGap"), want)
		}
	}

	dir := copyWithContext(t, "kafka-2.8-leader/orders-compact-0")
	remove(t, dir, "*546.*")
	same(t, "a real one", jsonOf(t, 1, "diff", "diff", dir, filepath.Join(corpus, "kafka-2.8-follower/orders-compact-0"))[0].text("relation"), "gap")
}

func TestRetentionFollowsTheBrokersRule(t *testing.T) {
	t.Parallel()
	const day, today = 86_400_000, logtest.Epoch
	// Four segments of one batch each, so many days old, and an empty one.
	build := func(ages ...int64) (dir string, size int) {
		dir = filepath.Join(t.TempDir(), "t-0")
		for i, age := range ages {
			b := logtest.Simple(2, int64(i), "v")
			b.Records[0].Timestamp = today - age*day
			size = len(b.Bytes())
			check(t, logtest.WriteBatches(dir, int64(i), b))
		}
		check(t, logtest.WriteBatches(dir, int64(len(ages))))
		return dir, size
	}
	reasons := func(dir string, flags ...string) string {
		rows := jsonOf(t, 0, "segment", append([]string{"stats", dir, "--now", fmt.Sprint(today)}, flags...)...)
		for _, r := range rows {
			same(t, "deletable", r.text("deletable") == "true", slices.Contains([]string{"time", "size", "log-start"}, r.text("reason")))
		}
		return strings.Join(column(rows, "reason"), " ")
	}
	dir, size := build(9, 8, 7, 1)
	same(t, "by time", reasons(dir, "--retention-ms", "7d"), "time time within-retention within-retention empty-active")
	same(t, "off", reasons(dir, "--retention-ms", "-1", "--retention-bytes", "-1"), strings.Repeat("within-retention ", 4)+"empty-active")
	same(t, "by size", reasons(dir, "--retention-bytes", fmt.Sprint(2*size)), "size size within-retention within-retention empty-active")
	same(t, "a byte more", reasons(dir, "--retention-bytes", fmt.Sprint(2*size+1)), "size within-retention within-retention within-retention empty-active")
	write(t, dir+"/../log-start-offset-checkpoint", []byte("0\n1\nt 0 1\n"))
	write(t, dir+"/../replication-offset-checkpoint", []byte("0\n1\nt 0 2\n"))
	same(t, "checkpoints", reasons(dir, "--retention-ms", "0"), "log-start time high-watermark behind-kept-segment empty-active")

	dir, _ = build(9, -400, 9, 9)
	same(t, "the future", reasons(dir, "--retention-ms", "168h"), "time within-retention behind-kept-segment behind-kept-segment empty-active")
	contains(t, kseg("stats", dir, "--retention-ms", "7d", "--now", fmt.Sprint(today)).stdout, "offset 1 has a timestamp in the future", "holds back 2 later segments")
	contains(t, kseg("stats", filepath.Join(corpus, "kafka-4.3/customers-0"), "--retention-ms", "7d").stdout, "cleanup.policy=compact")

	dir = copyOf(t, "kafka-0.9.0/orders-none-0")
	for i, log := range glob(t, dir, "*.log") {
		check(t, os.Chtimes(log, time.Time{}, time.UnixMilli(today-int64(8-i)*day)))
	}
	same(t, "no timestamps", reasons(dir, "--retention-ms", "7d"), "time within-retention within-retention")
}

func TestStatsCountsWhatKafkaPrints(t *testing.T) {
	for _, run := range corpusRuns(t) {
		if !slices.Equal(run.Args[2:], []string{"--print-data-log"}) {
			continue
		}
		var batches, records, tombstones int
		for _, line := range kafkaLines(run.Stdout) {
			switch start, _, _ := strings.Cut(line, " key: "); {
			case line[0] != '|':
				batches++
			case !strings.Contains(start, "endTxnMarker"):
				records, tombstones = records+1, tombstones+strings.Count(start, "valueSize: -1")
			}
		}
		got := jsonOf(t, 0, "segment", "stats", "--segments", run.Args[1])[0]
		same(t, run.Args[1], got.pick("batches records tombstones bytes"), fmt.Sprint(batches, records, tombstones, len(read(t, run.Args[1]))))
	}
}

func TestTxnAfterALostMarker(t *testing.T) {
	t.Parallel()
	// The abort at offset 20 ends producer 14's transaction of offsets 14 to 18.
	s := scene{t, copyOf(t, payments)}
	want := column(jsonOf(t, 0, "record", "dump", "--committed", s.dir), "offset")
	abort := jsonOf(t, 0, "txnindex", "dump", s.path(5, ".txnindex"))[0]
	s.flip(5, ".log", int(jsonOf(t, 0, "location", "find", s.dir, "--offset", abort.text("lastOffset"))[0].int("position"))+70)
	same(t, "aborted records stay hidden", column(jsonOf(t, 1, "record", "dump", "--committed", s.dir), "offset"), want)
	contains(t, kseg("salvage", "--dry-run", s.dir).stdout, "transaction from offset 14 lost its marker, and was aborted")
	s.remove("*.txnindex")
	same(t, "without .txnindex too", column(jsonOf(t, 1, "record", "dump", "--committed", s.dir), "offset"), want)
	same(t, "txn", column(jsonOf(t, 1, "finding txnSummary", "txn", s.dir), "code open damaged"), []string{"bad-crc  ", "outcome-unknown  ", " 1 true"})
}

func TestTxnGivesACommandAndAnAge(t *testing.T) {
	t.Parallel()
	for topic, quoted := range map[string]string{"payments": "--topic payments", "--x": "--topic='--x'", "a b'$(c)": `--topic 'a b'\''$(c)'`} {
		dir := copyTree(t, filepath.Join(corpus, payments), filepath.Join(t.TempDir(), topic+"-3"))
		contains(t, kseg("txn", dir).stdout, "kafka-transactions.sh --bootstrap-server HOST:PORT abort "+quoted+" --partition 3 --start-offset 157")
	}
	// Kafka's dump gives its last batch this time.
	const lastWrite = 1790096685896
	for age, exit := range map[int64]int{3_600_000: 0, 3_600_001: 1} {
		same(t, "overdue", kseg("txn", filepath.Join(corpus, payments), "--older-than", "1h", "--now", fmt.Sprint(lastWrite+age)).exit, exit)
	}
}

func TestFindDoesNotBlameCompactionForALoss(t *testing.T) {
	t.Parallel()
	s := scene{t, copyWithContext(t, rolled)}
	s.edit(126, ".log", func(b []byte) []byte { return b[:6910] })
	same(t, "a cut log", jsonOf(t, 1, "location", "find", s.dir, "--offset", "200")[0].pick("reason offset"), "damaged 250")
	s.remove("*126.*")
	contains(t, kseg("find", s.dir, "--offset", "200", "-o", "json").stderr, "offset-gap")
}

// checkExplanation holds the fields against the file: each byte once, in order.
func checkExplanation(t *testing.T, fields []row, file []byte, from, until int64) {
	t.Helper()
	next, inner := from, int64(0)
	for _, field := range fields {
		position, length := field.int("position"), field.int("length")
		if field.text("decompressed") == "true" {
			same(t, field.text("name"), position, inner)
			inner += length
			continue
		}
		same(t, field.text("name"), fmt.Sprint(position, " ", field.text("hex")), fmt.Sprint(next, " ", hex.EncodeToString(file[next:next+length])))
		next += length
	}
	same(t, "the end", next, until)
}

func TestExplainAccountsForEveryByte(t *testing.T) {
	t.Parallel()
	for _, log := range glob(t, corpus, "kafka-[04].[139]*[^g]", "*", "*0000.log") {
		data, batches := read(t, log), jsonOf(t, 0, "batch", "dump", log)
		for _, batch := range batches[:min(len(batches), 6)] {
			from, size := batch.int("position"), batch.int("size")
			fields := jsonOf(t, 0, "field", "explain", log, "--position", fmt.Sprint(from+size-1))
			checkExplanation(t, fields, data, from, from+size)
			crc := fields[slices.IndexFunc(fields, func(f row) bool { return f.text("name") == "crc" })]
			same(t, "CRC", crc.pick("value computed"), batch.pick("crc crc"))
			same(t, "what it covers", crc.int("coveredPosition")+crc.int("coveredLength"), from+size)
			names := strings.Join(column(fields, "name"), " ")
			if strings.Contains(names, "unexplained") || batch.text("codec") != "none" && int64(strings.Count(names, "].attributes")) != batch.int("count") {
				t.Fatalf("%s at %d: %s", log, from, names)
			}
		}
	}
}

func TestExplainGoesAsFarAsDamageAllows(t *testing.T) {
	t.Parallel()
	for name, want := range map[string]string{"wrong-crc": "53709024 false", "huge-length": "53709024 true", "base-offset": "53709024 true"} {
		log := logtest.Path(filepath.Join(damaged, name), 0, ".log")
		fields := jsonOf(t, 1, "field", "explain", log, "--offset", "7")
		checkExplanation(t, fields, read(t, log), 766, 989)
		same(t, name, fields[4].pick("value crcValid"), want)
	}
	whole := read(t, logtest.Path(filepath.Join(corpus, small), 0, ".log"))
	for size := int64(767); size < 989; size += 7 {
		log := write(t, filepath.Join(t.TempDir(), "torn"), whole[:size])
		checkExplanation(t, jsonOf(t, 1, "field", "explain", log, "--position", "766"), whole, 766, size)
	}
}

// FuzzCommands runs every command over a segment whose files may hold anything.
func FuzzCommands(f *testing.F) {
	for _, name := range []string{small, payments, "kafka-4.3/__consumer_offsets-0", "kafka-0.10.2/orders-nulls-0"} {
		file := func(extension string) []byte {
			data, _ := os.ReadFile(logtest.Path(filepath.Join(corpus, name), 0, extension))
			return data[:min(len(data), 1400)]
		}
		f.Add(file(".log"), file(".index"), file(".timeindex"), file(".txnindex"), true)
	}
	dir := filepath.Join(f.TempDir(), "__consumer_offsets-0")
	f.Fuzz(func(t *testing.T, log, offsets, times, aborts []byte, reseal bool) {
		log = slices.Clone(log)
		// With their CRCs corrected, changed batches get past the scanner.
		for rest := log; reseal && len(rest) >= format.HeaderSize; {
			frame := format.ParseFrame(rest)
			if !frame.Valid() || frame.Size > int64(len(rest)) {
				break
			}
			logtest.Seal(rest[:frame.Size])
			rest = rest[frame.Size:]
		}
		for extension, data := range map[string][]byte{".log": log, ".index": offsets, ".timeindex": times, ".txnindex": aborts} {
			write(t, logtest.Path(dir, 0, extension), data)
		}
		for _, command := range []string{
			"verify -v", "dump -r --batches", "dump --committed", "dump -r --tail 2 --from-time 5", "find --offset 9", "find --time 1790095092159",
			"explain --position 70", "stats --retention-ms 1", "txn --all --producers", "salvage --dry-run", "diff " + dir,
		} {
			args := append(strings.Fields(command), dir, "--max-batch-bytes", "1MiB")
			table, lines := kseg(args...), kseg(append(args, "-o", "json")...)
			if lines.rows(t); table.exit != lines.exit {
				t.Errorf("%v\n%v", table, lines)
			}
		}
		for _, extension := range []string{".log", ".index", ".timeindex", ".txnindex"} {
			if r := kseg("--files", logtest.Path(dir, 0, extension), "--offsets-decoder"); r.exit > 1 {
				t.Errorf("%v", r)
			}
		}
	})
}
