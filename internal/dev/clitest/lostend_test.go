package clitest

import (
	"archive/tar"
	"bytes"
	"cmp"
	"compress/gzip"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"kseg/format"
)

func copyOfCluster(t *testing.T) string {
	t.Helper()
	return copyTree(t, filepath.Join(root, "testdata/cluster"), t.TempDir())
}

func withoutLastBatches(n int) func([]byte) []byte {
	return func(log []byte) []byte {
		var starts []int64
		for at := int64(0); at < int64(len(log)); at += format.ParseFrame(log[at:]).Size {
			starts = append(starts, at)
		}
		return log[:starts[len(starts)-n]]
	}
}

// The cluster's coordinator had the transaction in shop.orders-0 under way.
func TestALiveTransactionDoesNotHangForItsCoordinatorsLostEnd(t *testing.T) {
	t.Parallel()
	hanging := func(paths ...string) []string {
		rows := kseg(append([]string{"txn", "--topic", "shop.orders", "--partition", "0", "-o", "json"}, paths...)...).rows(t, "transaction")
		return slices.Compact(column(rows, "hanging"))
	}
	dir := copyOfCluster(t)
	edit(t, glob(t, dir, "node-1/data/__transaction_state-0/*.log")[0], withoutLastBatches(1))
	same(t, "another copy has the record", hanging(dir), []string{"false"})
	same(t, "none has", hanging(dir+"/node-1"), []string{"null"})

	stale := dir + "/node-2/data/"
	edit(t, glob(t, stale, "__transaction_state-0/*.log")[0], withoutLastBatches(2))
	remove(t, stale, "__transaction_state-0/*.snapshot")
	remove(t, stale, "__transaction_state-0/*index")
	remove(t, stale, "replication-offset-checkpoint")
	same(t, "the copy is out of sync", hanging(dir+"/node-2", dir+"/node-3"), []string{"null"})
}

func TestGroupsFromALogWithALostEndAreIncomplete(t *testing.T) {
	t.Parallel()
	dir := copyOfCluster(t)
	remove(t, dir, "node-1/data/__consumer_offsets-1/*193.*")
	same(t, "exit code", kseg("groups", dir+"/node-1").exit, 1)
	same(t, "commits, from the longer copy", strings.Count(kseg("groups", dir, "--group", "shop-billing", "--reset-file").stdout, "\n"), 9)
}

func TestAPickThatMatchesNothingIsNoAllClear(t *testing.T) {
	t.Parallel()
	cluster := filepath.Join(root, "testdata/cluster")
	same(t, "two partitions", column(jsonOf(t, 0, "assignment", "topics", cluster, "--topic", "shop.orders", "--partition", "0", "--partition", "1"), "partition"), []string{"0", "1"})
	for _, r := range []result{kseg("topics", cluster, "--partition", "99"), kseg("groups", cluster, "--topic", "none")} {
		if r.exit != 1 || r.stdout != "" || r.stderr == "" {
			t.Errorf("%v", r)
		}
	}
}

func TestPayloadsAsPeopleAskForThem(t *testing.T) {
	t.Parallel()
	payloads := filepath.Join(root, "testdata/payloads")
	orders := []string{"dump", payloads + "/data/orders-0", "--schemas", payloads + "/data", "--fields", "key.number,value.none", "--key"}
	r := kseg(append(orders, "8736")...)
	same(t, "a whole number", r.stdout, "key.number,value.none\r\n8736,\r\n")
	contains(t, r.stderr, "no record has value.none")
	same(t, "a part of one", kseg(append(orders, "873")...).stdout, "key.number,value.none\r\n")
	contains(t, kseg(append(orders[:4:4], "--where", `.key.number == "8736"`)...).stdout, "8736")

	commented := write(t, t.TempDir()+"/a.avsc", slices.Concat([]byte("// \"one\n/* two */"), read(t, payloads+"/schemas/reading.avsc")))
	decoded := func(schema string) string {
		return kseg("dump", payloads+"/data/raw-avro-0", "--value-format", "avro", "--schemas", schema, "--fields", "value").stdout
	}
	contains(t, decoded(commented), `{""`)
	same(t, "a schema with comments", decoded(commented), decoded(payloads+"/schemas/reading.avsc"))
}

