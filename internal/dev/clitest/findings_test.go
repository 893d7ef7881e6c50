package clitest

import (
	"encoding/binary"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"kseg/format"
	"kseg/index"
	"kseg/internal/dev/logtest"
	"kseg/internal/finding"
)

// scene is a partition that a case damages.
type scene struct {
	*testing.T
	dir string
}

func (s scene) path(base int64, extension string) string { return logtest.Path(s.dir, base, extension) }

func (s scene) edit(base int64, extension string, change func([]byte) []byte) {
	edit(s, s.path(base, extension), change)
}

func (s scene) flip(base int64, extension string, position int) {
	s.edit(base, extension, func(b []byte) []byte { b[position] ^= 1; return b })
}

func (s scene) pad(extension string) {
	s.edit(0, extension, func(b []byte) []byte { return append(b, make([]byte, 4080)...) })
}

func (s scene) cut(base int64, extension string, bytes int) {
	s.edit(base, extension, func(b []byte) []byte { return b[:len(b)-bytes] })
}

func (s scene) remove(pattern string) { remove(s, s.dir, pattern) }

func (s scene) text(name, text string) { write(s, filepath.Join(s.dir, name), []byte(text)) }

func (s scene) crashed() { s.remove("../.kafka_cleanshutdown") }

// replace makes the partition one segment of these batches.
func (s scene) replace(batches ...logtest.Batch) {
	s.remove("[0l]*")
	s.remove("../*-checkpoint")
	check(s, logtest.WriteBatches(s.dir, 0, batches...))
}

// reseal changes the batch of orders-1 at bytes 766 to 988, and corrects its CRC.
func (s scene) reseal(change func(batch []byte)) {
	s.edit(0, ".log", func(b []byte) []byte {
		change(b[766:989])
		logtest.Seal(b[766:989])
		return b
	})
}

func wrapped(magic int8, inner []byte) []byte {
	return logtest.AppendMessage(nil, magic, byte(format.Gzip), logtest.Record{Timestamp: logtest.Epoch, Value: logtest.Compress(format.Gzip, magic, inner)})
}

func sequenced(offset int64, sequence int32) logtest.Batch {
	b := logtest.Simple(2, offset, "v")
	b.Producer = &logtest.Producer{ID: 5, Sequence: sequence}
	return b
}

// findingCase is one cause, and all the errors and warnings that it should give.
type findingCase struct {
	name, partition string
	damage          func(scene)
	// want lists "severity code", each with "position length firstOffset lastOffset" if it matters.
	want []string
	// command is verify unless it is set.
	command []string
}

func wanting(findings ...string) []string { return findings }

const (
	small    = "kafka-4.3/orders-1"
	rolled   = "kafka-4.3/orders-0"
	payments = "kafka-4.3/payments-0"
	metadata = "kafka-4.3/__cluster_metadata-0"
	snapshot = "00000000000000000166-0000000001.checkpoint"
)

