package clitest

import (
	"archive/zip"
	"bytes"
	"fmt"
	"math/rand/v2"
	"net/http"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"kseg/cmd"
	"kseg/internal/dev/faulty"
	"kseg/internal/dev/packtest"
	"kseg/internal/dev/s3test"
	"kseg/internal/store"
)

// storesCommands has every command that reads. @ stands for the corpus.
var storesCommands = []string{
	"verify -v @ --now " + now, "dump -r --batches @/kafka-4.3/trimmed-0 @/kafka-4.3/__consumer_offsets-0", "dump -r --committed @/kafka-4.3/payments-0",
	"dump -r --tail 3 @/" + rolled, "dump @/kafka-4.3/payments-0/00000000000000000005.txnindex", "find @/kafka-4.3/trimmed-0 --time 0",
	"find @/" + rolled + "/00000000000000000126.log --offset 186", "explain @/" + rolled + " --offset 186", "stats @/kafka-4.3/payments-0 @/kafka-4.3/trimmed-0 --segments --now " + now,
	"txn @/kafka-4.3/payments-0 --all --producers", "diff @/diverged-a @/diverged-b", "salvage @/" + rolled + " --dry-run",
	"topics @/kafka-4.3", "cluster @/kafka-4.3", "groups @/kafka-4.3",
	"stats @/kafka-4.3 --by topic", "stats @/kafka-4.3 --by node", "stats @/kafka-4.3 --by partition --top 3", "stats @/kafka-4.3 --by key --top 9",
	"stats @/kafka-4.3 --by producer", "stats @/kafka-4.3 --by header --where .offset>3", "stats @/kafka-4.3 --reclaimable --now " + now,
	"stats @/" + rolled + " --compression", "dump @/kafka-4.3/customers-0 @/kafka-4.3/payments-0 --latest", "dump @/kafka-4.3/__cluster_metadata-0 --duplicates",
	"dump @/kafka-4.3 --topic orders --sort time --from-time -900d --now " + now, "dump @/kafka-4.3/customers-0 --key-format windowed",
	"dump @/kafka-4.3 --topic orders --undecodable --value-format int32",
}

// storesAnswer runs a command on a copy of the corpus, and gives all that it says with @ for that copy.
func storesAnswer(command, at string, stdin []byte, flags ...string) string {
	args := slices.Concat([]string{strings.Fields(command)[0], "-o", "json"}, flags, []string{"--"})
	var paths []string
	for _, word := range strings.Fields(command)[1:] {
		if strings.HasPrefix(word, "@") {
			paths = append(paths, at+word[1:])
		} else {
			args = slices.Insert(args, len(args)-1, word)
		}
	}
	r := ksegFed(bytes.NewReader(stdin), append(args, paths...)...)
	return strings.ReplaceAll(fmt.Sprint(r.exit, "\n", r.stdout, r.stderr), at, "@")
}

func TestEachCommandAnswersTheSameFromAnArchiveOrABucket(t *testing.T) {
	t.Parallel()
	members := packtest.Tree("var/lib/", corpus)
	rand.New(rand.NewPCG(1, 1)).Shuffle(len(members), func(i, j int) { members[i], members[j] = members[j], members[i] })
	members = append(members, packtest.Member{Name: "var/lib/kafka-4.3/orders-0/._00000000000000000000.log", Data: []byte("from macOS")})
	tar := packtest.Tar(members...)
	// No name says what it is.
	saved := func(data []byte) string { return write(t, filepath.Join(t.TempDir(), "evidence"), data) + "/var/lib" }
	server := s3test.Start()
	defer server.Close()
	server.PutTree("disks/", corpus)
	server.Put("evidence", tar)
	copies := []string{saved(tar), saved(packtest.Compress("zstd", tar)), saved(packtest.Zip(zip.Deflate, members...)), "-/var/lib", "s3://logs/disks"}
	for _, command := range storesCommands {
		want := storesAnswer(command, corpus, nil)
		if !strings.Contains(want, `{"type":`) || want[0] == '2' {
			t.Fatalf("%s of the directory: %s", command, want)
		}
		for _, at := range copies {
			same(t, command+" at "+at, storesAnswer(command, at, tar, "--endpoint-url", server.URL), want)
		}
	}
	same(t, "an archive in a bucket", storesAnswer(storesCommands[2], "s3://logs/evidence/var/lib", nil, "--endpoint-url", server.URL), storesAnswer(storesCommands[2], corpus, nil))
	listings, objects := server.Requests()
	for _, request := range append(listings, objects...) {
		same(t, "method", request.Method, http.MethodGet)
	}

	var salvaged []map[string]string
	for _, at := range []string{corpus, copies[2], copies[4]} {
		to := filepath.Join(t.TempDir(), "payments-0")
		jsonOf(t, 0, "summary", "salvage", at+"/"+payments, "--to", to, "--endpoint-url", server.URL)
		salvaged = append(salvaged, contents(t, to))
		same(t, "salvage of "+at, salvaged[len(salvaged)-1], salvaged[0])
	}
	log := "/" + rolled + "/00000000000000000126.log"
	same(t, "dump-log", strings.ReplaceAll(kseg("dump-log", "--files", copies[0]+log).stdout, copies[0], corpus), kseg("dump-log", "--files", corpus+log).stdout)
}

