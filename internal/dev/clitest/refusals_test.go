package clitest

import (
	"os"
	"path/filepath"
	"slices"
	"testing"

	"kseg/format"
	"kseg/index"
	"kseg/internal/dev/logtest"
)

// refusal runs a command that must exit 2 and write nothing, and gives the codes of its findings.
func refusal(t *testing.T, args ...string) []string {
	t.Helper()
	parent := t.TempDir()
	codes := column(jsonOf(t, 2, "finding", append(args, "--to", filepath.Join(parent, "new"))...), "code")
	left, err := os.ReadDir(parent)
	check(t, err)
	same(t, "files written", len(left), 0)
	return codes
}

func committedOffsets(t *testing.T, dir string) []string {
	t.Helper()
	return column(jsonOf(t, 0, "record", "dump", "-r", "--committed", dir), "offset")
}

func TestSalvageAsksHowATransactionEnded(t *testing.T) {
	t.Parallel()
	// Without its marker, the aborted record 0 would be committed with record 2.
	one := logtest.Producer{ID: 1}
	log := logtest.NewLog(inTransaction(one, 0), logtest.Marker(1, logtest.Epoch, one, format.Abort),
		inTransaction(logtest.Producer{ID: 1, Sequence: 1}, 2), logtest.Marker(3, logtest.Epoch, one, format.Commit))
	dir, to := filepath.Join(t.TempDir(), "t-0"), filepath.Join(t.TempDir(), "t-0")
	check(t, logtest.WriteBatches(dir, 0, log.Batches...))
	edit(t, logtest.Path(dir, 0, ".log"), func(b []byte) []byte { clear(b[log.Starts[1]:log.Starts[2]]); return b })
	same(t, "findings", refusal(t, "salvage", dir), []string{"marker-lost"})
	contains(t, kseg("salvage", dir, "--dry-run").stderr, "--lost-marker t-0@0=abort")
	jsonOf(t, 1, "", "salvage", dir, "--to", to, "--lost-marker", "abort")
	same(t, "committed", committedOffsets(t, to), []string{"2"})
}

func TestAMarkerInALostEndIsAskedAboutWithoutTheCoordinator(t *testing.T) {
	t.Parallel()
	one, data := logtest.Producer{ID: 1}, filepath.Join(t.TempDir(), "data")
	dir := filepath.Join(data, "t-0")
	check(t, logtest.WriteBatches(dir, 0, inTransaction(one, 0), logtest.Marker(1, logtest.Epoch, one, format.Commit)))
	edit(t, logtest.Path(dir, 0, ".log"), func(b []byte) []byte { return b[:len(b)-5] })
	for command, path := range map[string]string{"salvage": dir, "repair": data} {
		same(t, command+"'s questions", len(refusal(t, command, path)), 1)
		same(t, "those that abort leaves", len(refusal(t, command, path, "--lost-marker", "abort")), 1)
		for _, answer := range []string{"open", "t-0@0=open", "t-0@0=commit"} {
			jsonOf(t, 1, "", command, path, "--dry-run", "--lost-marker", answer)
		}
	}
	to := filepath.Join(t.TempDir(), "t-0")
	jsonOf(t, 1, "", "salvage", dir, "--to", to, "--lost-marker", "t-0@0=commit")
	same(t, "committed", committedOffsets(t, to), []string{"0"})
}

func TestSalvageKeepsATieredPartitionsRemoteSegmentsInReach(t *testing.T) {
	t.Parallel()
	const name, epochs = "sensor.readings-0", "leader-epoch-checkpoint"
	data := copyTree(t, tieredData, filepath.Join(t.TempDir(), "data"))
	remove(t, data, "__remote_log_metadata-0")
	dir, alone := filepath.Join(data, name), copyTree(t, filepath.Join(data, name), filepath.Join(t.TempDir(), name))
	for _, path := range []string{dir, alone} {
		same(t, "into another topic", refusal(t, "salvage", path, "--topic-id", "6MrvfKtBQ2iZFPSwu9vtpg"), []string{})
	}
	write(t, filepath.Join(dir, epochs), []byte("0\n1\n2 440\n"))
	same(t, "with only the local epochs", refusal(t, "salvage", dir), []string{"epochs-lost"})
	for _, path := range []string{dir, alone} {
		remove(t, path, epochs)
		same(t, "with no epochs", refusal(t, "salvage", path), []string{"epochs-lost"})
		jsonOf(t, 0, "", "salvage", path, "--dry-run", "--log-start-offset", "440")
		to := filepath.Join(t.TempDir(), name)
		jsonOf(t, 0, "", "salvage", path, "--remote", tieredBucket, "--to", to)
		same(t, "the epochs", string(read(t, filepath.Join(to, epochs))), string(read(t, filepath.Join(tieredData, name, epochs))))
	}

	untiered := copyWithContext(t, rolled)
	remove(t, untiered, "00000000000000000000.*")
	remove(t, untiered, epochs)
	jsonOf(t, 0, "", "salvage", untiered, "--dry-run")
}