var logCases = []findingCase{
	{name: "payload", partition: small, damage: func(s scene) { s.flip(0, ".log", 900) }, want: wanting("error bad-crc 766 223 7 8")},
	{name: "length", partition: small, damage: func(s scene) { s.flip(0, ".log", 774) }, want: wanting("error damaged-bytes 766 223 7 8")},
	{name: "magic", partition: small, damage: func(s scene) { s.flip(0, ".log", 782) }, want: wanting("error damaged-bytes 766 223 7 8")},
	{name: "base offset", partition: small, damage: func(s scene) { s.flip(0, ".log", 772) }, want: wanting("error offset-order 766 223 7 8")},
	{name: "last base offset", partition: small, damage: func(s scene) { s.flip(0, ".log", 4425+6) }, want: wanting("error offset-order 4425 568 35 39")},
	{name: "last base offset, by the indexes", partition: small, want: wanting("error offset-order 4425 568"), damage: func(s scene) {
		s.remove("*.snapshot")
		s.flip(0, ".log", 4425+5)
	}},
	{name: "an index ends in the damage", partition: small, want: wanting("error bad-crc"), damage: func(s scene) {
		s.replace(logtest.Simple(2, 0, "v"), logtest.Simple(2, 1, "v"), logtest.Simple(2, 2, "v"))
		s.crashed()
		s.cut(0, ".index", 8)
		s.cut(0, ".timeindex", 12)
		s.flip(0, ".log", 130)
	}},
	{name: "a batch twice", partition: small, want: wanting("error offset-order 989 223 7 8"), damage: func(s scene) {
		s.edit(0, ".log", func(b []byte) []byte { return slices.Concat(b[:989], b[766:]) })
	}},
	{name: "leader epoch", partition: small, damage: func(s scene) { s.flip(0, ".log", 780) }, want: wanting("error leader-epoch 766 223 7 8")},
	{name: "last leader epoch", partition: small, damage: func(s scene) { s.flip(0, ".log", 4425+14) }, want: wanting("error leader-epoch 4425 568 35 39")},
	{name: "zeroed page", partition: rolled, want: wanting("error damaged-bytes"), damage: func(s scene) {
		s.edit(126, ".log", func(b []byte) []byte { clear(b[4096:8192]); return b })
	}},
	{name: "inserted bytes", partition: payments, want: wanting("error damaged-bytes 78 100 null null"), damage: func(s scene) {
		s.edit(5, ".log", func(b []byte) []byte { return slices.Insert(b, 78, []byte(strings.Repeat("text", 25))...) })
	}},
	{name: "torn", partition: small, damage: func(s scene) { s.cut(0, ".log", 20) }, want: wanting("error torn-tail 4425 548 35 39")},
	{name: "cut at a batch", partition: small, damage: func(s scene) { s.cut(0, ".log", 568) }, want: wanting("error log-cut-short 4425 0 35 39")},
	{name: "closed log emptied", partition: rolled, damage: func(s scene) { write(s, s.path(126, ".log"), nil) }, want: wanting("error log-cut-short 0 0 126 249")},
	{name: "zero tail, closed", partition: rolled, damage: func(s scene) { s.crashed(); s.pad(".log") }, want: wanting("error zero-padding")},
	{name: "zero tail, clean", partition: small, damage: func(s scene) { s.pad(".log") }, want: wanting("error zero-padding 4993 4080 null null")},
	{name: "zero tail, crashed", partition: small, want: wanting("note zero-padding"), damage: func(s scene) { s.crashed(); s.pad(".log") }},
	{name: "count", partition: small, want: wanting("error bad-records 766 223 7 8"), damage: func(s scene) { s.reseal(func(b []byte) { b[57] = 0x77 }) }},
	{name: "count, quick", partition: small, command: []string{"verify", "--quick"}, damage: func(s scene) { s.reseal(func(b []byte) { b[60] = 1 }) }},
	{name: "offset delta", partition: small, want: wanting("error bad-records 766 223 7 8"), damage: func(s scene) { s.reseal(func(b []byte) { b[65] = 8 }) }},
	{name: "largest timestamp", partition: small, want: wanting("error bad-max-timestamp 766 223 7 8"), damage: func(s scene) {
		s.remove("*index")
		s.reseal(func(b []byte) { b[42]-- })
	}},
	{name: "inner CRC", partition: small, want: wanting("error bad-inner-crc"), damage: func(s scene) {
		inner := logtest.Simple(1, 0, "value").Bytes()
		inner[len(inner)-1]++
		s.replace(logtest.Simple(1, 0, "value"))
		write(s, s.path(0, ".log"), wrapped(1, inner))
	}},
	{name: "inner magic", partition: small, want: wanting("warning magic-mismatch"), damage: func(s scene) {
		s.replace(logtest.Simple(1, 0, "value"))
		write(s, s.path(0, ".log"), wrapped(1, logtest.Simple(0, 0, "value").Bytes()))
	}},
	{name: "limit", partition: small, command: []string{"verify", "--max-batch-bytes", "700"}, damage: func(scene) {}, want: wanting("error over-limit 0 766 0 6")},
	{name: "an offset moved inside its gap", partition: small, want: wanting("warning offset-in-doubt 138 69 21 21"), damage: func(s scene) {
		s.remove("0*")
		var batches []logtest.Batch
		for _, offset := range []int64{0, 10, 20, 38, 39} {
			batch := logtest.Simple(2, offset, "v")
			batch.Producer = &logtest.Producer{ID: 7, Sequence: int32(offset)}
			batches = append(batches, batch)
		}
		write(s, s.path(0, ".log"), logtest.NewLog(batches...).Bytes)
		s.flip(0, ".log", 138+7)
	}},
	{name: "future", partition: small, command: []string{"verify", "--now", "2026-09-20"}, damage: func(scene) {}, want: wanting("warning future-timestamp 0 4993 0 39")},
	{name: "23 hours ahead", partition: small, command: []string{"verify", "--now", "2026-09-21 17:40"}, damage: func(scene) {}},
	{name: "below the name", partition: small, want: wanting("error offset-below-name 0 4993 0 39"), damage: func(s scene) {
		log := read(s, s.path(0, ".log"))
		s.remove("0*")
		write(s, s.path(500, ".log"), log)
		write(s, s.path(500, ".index"), nil)
	}},
	{name: "another replica's segment", partition: "kafka-2.8-leader/orders-plain-0", want: wanting("error segment-overlap"), damage: func(s scene) {
		for _, extension := range []string{".log", ".index", ".timeindex"} {
			write(s, s.path(0, extension), read(s, logtest.Path(filepath.Join(corpus, "kafka-2.8-follower/orders-plain-0"), 0, extension)))
		}
	}},
	{name: "overflow", partition: small, want: wanting("error offset-overflow"), damage: func(s scene) {
		s.replace(logtest.Simple(2, 0, "v"), logtest.Simple(2, math.MaxInt32, "v"), logtest.Simple(2, math.MaxInt32+1, "v"))
	}},
	{name: "segment missing", partition: rolled, damage: func(s scene) { s.remove("*126.*") }, want: wanting("error offset-gap null null 126 249")},
	{name: "segment missing, compacted", partition: "kafka-4.3/customers-0", damage: func(s scene) { s.remove("*199.*") }, want: wanting("note offset-gap")},
	{name: "log missing", partition: rolled, damage: func(s scene) { s.remove("*126.log") }, want: wanting("error log-missing null null 126 249")},
}

