package clitest

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"kseg/format"
	"kseg/internal/dev/logtest"
)

// abortedOffsets lists the offsets of the rows that are marked as aborted.
func abortedOffsets(rows []row) []string {
	return column(slices.DeleteFunc(rows, func(r row) bool { return r.text("aborted") != "true" }), "offset")
}

func TestAbortedRecordsAreMarkedWithoutATxnIndex(t *testing.T) {
	t.Parallel()
	const segments, perSegment = 4, 300
	dir, random := filepath.Join(t.TempDir(), "payments-0"), rand.New(rand.NewPCG(1, 2))
	open, aborted := map[int64][]int64{}, map[int64]bool{}
	for base := int64(0); base < segments*perSegment; base += perSegment {
		var batches []logtest.Batch
		for offset := base; offset < base+perSegment; offset++ {
			producer := logtest.Producer{ID: random.Int64N(4)}
			batch := logtest.Simple(2, offset, strings.Repeat("v", 2000))
			// Producer 0 has no transactions, and those of producer 3 span segments.
			switch {
			case producer.ID == 0:
			case len(open[producer.ID]) > 0 && random.IntN([]int{0, 2, 5, 60}[producer.ID]) == 0:
				kind := format.ControlType(random.IntN(2))
				for _, written := range open[producer.ID] {
					aborted[written] = kind == format.Abort
				}
				batch, open[producer.ID] = logtest.Marker(offset, logtest.Epoch, producer, kind), nil
			default:
				batch.Producer, batch.Transactional, open[producer.ID] = &producer, true, append(open[producer.ID], offset)
			}
			batches = append(batches, batch)
		}
		check(t, logtest.WriteBatches(dir, base, batches...))
	}
	remove(t, dir, "*.txnindex")
	for _, args := range [][]string{
		{dir}, {dir, "-j", "1"}, {dir, "--tail", "700"}, {dir, "--from-offset", "450", "--to-offset", "620"}, {dir, "--no-index", "-n", "9"},
		{logtest.Path(dir, perSegment, ".log")}, {dir, "--where", ".aborted"},
	} {
		rows := jsonOf(t, 0, "record", append([]string{"dump", "-r"}, args...)...)
		want := column(slices.DeleteFunc(slices.Clone(rows), func(r row) bool { return !aborted[r.int("offset")] }), "offset")
		same(t, fmt.Sprint(args), abortedOffsets(rows), want)
		same(t, "some are aborted", len(want) > 0, true)
	}
	for offset := int64(280); offset < 320; offset++ {
		at := fmt.Sprint(offset)
		same(t, "find "+at, jsonOf(t, 0, "location", "find", dir, "--offset", at)[0].text("aborted") == "true", aborted[offset])
		same(t, "find's table at "+at, strings.Contains(kseg("find", dir, "--offset", at).stdout, "ABORTED"), aborted[offset])
	}
	same(t, "the table", strings.Count(kseg("dump", "-r", dir).stdout, "ABORTED "), len(abortedOffsets(jsonOf(t, 0, "record", "dump", "-r", dir))))
	contains(t, ksegFed(bytes.NewReader(read(t, logtest.Path(dir, 0, ".log"))), "dump", "-r", "-").stderr, "may be aborted")
}

func TestAbortedRecordsAreThoseOfKafkasTxnIndex(t *testing.T) {
	t.Parallel()
	s := scene{t, copyOf(t, payments)}
	aborts := jsonOf(t, 0, "txnindex", append([]string{"dump"}, glob(t, s.dir, "*.txnindex")...)...)
	want := column(slices.DeleteFunc(jsonOf(t, 0, "record", "dump", "-r", s.dir), func(r row) bool {
		return !slices.ContainsFunc(aborts, func(a row) bool {
			return a.int("producerId") == r.int("producerId") && a.int("firstOffset") <= r.int("offset") && r.int("offset") < a.int("lastOffset")
		})
	}), "offset")
	same(t, "some are aborted", len(want) > 0, true)
	same(t, "healthy", abortedOffsets(jsonOf(t, 0, "record", "dump", "-r", s.dir)), want)
	s.flip(5, ".log", int(jsonOf(t, 0, "location", "find", s.dir, "--offset", aborts[0].text("lastOffset"))[0].int("position"))+70)
	same(t, "with a marker destroyed", abortedOffsets(jsonOf(t, 1, "record", "dump", "-r", s.dir)), want)
	s.remove("*.txnindex")
	contains(t, kseg("dump", "-r", s.dir).stderr, "may be aborted")
}

func TestRecordsBelowTheLogStartOffsetAreMarked(t *testing.T) {
	t.Parallel()
	dir := filepath.Join(t.TempDir(), "t-0")
	check(t, logtest.WriteBatches(dir, 0, logtest.Simple(2, 0, "a", "b", "c")))
	checkpoint := write(t, dir+"/../log-start-offset-checkpoint", []byte("0\n1\nt 0 2\n"))
	for _, path := range []string{dir, logtest.Path(dir, 0, ".log")} {
		same(t, path, column(jsonOf(t, 0, "record", "dump", "-r", path), "deleted"), []string{"true", "true", ""})
		same(t, "the table", strings.Count(kseg("dump", "-r", path).stdout, "DELETED "), 2)
	}
	same(t, "find", jsonOf(t, 0, "location", "find", dir, "--offset", "1")[0].pick("deleted belowLogStart"), "true true")
	write(t, checkpoint, []byte("garbage"))
	contains(t, kseg("dump", "-r", dir).stderr, "log-start-offset-checkpoint", "not marked")
	contains(t, kseg("find", dir, "--offset", "1").stderr, "log-start-offset-checkpoint")
}

func TestNoFormatPassesAnAbortedOrDeletedRecordForALiveOne(t *testing.T) {
	t.Parallel()
	// The log start offset of trimmed-0 lies 40 records into its first segment.
	trimmed, aborts := filepath.Join(corpus, "kafka-4.3", "trimmed-0"), filepath.Join(t.TempDir(), "t-0")
	one := logtest.Producer{ID: 1}
	check(t, logtest.WriteBatches(aborts, 0, inTransaction(one, 0), logtest.Marker(1, logtest.Epoch, one, format.Abort), logtest.Simple(2, 2, "v")))
	for _, c := range []struct {
		dir, lineEnd, count string
		marked              int
	}{{trimmed, ",,true\r\n", "get 40 records", 40}, {aborts, ",true,\r\n", "get 1 record,", 1}} {
		r := kseg("dump", c.dir, "-o", "csv")
		contains(t, r.stdout, ",aborted,deleted")
		same(t, "marked lines", strings.Count(r.stdout, c.lineEnd), c.marked)
		same(t, "with the marks", r.stderr, "")
		contains(t, kseg("dump", c.dir, "--fields", "offset").stderr, c.count)
		contains(t, kseg("dump", c.dir, "-f", "%s").stderr, c.count)
		same(t, "with --committed", kseg("dump", c.dir, "-f", "%s", "--committed").stderr, "")
	}
}
