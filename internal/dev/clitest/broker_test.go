package clitest

import (
	"bytes"
	"fmt"
	"path/filepath"
	"slices"
	"testing"

	"kseg/internal/dev/logtest"
)

// brokerAnswers are what the running broker said about kafka-4.3.
func brokerAnswers(t *testing.T, question string) []row {
	t.Helper()
	var answers []row
	for line := range bytes.Lines(read(t, filepath.Join(corpus, "broker-answers.jsonl"))) {
		if answer := parse[row](t, line); answer.text("question") == question {
			answers = append(answers, answer)
		}
	}
	if len(answers) == 0 {
		t.Fatalf("no answer to %q", question)
	}
	return answers
}

func partitionOf(answer row) string { return "kafka-4.3/" + answer.text("partition") }

func TestOffsetsAreTheBrokers(t *testing.T) {
	t.Parallel()
	for _, answer := range brokerAnswers(t, "offsets") {
		dir := filepath.Join(corpus, partitionOf(answer))
		same(t, dir, jsonOf(t, 0, "partition", "stats", dir)[0].pick("logStartOffset logEndOffset"), answer.pick("logStart logEnd"))
		same(t, dir, jsonOf(t, 0, "txnSummary", "txn", dir)[0].pick("lastStableOffset logEndOffset"), answer.pick("lastStable logEnd"))
	}
}

// indexDamage lists ways to damage a partition's indexes, none of which may change an answer.
var indexDamage = map[string]func(t tester, dir string){
	"whole":           func(tester, string) {},
	"no indexes":      func(t tester, dir string) { remove(t, dir, "*index") },
	"no offset index": func(t tester, dir string) { remove(t, dir, "*.index") },
	"padded": func(t tester, dir string) {
		for _, path := range glob(t, dir, "*.*index") {
			edit(t, path, func(b []byte) []byte { return append(b, make([]byte, 34*24*10)...) })
		}
	},
	"short time index": func(t tester, dir string) {
		for _, path := range glob(t, dir, "*.timeindex") {
			edit(t, path, func(b []byte) []byte { return b[:len(b)/24*12] })
		}
	},
	"positions of the next entry": func(t tester, dir string) {
		for _, path := range glob(t, dir, "*.index") {
			edit(t, path, func(b []byte) []byte {
				for i := 0; i+16 <= len(b); i += 8 {
					copy(b[i+4:i+8], b[i+12:])
				}
				return b
			})
		}
	},
	"nonsense": func(t tester, dir string) {
		for _, path := range glob(t, dir, "*index") {
			edit(t, path, func(b []byte) []byte { slices.Reverse(b); return b })
		}
	},
}

func TestFindByTimeIsTheBrokers(t *testing.T) {
	t.Parallel()
	for how, damage := range indexDamage {
		dirs := map[string]string{}
		for _, answer := range brokerAnswers(t, "offsetForTime") {
			name := partitionOf(answer)
			if dirs[name] == "" {
				dirs[name] = copyWithContext(t, name)
				damage(t, dirs[name])
			}
			want, exit := "true null "+answer.pick("offset timestamp"), 0
			if answer.int("offset") < 0 {
				want, exit = "false after-end null null", 1
			}
			got := jsonOf(t, exit, "location", "find", dirs[name], "--time", answer.text("time"))[0]
			same(t, fmt.Sprint(how, " ", name, " ", answer.text("time")), got.pick("found reason offset timestamp"), want)
		}
	}
}

func TestSeekingGivesWhatScanningDoes(t *testing.T) {
	t.Parallel()
	for _, name := range []string{"kafka-4.3/customers-0", "kafka-2.8-follower/orders-upgraded-0", "kafka-0.10.2/orders-compact-0"} {
		// TestDumpAgreesWithKafka checks these.
		all := jsonOf(t, 0, "record control", "dump", "-r", filepath.Join(corpus, name))
		for how, damage := range indexDamage {
			dir := copyOf(t, name)
			damage(t, dir)
			for i := 1; i < len(all)-3; i += 11 {
				what, from, to := fmt.Sprint(name, " ", how, " ", i), all[i].text("offset"), all[i+3].text("offset")
				dump := func(args ...string) []string {
					return column(jsonOf(t, 0, "record control", append([]string{"dump", "-r", dir}, args...)...), "offset")
				}
				same(t, what+" range", dump("--from-offset", from, "--to-offset", to), column(all[i:i+4], "offset"))
				same(t, what+" tail", dump("--tail", "2", "--to-offset", to), column(all[i+2:i+4], "offset"))
				if at := all[i].int("timestamp"); at >= 0 {
					within := slices.DeleteFunc(slices.Clone(all), func(r row) bool { return r.int("timestamp") < at || r.int("timestamp") > at+50 })
					same(t, what+" time", dump("--from-time", fmt.Sprint(at), "--to-time", fmt.Sprint(at+50)), column(within, "offset"))
				}
				want, exit := "false gap ", 1
				before := all[i].int("offset") - 1
				next := all[i]
				if all[i-1].int("offset") == before {
					want, exit, next = "true null ", 0, all[i-1]
				}
				got := jsonOf(t, exit, "location", "find", dir, "--offset", fmt.Sprint(before))[0]
				same(t, what+" find", got.pick("found reason offset position"), want+next.pick("offset position"))
			}
		}
	}
}

