package clitest

import (
	"path/filepath"
	"testing"

	"kseg/format"
	"kseg/index"
	"kseg/internal/dev/logtest"
)

func inTransaction(producer logtest.Producer, offset int64) logtest.Batch {
	batch := logtest.Simple(2, offset, "v")
	batch.Producer, batch.Transactional = &producer, true
	return batch
}

func TestAnAbortKeepsItsStartInTieredStorage(t *testing.T) {
	t.Parallel()
	// Producers 1 and 2 began at 70 and 90, which only the bucket has. 2 has no local record.
	one, two := logtest.Producer{ID: 1, Sequence: 5}, logtest.Producer{ID: 2}
	brokers := index.AbortedTxn{ProducerID: 1, FirstOffset: 70, LastOffset: 101, LastStableOffset: 90}.Append(nil)
	brokers = index.AbortedTxn{ProducerID: 2, FirstOffset: 90, LastOffset: 102, LastStableOffset: 103}.Append(brokers)
	snapshot := index.EncodeSnapshot([]index.Producer{{ID: 1, LastOffset: 70, OpenTransactionStart: 70}, {ID: 2, LastOffset: 90, OpenTransactionStart: 90}})
	for evidence, data := range map[string][]byte{".txnindex": brokers, ".snapshot": snapshot, "": nil} {
		dir, to := filepath.Join(t.TempDir(), "t-0"), filepath.Join(t.TempDir(), "new")
		check(t, logtest.WriteBatches(dir, 100, inTransaction(one, 100),
			logtest.Marker(101, logtest.Epoch, one, format.Abort), logtest.Marker(102, logtest.Epoch, two, format.Abort)))
		write(t, filepath.Join(dir, "leader-epoch-checkpoint"), []byte("0\n1\n0 0\n"))
		if data != nil {
			write(t, logtest.Path(dir, 100, evidence), data)
		}
		if data == nil {
			same(t, "findings with no evidence", refusal(t, "salvage", dir), []string{"abort-start-unknown"})
			jsonOf(t, 0, "", "salvage", dir, "--to", to, "--log-start-offset", "100")
			continue
		}
		same(t, "findings with "+evidence, column(jsonOf(t, 0, "finding", "salvage", dir, "--to", to), "code"), []string{})
		same(t, "the aborts, from "+evidence, read(t, logtest.Path(to, 100, ".txnindex")), brokers)
	}
}

func TestAnAbortKeepsItsStartInALostSegment(t *testing.T) {
	t.Parallel()
	data, producer := filepath.Join(t.TempDir(), "data"), logtest.Producer{ID: 1, Sequence: 1}
	dir := filepath.Join(data, "t-0")
	check(t, logtest.WriteBatches(dir, 0, logtest.Simple(2, 0, "a")))
	check(t, logtest.WriteBatches(dir, 1, inTransaction(logtest.Producer{ID: 1}, 1)))
	check(t, logtest.WriteBatches(dir, 2, inTransaction(producer, 2), logtest.Marker(3, logtest.Epoch, producer, format.Abort)))
	write(t, logtest.Path(dir, 2, ".txnindex"), index.AbortedTxn{ProducerID: 1, FirstOffset: 1, LastOffset: 3, LastStableOffset: 4}.Append(nil))
	remove(t, dir, "*01.log")
	for _, step := range jsonOf(t, 1, "step", "repair", data, "--dry-run") {
		if filepath.Ext(step.text("path")) == ".txnindex" {
			t.Errorf("the plan changes the broker's sound entry: %s", step["reason"])
		}
	}
}

func TestOneLostOffsetGoesToTheTransactionThatEndedThere(t *testing.T) {
	t.Parallel()
	// Producer 1 is open across the lost marker, which is producer 2's: only a marker raises the epoch.
	one, two, twoAgain := logtest.Producer{ID: 1}, logtest.Producer{ID: 2}, logtest.Producer{ID: 2, Epoch: 1}
	log := logtest.NewLog(inTransaction(one, 0), inTransaction(two, 1), logtest.Marker(2, logtest.Epoch, two, format.Commit),
		inTransaction(logtest.Producer{ID: 1, Sequence: 1}, 3), logtest.Marker(4, logtest.Epoch, one, format.Abort),
		inTransaction(twoAgain, 5), logtest.Marker(6, logtest.Epoch, twoAgain, format.Abort))
	data := filepath.Join(t.TempDir(), "data")
	dir := filepath.Join(data, "t-0")
	check(t, logtest.WriteBatches(dir, 0, log.Batches...))
	edit(t, logtest.Path(dir, 0, ".log"), func(b []byte) []byte { clear(b[log.Starts[2]:log.Starts[3]]); return b })

	asked := jsonOf(t, 2, "finding", "repair", data, "--dry-run")
	same(t, "questions", len(asked), 1)
	contains(t, asked[0].text("message"), "--lost-marker t-0@1=abort or =commit")
	for _, flags := range [][]string{{"--lost-marker", "t-0@1=commit"}, {"--lost-marker", "t-0@1=commit", "--lost-marker", "t-0@0=abort"}} {
		same(t, "exit code of repair", kseg(append([]string{"repair", data, "--dry-run"}, flags...)...).exit, 1)
		to := filepath.Join(t.TempDir(), "t-0")
		same(t, "exit code of salvage", kseg(append([]string{"salvage", dir, "--to", to}, flags...)...).exit, 1)
		same(t, "committed", column(jsonOf(t, 0, "record", "dump", "-r", "--committed", to), "offset"), []string{"1"})
	}
}