var indexCases = []findingCase{
	{name: "position", partition: small, damage: func(s scene) { s.flip(0, ".index", 15) }, want: wanting("error index-mismatch 8 8 12 12")},
	{name: "wild position", partition: small, damage: func(s scene) { s.flip(0, ".index", 12) }, want: wanting("error index-mismatch 8 8 12 12")},
	{name: "last entry overwritten", partition: rolled, want: wanting("error index-mismatch"), damage: func(s scene) {
		s.edit(0, ".index", func(b []byte) []byte { copy(b[len(b)-8:], "12345678"); return b })
	}},
	{name: "swapped", partition: small, want: wanting("error index-mismatch"), damage: func(s scene) {
		s.edit(0, ".index", func(b []byte) []byte { return slices.Concat(b[8:16], b[:8], b[16:]) })
	}},
	{name: "index and log apart", partition: small, want: wanting("error bad-crc", "error index-mismatch 32 8 31 31"), damage: func(s scene) {
		s.flip(0, ".log", 900)
		s.flip(0, ".index", 39)
	}},
	{name: "ragged", partition: small, damage: func(s scene) { s.cut(0, ".index", 3) }, want: wanting("error index-ragged 40 5 null null")},
	{name: "time", partition: small, damage: func(s scene) { s.flip(0, ".timeindex", 19) }, want: wanting("error timeindex-mismatch 12 12 12 12")},
	{name: "time index short", partition: rolled, damage: func(s scene) { s.cut(0, ".timeindex", 12) }, want: wanting("error timeindex-short")},
	{name: "time index padded", partition: rolled, damage: func(s scene) { s.crashed(); s.pad(".timeindex") }, want: wanting("error zero-padding")},
	{name: "largest timestamp 0", partition: small, damage: func(s scene) {
		s.replace(logtest.Batch{Magic: 2, Records: []logtest.Record{{}}})
		same(s, "the time index", read(s, s.path(0, ".timeindex")), make([]byte, 12))
	}},
	{name: "indexes not copied", partition: payments, damage: func(s scene) { s.remove("*index") }, want: wanting("note index-missing")},
	{name: "no index, damaged", partition: small, want: wanting("error bad-crc", "error index-missing"), damage: func(s scene) {
		s.flip(0, ".log", 900)
		s.remove("*.index")
	}},
	{name: "txnindex missing", partition: payments, damage: func(s scene) { s.remove("*124.txnindex") }, want: wanting("error abort-not-indexed")},
	{name: "abort missing", partition: payments, damage: func(s scene) { s.cut(5, ".txnindex", index.TxnEntrySize) }, want: wanting("error abort-not-indexed")},
	{name: "abort's producer", partition: payments, damage: func(s scene) { s.flip(5, ".txnindex", 8) }, want: wanting("error txnindex-mismatch")},
	{name: "snapshot CRC", partition: small, damage: func(s scene) { s.flip(40, ".snapshot", 20) }, want: wanting("error snapshot-corrupt 0 56 null null")},
	{name: "snapshot count", partition: small, want: wanting("error snapshot-corrupt"), damage: func(s scene) {
		s.edit(40, ".snapshot", func(b []byte) []byte { binary.BigEndian.PutUint32(b[6:], 2e9); return b })
	}},
	{name: "snapshot ahead", partition: small, want: wanting("error snapshot-beyond-end null null 40 89"), damage: func(s scene) {
		write(s, s.path(90, ".snapshot"), index.EncodeSnapshot(nil))
	}},
}

