package clitest

import (
	"archive/tar"
	"bytes"
	"crypto/sha256"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/klauspost/compress/gzip"

	"kseg/cmd"
	"kseg/internal/dev/buckettest"
	"kseg/internal/dev/faulty"
	"kseg/internal/dev/logtest"
	"kseg/internal/dev/s3test"
	"kseg/internal/store"
)

var (
	tieredData   = filepath.Join(root, "testdata", "tiered", "data")
	tieredBucket = filepath.Join(root, "testdata", "tiered", "bucket")
)

func tieredLines(t *testing.T, name string) (rows []row) {
	t.Helper()
	data := read(t, filepath.Join(root, "testdata", "tiered", name))
	if strings.HasSuffix(name, ".gz") {
		unzipped, err := gzip.NewReader(bytes.NewReader(data))
		check(t, err)
		data, err = io.ReadAll(unzipped)
		check(t, err)
	}
	for line := range bytes.Lines(data) {
		rows = append(rows, parse[row](t, line))
	}
	return rows
}

func tieredDigest(data []byte) string {
	if data == nil {
		return "null"
	}
	return fmt.Sprintf("%x", sha256.Sum256(data))
}

// tieredRecords gives a dump's records in the form of the consumer's answers.
func tieredRecords(t *testing.T, args ...string) (records []string) {
	t.Helper()
	for _, r := range jsonOf(t, 0, "record", append([]string{"dump", "-r"}, args...)...) {
		if r["control"] == nil {
			records = append(records, r.pick("topic partition offset timestamp key")+" "+tieredDigest(r.bytes("value")))
		}
	}
	return records
}

func tieredServer(t *testing.T) *s3test.Server {
	t.Helper()
	server := s3test.Start()
	t.Cleanup(server.Close)
	return server
}

func TestTieredGivesWhatTheConsumerGot(t *testing.T) {
	t.Parallel()
	const fields = "topic partition offset timestamp key valueSha256"
	answers, server := tieredLines(t, "answers.jsonl.gz"), tieredServer(t)
	same(t, "answers", len(answers), 3423)
	committed := slices.DeleteFunc(slices.Clone(answers), func(r row) bool { return r.text("readCommitted") != "true" })
	server.PutTree("", tieredBucket)
	for _, remote := range []string{tieredBucket, "s3://logs/tiered/prod-a"} {
		args := []string{tieredData, "--topic", "[a-z]*", "--remote", remote, "--endpoint-url", server.URL}
		same(t, remote, tieredRecords(t, args...), column(answers, fields))
		same(t, remote+", committed", tieredRecords(t, append(args, "--committed")...), column(committed, fields))
		same(t, remote+", findings", column(jsonOf(t, 0, "finding", "verify", tieredData, "--remote", remote, "--endpoint-url", server.URL, "--now", now), "code"), []string{})
	}

	firstLocal := map[string]int64{}
	for _, segment := range slices.Backward(tieredLines(t, "segments.jsonl")) {
		if segment.text("where") == "local" {
			firstLocal[segment.pick("topic partition")] = segment.int("baseOffset")
		}
	}
	uploaded := slices.DeleteFunc(answers, func(r row) bool { return r.int("offset") >= firstLocal[r.pick("topic partition")] })
	same(t, "the bucket alone", tieredRecords(t, tieredBucket), column(uploaded, fields))
}

func TestTieredCommandsSeeTheWholeLog(t *testing.T) {
	t.Parallel()
	joined := []string{tieredData, "--remote", tieredBucket}
	same(t, "stats", column(jsonOf(t, 0, "partition", append([]string{"stats", "--topic", "expiring"}, joined...)...), "logStartOffset logEndOffset records"), []string{"84 307 223"})
	same(t, "find", column(jsonOf(t, 0, "location", append([]string{"find", "--topic", "clicks", "--offset", "100"}, joined...)...), "partition offset"), []string{"0 100", "1 100"})
	transactions := jsonOf(t, 0, "transaction", append([]string{"txn", "--all", "--topic", "payments"}, joined...)...)
	if !slices.ContainsFunc(transactions, func(r row) bool {
		return r.text("state") == "aborted" && r.int("firstOffset") < 300 && r.int("lastOffset") >= 570
	}) {
		t.Errorf("no transaction goes from the bucket to an abort on the disk: %v", column(transactions, "state firstOffset lastOffset"))
	}
	contains(t, kseg("dump", filepath.Join(tieredData, "clicks-0")).stderr, "offsets 0 to 300 are only in tiered storage", "--remote")
}