func TestRepairTakesTheStartOfAnAbortFromTheBucket(t *testing.T) {
	t.Parallel()
	// Without the indexes and the snapshot of the last segment below the local log, its batches tell.
	withoutSnapshot := copyTree(t, tieredBucket, filepath.Join(t.TempDir(), "bucket"))
	remove(t, withoutSnapshot, "*", "*", "payments-*", "0", "*279-*.indexes")
	for _, bucket := range []string{tieredBucket, withoutSnapshot} {
		data, plan := copyTree(t, tieredData, filepath.Join(t.TempDir(), "data")), filepath.Join(t.TempDir(), "plan")
		dir := filepath.Join(data, "payments-0")
		remove(t, dir, "*.txnindex")
		remove(t, dir, "*300.snapshot")
		same(t, "repair", refusal(t, "repair", data), []string{"abort-start-unknown"})
		same(t, "salvage", refusal(t, "salvage", dir), []string{"abort-start-unknown"})
		jsonOf(t, 0, "", "repair", data, "--remote", bucket, "--to", plan)
		same(t, "apply", kseg("apply", plan).exit, 0)
		for _, brokers := range glob(t, tieredData, "payments-0", "*.txnindex") {
			same(t, brokers, read(t, filepath.Join(dir, filepath.Base(brokers))), read(t, brokers))
		}
		remove(t, withoutSnapshot, "*", "*", "payments-*", "0", "*158-*.indexes")
	}
}

func TestAnAbortWithOnlyRemoteRecordsNeedsItsEntry(t *testing.T) {
	t.Parallel()
	data, plan := filepath.Join(t.TempDir(), "data"), filepath.Join(t.TempDir(), "plan")
	dir, one := filepath.Join(data, "t-0"), logtest.Producer{ID: 1}
	// The coordinator may write a marker twice, and only the first gets an entry.
	check(t, logtest.WriteBatches(dir, 100, logtest.Marker(100, logtest.Epoch, one, format.Abort), logtest.Marker(101, logtest.Epoch, one, format.Abort)))
	write(t, logtest.Path(dir, 100, ".snapshot"), index.EncodeSnapshot([]index.Producer{{ID: 1, LastOffset: 70, OpenTransactionStart: 70}}))
	write(t, filepath.Join(dir, "leader-epoch-checkpoint"), []byte("0\n1\n0 0\n"))
	write(t, filepath.Join(data, "log-start-offset-checkpoint"), []byte("0\n1\nt 0 0\n"))
	check(t, os.Mkdir(filepath.Join(data, "remote-log-index-cache"), 0o755))
	same(t, "findings", column(jsonOf(t, 1, "finding", "verify", dir, "--now", now), "code firstOffset lastOffset"), []string{"abort-not-indexed 70 100"})
	write(t, filepath.Join(data, "meta.properties"), []byte("version=0\nbroker.id=1\n"))
	jsonOf(t, 0, "", "repair", data, "--to", plan)
	same(t, "apply", kseg("apply", plan).exit, 0)
	want := index.AbortedTxn{ProducerID: 1, FirstOffset: 70, LastOffset: 100, LastStableOffset: 101}.Append(nil)
	same(t, "the entries", read(t, logtest.Path(dir, 100, ".txnindex")), want)
}

func TestRepairDoesNotCallANodeHealthyWhileAnErrorRemains(t *testing.T) {
	t.Parallel()
	data := filepath.Join(t.TempDir(), "data")
	dir := filepath.Join(data, "t-0")
	check(t, logtest.WriteBatches(dir, 0, logtest.Simple(2, 0, "v")))
	// No step corrects a batch's largest timestamp, as none makes room on a full disk.
	edit(t, logtest.Path(dir, 0, ".log"), func(b []byte) []byte { b[42]++; return logtest.Seal(b) })
	result := kseg("repair", data, "--dry-run")
	same(t, "exit code", result.exit, 1)
	contains(t, result.stdout, "bad-max-timestamp", "INCOMPLETE")
}

func TestALogMarkedAsDeletedIsNamedIfNothingExplainsIt(t *testing.T) {
	t.Parallel()
	same(t, "after retention", kseg("dump", filepath.Join(corpus, "kafka-4.3", "trimmed-0")).stderr, "")
	for _, base := range []int64{0, 126, 250} {
		dir := copyWithContext(t, rolled)
		log := logtest.Path(dir, base, ".log")
		check(t, os.Rename(log, log+".deleted"))
		for _, command := range [][]string{{"dump"}, {"salvage", "--dry-run"}} {
			contains(t, kseg(slices.Concat(command, []string{dir})...).stderr, log+".deleted, marked as deleted")
		}
	}
}
