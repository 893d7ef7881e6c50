package clitest

import (
	"encoding/binary"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"kseg/internal/dev/logtest"
	"kseg/internal/dev/logtest/kraft"
	"kseg/internal/kafka"
	"kseg/internal/sidefile"
)

func compactText(text string) []byte { return append([]byte{byte(len(text) + 1)}, text...) }

func featureLevel(name string, level byte) kraft.Record {
	return slices.Concat([]byte{1, 12, 0}, compactText(name), []byte{0, level, 0})
}

// registration is a RegisterBrokerRecord of version 2 for node 1, with no listener.
func registration(maxMetadataVersion, migrating byte) kraft.Record {
	features := slices.Concat([]byte{2}, compactText("metadata.version"), []byte{0, 1, 0, maxMetadataVersion, 0})
	return slices.Concat([]byte{1, 0, 2, 0, 0, 0, 1, migrating}, make([]byte, 16+8), []byte{1}, features, []byte{0, 0, 0, 0})
}

// smallNode makes a sole node whose metadata log has these records and then the topic orders, with 2 records in orders-0.
func smallNode(t *testing.T, first ...kraft.Record) string {
	t.Helper()
	dir := t.TempDir()
	write(t, filepath.Join(dir, "meta.properties"), []byte("version=1\nnode.id=1\ncluster.id=6MrvfKtBQ2iZFPSwu9vtpg\n"))
	records := slices.Concat(first, []kraft.Record{kraft.Topic("orders", 7), partitionOnNode1(7), kraft.Set(kraft.OfTopic, "orders", "retention.ms", "-1")})
	check(t, logtest.WriteBatches(filepath.Join(dir, "__cluster_metadata-0"), 0, kraft.Batches(0, records...)...))
	addPartitionDir(t, dir, "orders-0", 7)
	return dir
}

// partitionOnNode1 is a PartitionRecord of version 0, which names no directory.
func partitionOnNode1(topic int) kraft.Record {
	id, one := kraft.ID(topic), []byte{2, 0, 0, 0, 1}
	return slices.Concat([]byte{1, 3, 0, 0, 0, 0, 0}, id[:], one, one, []byte{1, 1}, binary.BigEndian.AppendUint32(nil, 1), make([]byte, 9))
}

func addPartitionDir(t *testing.T, dir, name string, topic int) {
	t.Helper()
	check(t, logtest.WriteBatches(filepath.Join(dir, name), 0, logtest.Simple(2, 0, "v"), logtest.Simple(2, 1, "v")))
	write(t, filepath.Join(dir, name, "partition.metadata"), sidefile.EncodeTopicID(kafka.UUID(kraft.ID(topic)).String()))
}

// verdictOf gives verify's errors and warnings, its forecast, and what the start throws away.
func verdictOf(t *testing.T, args ...string) string {
	t.Helper()
	r := kseg(append([]string{"verify", "-o", "json", "--now", now}, args...)...)
	same(t, "standard error", r.stderr, "")
	var parts []string
	for _, row := range r.rows(t, "finding", "forecast", "discard") {
		if fields := map[string]string{"finding": "severity code", "forecast": "kafkaVersion starts"}[row.text("type")]; fields == "" {
			parts = append(parts, row.pick("type topic records"))
		} else if row.text("severity") != "note" {
			parts = append(parts, row.pick(fields))
		}
	}
	return strings.Join(parts, "; ")
}