func TestTieredSalvageGivesTheBrokersOwnFiles(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	for _, segment := range tieredLines(t, "segments.jsonl") {
		topic, number := segment.text("topic"), segment.text("partition")
		if segment.text("where") == "local" || topic != "payments" && topic != "sensor.readings" {
			continue
		}
		to := filepath.Join(dir, topic+"-"+number)
		if _, err := os.Stat(to); err != nil {
			jsonOf(t, 0, "", "salvage", tieredBucket, "--topic", topic, "--partition", number, "--to", to)
			same(t, "topic id", read(t, filepath.Join(to, "partition.metadata")), read(t, filepath.Join(tieredData, topic+"-0", "partition.metadata")))
		}
		for _, kind := range []string{"log", "index", "timeindex", "txnindex"} {
			data, _ := os.ReadFile(logtest.Path(to, segment.int("baseOffset"), "."+kind))
			same(t, segment.pick("topic baseOffset")+" "+kind, tieredDigest(data), segment.text(kind+"Sha256"))
		}
	}
	same(t, "epochs", string(read(t, filepath.Join(dir, "sensor.readings-0", "leader-epoch-checkpoint"))), "0\n2\n0 0\n2 284\n")
}

func TestTieredOverlapsGiveEachRecordOnce(t *testing.T) {
	t.Parallel()
	var want []string
	for offset := range 27 {
		want = append(want, strconv.Itoa(offset))
	}
	for _, name := range []string{"tiered-superset", "tiered-reupload"} {
		bucket, to := filepath.Join(root, "testdata", "cases", name, "bucket"), filepath.Join(t.TempDir(), "orders-0")
		same(t, name, column(jsonOf(t, 0, "record", "dump", "-r", bucket), "offset"), want)
		same(t, name, column(jsonOf(t, 0, "summary", "verify", "--strict", bucket), "records"), []string{"27"})
		jsonOf(t, 0, "", "salvage", bucket, "--to", to)
		same(t, name+", salvaged", column(jsonOf(t, 0, "record", "dump", "-r", to), "offset"), want)
	}

	own := filepath.Join(t.TempDir(), "orders-0")
	h := buckettest.History{{0, 0}}
	check(t, logtest.WriteBatches(own, 0, h.Batches(0, 12)...))
	check(t, logtest.WriteBatches(own, 9, h.Batches(9, 21)...))
	contains(t, strings.Join(column(jsonOf(t, 1, "finding", "verify", own), "severity code"), " "), "error segment-overlap")
}

func TestTieredLayoutsWithAnUncleanElection(t *testing.T) {
	t.Parallel()
	old, latest := buckettest.History{{0, 0}}, buckettest.History{{0, 0}, {1, 21}}
	var want []string
	for offset := range int64(45) {
		want = append(want, latest.Value(offset))
	}
	for layout := range buckettest.Pinterest + 1 {
		dir := t.TempDir()
		bucket := buckettest.Orders(layout, buckettest.Into(dir))
		bucket.Prefix = "kafka/011/east/"
		bucket.Upload(old, 0, 15)
		bucket.Upload(old, 15, 30)
		bucket.Upload(latest, 12, 45)
		r := kseg("dump", "-r", dir, "-o", "json")
		same(t, "values", column(r.rows(t, "record"), "value"), want)
		contains(t, r.String(), "exit 0")
		contains(t, r.stdout+r.stderr, "upload-diverged")
		same(t, "findings", column(jsonOf(t, 0, "finding", "verify", dir, "--now", now), "severity code firstOffset lastOffset"),
			[]string{"warning upload-diverged 21 29", "note upload-overlap 12 14"})
		jsonOf(t, 0, "", "salvage", dir, "--to", filepath.Join(t.TempDir(), "orders-0"))
	}
}