var directoryCases = []findingCase{
	{name: "epochs disagree", partition: "diverged-b/orders-ledger-0", want: wanting("error epoch-checkpoint-mismatch"), damage: func(s scene) {
		s.text("leader-epoch-checkpoint", "0\n1\n3 200\n")
	}},
	{name: "stale epochs", partition: "diverged-b/orders-ledger-0", damage: func(s scene) {
		s.text("leader-epoch-checkpoint", "0\r\n3\r\n2 230\r\n3 230\r\n9 5000\r\n")
	}},
	{name: "epochs unreadable", partition: small, damage: func(s scene) { s.text("leader-epoch-checkpoint", "0\n2\n0 0\n") }, want: wanting("error checkpoint-malformed")},
	{name: "byte order mark", partition: small, want: wanting("error checkpoint-malformed"), damage: func(s scene) {
		s.text("../log-start-offset-checkpoint", "\ufeff0\n0\n")
	}},
	{name: "checkpoint zeroed", partition: small, want: wanting("error checkpoint-malformed"), damage: func(s scene) {
		s.text("../recovery-point-offset-checkpoint", "\x00\x00\x00\x00")
	}},
	{name: "topic id", partition: small, damage: func(s scene) { s.text("partition.metadata", "") }, want: wanting("error checkpoint-malformed")},
	{name: "checkpoint ahead", partition: small, want: wanting("note checkpoint-ahead"), damage: func(s scene) {
		s.text("../cleaner-offset-checkpoint", "0\n1\norders 1 99\n")
	}},
	{name: "no footer", partition: metadata, want: wanting("error kraft-snapshot-incomplete"), damage: func(s scene) {
		s.remove("../*-checkpoint")
		edit(s, filepath.Join(s.dir, snapshot), func(b []byte) []byte { return b[:len(b)-75] })
	}},
	{name: "open", partition: payments, damage: func(scene) {}, want: wanting("note open-transaction null null 157 159")},
	{name: "deleted", partition: "kafka-4.3/trimmed-0", damage: func(scene) {}, want: wanting("note leftover")},
	{name: "swap", partition: rolled, want: wanting("note swap-pending"), damage: func(s scene) {
		write(s, s.path(0, ".log.swap"), slices.Concat(read(s, s.path(0, ".log")), read(s, s.path(126, ".log"))))
		s.flip(126, ".log", 900)
	}},
	{name: "unfinished swap", partition: rolled, want: wanting("note leftover"), damage: func(s scene) {
		write(s, s.path(0, ".log.swap"), []byte{1, 2, 3})
		write(s, s.path(0, ".index.cleaned"), nil)
	}},
	{name: "strangers", partition: small, want: slices.Repeat(wanting("error stranger"), 4), damage: func(s scene) {
		for _, name := range []string{"../lost+found/x", "../orders-1.bak/x", "server.log", "._00000000000000000000.log", "notes.txt", "../server.log", ".DS_Store"} {
			s.text(name, "text\n")
		}
	}},
}

