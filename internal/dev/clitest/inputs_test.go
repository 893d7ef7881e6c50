package clitest

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"unicode"

	"github.com/mattn/go-runewidth"

	"kseg/format"
	"kseg/internal/dev/logtest"
)

const recordFields = "type position offset timestamp producerId key value headers"

func gzipped(t *testing.T, data []byte) []byte {
	t.Helper()
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	_, err := w.Write(data)
	check(t, err)
	check(t, w.Close())
	return packed.Bytes()
}

func TestALogReadsTheSameHoweverItWasBrought(t *testing.T) {
	t.Parallel()
	const stem = "00000000000000000126"
	clean := filepath.Join(corpus, rolled, stem+".log")
	data := read(t, clean)
	answers := func(path string) []string {
		return slices.Concat(
			column(jsonOf(t, 0, "record", "dump", "-r", path), recordFields),
			column(jsonOf(t, 0, "record", "dump", "-r", path, "--tail", "3"), recordFields),
			column(jsonOf(t, 0, "location", "find", path, "--offset", "186"), "found offset position batchSize"),
			column(jsonOf(t, 0, "field", "explain", path, "--position", "7000"), "name position hex"),
			column(jsonOf(t, 0, "partition", "stats", path), "bytes batches records maxTimestamp"),
			column(jsonOf(t, 0, "summary", "salvage", path, "--to", filepath.Join(t.TempDir(), "new")), "batches bytes"),
			column(jsonOf(t, 0, "summary", "verify", "--strict", "--now", now, path), "ok batches records bytes"))
	}
	want := answers(clean)
	for _, name := range []string{
		"broken.bin", stem + ".LOG", stem + " (1).log", stem + ".log.deleted", stem + ".log.swap", stem + "-oAtiIQ95REujbuzNd_lkLQ.log",
		stem + ".log.gz", "zipped", "café, two words/" + stem + ".log",
	} {
		content := data
		if strings.HasSuffix(name, ".gz") || name == "zipped" {
			content = gzipped(t, data)
		}
		same(t, name, answers(write(t, filepath.Join(t.TempDir(), name), content)), want)
	}
	for _, input := range [][]byte{data, gzipped(t, data)} {
		fed := ksegFed(bytes.NewReader(input), "dump", "-r", "-", "-o", "json")
		same(t, "standard input", column(fed.rows(t, "record"), recordFields), want[:124])
		same(t, "verify on standard input", ksegFed(bytes.NewReader(input), "verify", "-").exit, 0)
	}
}

func TestADirectoryReadsTheSameHoweverItWasBrought(t *testing.T) {
	t.Parallel()
	want := column(jsonOf(t, 0, "record", "dump", "-r", filepath.Join(corpus, "kafka-4.3/trimmed-0")), "topic segment "+recordFields)
	for how, bring := range map[string]func(dir string) string{
		"gzipped file by file": func(dir string) string {
			for _, path := range glob(t, dir, "0*") {
				write(t, path+".gz", gzipped(t, read(t, path)))
				remove(t, path)
			}
			return dir
		},
		"among strangers": func(dir string) string {
			for _, name := range []string{"server.log", "._00000000000000000110.log", "00000000000000000110 (1).log", "../lost+found/#123", "../trimmed-0.bak/0.log"} {
				write(t, filepath.Join(dir, name), []byte("not a log\n"))
			}
			return filepath.Dir(dir)
		},
		"through links, with loops": func(dir string) string {
			outside := t.TempDir()
			for link, target := range map[string]string{outside + "/data": filepath.Dir(dir), outside + "/loop": outside, dir + "/self": dir, outside + "/knot": "knot"} {
				check(t, os.Symlink(target, link))
			}
			return outside
		},
		"by a link of another name": func(dir string) string {
			link := filepath.Join(t.TempDir(), "current")
			check(t, os.Symlink(dir, link))
			return link
		},
		"with CRLF": func(dir string) string {
			for _, path := range slices.Concat(glob(t, dir, "../*-checkpoint"), glob(t, dir, "[lp]*")) {
				edit(t, path, func(b []byte) []byte { return bytes.ReplaceAll(b, []byte("\n"), []byte("\r\n")) })
			}
			return dir + "/"
		},
	} {
		path := bring(copyWithContext(t, "kafka-4.3/trimmed-0"))
		same(t, how, column(jsonOf(t, 0, "record", "dump", "-r", path), "topic segment "+recordFields), want)
		same(t, how+": the log start", column(jsonOf(t, 0, "location", "find", path, "--time", "0"), "offset"), []string{"150"})
		// A broker would not start beside any of the five strangers.
		exit, summary := 0, "0 150"
		if how == "among strangers" {
			exit, summary = 1, "5 150"
		}
		same(t, how+": errors", column(jsonOf(t, exit, "summary", "verify", "--now", now, path), "errors records"), []string{summary})
	}
}

