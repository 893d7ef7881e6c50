package clitest

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"io"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"
)

// recordedRun is one run of Kafka 4.3.1's DumpLogSegments.
type recordedRun struct {
	Args           []string
	Exit           int
	Stdout, Stderr string
}

func recordedRuns(t *testing.T, path string) []recordedRun {
	t.Helper()
	data := read(t, path)
	if strings.HasSuffix(path, ".gz") {
		unzipped, err := gzip.NewReader(bytes.NewReader(data))
		check(t, err)
		data, err = io.ReadAll(unzipped)
		check(t, err)
	}
	var runs []recordedRun
	for line := range bytes.Lines(data) {
		runs = append(runs, parse[recordedRun](t, line))
	}
	return runs
}

func corpusRuns(t *testing.T) []recordedRun {
	t.Helper()
	t.Chdir(corpus)
	return recordedRuns(t, "kafka-dump-log.jsonl.gz")
}

// realComplaints drops Kafka's false alarm about the first record, and makes paths relative.
func realComplaints(stderr string) string {
	here, _ := filepath.EvalSymlinks(".")
	here, _ = filepath.Abs(here)
	stderr = regexp.MustCompile(`  -1 is followed by \d+\n`).ReplaceAllString(strings.ReplaceAll(stderr, here+"/", ""), "")
	return regexp.MustCompile(`Non-consecutive offsets in \S+\n\z`).ReplaceAllString(stderr, "")
}

func TestDumpLogReplaysKafkaOnHealthyFiles(t *testing.T) {
	finished, crashed := 0, 0
	for _, run := range corpusRuns(t) {
		got, name := kseg(append([]string{"dump-log"}, run.Args...)...), fmt.Sprint(run.Args)
		same(t, name+": exit code", got.exit, 0)
		if run.Exit != 0 {
			crashed++
			same(t, name+": starts as Kafka's does", strings.HasPrefix(got.stdout, run.Stdout), true)
			same(t, name+": standard error", got.stderr, "")
			continue
		}
		finished++
		same(t, name, got.stdout, run.Stdout)
		if strings.HasSuffix(run.Args[1], "index") {
			run.Stderr = ""
		}
		same(t, name+": standard error", realComplaints(got.stderr), realComplaints(run.Stderr))
	}
	same(t, "runs", fmt.Sprint(finished, crashed), "750 6")
}

func TestDumpLogReplaysKafkaOnDamagedFiles(t *testing.T) {
	t.Chdir(damaged)
	for _, run := range recordedRuns(t, "kafka-dump-log.jsonl") {
		got, name := kseg(run.Args...), fmt.Sprint(run.Args)
		same(t, name, got.stdout, run.Stdout)
		same(t, name+": exit code", got.exit, run.Exit)
		if run.Exit == 0 {
			same(t, name+": standard error", realComplaints(got.stderr), run.Stderr)
		} else if strings.Count(got.stderr, "\n") != 1 || !strings.Contains(got.stderr, "kseg verify") {
			t.Errorf("%s: want one line that points to verify, got %q", name, got.stderr)
		}
	}
}

// kafkaLine is the start of the line that Kafka prints for a row of the native dump.
func kafkaLine(r, batch row) string {
	switch kind := r.text("type"); {
	case kind != "batch" && batch.int("magic") < 2:
		return fmt.Sprintf("| offset: %s %s: %s keySize: %s valueSize: %s isValid: true crc: ",
			r["offset"], batch.text("timestampType"), r["timestamp"], r["keySize"], r["valueSize"])
	case kind == "record":
		return fmt.Sprintf("| offset: %s %s: %s keySize: %s valueSize: %s sequence: ", r["offset"], batch.text("timestampType"), r["timestamp"], r["keySize"], r["valueSize"])
	case kind == "control":
		return fmt.Sprintf("| offset: %s %s: %s keySize: ", r["offset"], batch.text("timestampType"), r["timestamp"])
	}
	line := "offset: " + r.text("lastOffset")
	if r.int("magic") == 2 {
		horizon := strings.Replace("OptionalLong["+r.text("deleteHorizon")+"]", "[null]", ".empty", 1)
		line = fmt.Sprintf("baseOffset: %s lastOffset: %s count: %s baseSequence: %s lastSequence: %s producerId: %s producerEpoch: %s "+
			"partitionLeaderEpoch: %s isTransactional: %s isControl: %s deleteHorizonMs: %s", r["baseOffset"], r["lastOffset"], r["count"],
			r["baseSequence"], r["lastSequence"], r["producerId"], r["producerEpoch"], r["partitionLeaderEpoch"], r["transactional"], r["control"], horizon)
	}
	return fmt.Sprintf("%s position: %s %s: %s size: %s magic: %s compresscodec: %s crc: %s isvalid: %s\n",
		line, r["position"], r.text("timestampType"), r["maxTimestamp"], r["size"], r["magic"], r.text("codec"), r["crc"], r["crcValid"])
}