var commandCases = []findingCase{
	{name: "duplicate", partition: small, command: []string{"txn", "--producers"}, want: wanting("warning sequence-duplicate"), damage: func(s scene) {
		s.replace(sequenced(0, math.MaxInt32), sequenced(1, 0), sequenced(2, 0))
	}},
	{name: "skip", partition: small, command: []string{"txn", "--producers"}, want: wanting("warning sequence-gap"), damage: func(s scene) {
		s.replace(sequenced(0, 0), sequenced(5, 5), sequenced(6, 9))
	}},
	{name: "topic ids", partition: small, command: []string{"diff", filepath.Join(corpus, "kafka-4.3")}, want: wanting("warning topic-id-mismatch"), damage: func(s scene) {
		s.text("partition.metadata", "version: 0\ntopic_id: AAAAAAAAAAAAAAAAAAAAAQ")
		s.remove("../*-checkpoint")
	}},
	{name: "marker lost", partition: payments, command: []string{"salvage", "--dry-run"}, want: wanting("error bad-crc", "warning marker-lost null null 5 5"),
		damage: func(s scene) { s.flip(5, ".log", 70) }},
	{name: "end lowered", partition: small, command: []string{"salvage", "--dry-run"}, want: wanting("error torn-tail", "warning end-offset-lowered null null 35 39"),
		damage: func(s scene) { s.cut(0, ".log", 1) }},
	{name: "cut, compacted", partition: "kafka-4.3/customers-0", command: []string{"salvage", "--dry-run"}, want: wanting("error log-cut-short 162 0"),
		damage: func(s scene) { s.edit(0, ".log", func(b []byte) []byte { return b[:162] }) }},
	{name: "zeroed end", partition: small, command: []string{"salvage", "--dry-run"}, want: wanting("error log-cut-short", "warning end-offset-lowered"),
		damage: func(s scene) {
			s.crashed()
			s.remove("*.snapshot")
			s.edit(0, ".log", func(b []byte) []byte { clear(b[3747:]); return b })
		}},
	{name: "wild last epoch", partition: small, command: []string{"salvage", "--dry-run"}, want: wanting("warning epoch-checkpoint-mismatch null null 35 39"),
		damage: func(s scene) { s.flip(0, ".log", 4425+13) }},
	{name: "next epoch", partition: small, command: []string{"salvage", "--dry-run"}, want: wanting("warning epoch-checkpoint-mismatch"),
		damage: func(s scene) { s.flip(0, ".log", 4425+15) }},
	{name: "timestamp kept", partition: small, command: []string{"salvage", "--dry-run"}, want: wanting("warning bad-max-timestamp 766"),
		damage: func(s scene) { s.reseal(func(b []byte) { b[42]-- }) }},
	{name: "the broker's date", partition: rolled, command: []string{"stats", "--retention-ms", "7d"}, want: wanting("warning timeindex-mismatch"),
		damage: func(s scene) { s.pad(".timeindex") }},
	{name: "hole", partition: metadata, command: []string{"salvage", "--dry-run"}, want: wanting("error bad-crc", "warning metadata-hole"),
		damage: func(s scene) { s.flip(0, ".log", 100) }},
	{name: "unreadable", partition: rolled, command: []string{"salvage", "--dry-run"}, want: wanting("error unreadable"), damage: func(s scene) {
		s.remove("*126.log")
		check(s, os.Symlink(filepath.Base(s.path(126, ".log")), s.path(126, ".log")))
	}},
}

