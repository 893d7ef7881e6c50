package clitest

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"kseg/cmd"
	"kseg/format"
	"kseg/internal/dev/logtest"
)

// threeNodes builds t-0 on nodes 1 to 3, each with one record for each of its epochs.
func threeNodes(t *testing.T, epochs ...[]int32) string {
	t.Helper()
	root := t.TempDir()
	for i, ofNode := range epochs {
		dir := filepath.Join(root, fmt.Sprint("n", i+1))
		write(t, filepath.Join(dir, "meta.properties"), fmt.Appendf(nil, "version=1\nnode.id=%d\ncluster.id=c\n", i+1))
		writeReplica(t, filepath.Join(dir, "t-0"), ofNode...)
	}
	return root
}

func writeReplica(t *testing.T, dir string, epochs ...int32) {
	t.Helper()
	var log []byte
	for offset, epoch := range epochs {
		record := format.Record{Offset: int64(offset), Timestamp: 1_790_000_000_000, Value: fmt.Appendf(nil, "e%d", epoch)}
		header := format.NewHeader(record)
		header.LeaderEpoch = epoch
		batch, err := format.EncodeBatch(header, record)
		check(t, err)
		log = append(log, batch...)
	}
	write(t, logtest.Path(dir, 0, ".log"), log)
	write(t, filepath.Join(dir, "partition.metadata"), []byte("version: 0\ntopic_id: lFDI-QL1RGOalqujVjCZcg"))
}

func TestAPartitionIsReadOnceFromItsBestReplica(t *testing.T) {
	t.Parallel()
	// Node 2 is the longest, but node 3 has the later leader's records.
	root := threeNodes(t, []int32{0}, []int32{0, 0, 0}, []int32{0, 1})
	values := func(args ...string) string {
		return strings.Join(column(jsonOf(t, 0, "record", append([]string{"dump", "-r"}, args...)...), "nodeId value"), ", ")
	}
	const best, all = "3 e0, 3 e1", "1 e0, 2 e0, 2 e0, 2 e0, 3 e0, 3 e1"
	same(t, "by default", values(root), best)
	contains(t, kseg("dump", root).stderr, "node 3 for t-0", "--all-replicas")
	same(t, "each node named", values(glob(t, root, "n?")...), best)
	same(t, "--node", values(root, "--node", "1"), "1 e0")
	same(t, "--all-replicas", values(root, "--all-replicas"), all)
	same(t, "each partition named", values(glob(t, root, "n?", "t-0")...), all)
	same(t, "find", column(jsonOf(t, 0, "location", "find", root, "--offset", "1"), "nodeId"), []string{"3"})
	same(t, "stats", column(jsonOf(t, 0, "partition", "stats", root), "nodeId records"), []string{"3 2"})
	same(t, "salvage", column(jsonOf(t, 1, "summary", "salvage", root, "--topic", "t", "--dry-run"), "records"), []string{"2"})
	same(t, "a node that is not there", kseg("dump", root, "--node", "9").exit, 2)

	for why, change := range map[string][2]string{
		"another topic id": {"t-0/partition.metadata", "version: 0\ntopic_id: 6MrvfKtBQ2iZFPSwu9vtpg"},
		"another cluster":  {"meta.properties", "version=1\nnode.id=1\ncluster.id=other\n"},
		"no node id":       {"meta.properties", ""},
	} {
		changed := copyTree(t, root, filepath.Join(t.TempDir(), "root"))
		write(t, filepath.Join(changed, "n1", change[0]), []byte(change[1]))
		same(t, why, column(jsonOf(t, 0, "record", "dump", "-r", changed), "value"), []string{"e0", "e0", "e1"})
		contains(t, kseg("dump", changed).stderr, "t-0: the copies are not replicas")
	}
}

func TestADamagedEpochDoesNotMakeAReplicaTheBest(t *testing.T) {
	t.Parallel()
	root := threeNodes(t, []int32{0, 1 << 20}, []int32{0, 0, 0})
	write(t, filepath.Join(root, "n1/t-0/leader-epoch-checkpoint"), []byte("0\n1\n0 0\n"))
	same(t, "nodes", column(jsonOf(t, 0, "record", "dump", "-r", root), "nodeId"), []string{"2", "2", "2"})
}

func TestEachOpenTransactionOfAClusterIsCountedOnce(t *testing.T) {
	t.Parallel()
	same(t, "open transactions", len(jsonOf(t, 0, "transaction", "txn", stateDisks())), len(stateAnswers(t, "open")))
}

func TestDirectoriesThatAreLeftOutAreNamed(t *testing.T) {
	t.Parallel()
	dir := filepath.Join(threeNodes(t, []int32{0}), "n1")
	for _, name := range []string{"t-0.6fd019773f534809961cd7b374219a41-stray", "t-1.6fd019773f534809961cd7b374219a41-delete", "t-0.bak"} {
		write(t, logtest.Path(filepath.Join(dir, name), 0, ".log"), make([]byte, 1<<10))
	}
	for _, args := range [][]string{{"dump", "--grep", "x"}, {"stats"}, {"txn"}, {"find", "--offset", "0"}} {
		contains(t, kseg(append(args, dir)...).stderr, "left out 3.0 KiB in 3 directories", "-stray", "-delete", "t-0.bak")
	}
	contains(t, kseg("dump", dir, "--topic", "t", "--partition", "0").stderr, "in 2 directories")
	check(t, os.Symlink(filepath.Join(dir, "unmounted"), filepath.Join(dir, "t-2")))
	same(t, "with a link to nowhere", kseg("dump", dir).exit, 2)
}