// kafkaLines splits Kafka's dump of a log, whose payloads may hold line ends, into one string a row.
func kafkaLines(stdout string) []string {
	starts := regexp.MustCompile(`(?m)^(\| offset|baseOffset|offset): \d+ `).FindAllStringIndex(stdout, -1)
	var lines []string
	for i, start := range starts {
		end := len(stdout)
		if i+1 < len(starts) {
			end = starts[i+1][0]
		}
		lines = append(lines, stdout[start[0]:end])
	}
	return lines
}

// kafkaEnding is how Kafka's line for a record ends, or empty where that is not text.
func kafkaEnding(t *testing.T, r row, decoded bool) string {
	t.Helper()
	data := func(name string) string { return string(parse[row](t, r[name])["data"]) }
	switch kind := r.text("controlType"); {
	case kind == "COMMIT" || kind == "ABORT":
		return fmt.Sprintf(" endTxnMarker: %s coordinatorEpoch: %s\n", kind, parse[row](t, r["data"])["coordinatorEpoch"])
	case kind != "":
		return " " + r.text("data") + "\n"
	case decoded && r.text("value") == "null":
		return `"data":` + data("key") + "} payload: <DELETE>\n"
	case decoded && r.text("key") == "null":
		return fmt.Sprintf(`"version":%s,"data":%s}`+"\n", parse[row](t, r["value"])["version"], data("value"))
	case decoded:
		return fmt.Sprintf(`"data":%s} payload: {"version":"%s","data":%s}`+"\n", data("key"), parse[row](t, r["value"])["version"], data("value"))
	}
	ending := ""
	for _, part := range [][2]string{{"key", " key: "}, {"value", " payload: "}} {
		if data := r.bytes(part[0]); !utf8.Valid(data) {
			return ""
		} else if data != nil {
			ending += part[1] + string(data)
		}
	}
	return ending + "\n"
}

func TestDumpAgreesWithKafka(t *testing.T) {
	compared := 0
	for _, run := range corpusRuns(t) {
		flags := strings.Join(run.Args[2:], " ")
		decoded := strings.HasSuffix(flags, "-decoder") && !strings.Contains(flags, "remote")
		isLog := strings.HasSuffix(run.Args[1], ".log") || strings.HasSuffix(run.Args[1], ".checkpoint")
		args := []string{"dump", run.Args[1], "--batches", "--show-secrets"}
		switch {
		case isLog && flags == "":
		case flags == "--print-data-log":
			args = append(args, "-r", "--decoder", "none")
		case decoded:
			args = append(args, "-r")
		default:
			continue
		}
		rows, lines := jsonOf(t, 0, "batch record control finding", args...), kafkaLines(run.Stdout)
		if len(rows) != len(lines) {
			t.Fatalf("%v: %d rows, but Kafka has %d", args, len(rows), len(lines))
		}
		var batch row
		for i, r := range rows {
			ending := ""
			if r.text("type") == "batch" {
				batch = r
			} else if ending = kafkaEnding(t, r, decoded); r.int("position") != batch.int("position") {
				t.Fatalf("%v: record %s is not at its batch's position", args, r["offset"])
			}
			if start := kafkaLine(r, batch); !strings.HasPrefix(lines[i], start) || !strings.HasSuffix(lines[i], ending) {
				t.Fatalf("%v:\nKafka: %q\nkseg:  %q ... %q", args, lines[i], start, ending)
			}
			compared++
		}
	}
	same(t, "enough rows were compared", compared > 25_000, true)
}