// tieredCase harms the upload of app-log, which is compressed, from offset 176 to 347.
type tieredCase struct {
	name string
	harm func(t tester, stem string)
	// alone is what verify finds in the bucket, and withDisk, unless it is the same, with the broker's disk.
	alone, withDisk string
	// lost says whether dump lacks records.
	lost bool
}

func tieredReplace(suffix, old, replacement string) func(tester, string) {
	return func(t tester, stem string) {
		edit(t, stem+suffix, func(b []byte) []byte { return bytes.Replace(b, []byte(old), []byte(replacement), 1) })
	}
}

var tieredCases = []tieredCase{
	{"a manifest that is not JSON", tieredReplace(".rsm-manifest", "{", "["), "error manifest-corrupt blocks-readers", "", false},
	{"a wrong timestamp", tieredReplace(".rsm-manifest", "1788999138451", "1788999138452"), "error manifest-mismatch wrong-answers", "", false},
	{"an end beyond the later uploads", tieredReplace(".rsm-manifest", ":347", ":9347"), "error manifest-mismatch wrong-answers", "", false},
	{"no manifest", func(t tester, stem string) { remove(t, stem+".rsm-manifest") }, "note upload-unfinished none", "error upload-missing blocks-readers", false},
	{"no indexes", func(t tester, stem string) { remove(t, stem+".indexes") }, "error upload-missing blocks-readers", "", false},
	{"no log", func(t tester, stem string) { remove(t, stem+".log") }, "error upload-missing lost", "", true},
	{"no objects", func(t tester, stem string) { remove(t, stem+".*") }, "error offset-gap lost", "error upload-missing lost", true},
	{"a wrong index entry", func(t tester, stem string) {
		edit(t, stem+".indexes", func(b []byte) []byte { b[15] ^= 4; return b })
	}, "error index-mismatch wrong-answers", "", false},
	{"a ruined chunk", tieredReplace(".log", "\x28\xb5\x2f\xfd", "ruin"), "error chunk-corrupt blocks-readers, error damaged-bytes blocks-readers", "", true},
	{"a log cut short", func(t tester, stem string) {
		edit(t, stem+".log", func(b []byte) []byte { return b[:len(b)/2] })
	}, "error manifest-mismatch blocks-readers, error torn-tail lost", "", true},
	{"an upload that the cluster forgot", func(t tester, stem string) {
		write(t, stem[:len(stem)-22]+buckettest.ID(1)+".log", read(t, stem+".log")[:999])
	}, "note upload-unfinished none", "note upload-unfinished none, warning upload-unreferenced none", false},
}

func TestTieredFindings(t *testing.T) {
	t.Parallel()
	whole := tieredRecords(t, tieredBucket, "--topic", "app-log")
	for _, c := range tieredCases {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			topic := glob(t, tieredBucket, "*", "*", "app-log-*")[0]
			bucket := copyTree(t, topic, filepath.Join(t.TempDir(), filepath.Base(topic)))
			c.harm(t, strings.TrimSuffix(glob(t, bucket, "0", "*176-*.log")[0], ".log"))
			if c.withDisk == "" {
				c.withDisk = c.alone
			}
			for _, v := range [][]string{{c.alone, bucket}, {c.withDisk, filepath.Join(tieredData, "app-log-0"), "--remote", bucket}} {
				r := kseg(append([]string{"verify", "-o", "json", "--now", now}, v[1:]...)...)
				found := slices.Compact(slices.Sorted(slices.Values(column(r.rows(t, "finding"), "severity code effect"))))
				if strings.Join(found, ", ") != v[0] || (r.exit == 1) != strings.Contains(v[0], "error") || strings.Contains(r.stdout, "replica") {
					t.Errorf("want %s from %v", v[0], r)
				}
			}
			if c.lost {
				if records := jsonOf(t, 1, "record", "dump", "-r", bucket); len(records) < len(whole)-172 || len(records) >= len(whole) {
					t.Errorf("dump gives %d of %d records", len(records), len(whole))
				}
			} else {
				same(t, "records", tieredRecords(t, bucket), whole)
			}
		})
	}
}