func TestSegmentsThatWereCompressedInsideAPartitionAreRead(t *testing.T) {
	t.Parallel()
	dir := copyWithContext(t, payments)
	want := column(jsonOf(t, 0, "record", "dump", "-r", "--committed", dir), "segment "+recordFields)
	compressions := [][2]string{{"xz", ".xz"}, {"zstd", ".zst"}, {"lz4", ".lz4"}, {"gzip", ".gz"}, {"zstd", ""}, {"lz4", ".gz"}, {"xz", ""}}
	for i, path := range glob(t, dir, "0*") {
		data, compression := read(t, path), compressions[i%len(compressions)]
		remove(t, path)
		write(t, path+compression[1], packtest.Compress(compression[0], data))
	}
	same(t, "records", column(jsonOf(t, 0, "record", "dump", "-r", "--committed", dir), "segment "+recordFields), want)
	same(t, "errors", column(jsonOf(t, 0, "summary", "verify", "--now", now, dir), "errors"), []string{"0"})
}

func TestACutArchiveIsNotACutLog(t *testing.T) {
	t.Parallel()
	members := packtest.Tree("orders-0/", filepath.Join(corpus, rolled))
	whole := column(jsonOf(t, 0, "record", "dump", "-r", filepath.Join(corpus, rolled)), recordFields)
	tar := packtest.Tar(members...)
	for name, data := range map[string][]byte{"a.tar": tar, "a.tgz": packtest.Compress("gzip", tar), "a.zip": packtest.Zip(zip.Deflate, members...)} {
		for tenths := 3; tenths < 10; tenths += 2 {
			path := write(t, filepath.Join(t.TempDir(), name), data[:len(data)*tenths/10])
			for _, command := range [][]string{{"dump", "-r"}, {"verify", "--now", now}, {"stats"}} {
				r := kseg(append(command, path+"/orders-0", "-o", "json")...)
				same(t, fmt.Sprint(r.args), r.exit, 2)
				contains(t, r.stderr, "the archive is cut off")
				if faults := slices.DeleteFunc(column(r.rows(t, "finding"), "severity code"), func(f string) bool { return strings.HasPrefix(f, "note") }); len(faults) > 0 {
					t.Errorf("%v blames the log: %v", r.args, faults)
				}
				if got := column(r.rows(t, "record"), recordFields); command[0] == "dump" && (len(got) == 0 || !slices.Equal(got, whole[:len(got)])) {
					t.Errorf("%v gives %d records, which are not the log's first", r.args, len(got))
				}
			}
			// From salvage, exit code 2 would say that nothing was written.
			r := kseg("salvage", "--dry-run", path+"/orders-0")
			same(t, fmt.Sprint(r.args), r.exit, 1)
			contains(t, r.stderr, "the archive is cut off")
			contains(t, r.stdout, "end-offset-lowered: offsets")
			contains(t, r.stdout, "DATA LOST")
		}
	}
}

func TestABucketThatFailsIsNotDamage(t *testing.T) {
	t.Parallel()
	server := s3test.Start()
	defer server.Close()
	server.PutTree("orders-0/", filepath.Join(corpus, rolled))
	const key = "orders-0/00000000000000000126.log"
	for want, status := range map[string]int{"503 Busy": 503, `s3:GetObject for key "` + key + `" in bucket logs`: 403, "expired": 404} {
		server.Intercept(func(r s3test.Request, w http.ResponseWriter, serve func(http.ResponseWriter)) {
			if r.Key == key {
				s3test.Refuse(w, status, "Busy")
			} else {
				serve(w)
			}
		})
		r := kseg("verify", "s3://logs/orders-0", "--endpoint-url", server.URL, "-o", "json", "--now", now)
		same(t, want, fmt.Sprint(r.exit, column(r.rows(t, "summary"), "ok errors warnings")), "2 [false 0 0]")
		contains(t, r.stderr, "s3://logs/"+key, want)
		same(t, "a credential is shown", strings.Contains(r.stdout+r.stderr, s3test.AccessKey), false)
	}
}