func TestTheForecastIsForTheReleaseThatRanOrIsAskedFor(t *testing.T) {
	t.Parallel()
	const refused = "error release-unsupported; "
	level := func(n byte) kraft.Record { return featureLevel("metadata.version", n) }
	smallSegments := kraft.Set(kraft.OfTopic, "orders", "segment.bytes", "100000")
	for name, c := range map[string]struct {
		records []kraft.Record
		want    map[string]string
	}{
		"3.9 at the level of 3.6": {[]kraft.Record{level(14), registration(21, 0)}, map[string]string{
			"": "3.9 true", "3.6": "3.6 true", "4.3.1": "4.3 true", "3.5": refused + "3.5 false", "5.0": "",
		}},
		"no registration":  {[]kraft.Record{level(33)}, map[string]string{"": "4.4 true", "4.3": refused + "4.3 false"}},
		"an old level":     {[]kraft.Record{level(5), level(21)}, map[string]string{"": "3.9 true", "4.0": refused + "4.0 false"}},
		"another feature":  {[]kraft.Record{level(21), featureLevel("group.version", 1)}, map[string]string{"": "4.0 true", "3.9": refused + "3.9 false"}},
		"a later record":   {[]kraft.Record{level(21), kraft.ClearELR("")}, map[string]string{"3.9": refused + "3.9 false"}},
		"unknown record":   {[]kraft.Record{level(30), kraft.Empty(99, 0)}, map[string]string{"": "", "4.3": refused + "4.3 false"}},
		"a newer release":  {[]kraft.Record{level(30), registration(40, 0)}, map[string]string{"": "", "4.3": "4.3 true"}},
		"Confluent Server": {[]kraft.Record{featureLevel("confluent.metadata.version", 114)}, map[string]string{"": ""}},
		"before 3.3":       {[]kraft.Record{registration(0, 0)}, map[string]string{"": "", "4.3": refused + "4.3 false"}},
		"small segments": {[]kraft.Record{level(21), smallSegments}, map[string]string{
			"": "3.9 true", "4.3": "error topic-setting-refused; 4.3 false",
		}},
	} {
		dir := smallNode(t, c.records...)
		for version, want := range c.want {
			same(t, name+" with "+version, verdictOf(t, dir, "--kafka-version", version), want)
		}
	}
	same(t, "not a version", kseg("verify", corpus, "--kafka-version", "latest").exit, 2)
}

func TestReleasesDifferInWhatTheyDoWithStrays(t *testing.T) {
	t.Parallel()
	dir := smallNode(t, featureLevel("metadata.version", 14))
	addPartitionDir(t, dir, "ledger-0", 8)
	contains(t, kseg("verify", dir).stdout, "Kafka 3.6 deletes the directory")
	contains(t, kseg("verify", dir, "--kafka-version", "3.7").stdout, "sets the directory aside")

	check(t, os.Rename(filepath.Join(dir, "ledger-0"), filepath.Join(dir, "ledger-0.bd3c1fec63864a96b04f4a99a6e58ccb-stray")))
	same(t, "-stray", verdictOf(t, dir, "--kafka-version", "3.6.0"), "error stranger; warning leftover; 3.6.0 false")

	remove(t, dir, "ledger-0*")
	remove(t, dir, "orders-0", "partition.metadata")
	for version, want := range map[string]string{
		"3.6": "3.6 true", "3.7.0": "error topic-id-missing; 3.7.0 false", "3.7": "error topic-id-missing; 3.7 true; discard orders 2",
	} {
		same(t, "no topic id in "+version, verdictOf(t, dir, "--kafka-version", version), want)
	}
}

func TestOnlyItsRegistrationTellsThatABrokerHasLeftZooKeeper(t *testing.T) {
	t.Parallel()
	for migrating, want := range []string{"error partition-unassigned; 3.9 true; discard ledger 2", ""} {
		dir := smallNode(t, featureLevel("metadata.version", 21), registration(21, byte(migrating)))
		write(t, filepath.Join(dir, "meta.properties"), []byte("version=0\nbroker.id=1\ncluster.id=6MrvfKtBQ2iZFPSwu9vtpg\n"))
		addPartitionDir(t, dir, "ledger-0", 8)
		same(t, "the verdict", verdictOf(t, dir), want)
	}
	unregistered := smallNode(t, featureLevel("metadata.version", 21))
	write(t, filepath.Join(unregistered, "meta.properties"), []byte("version=0\nbroker.id=1\ncluster.id=6MrvfKtBQ2iZFPSwu9vtpg\n"))
	addPartitionDir(t, unregistered, "ledger-0", 8)
	same(t, "the verdict without a registration", verdictOf(t, unregistered), "")
	same(t, "an upgrade", verdictOf(t, filepath.Join(corpus, "kafka-2.8-leader"), "--kafka-version", "4.0"), "error release-unsupported; 4.0 false")
}

func TestRepairLeavesTheFilesOfAnotherDistribution(t *testing.T) {
	t.Parallel()
	level := featureLevel("confluent.metadata.version", 114)
	dir := smallNode(t, level)
	check(t, kraft.WriteSnapshot(dir, 0, slices.Values([]kraft.Record{level})))
	check(t, os.Rename(kraft.SnapshotPath(dir, 0), filepath.Join(dir, "bootstrap.checkpoint")))
	write(t, filepath.Join(dir, "cache", "file"), nil)
	contains(t, kseg("repair", dir, "--dry-run", "--width", "300").stdout, "NOTHING TO DO", "confluent.metadata.version")
}