func TestAMissingLogDirectoryIsAnError(t *testing.T) {
	t.Parallel()
	for _, wiped := range []string{"data-a", "data-b"} {
		node := copyTree(t, stateDisks("node-3"), filepath.Join(t.TempDir(), "node-3"))
		remove(t, node, wiped, "*")
		remove(t, node, wiped, ".[a-z]*")
		same(t, wiped, errorCodes(jsonOf(t, 1, "finding", "verify", node, "--now", now)), []string{"log-dir-missing"})
		same(t, wiped+": repair", kseg("repair", node, "--dry-run").exit, 1)
		same(t, wiped+": --topic", kseg("verify", node, "--now", now, "--topic", "*").exit, 0)
	}
}

func errorCodes(findings []row) []string {
	return column(slices.DeleteFunc(findings, func(f row) bool { return f.text("severity") != "error" }), "code")
}

func TestWhatMayNotBeReadIsNotAbsent(t *testing.T) {
	t.Parallel()
	data := stateDisks("node-1", "data")
	ledger := glob(t, data, "shop.ledger-?")[0]
	stateLogs := glob(t, data, "__transaction_state-0", "*.log")
	views := glob(t, data, "views-0", "*.log")
	for _, c := range []struct {
		forbidden string
		args      []string
	}{
		{filepath.Join(data, "__transaction_state-0"), []string{"txn", ledger}},
		{stateLogs[0], []string{"txn", ledger}},
		{filepath.Join(data, "__consumer_offsets-0"), []string{"groups", ledger}},
		{filepath.Join(data, "__cluster_metadata-0"), []string{"stats", "--retention", ledger}},
		{filepath.Join(data, "__cluster_metadata-0"), []string{"topics", ledger}},
		{filepath.Join(data, "meta.properties"), []string{"dump", "--topic", "views", stateDisks()}},
		{views[len(views)-1], []string{"dump", "--topic", "views", stateDisks()}},
	} {
		var out bytes.Buffer
		exit := cmd.Run(t.Context(), append([]string{"kseg"}, c.args...), cmd.Streams{Out: &out, Err: &out, Disk: forbidding{path: c.forbidden}})
		if exit != 2 || !strings.Contains(out.String(), "permission denied") || strings.Contains(out.String(), " abort ") {
			t.Errorf("%v, with %s forbidden: exit %d\n%s", c.args, c.forbidden, exit, &out)
		}
	}
}

func TestEveryCommandSaysThatCommittedOffsetsAreMissing(t *testing.T) {
	t.Parallel()
	for _, also := range []string{"", ".kafka_cleanshutdown", "orders-1/*.timeindex"} {
		data := copyOf(t, "kafka-4.3")
		if also != "" {
			remove(t, data, also)
		}
		edit(t, filepath.Join(data, "replication-offset-checkpoint"), func(b []byte) []byte {
			return bytes.Replace(b, []byte("orders 1 40"), []byte("orders 1 44"), 1)
		})
		p := filepath.Join(data, "orders-1")
		for _, args := range [][]string{
			{"verify", data, "--now", now}, {"verify", p, "--now", now}, {"dump", p}, {"stats", p}, {"txn", p}, {"find", p, "--offset", "42"},
			{"diff", p, filepath.Join(corpus, "kafka-4.3/orders-1")}, {"repair", data, "--dry-run"}, {"salvage", p, "--dry-run"},
		} {
			if r := kseg(args...); r.exit != 1 || !strings.Contains(r.stdout+r.stderr, "40-43") {
				t.Errorf("without %q: %v", also, r)
			}
		}
	}
}

func TestTheHighWatermarkOfADeletedTopicIsNoLoss(t *testing.T) {
	t.Parallel()
	dir := filepath.Join(threeNodes(t, []int32{0}), "n1")
	write(t, filepath.Join(dir, "replication-offset-checkpoint"), []byte("0\n1\nt 0 3\n"))
	same(t, "alone", kseg("dump", filepath.Join(dir, "t-0")).exit, 1)
	writeReplica(t, filepath.Join(dir, "t-0.6fd019773f534809961cd7b374219a41-delete"), 0, 0, 0)
	same(t, "beside the deleted topic", kseg("dump", filepath.Join(dir, "t-0")).exit, 0)
}

func TestOfTwoCopiesOnOneNodeNeitherIsSetAsideIfTheyHaveDiverged(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		other []int32
		exit  int
	}{{[]int32{0, 0}, 0}, {[]int32{0, 1}, 2}, {[]int32{0, 0, 1, 1}, 2}} {
		data := copyOf(t, "kafka-4.3")
		id := read(t, filepath.Join(data, "orders-1/partition.metadata"))
		remove(t, data, "orders-1")
		// The groups had read further than these copies go.
		for _, log := range glob(t, data, "__consumer_offsets-*") {
			remove(t, log, "0*")
			check(t, logtest.WriteBatches(log, 0))
		}
		remove(t, data, "*-checkpoint")
		// A broker takes both names for partition 1.
		for name, epochs := range map[string][]int32{"orders-1": {0, 0, 0}, "orders-01": c.other} {
			writeReplica(t, filepath.Join(data, name), epochs...)
			write(t, filepath.Join(data, name, "partition.metadata"), id)
		}
		r := kseg("repair", data, "--dry-run")
		if same(t, r.String(), r.exit, c.exit); c.exit == 0 {
			contains(t, r.stdout, "set-aside orders-01")
		}
	}
}