func TestNoFaultOfTheStoreGivesAShortSuccess(t *testing.T) {
	t.Parallel()
	dir := filepath.Dir(copyWithContext(t, payments))
	p, internal := filepath.Join(dir, "payments-0"), filepath.Join(corpus, "kafka-4.3", "__")
	members := packtest.Tree("orders-0/", filepath.Join(corpus, small))
	tgz := write(t, filepath.Join(t.TempDir(), "a.tgz"), packtest.Compress("gzip", packtest.Tar(members...)))
	zipped := write(t, filepath.Join(t.TempDir(), "a.zip"), packtest.Zip(zip.Deflate, members...))
	for _, args := range [][]string{
		{"verify", p, "--now", now}, {"dump", "-r", "--committed", p}, {"dump", "--tail", "2", p}, {"find", p, "--time", "5"}, {"explain", p, "--offset", "7"},
		{"stats", p}, {"txn", p}, {"diff", p, p}, {"salvage", p, "--dry-run"},
		{"topics", internal + "cluster_metadata-0"}, {"cluster", internal + "cluster_metadata-0"}, {"groups", internal + "consumer_offsets-0"},
		{"dump-log", "--files", filepath.Join(p, "00000000000000000005.log")}, {"dump", tgz}, {"dump", zipped},
	} {
		for n := int64(1); ; n++ {
			var stdout, stderr bytes.Buffer
			fault := &faulty.Fault{N: n}
			exit := cmd.Run(t.Context(), append([]string{"kseg"}, args...), cmd.Streams{Out: &stdout, Err: &stderr, Disk: faulty.Store{Store: store.Local{}, Fault: fault}})
			r := result{args, stdout.String(), stderr.String(), exit}
			if !fault.Struck() {
				same(t, fmt.Sprint(args, " without a fault"), n > 3 && exit == 0, true)
				break
			}
			if exit != 2 || !strings.Contains(r.stderr, faulty.ErrInjected.Error()) || strings.Contains(r.stdout, "DAMAGED") {
				t.Errorf("with operation %d failing: %v", n, r)
				break
			}
		}
	}
}

func TestARateLimitChangesOnlyTheTime(t *testing.T) {
	t.Parallel()
	dir := filepath.Join(corpus, payments)
	same(t, "output", kseg("dump", "-r", dir, "--max-rate", "1MiB/s").stdout, kseg("dump", "-r", dir).stdout)
	r := kseg("verify", dir, "--max-rate", "0")
	same(t, "exit code", r.exit, 2)
	contains(t, r.stderr, "--max-rate")
}

func TestAnArchiveThatEndsInZerosIsCutOff(t *testing.T) {
	t.Parallel()
	members := packtest.Tree("orders-0/", filepath.Join(corpus, rolled))
	whole := column(jsonOf(t, 0, "record", "dump", "-r", filepath.Join(corpus, rolled)), recordFields)
	log := slices.IndexFunc(members, func(m packtest.Member) bool { return strings.HasSuffix(m.Name, "126.log") })
	before := column(jsonOf(t, 0, "record", "dump", "-r", filepath.Join(corpus, rolled), "--to-offset", "125"), recordFields)
	for _, intact := range []int{0, len(members[log].Data) / 2} {
		tar := packtest.Tar(members...)
		from := len(packtest.Tar(members[:log]...)) - 1024
		if intact > 0 {
			from = bytes.Index(tar, members[log].Data) + intact
		}
		clear(tar[from:])
		for _, data := range [][]byte{tar, packtest.Compress("gzip", tar)} {
			r := kseg("dump", "-r", "-o", "json", write(t, filepath.Join(t.TempDir(), "disk"), data))
			same(t, "exit code", r.exit, 2)
			contains(t, r.stderr, "the archive is cut off", "zeros follow")
			same(t, "the log is blamed", slices.Contains(column(r.rows(t, "finding"), "severity"), "error"), false)
			if got := column(r.rows(t, "record"), recordFields); len(got) < len(before) || intact == 0 && len(got) > len(before) || !slices.Equal(got, whole[:len(got)]) {
				t.Errorf("got %d records, and %d come before the zeros", len(got), len(before))
			}
		}
	}
}