func TestServerPropertiesMustFitTheDisks(t *testing.T) {
	t.Parallel()
	const fits, refused = "4.3 true", "error server-properties; 4.3 false"
	dir := copyTree(t, stateDisks("node-3"), filepath.Join(t.TempDir(), "node"))
	a, b := filepath.Join(dir, "data-a"), filepath.Join(dir, "data-b")
	// The node has a transaction that hangs, whatever its settings.
	verdictOf := func(t *testing.T, args ...string) string {
		t.Helper()
		return strings.ReplaceAll(strings.ReplaceAll(verdictOf(t, args...), "error transaction-hangs; ", ""), "; error transaction-hangs", "")
	}
	for line, want := range map[string]string{
		"":                                       fits,
		"log.dirs=/k/data-b, /k/data-a":          refused,
		"log.dirs=DIR/data-b,DIR/data-a":         refused,
		"log.dirs=/x,/y":                         fits,
		"log.dirs=DIR/data-a,DIR/data-b,DIR/new": "error log-dir-empty; 4.3 false",
		"log.dirs=/k/data-a,/k/data-b,/k/data-c": "error log-dir-missing",
		"log.dirs=DIR/data-b,DIR/data-a\nmetadata.log.dir=DIR/data-a/": fits,
		"node.id=2":            refused,
		"node.id=${env:ID}":    fits,
		"process.roles=broker": refused,
	} {
		text := string(read(t, stateDisks("node-3", "server.properties"))) + "\n" + strings.ReplaceAll(line, "DIR", filepath.ToSlash(dir))
		file := write(t, filepath.Join(t.TempDir(), "server.properties"), []byte(text))
		same(t, line, verdictOf(t, b, a, "--server-properties", file), want)
	}
	file := write(t, filepath.Join(t.TempDir(), "server.properties"), []byte("log.dirs="+filepath.ToSlash(a)))
	contains(t, verdictOf(t, a, b, "--server-properties", file), "error server-properties; 4.3 true; discard ")
	same(t, "repair", kseg("repair", a, b, "--dry-run", "--server-properties", file).exit, 2)
	same(t, "for no node", kseg("verify", stateDisks(), "--server-properties", file).exit, 2)
	contains(t, kseg("verify", b, a).stdout, "Not checked: the order of log.dirs")
}

func TestTheMachineCanStopTheStart(t *testing.T) {
	t.Parallel()
	if runtime.GOOS == "windows" {
		t.Skip("files have no owner or mode")
	}
	dir := forecastCase(t, "healthy")
	each := func(change func(path string, entry fs.DirEntry) error) {
		check(t, filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
			check(t, err)
			return change(path, entry)
		}))
	}
	if os.Geteuid() == 0 {
		each(func(path string, _ fs.DirEntry) error { return os.Chown(path, 65534, 65534) })
	}
	check(t, os.Chmod(filepath.Join(dir, "meta.properties"), 0o444))
	same(t, "a file that is only read", verdictOf(t, dir), "4.3 true")
	check(t, os.Chmod(logtest.Path(filepath.Join(dir, "orders-0"), 0, ".log"), 0o444))
	same(t, "a log", verdictOf(t, dir), "error permission-denied; 4.3 false")
	each(func(path string, entry fs.DirEntry) error {
		if entry.IsDir() {
			return nil
		}
		return os.Chmod(path, 0o444)
	})
	same(t, "a read-only copy", verdictOf(t, dir), "4.3 true")

	empty := t.TempDir()
	same(t, "an empty mount point", verdictOf(t, dir, empty), "error log-dir-empty; 4.3 false")
	same(t, "that alone", kseg("verify", empty).exit, 2)

	remove(t, dir, "orders-1")
	check(t, os.Symlink(filepath.Join(empty, "orders-1"), filepath.Join(dir, "orders-1")))
	same(t, "a link", verdictOf(t, dir), "error not-a-directory; 4.3 false")
	same(t, "a link with no forecast", kseg("verify", dir, "--kafka-version", "9.9").exit, 2)
}

func TestTheCleanerIsOnUnlessItIsTurnedOff(t *testing.T) {
	t.Parallel()
	dir := forecastCase(t, "healthy")
	write(t, filepath.Join(dir, "cleaner-offset-checkpoint"), make([]byte, 20))
	same(t, "by default", verdictOf(t, dir), "error checkpoint-malformed; 4.3 false")
	file := write(t, filepath.Join(t.TempDir(), "server.properties"), []byte("log.cleaner.enable=false"))
	same(t, "off", verdictOf(t, dir, "--server-properties", file), "error checkpoint-malformed; 4.3 true")
}