func TestDumpOfIndexesAgreesWithKafka(t *testing.T) {
	forms := map[string][2]string{
		".index":     {`offset: (\d+) position: ([1-9]\d*)`, "offset position"},
		".timeindex": {`timestamp: ([1-9]\d*) offset: (\d+)`, "timestamp offset"},
		".txnindex":  {`producerId: (\d+) firstOffset: (\d+) lastOffset: (\d+) lastStableOffset: (\d+)`, "producerId firstOffset lastOffset lastStableOffset"},
		".snapshot": {
			`producerId: (\d+) producerEpoch: (\d+) coordinatorEpoch: (\S+) currentTxnFirstOffset: OptionalLong\[(\S+)\] lastTimestamp: (\d+)`,
			"producerId producerEpoch coordinatorEpoch openTransactionStart timestamp",
		},
	}
	for _, run := range corpusRuns(t) {
		extension := filepath.Ext(run.Args[1])
		form, isIndex := forms[extension]
		if !isIndex || len(run.Args) > 2 || run.Exit != 0 {
			continue
		}
		want := []string{}
		for _, match := range regexp.MustCompile(form[0]).FindAllStringSubmatch(strings.ReplaceAll(run.Stdout, ".empty", "[-1]"), -1) {
			want = append(want, strings.Join(match[1:], " "))
		}
		same(t, run.Args[1], column(jsonOf(t, 0, extension[1:], "dump", run.Args[1]), form[1]), want)
	}
}

func TestFindGivesKafkasPositionForEveryOffset(t *testing.T) {
	batchAt, recordAt := regexp.MustCompile(`^\w+: \d+ .*?position: (\d+) `), regexp.MustCompile(`^\| offset: (\d+) \w+: (\S+) `)
	for _, run := range corpusRuns(t) {
		if len(run.Args) != 3 || !strings.HasSuffix(run.Args[1], ".log") || strings.Contains(run.Args[1], "-delete/") ||
			run.Args[2] != "--print-data-log" && !strings.HasSuffix(run.Args[2], "-decoder") {
			continue
		}
		position := ""
		for _, line := range kafkaLines(run.Stdout) {
			record := recordAt.FindStringSubmatch(line)
			if record == nil {
				position = batchAt.FindStringSubmatch(line)[1]
				continue
			}
			got := jsonOf(t, 0, "location", "find", filepath.Dir(run.Args[1]), "--offset", record[1])[0]
			if want := strings.Join([]string{record[1], record[2], run.Args[1], position}, " "); got.pick("offset timestamp file position") != want {
				t.Fatalf("got %s, want %s", got.pick("offset timestamp file position"), want)
			}
		}
	}
}

func TestBinaryValuesComeBackByteForByte(t *testing.T) {
	t.Parallel()
	log := filepath.Join(corpus, "kafka-4.3/odd.bytes_v1-0/00000000000000000000.log")
	stored, records := read(t, log), jsonOf(t, 0, "record", "dump", "-r", log)
	allBytes := make([]byte, 256)
	for i := range allBytes {
		allBytes[i] = byte(i)
	}
	same(t, "every byte", records[4].bytes("value"), allBytes)
	for _, r := range records {
		for _, name := range []string{"key", "value"} {
			data := r.bytes(name)
			if size := r.int(name + "Size"); size >= 0 && int64(len(data)) != size || (size < 0) != (data == nil) || !bytes.Contains(stored, data) {
				t.Errorf("the %s at offset %s comes back as %q", name, r["offset"], data)
			}
		}
	}
	headers := parse[[]row](t, records[13]["headers"])
	same(t, "header names", column(headers, "key"), []string{"dup", "dup", "null", "", "a,b:c", "ключ"})
	same(t, "a null header", slices.IndexFunc(headers, func(h row) bool { return h.bytes("value") == nil }), 2)
}

func TestRemoteLogRecordsFollowTheirLayout(t *testing.T) {
	t.Parallel()
	records := jsonOf(t, 0, "record", "dump", "-r", filepath.Join(corpus, "every-record-type/__remote_log_metadata-0"))
	// The values are those of Kafka's line for offset 4.
	same(t, "offset 4", records[4].text("value"), `{"type":"RemotePartitionDeleteMetadataRecord","version":0,"data":{"topicIdPartition":`+
		`{"name":"beta-297","id":"8mqzz4Er2Hd8Gi57g8WG8A","partition":2107227302},"brokerId":1902683066,`+
		`"eventTimestampMs":2986284933653383396,"remotePartitionDeleteState":2}}`)
	same(t, "errors", column(records, "decodeError"), make([]string, 8))
}

// Kafka 4.3.1 does the same, and cuts the three bytes off the file as well.
func TestARaggedIndexFailsOnlyTheSanityCheck(t *testing.T) {
	t.Parallel()
	index := filepath.Join(copyOf(t, small), "00000000000000000000.index")
	want := kseg("--files", index).stdout
	edit(t, index, func(b []byte) []byte { return append(b, 1, 2, 3) })
	same(t, "the dump", kseg("--files", index).stdout, want)
	same(t, "the sanity check", kseg("--files", index, "--index-sanity-check").exit, 1)
}