func TestTieredBucketAgainstTheDisk(t *testing.T) {
	t.Parallel()
	bucket := copyTree(t, tieredBucket, t.TempDir())
	remove(t, bucket, "*", "*", "clicks-*", "1")
	remove(t, bucket, "*", "*", "expiring-*", "0", "*084-*")
	forgotten := write(t, filepath.Join(bucket, "tiered", "prod-a", "gone-"+buckettest.ID(1), "0", fmt.Sprintf("%020d-%s.log", 0, buckettest.ID(2))),
		buckettest.History{}.Batches(0, 3)[0].Bytes())
	rows := jsonOf(t, 1, "finding", "verify", tieredData, "--remote", bucket, "--now", now)
	same(t, "findings", column(rows, "code topic partition effect firstOffset lastOffset"), []string{
		"upload-missing expiring 0 lost 84 126",
		"upload-missing clicks 1 lost 0 82", "upload-missing clicks 1 lost 83 166",
		"upload-missing clicks 1 blocks-readers 167 253", "upload-missing clicks 1 blocks-readers 254 343",
		"upload-unreferenced gone 0 none 0 2", "upload-unfinished gone 0 none 0 null",
	})
	same(t, "size", column(rows[5:6], "file length"), []string{fmt.Sprint(forgotten, " ", len(read(t, forgotten)))})
	r := kseg("dump", "-r", tieredData, "--topic", "expiring", "--remote", bucket)
	contains(t, r.stdout+r.stderr, "upload-missing", "84-126")
	same(t, "exit", r.exit, 1)
}

func TestTieredNamesWhatItCannotRead(t *testing.T) {
	t.Parallel()
	dir, encrypted := t.TempDir(), filepath.Join(root, "testdata", "tiered", "bucket-encrypted")
	unfinished := copyTree(t, encrypted, filepath.Join(dir, "unfinished"))
	remove(t, unfinished, "*", "*", "*", "0", "*000-*manifest")
	redpanda := write(t, filepath.Join(dir, "r", "1f2e3d4c", "kafka", "orders", "0_7", "0-99-4096-1-v1.log.1"), bytes.Repeat([]byte{7}, 200))
	write(t, filepath.Join(dir, "a", "a2000000", "_kafka_cluster", "42"), bytes.Repeat([]byte{0x5a}, 200))
	for path, want := range map[string]string{
		encrypted: "is encrypted", unfinished: "is encrypted", glob(t, encrypted, "*", "*", "*", "0", "*.log")[0]: "is encrypted",
		redpanda: "Redpanda", filepath.Join(dir, "r"): "Redpanda", filepath.Join(dir, "a"): "AutoMQ",
		filepath.Join(tieredData, "remote-log-index-cache"): "cache of indexes",
	} {
		for _, command := range [][]string{{"verify"}, {"dump"}, {"stats"}, {"find", "--offset", "1"}, {"salvage", "--dry-run"}} {
			r := kseg(append(command, path)...)
			if r.exit != 2 || !strings.Contains(r.stderr, want) || strings.Contains(strings.ToLower(r.stdout+r.stderr), "damage") {
				t.Errorf("want %q from %v", want, r)
			}
		}
	}
}

func TestTieredIndexesHavePathsInsideTheirObject(t *testing.T) {
	t.Parallel()
	const name = "00000000000000000678.timeindex"
	packed := filepath.Join(glob(t, tieredBucket, "*", "*", "app-log-*", "0", "*678-*.indexes")[0], name)
	want := column(jsonOf(t, 0, "timeindex", "dump", filepath.Join(tieredData, "app-log-0", name)), "timestamp offset")
	same(t, "entries", len(want), 24)
	same(t, "entries", column(jsonOf(t, 0, "timeindex", "dump", packed), "timestamp offset"), want)
	contains(t, kseg("dump", packed+"x").String(), "exit 2", "does not exist")
}