func crashCase(t *testing.T, name string) string {
	t.Helper()
	dir := t.TempDir()
	forecastUnpack(t, filepath.Join(root, "testdata", "crashes", name+".tgz"), dir)
	return dir
}

// A real broker deleted all 1,278 records of orders within 40 seconds.
func TestTheForecastSaysWhatRetentionDeletes(t *testing.T) {
	t.Parallel()
	dir := crashCase(t, "retention-after-downtime")
	rows := jsonOf(t, 0, "expiry", "verify", dir, "--now", "2026-12-30")
	same(t, "rows", column(rows, "topic partition records logStartOffset limit"), []string{"orders 0 701 701 retention.ms", "orders 1 577 577 retention.ms"})
	contains(t, kseg("verify", dir, "--now", "2026-12-30").stdout, "retention deletes 1,278 records", "log.initial.task.delay.ms")

	// With zeros for its last entry, the first segment seems to be from 1970.
	index := logtest.Path(filepath.Join(dir, "d1", "pay-0"), 0, ".timeindex")
	edit(t, index, func(b []byte) []byte { return append(b, make([]byte, 12)...) })
	r := kseg("verify", dir, "--now", "2026-12-30", "--width", "1000")
	same(t, "with damage", r.exit, 1)
	contains(t, r.stdout, "though its records are newer", "of pay-0, below offset")
}

// A real broker started on each of these, and served every record.
func TestWhatAStopLeavesIsNoError(t *testing.T) {
	t.Parallel()
	copied := forecastCase(t, "healthy")
	copyTree(t, filepath.Join(copied, "orders-0"), filepath.Join(copied, "orders-0.bak-1"))
	for _, dir := range []string{crashCase(t, "full-disk"), crashCase(t, "kill-during-snapshot"), copied} {
		same(t, "the forecast", column(jsonOf(t, 0, "forecast discard", "verify", dir, "--now", now), "type starts"), []string{"forecast true"})
		contains(t, kseg("repair", dir, "--dry-run").stdout, "NOTHING TO DO")
	}
	// Without orders-1, the directory may be that partition.
	remove(t, copied, "orders-1")
	contains(t, verdictOf(t, copied), "error partition-unassigned")
}

func TestAKillJustAfterATopicWasMadeAgainIsNoError(t *testing.T) {
	t.Parallel()
	dir := smallNode(t, kraft.Topic("orders", 6), partitionOnNode1(6), kraft.RemoveTopic(6))
	addPartitionDir(t, dir, "orders-0", 6)
	same(t, "findings", column(jsonOf(t, 0, "finding", "verify", dir), "severity code"), []string{"note partition-unassigned"})
	write(t, filepath.Join(dir, sidefile.CleanShutdownName), nil)
	contains(t, verdictOf(t, dir), "error topic-id-wrong")
}

// A real broker left this in one of seven kills, while topics were deleted and made again.
func TestAnEarlierTopicsCheckpointShowsNoLoss(t *testing.T) {
	t.Parallel()
	for want, later := range map[string]int{"": 0, "error partition-missing": 6} {
		records := []kraft.Record{kraft.Topic("churn", 6), partitionOnNode1(6), kraft.RemoveTopic(6), kraft.Topic("churn", 8), partitionOnNode1(8)}
		// Each record comes a second after the one before.
		dir := smallNode(t, append(records, slices.Repeat([]kraft.Record{kraft.Set(2, "orders", "retention.ms", "-1")}, later)...)...)
		write(t, filepath.Join(dir, "replication-offset-checkpoint"), []byte("0\n1\nchurn 0 5\n"))
		same(t, "findings", strings.TrimSuffix(strings.Join(problems(t, "verify", dir), ""), " churn"), want)
	}
}

// A real 3.6.2 exited on this.
func TestAFutureDirectoryAloneStopsAnOldRelease(t *testing.T) {
	t.Parallel()
	dir := smallNode(t, featureLevel("metadata.version", 14))
	check(t, os.Rename(filepath.Join(dir, "orders-0"), filepath.Join(dir, "orders-0.bd3c1fec63864a96b04f4a99a6e58ccb-future")))
	same(t, "3.6", verdictOf(t, dir, "--kafka-version", "3.6"), "error only-copy; 3.6 false")
}