func TestWhatComesWithAnArchive(t *testing.T) {
	t.Parallel()
	var archive bytes.Buffer
	writer := tar.NewWriter(&archive)
	log := read(t, filepath.Join(corpus, small, "00000000000000000000.log"))
	for name, data := range map[string][]byte{"t-0/00000000000000000000.log": log, "server.properties": []byte("log.retention.ms=77\n")} {
		check(t, writer.WriteHeader(&tar.Header{Name: name, Size: int64(len(data)), Mode: 0o644}))
		_, err := writer.Write(data)
		check(t, err)
	}
	check(t, writer.Close())
	path := write(t, t.TempDir()+"/disk.tar", archive.Bytes())
	settings := jsonOf(t, 0, "setting", "stats", path+"/t-0", "--server-properties", path+"/server.properties")
	same(t, "its settings", slices.Contains(column(settings, "name value"), "retention.ms 77"), true)

	r := kseg("verify", write(t, path, slices.Concat([]byte("tar: Removing leading `/' from member names\n"), archive.Bytes())))
	same(t, "behind a message", r.exit, 2)
	contains(t, r.stderr, "a tar archive after 44 bytes")
}

// A broker reads no packed file: on the first three it exited, and on the log a consumer stopped.
func TestAPackedFileIsNoHealthyNode(t *testing.T) {
	t.Parallel()
	const stem = "payments-0/00000000000000000005"
	for name, want := range map[string]string{
		"meta.properties": "no-start", "payments-0/partition.metadata": "no-start", "recovery-point-offset-checkpoint": "no-start",
		stem + ".log": "blocks-readers", stem + ".txnindex.gz": "wrong-answers",
	} {
		dir := copyTree(t, filepath.Join(corpus, "kafka-4.3"), t.TempDir())
		plain := filepath.Join(dir, strings.TrimSuffix(name, ".gz"))
		var packed bytes.Buffer
		writer := gzip.NewWriter(&packed)
		_, err := writer.Write(read(t, plain))
		check(t, cmp.Or(err, writer.Close(), os.Remove(plain)))
		write(t, filepath.Join(dir, name), packed.Bytes())
		same(t, name, column(jsonOf(t, 1, "finding", "verify", dir, "--now", now)[:1], "code effect"), []string{"packed-file " + want})
	}
}

func TestAFirstSegmentThatIsGoneIsTold(t *testing.T) {
	t.Parallel()
	dir := copyTree(t, filepath.Join(corpus, "kafka-4.3"), filepath.Join(t.TempDir(), "data"))
	remove(t, dir, "orders-0/00000000000000000000.*")
	for _, command := range []string{"verify", "dump", "salvage --dry-run"} {
		findings := jsonOf(t, 1, "finding", append(strings.Fields(command), filepath.Join(dir, "orders-0"))...)
		same(t, command, column(findings[:1], "code firstOffset lastOffset"), []string{"offset-gap 0 125"})
	}
	plan := filepath.Join(t.TempDir(), "plan")
	same(t, "the loss", column(jsonOf(t, 1, "finding", "repair", dir, "--to", plan), "firstOffset lastOffset"), []string{"0 125"})
}

// A broker did not start on any of these.
func TestAFolderInAFilesPlaceIsNoHealthyNode(t *testing.T) {
	t.Parallel()
	for _, name := range []string{
		"orders-0/00000000000000000250.index", "payments-0/00000000000000000005.txnindex", "orders-0/leader-epoch-checkpoint", "orders-0/partition.metadata",
	} {
		dir := copyTree(t, filepath.Join(corpus, "kafka-4.3"), t.TempDir())
		path := filepath.Join(dir, name)
		check(t, cmp.Or(os.Remove(path), os.Mkdir(path, 0o755)))
		r := kseg("verify", dir, "--now", now)
		same(t, name, r.exit, 2)
		contains(t, r.stderr, filepath.Base(name), "is not a regular file")
	}
}

func TestALostLogIsNotHiddenByTheOneThatTheCleanerReplaced(t *testing.T) {
	t.Parallel()
	dir := copyOf(t, "kafka-4.3/customers-0")
	remove(t, dir, "*199.log")
	same(t, "findings", column(kseg("verify", "--now", now, dir, "-o", "json").rows(t, "finding"), "code firstOffset lastOffset")[0], "log-missing 199 263")
	same(t, "exit code of dump", kseg("dump", "-r", dir).exit, 1)
	// The broker renames the log for deletion first, and then its indexes.
	remove(t, dir, "*199.*index.deleted")
	same(t, "exit code, in the middle of a deletion", kseg("dump", "-r", dir).exit, 0)
}

func TestAFolderThatHasLostEveryFileIsALostPartition(t *testing.T) {
	t.Parallel()
	dir := copyOf(t, "kafka-4.3")
	remove(t, dir, "orders-0/*")
	same(t, "verify", column(jsonOf(t, 1, "finding", "verify", "--now", now, dir), "code lastOffset")[0], "partition-missing 335")
	same(t, "repair", column(jsonOf(t, 1, "finding", "repair", dir, "--dry-run"), "code firstOffset lastOffset"), []string{"records-lost 0 335", "commit-beyond-end 0 185"})
}