func TestBadInputGetsOneLineThatNamesIt(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	file := func(name, content string) string { return write(t, filepath.Join(dir, name), []byte(content)) }
	const pointer = "version https://git-lfs.github.com/spec/v1\noid sha256:4d7a\nsize 12345\n"
	log := read(t, logtest.Path(filepath.Join(corpus, small), 0, ".log"))
	for path, cause := range map[string]string{
		filepath.Join(dir, "missing.log"):                                                           "no such file",
		filepath.Dir(file("nothing/notes.txt", "x")):                                                "no Kafka files",
		file("server.log", "[2026-09-21] INFO started\n"):                                           "is text",
		file("lfs/00000000000000000000.log", pointer):                                               "Git LFS pointer",
		filepath.Dir(file("p-0/00000000000000000000.log", "x\n")):                                   "is text",
		file("photo.png", "\x89PNG\r\n\x1a\n\x00\x00\x00\rIHDR"+strings.Repeat("\x93\x00\x07", 99)): "not a Kafka log",
		file("empty.bin", ""):                                                                       "is empty",
		os.DevNull:                                                                                  "not a regular file",
	} {
		for _, command := range [][]string{
			{"dump"}, {"verify"}, {"find", "--offset", "0"}, {"explain", "--position", "0"}, {"stats"}, {"txn"}, {"salvage", "--dry-run"},
			{"diff", filepath.Join(corpus, small)}, {"dump", "--tail", "1"}, {"dump", "--committed"},
		} {
			r := kseg(append(command, path)...)
			if r.exit != 2 || r.stdout != "" || strings.Count(r.stderr, "\n") != 1 || !strings.Contains(r.stderr, path) || !strings.Contains(r.stderr, cause) {
				t.Errorf("want one line with %q from %v", cause, r)
			}
		}
	}
	for path, cause := range map[string]string{
		file("cut.log.gz", string(gzipped(t, log)[:900])):         "gzip stream is cut off",
		file("i/00000000000000000000.index", pointer):             "Git LFS pointer",
		file("renamed.index", "\x00\x00\x00\x01\x00\x00\x00\x09"): "no offset in its name",
		"-": "standard input: is empty",
	} {
		r := kseg("dump", path)
		same(t, path+": exit code", r.exit, 2)
		contains(t, r.stderr, cause)
	}
	r := kseg("dump", filepath.Join(dir, "server.log"), filepath.Join(damaged, "wrong-crc"), "-o", "json")
	same(t, "a bad file does not stop the next, and the highest code wins", fmt.Sprint(r.exit, len(r.rows(t, "batch", "finding"))), "2 18")
}

func TestNothingChangesAnInput(t *testing.T) {
	t.Parallel()
	dir := copyTree(t, damaged, t.TempDir())
	// Kafka's own tool trims such an index, and makes the one that is missing.
	edit(t, logtest.Path(dir+"/index-ragged", 0, ".index"), func(b []byte) []byte { return append(b, 1, 2, 3) })
	remove(t, dir, "time-wrong/*.index")
	before := contents(t, dir)
	for _, path := range slices.Concat(glob(t, dir, "*"), glob(t, dir, "*/*")) {
		for _, command := range [][]string{{"dump", "-r"}, {"verify"}, {"stats"}, {"txn"}, {"find", "--time", "5"}, {"salvage", "--dry-run"}, {"dump-log", "--files"}} {
			kseg(append(command, path)...)
		}
	}
	same(t, "the input", contents(t, dir), before)
}

func TestTablesFitAndAreSafeToPrint(t *testing.T) {
	t.Parallel()
	hostile := filepath.Join(t.TempDir(), "a\x1b[2J\u202e\nb-0")
	big := logtest.Simple(2, 1<<62, "\x1b]0;x\a\u0085\u2066"+strings.Repeat("日本語", 99))
	big.Records[0].Key, big.Records[0].Headers = []byte(strings.Repeat("k\r", 50)), []logtest.Header{{Key: "\x9b\u200f", Value: []byte{7}}}
	check(t, logtest.WriteBatches(hostile, 1<<62, big))
	write(t, filepath.Join(hostile, "\x07.log"), nil)
	safe := func(r result) {
		if i := strings.IndexFunc(r.stdout+r.stderr, func(c rune) bool { return c != '\n' && !unicode.IsPrint(c) }); i >= 0 || r.exit > 1 {
			t.Errorf("byte %d is not printable in %q", i, r)
		}
	}
	for _, path := range append(livePartitions(t), hostile) {
		for _, width := range []int{80, 200} {
			r, widest := kseg("dump", "-r", "--batches", path, "--width", fmt.Sprint(width)), 0
			for line := range strings.Lines(r.stdout) {
				widest = max(widest, runewidth.StringWidth(strings.TrimSuffix(line, "\n")))
			}
			if safe(r); widest > width || r.stdout != "" && widest <= width/2 {
				t.Errorf("%s takes %d of %d columns", path, widest, width)
			}
		}
	}
	offset := fmt.Sprint(int64(1 << 62))
	contains(t, kseg("dump", "-r", hostile, "--width", "40").stdout, offset+" ", "…")
	for _, command := range [][]string{{"verify", "-v"}, {"stats"}, {"txn"}, {"find", "--offset", offset}, {"explain", "--offset", offset}, {"diff", hostile}} {
		safe(kseg(append(command, hostile)...))
	}
}

func TestOutputIsTheSameOnAnyNumberOfCores(t *testing.T) {
	t.Parallel()
	dir := filepath.Join(t.TempDir(), "orders-0")
	orders := &logtest.Orders{PerBatch: 9}
	for codec := format.None; codec <= format.Zstd; codec++ {
		orders.Codec = codec
		check(t, logtest.WriteOrders(dir, orders, 500<<10))
	}
	log := logtest.Path(dir, 0, ".log")
	edit(t, log, func(b []byte) []byte { clear(b[200_000:204_096]); b[400_000]++; return b })
	for _, command := range [][]string{
		{"dump", dir}, {"dump", "-r", dir, "-o", "json"}, {"dump", "-r", dir, "-n", "3000"}, {"dump", "-r", "--tail", "9000", dir},
		{"verify", dir, corpus, "-v", "--now", now}, {"stats", dir, "--segments"}, {"diff", dir, dir},
	} {
		want := kseg(append(command, "--jobs", "1")...)
		for _, jobs := range []string{"2", "8"} {
			got := kseg(append(command, "--jobs", jobs)...)
			same(t, fmt.Sprint(got.args), got.exit == want.exit && got.stdout == want.stdout && len(got.stdout) > 0, true)
		}
	}
}