var findingCases = slices.Concat(logCases, indexCases, directoryCases, commandCases)

func TestOneCauseGivesOneFinding(t *testing.T) {
	t.Parallel()
	for _, c := range findingCases {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			s := scene{t, copyWithContext(t, c.partition)}
			c.damage(s)
			args := []string{"verify", "--now", now, filepath.Dir(s.dir)}
			switch {
			case len(c.command) > 0 && c.command[0] == "verify":
				args = append(args, c.command[1:]...)
			case len(c.command) > 0:
				args = append(slices.Clone(c.command), s.dir)
			}
			exit := 0
			if slices.ContainsFunc(c.want, func(want string) bool { return strings.HasPrefix(want, "error") }) {
				exit = 1
			}
			found := jsonOf(t, exit, "finding", args...)
			checkFindings(t, found, c.want)
			checkAdvice(t, found)
			same(t, "the table's exit code", kseg(args...).exit, exit)
		})
	}
}

func checkFindings(t *testing.T, found []row, want []string) {
	t.Helper()
	got := column(found, "severity code position length firstOffset lastOffset")
	for _, wanted := range want {
		at := slices.IndexFunc(got, func(f string) bool { return strings.HasPrefix(f+" ", wanted+" ") })
		if at < 0 {
			t.Fatalf("no %q among %q", wanted, column(found, "severity code position length firstOffset lastOffset message"))
		}
		got = slices.Delete(got, at, at+1)
	}
	same(t, "other errors and warnings", slices.DeleteFunc(got, func(f string) bool { return strings.HasPrefix(f, "note") }), []string{})
}

// checkAdvice holds advice against the broker: without its .index, a log is cut or replayed.
func checkAdvice(t *testing.T, found []row) {
	t.Helper()
	for _, f := range found {
		if f.text("advice") == "null" || f.text("message") == "null" {
			t.Errorf("%s lacks a message or advice", f["code"])
		}
		if f.text("effect") != "none" && f.text("severity") != "error" {
			t.Errorf("%s has the effect %s, but is no error", f["code"], f["effect"])
		}
		if regexp.MustCompile(`(?i)(delete|remove)[^.]*\.index`).MatchString(f.text("advice")) {
			t.Errorf("%s advises deleting an index: %s", f["code"], f["advice"])
		}
	}
}

func TestEveryCodeIsTestedAndDocumented(t *testing.T) {
	t.Parallel()
	var tests []byte
	check(t, filepath.WalkDir(filepath.Join(root, "internal"), func(path string, _ fs.DirEntry, err error) error {
		if strings.HasSuffix(path, "_test.go") {
			tests = append(tests, read(t, path)...)
		}
		return err
	}))
	list := kseg("help", "findings").stdout
	for _, code := range finding.Codes() {
		if !regexp.MustCompile(string(code) + `[^-a-z]`).Match(tests) {
			t.Errorf("no test expects %s", code)
		}
		contains(t, list, " "+string(code)+" ")
		contains(t, kseg("help", string(code)).stdout, "The broker: ", "What to do (")
	}
}