func TestTieredBucketInACutArchive(t *testing.T) {
	t.Parallel()
	var archive bytes.Buffer
	writer := tar.NewWriter(&archive)
	check(t, writer.AddFS(os.DirFS(tieredBucket)))
	// Inside the second log of app-log.
	r := kseg("dump", "-r", "-o", "json", write(t, filepath.Join(t.TempDir(), "cut.tar"), archive.Bytes()[:36_000]))
	if r.exit != 2 || len(r.rows(t, "record")) < 176 || len(r.rows(t, "finding")) > 0 || !strings.Contains(r.stderr, "archive is cut off") {
		t.Errorf("%d records, exit %d: %v %s", len(r.rows(t, "record")), r.exit, column(r.rows(t, "finding"), "code message"), r.stderr)
	}
}

func TestTieredStorageHasNoBearingOnTheClustersState(t *testing.T) {
	t.Parallel()
	same(t, "topics", len(jsonOf(t, 0, "topic", "topics", filepath.Dir(tieredData))), 7)
	contains(t, kseg("topics", tieredBucket).String(), "exit 2", "needs a broker's log directory")
}

func TestTieredFailureIsNeverAShortAnswer(t *testing.T) {
	t.Parallel()
	dir, h := t.TempDir(), buckettest.History{{0, 0}}
	bucket := buckettest.Orders(buckettest.AivenCompressed, buckettest.Into(dir))
	bucket.Upload(h, 0, 12)
	unfinished := bucket.Upload(h, 9, 18)
	remove(t, dir, unfinished+".[ir]*")
	for _, args := range [][]string{{"kseg", "dump", "-r", dir}, {"kseg", "verify", dir}} {
		for n, struck := int64(1), true; struck; n++ {
			var out bytes.Buffer
			fault := &faulty.Fault{N: n}
			exit := cmd.Run(t.Context(), args, cmd.Streams{Out: &out, Err: &out, Disk: faulty.Store{Store: store.Local{}, Fault: fault}})
			if struck = fault.Struck(); struck != (exit == 2) || exit == 1 || strings.Contains(out.String(), "DAMAGED") {
				t.Fatalf("%v, with operation %d failing: exit %d\n%s", args, n, exit, &out)
			}
		}
	}
}

func TestTieredDamageNamesAnotherUploadOfItsOffsets(t *testing.T) {
	t.Parallel()
	dir, h := t.TempDir(), buckettest.History{{0, 0}}
	bucket := buckettest.Orders(buckettest.Aiven, buckettest.Into(dir))
	harmed, spare := bucket.Upload(h, 0, 30), bucket.Upload(h, 3, 12)
	tieredReplace(".log", "7@0", "7@1")(t, filepath.Join(dir, harmed))
	rows := jsonOf(t, 1, "finding", "verify", dir)
	contains(t, rows[0].pick("code message"), "bad-crc", filepath.Base(spare)+".log has these offsets too")
}

func TestFindByOffsetInABucketTakesEightRequests(t *testing.T) {
	t.Parallel()
	const segments, each = 40, 90
	h, server := buckettest.History{{0, 0}, {1, 900}, {4, 2400}}, tieredServer(t)
	for layout := range buckettest.Pinterest + 1 {
		bucket := buckettest.Orders(layout, server.Put)
		bucket.Prefix = fmt.Sprint(layout, "/")
		for first := int64(0); first < segments*each; first += each {
			bucket.Upload(h, first, first+each)
		}
		for _, offset := range []int64{0, 899, 1530, 2777, segments*each - 1} {
			for _, target := range []string{fmt.Sprint("--offset=", offset), fmt.Sprint("--time=", logtest.Epoch+1000*offset-1)} {
				rows := jsonOf(t, 0, "location", "find", "s3://logs/"+bucket.Prefix, target, "--endpoint-url", server.URL)
				if _, objects := server.Requests(); len(objects) > 8 && strings.HasPrefix(target, "--offset") || rows[0].int("offset") != offset {
					t.Errorf("layout %d, %s: offset %d after %d requests: %.900v", layout, target, rows[0].int("offset"), len(objects), fmt.Sprint(objects))
				}
			}
		}
	}
}