func TestCommittedIsWhatTheConsumerGot(t *testing.T) {
	t.Parallel()
	offsetsOf := func(question string) (offsets []string) {
		for _, offset := range parse[[]int64](t, brokerAnswers(t, question)[0]["offsets"]) {
			offsets = append(offsets, fmt.Sprint(offset))
		}
		return offsets
	}
	want, dir := offsetsOf("read_committed"), copyWithContext(t, "kafka-4.3/payments-0")
	same(t, "uncommitted", column(jsonOf(t, 0, "record", "dump", "-r", dir), "offset"), offsetsOf("read_uncommitted"))
	committed := func(args ...string) []string {
		return column(jsonOf(t, 0, "record control", append([]string{"dump", "--committed"}, args...)...), "offset")
	}
	same(t, "committed", committed(dir), want)
	same(t, "tail", committed(dir, "--tail", "3"), want[len(want)-3:])
	same(t, "one file, whose markers are in the next", committed(logtest.Path(dir, 0, ".log")), want[:5])

	remove(t, dir, "*.txnindex")
	remove(t, dir, "*.snapshot")
	for from, rest := 0, want; from < 192; from++ {
		same(t, fmt.Sprint("from ", from), committed(dir, "--from-offset", fmt.Sprint(from)), rest)
		if len(rest) > 0 && rest[0] == fmt.Sprint(from) {
			rest = rest[1:]
		}
	}
	same(t, "the log start", committed(filepath.Join(corpus, "kafka-4.3/trimmed-0"), "-n", "1"), []string{"150"})

	write(t, filepath.Join(dir, "../replication-offset-checkpoint"), []byte("0\n1\npayments 0 100\n"))
	same(t, "beyond the high watermark", committed(dir), want)
	contains(t, kseg("dump", "--committed", dir).stderr, "from 100 on lie beyond the checkpointed high watermark")
}

func TestProducersAreTheBrokers(t *testing.T) {
	t.Parallel()
	want := column(brokerAnswers(t, "producer"), "producerId epoch lastSequence openTransactionStart")
	slices.Sort(want)
	dir := copyOf(t, "kafka-4.3/payments-0")
	producers := func() []string {
		return column(jsonOf(t, 0, "producer", "txn", "--producers", dir), "producerId producerEpoch lastSequence openTransactionStart")
	}
	same(t, "producers", producers(), want)

	// With every batch deleted, only the snapshot knows of the open transaction.
	remove(t, dir, "*.log")
	remove(t, dir, "*index")
	write(t, logtest.Path(dir, 192, ".log"), nil)
	same(t, "from the snapshot", producers(), want)
	same(t, "open", column(jsonOf(t, 0, "transaction", "txn", dir), "state producerId firstOffset records firstTimestamp"), []string{"open 16 157 0 null"})
}

func TestHealthyProducersHaveNoSequenceFaults(t *testing.T) {
	t.Parallel()
	same(t, "findings", column(jsonOf(t, 0, "finding", "txn", "--producers", "--all", corpus), "code file"), []string{})
}

func TestAbortedTransactionsAreThoseOfTheBrokersIndex(t *testing.T) {
	t.Parallel()
	for _, name := range []string{"kafka-4.3/payments-0", "kafka-2.8-leader/orders-txn-0"} {
		dir := filepath.Join(corpus, name)
		aborted := slices.DeleteFunc(jsonOf(t, 0, "transaction", "txn", "--all", dir), func(r row) bool { return r.text("state") != "aborted" })
		indexed := jsonOf(t, 0, "txnindex", append([]string{"dump"}, glob(t, dir, "*.txnindex")...)...)
		same(t, name, column(aborted, "producerId firstOffset lastOffset"), column(indexed, "producerId firstOffset lastOffset"))
	}
}