func TestAHoleInTheRemoteLogMetadataHasNoSafePlan(t *testing.T) {
	t.Parallel()
	data := copyTree(t, filepath.Join(root, "testdata/tiered/data"), filepath.Join(t.TempDir(), "data"))
	log := glob(t, data, "__remote_log_metadata-*/*.log")[0]
	edit(t, log, func(b []byte) []byte { b[format.HeaderSize+9]++; return b })
	same(t, "repair", column(jsonOf(t, 2, "finding", "repair", data, "--dry-run"), "code"), []string{"remote-metadata-hole"})
	contains(t, kseg("salvage", filepath.Dir(log), "--dry-run").stdout, "remote-metadata-hole")
	remove(t, data, "__remote_log_metadata-*/*")
	same(t, "exit code, with nothing left", kseg("repair", data, "--dry-run").exit, 2)
}

func TestSalvageLooksOnTheNodesOtherDisk(t *testing.T) {
	t.Parallel()
	node := t.TempDir()
	first, second := copyTree(t, filepath.Join(corpus, "kafka-4.3"), filepath.Join(node, "a")), filepath.Join(node, "b")
	moved := copyTree(t, filepath.Join(first, "orders-0"), filepath.Join(second, "orders-0"))
	write(t, filepath.Join(second, "meta.properties"), read(t, filepath.Join(first, "meta.properties")))
	id := read(t, filepath.Join(moved, "partition.metadata"))
	remove(t, node, "a/orders-0")
	remove(t, moved, "partition.metadata")
	to := filepath.Join(t.TempDir(), "new")
	jsonOf(t, 0, "summary", "salvage", node, "--topic", "orders", "--partition", "0", "--to", to)
	same(t, "partition.metadata", read(t, filepath.Join(to, "partition.metadata")), id)
}

func TestATransactionIsAskedAboutWhileSomeLostOffsetCouldBeItsMarker(t *testing.T) {
	t.Parallel()
	// Producer 1 has ended at 2 or at 5, so producer 2 may have ended at 2.
	one, two := logtest.Producer{ID: 1}, logtest.Producer{ID: 2}
	log := logtest.NewLog(inTransaction(one, 0), inTransaction(two, 1), logtest.Marker(2, logtest.Epoch, two, format.Abort),
		inTransaction(logtest.Producer{ID: 2, Sequence: 1}, 3), logtest.Marker(4, logtest.Epoch, two, format.Commit),
		logtest.Marker(5, logtest.Epoch, one, format.Commit), logtest.Simple(2, 6, "v"))
	data := filepath.Join(t.TempDir(), "data")
	dir := filepath.Join(data, "t-0")
	check(t, logtest.WriteBatches(dir, 0, log.Batches...))
	write(t, logtest.Path(dir, 7, ".snapshot"), index.EncodeSnapshot(nil))
	edit(t, logtest.Path(dir, 0, ".log"), func(b []byte) []byte {
		clear(b[log.Starts[2]:log.Starts[3]])
		clear(b[log.Starts[5]:log.Starts[6]])
		return b
	})
	contains(t, kseg("repair", data, "--dry-run", "--lost-marker", "t-0@0=commit").stderr, "t-0@1=abort")
	same(t, "exit code, if it went on", kseg("repair", data, "--dry-run", "--lost-marker", "t-0@0=commit", "--lost-marker", "t-0@1=open").exit, 1)
	same(t, "exit code, if all did", kseg("repair", data, "--dry-run", "--lost-marker", "open").exit, 2)
	to := filepath.Join(t.TempDir(), "t-0")
	kseg("salvage", dir, "--to", to, "--lost-marker", "t-0@0=commit", "--lost-marker", "t-0@1=abort")
	same(t, "committed", column(jsonOf(t, 0, "record", "dump", "-r", "--committed", to), "offset"), []string{"0", "3", "6"})
}

func TestARepairLeavesNoGapBetweenTieredStorageAndTheLocalLog(t *testing.T) {
	t.Parallel()
	// The bucket has the segments below 472. Local retention has deleted those before the one that is lost.
	for _, lost := range []int64{387, 472} {
		dir, plan := copyTree(t, tieredData, filepath.Join(t.TempDir(), "data")), filepath.Join(t.TempDir(), "plan")
		partition := filepath.Join(dir, "clicks-0")
		for _, base := range []int64{301, 387} {
			if base < lost {
				remove(t, logtest.Path(partition, base, ".*"))
			}
		}
		edit(t, logtest.Path(partition, lost, ".log"), zeroed(0, 1<<20))
		jsonOf(t, 1, "", "repair", dir, "--to", plan)
		jsonOf(t, 0, "", "apply", plan)
		same(t, "the first segment", glob(t, filepath.Join(partition, "*.log"))[0], logtest.Path(partition, 472, ".log"))
	}
}