func TestFindByTimeInABucketSeesOneLateTimestamp(t *testing.T) {
	t.Parallel()
	const segments, each, odd = 40, 6, 5
	h, server := buckettest.History{{0, 0}}, tieredServer(t)
	for layout := range buckettest.Pinterest + 1 {
		bucket := buckettest.Orders(layout, server.Put)
		bucket.Prefix = fmt.Sprint(layout, "/")
		for i := range int64(segments) {
			batches := h.Batches(i*each, (i+1)*each)
			if i == odd {
				batches[0].Records[0].Timestamp += 1000 * segments * each
			}
			bucket.UploadBatches(h, batches)
		}
		target := fmt.Sprint("--time=", logtest.Epoch+1000*30*each)
		same(t, target, jsonOf(t, 0, "location", "find", "s3://logs/"+bucket.Prefix, target, "--endpoint-url", server.URL)[0].int("offset"), odd*each)
	}
}

// The markers in payments have the broker's time, which is months after the records'.
func TestFindInABucketAgreesWithItsCopy(t *testing.T) {
	t.Parallel()
	server := tieredServer(t)
	server.PutTree("", tieredBucket)
	for _, target := range []string{"--time=1788998700000", "--time=1788999100000", "--time=1788999500000", "--time=1798194988600", "--offset=300", "--offset=600"} {
		const fields = "topic partition offset position reason"
		want := kseg("find", tieredBucket, target, "-o", "json")
		same(t, target, column(jsonOf(t, want.exit, "location", "find", "s3://logs", target, "--endpoint-url", server.URL), fields), column(want.rows(t, "location"), fields))
	}

	// A deposed leader's small uploads hide the new leader's large one from a search by name.
	old, latest := buckettest.History{{0, 0}}, buckettest.History{{0, 0}, {1, 12}}
	bucket := buckettest.Orders(buckettest.Aiven, server.Put)
	for first := int64(0); first < 60; first += 6 {
		bucket.Upload(old, first, first+6)
	}
	bucket.Upload(latest, 3, 60)
	key := bucket.Upload(latest, 60, 66)
	rows := jsonOf(t, 0, "location", "find", "s3://logs/"+bucket.Folder(), "--offset=40", "--endpoint-url", server.URL)
	contains(t, rows[0].text("file"), fmt.Sprintf("%020d-", 3))
	contains(t, kseg("find", "s3://logs/"+key+".log", "--offset=61", "--endpoint-url", server.URL).String(), "exit 0")
}

func TestRetentionAfterTheStartReachesTieredStorage(t *testing.T) {
	t.Parallel()
	expiry := func(node, now string) []string {
		rows := jsonOf(t, 0, "expiry", "verify", node, "--now", now)
		return column(slices.DeleteFunc(rows, func(r row) bool { return r.text("topic") != "expiring" }), "records logStartOffset")
	}
	// The broker had left the log's start at 84, and deleted local copies. Its next segments end at 00:03:52, 00:05:08 and 00:06:27.
	same(t, "as the broker left it", expiry(tieredData, "2026-09-10T01:00:00Z"), []string{})
	same(t, "a week later", expiry(tieredData, "2026-09-17T00:06:00Z"), []string{"80 164"})
	same(t, "a year later", expiry(tieredData, "2027-09-17"), []string{"223 307"})

	node := copyTree(t, tieredData, t.TempDir())
	remove(t, filepath.Join(node, "__remote_log_metadata-0", "0*"))
	r := kseg("verify", node, "--now", "2026-09-17T00:09:00Z")
	contains(t, r.stdout, "200 records of expiring-0, below offset 284", "what else retention deletes")
}
