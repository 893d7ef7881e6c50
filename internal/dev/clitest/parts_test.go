package clitest

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"kseg/internal/dev/logtest"
)

func logDirsOf(t *testing.T, node string) []string {
	t.Helper()
	return glob(t, filepath.Join(node, "data*"))
}

// planFromInventories does what an operator does whose nodes are on several machines. It gives the
// plan, its findings, and the files that had to travel.
func planFromInventories(t *testing.T, exit int, dir string, flags ...string) (plan string, findings []row, travelled []string) {
	t.Helper()
	work := t.TempDir()
	plan, copies := filepath.Join(work, "plan"), filepath.Join(work, "copies")
	args := append([]string{"repair", "--to", plan, "-o", "json"}, flags...)
	for _, node := range glob(t, filepath.Join(dir, "node-*")) {
		args = append(args, filepath.Join(work, filepath.Base(node)+".json.gz"))
		kseg(append([]string{"inventory", "--to", args[len(args)-1]}, logDirsOf(t, node)...)...)
	}
	for trip := 0; ; trip++ {
		got := kseg(args...)
		needed := got.rows(t, "needed")
		if len(needed) == 0 || trip == 2 {
			same(t, "the exit code of "+got.String(), got.exit, exit)
			return plan, got.rows(t, "finding"), travelled
		}
		for _, r := range needed {
			from, to := filepath.Join(r.text("logDir"), r.text("path")), filepath.Join(copies, r.text("nodeId")+filepath.Base(r.text("logDir")), r.text("path"))
			if info, err := os.Stat(from); err == nil && info.IsDir() {
				check(t, os.RemoveAll(to))
				copyTree(t, from, to)
			} else {
				write(t, to, read(t, from))
			}
			if r.text("path") != "meta.properties" {
				travelled = append(travelled, r.text("path"))
			}
		}
		if trip == 0 {
			args = append(args, copies)
		}
	}
}

// applyOnEachMachine gives each node its own copy of the plan, and undoes all when the test ends.
func applyOnEachMachine(t *testing.T, plan, dir string) {
	t.Helper()
	before := contents(t, dir)
	t.Cleanup(func() { same(t, "the files after undo", contents(t, dir), before) })
	for _, node := range glob(t, filepath.Join(dir, "node-*")) {
		args, untouched := append([]string{copyTree(t, plan, filepath.Join(t.TempDir(), "plan"))}, logDirsOf(t, node)...), contents(t, node)
		same(t, "the dry run has steps", len(jsonOf(t, 0, "step", append([]string{"apply", "--dry-run"}, args...)...)) > 0, true)
		same(t, "the files after a dry run", contents(t, node), untouched)
		jsonOf(t, 0, "", append([]string{"apply"}, args...)...)
		t.Cleanup(func() { jsonOf(t, 0, "", append([]string{"undo"}, args...)...) })
	}
}

// damageEachReplica hits another batch of each shop.orders-0, and gives the records that they had.
func damageEachReplica(t *testing.T, dir string) (records []string) {
	t.Helper()
	replicas := glob(t, filepath.Join(dir, "*/*/shop.orders-0"))
	records = sortedRows(t, "record", "offset key", "dump", "-r", replicas[0])
	for i, replica := range replicas {
		edit(t, logtest.Path(replica, 0, ".log"), func(b []byte) []byte { b[len(b)*i/4+70] ^= 1; return b })
	}
	return records
}

// leaderHasAll also sees that each follower has the start of the leader's log, so that it can fetch the rest.
func leaderHasAll(t *testing.T, dir, topic string, want []string) {
	t.Helper()
	leader := strings.Trim(sortedRows(t, "assignment", "isr", "topics", dir, "--topic", topic, "--partition", "0")[0], "[]")
	records := func(replica string) []string {
		return column(jsonOf(t, 0, "record", "dump", "-r", replica), "offset key")
	}
	all := records(glob(t, filepath.Join(dir, "node-"+leader, "*", topic+"-0"))[0])
	same(t, "the leader's records", slices.Sorted(slices.Values(all)), want)
	for _, replica := range glob(t, filepath.Join(dir, "*/*", topic+"-0")) {
		got := records(replica)
		same(t, replica, got, all[:len(got)])
		same(t, "its first segment", filepath.Base(glob(t, filepath.Join(replica, "*.log"))[0]), "00000000000000000000.log")
	}
}

func TestOnlyTheMetadataLogAndTheSegmentsOfAUnionTravel(t *testing.T) {
	t.Parallel()
	dir := stoppedCluster(t)
	want := damageEachReplica(t, dir)
	plan, _, travelled := planFromInventories(t, 0, dir)
	same(t, "what travelled", slices.Sorted(slices.Values(travelled)), []string{"__cluster_metadata-0", "shop.orders-0/00000000000000000000.log"})
	applyOnEachMachine(t, plan, dir)
	leaderHasAll(t, dir, "shop.orders", want)
	jsonOf(t, 0, "", "verify", dir, "--now", now)
}

func TestInventoriesForetellTheOffsetsThatNoReplicaHas(t *testing.T) {
	t.Parallel()
	dir := stoppedCluster(t)
	replicas := glob(t, filepath.Join(dir, "*/*/shop.orders-0"))
	second := jsonOf(t, 0, "batch", "dump", replicas[0])[1]
	for _, replica := range replicas {
		edit(t, logtest.Path(replica, 0, ".log"), func(b []byte) []byte { b[second.int("position")+70] ^= 1; return b })
	}
	plan, findings, _ := planFromInventories(t, 1, dir)
	same(t, "the loss is reported", slices.Contains(column(findings, "code topic firstOffset lastOffset"), "offsets-lost shop.orders "+second.pick("baseOffset lastOffset")), true)
	applyOnEachMachine(t, plan, dir)
	jsonOf(t, 0, "", "verify", dir, "--now", now)
}

// The plans from the disks were started on Kafka 4.3.1.
func TestInventoriesGiveEachDisasterTheLeadersThatItsDisksGive(t *testing.T) {
	t.Parallel()
	for name, exit := range map[string]int{
		"dynamic-majority-blank": 0, "every-replica-damaged": 0, "power-cut": 0, "metadata-gone": 0,
		"majority-reformatted": 1, "last-leader-empty": 1, "snapshots-skewed": 1,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			var flags []string
			if name == "metadata-gone" {
				flags = []string{"--rebuild-metadata"}
			}
			disks, machines := t.TempDir(), t.TempDir()
			forecastUnpack(t, filepath.Join(disasters, name+".tgz"), disks)
			forecastUnpack(t, filepath.Join(disasters, name+".tgz"), machines)
			recovered(t, exit, disks, flags...)
			plan, _, _ := planFromInventories(t, exit, machines, flags...)
			applyOnEachMachine(t, plan, machines)
			for _, ask := range [][]string{{"assignment", "topic partition leader isr replicas", "topics"}, {"record", "topic partition offset key", "dump", "-r", "--topic", "[a-z]*"}} {
				want := sortedRows(t, ask[0], ask[1], append(ask[2:], disks)...)
				same(t, ask[0]+" rows are there", len(want) > 0, true)
				same(t, ask[0], sortedRows(t, ask[0], ask[1], append(ask[2:], machines)...), want)
			}
			jsonOf(t, 0, "", "verify", machines)
		})
	}
}

func TestAPartIsRefusedIfTheNodeOrThePlanHasChanged(t *testing.T) {
	t.Parallel()
	dir := stoppedCluster(t)
	damageEachReplica(t, dir)
	plan, _, _ := planFromInventories(t, 0, dir)
	node1 := filepath.Join(dir, "node-1/data")
	refused := func(why string, args ...string) {
		t.Helper()
		before := contents(t, dir)
		got := kseg(args...)
		contains(t, fmt.Sprint(got.exit, got.stderr), "2", why, "Nothing was changed")
		same(t, "the files", contents(t, dir), before)
	}
	refused("give them all", "apply", plan, filepath.Join(dir, "node-3/data-a"))
	refused("of no node", "apply", plan, filepath.Join(corpus, "kafka-4.3"))
	refused("nothing to take back", "undo", plan, node1)
	for _, partition := range []string{"shop.orders-1", "__cluster_metadata-0"} {
		log := slices.Max(glob(t, filepath.Join(node1, partition, "*.log")))
		whole := read(t, log)
		write(t, log, whole[:len(whole)-1])
		refused(partition+": is not as the inventory of node 1 has it", "apply", plan, node1)
		write(t, log, whole)
	}
	edit(t, slices.Max(glob(t, filepath.Join(plan, "metadata/*.log"))), func(b []byte) []byte { b[70] ^= 1; return b })
	refused("copy the plan again", "apply", plan, node1)
}

func TestWithoutLogDirsThePartsAreAppliedWhereTheInventoriesWereTaken(t *testing.T) {
	t.Parallel()
	dir := stoppedCluster(t)
	want, before := damageEachReplica(t, dir), contents(t, dir)
	plan, _, _ := planFromInventories(t, 0, dir)
	same(t, "nodes", len(jsonOf(t, 0, "applied", "apply", plan)), 3)
	leaderHasAll(t, dir, "shop.orders", want)
	jsonOf(t, 0, "", "undo", plan)
	same(t, "the files after undo", contents(t, dir), before)
}

// testdata/plans/version-2 was written for this very damage.
func TestThePlanOfFormatVersion2IsStillCarriedOut(t *testing.T) {
	t.Parallel()
	dir := stoppedCluster(t)
	want := damageEachReplica(t, dir)
	removeMetadataLogs(t, dir)
	applyOnEachMachine(t, filepath.Join(root, "testdata/plans/version-2"), dir)
	leaderHasAll(t, dir, "shop.orders", want)
	jsonOf(t, 0, "", "verify", dir, "--now", now)
}

func TestInventoriesPromiseNothingOfAHoleInACompactedLog(t *testing.T) {
	t.Parallel()
	dir := stoppedCluster(t)
	damageEachReplica(t, dir)
	for _, logDir := range glob(t, filepath.Join(dir, "*/data*")) {
		write(t, filepath.Join(logDir, "cleaner-offset-checkpoint"), []byte("0\n1\nshop.orders 0 1\n"))
	}
	_, findings, travelled := planFromInventories(t, 1, dir)
	same(t, "the warning is there", slices.Contains(column(findings, "severity code topic"), "warning replica-incomplete shop.orders"), true)
	same(t, "the checkpoint travels", slices.Contains(travelled, "cleaner-offset-checkpoint"), true)
}

func TestAFollowerThatIsCutInACompactedLogFetchesAllOfItAgain(t *testing.T) {
	t.Parallel()
	dir := stoppedCluster(t)
	follower := filepath.Join(dir, "node-1/data/shop.orders-0")
	edit(t, logtest.Path(follower, 0, ".log"), func(b []byte) []byte { b[len(b)/2] ^= 1; return b })
	write(t, filepath.Join(glob(t, filepath.Join(dir, "node-3/*/shop.orders-0"))[0], "../cleaner-offset-checkpoint"), []byte("0\n1\nshop.orders 0 30\n"))
	recovered(t, 0, dir)
	same(t, "the follower's batches", len(batchesOf(t, follower)), 0)
}

func TestInventoriesForetellATornEnd(t *testing.T) {
	t.Parallel()
	dir := stoppedCluster(t)
	only := slices.Max(glob(t, filepath.Join(dir, "node-3/*/readings-1/*.log")))
	edit(t, only, func(b []byte) []byte { return append(b, b[:30]...) })
	plan, findings, _ := planFromInventories(t, 1, dir)
	same(t, "the loss is reported", slices.Contains(column(findings, "code topic partition"), "records-lost readings 1"), true)
	applyOnEachMachine(t, plan, dir)
}

func TestATopicThatTheBestMetadataLogLacksIsRefusedWithTheFlagThatKeepsIt(t *testing.T) {
	t.Parallel()
	dir := stoppedCluster(t)
	forgotten := copyTree(t, filepath.Join(corpus, "kafka-4.3/orders-0"), filepath.Join(dir, "node-1/data/forgotten-0"))
	contains(t, kseg("repair", dir, "--dry-run").stderr, "forgotten-0", "--rebuild-metadata")
	recovered(t, 0, dir, "--rebuild-metadata")
	same(t, "its batches", len(batchesOf(t, forgotten)), len(batchesOf(t, filepath.Join(corpus, "kafka-4.3/orders-0"))))
}

func TestATransactionWhoseRecordsComeFromAnotherReplicaIsEndedToo(t *testing.T) {
	t.Parallel()
	dir := stoppedCluster(t)
	// Node 3 leads invoices-1, where shop-slow-batch is open at offsets 24 and 25. Node 1 has those, and is made the worse replica.
	for node, offset := range map[string]int64{"node-3": 24, "node-1": 26} {
		log := logtest.Path(glob(t, filepath.Join(dir, node, "*/invoices-1"))[0], 0, ".log")
		batch := jsonOf(t, 0, "batch", "dump", log, "--from-offset", fmt.Sprint(offset))[0]
		edit(t, log, func(b []byte) []byte { b[batch.int("position")+70] ^= 1; return b })
	}
	plan, _, _ := planFromInventories(t, 0, dir)
	applyOnEachMachine(t, plan, dir)
	same(t, "open transactions", len(jsonOf(t, 0, "transaction", "txn", dir)), 0)
}

func TestReplicasThatHaveLostDifferentLastBatchesHaveNotDiverged(t *testing.T) {
	t.Parallel()
	dir := healthyCluster(t)
	replicas := glob(t, filepath.Join(dir, "*/*/orders-0"))
	want := sortedRows(t, "record", "offset key", "dump", "-r", replicas[0])
	// Each ends in an empty segment. Node 1 has lost its first batch, and the others their last.
	for i, replica := range replicas {
		logs := glob(t, filepath.Join(replica, "*.log"))
		if write(t, logtest.Path(replica, 120, ".log"), nil); i == 0 {
			edit(t, logs[0], func(b []byte) []byte { b[70] ^= 1; return b })
		} else {
			edit(t, logs[len(logs)-1], func(b []byte) []byte { b[len(b)-2] ^= 1; return b })
		}
	}
	plan, _, _ := planFromInventories(t, 0, dir)
	applyOnEachMachine(t, plan, dir)
	leaderHasAll(t, dir, "orders", want)
}

func TestInventoriesThatWereTakenInsideTheLogDirectoriesGiveAPlan(t *testing.T) {
	dir, work := t.TempDir(), t.TempDir()
	forecastUnpack(t, filepath.Join(disasters, "every-replica-damaged.tgz"), dir)
	args := []string{"repair", "--dry-run"}
	for _, node := range glob(t, filepath.Join(dir, "node-*")) {
		args = append(args, filepath.Join(work, filepath.Base(node)))
		t.Chdir(filepath.Join(node, "data"))
		jsonOf(t, 0, "", "inventory", ".", "--to", args[len(args)-1])
	}
	needed := column(jsonOf(t, 2, "needed", args...), "logDir path")
	same(t, "the metadata log is asked for", slices.Contains(needed, ". __cluster_metadata-0"), true)
	steps := jsonOf(t, 0, "step", append(args, dir)...)
	same(t, "actions", slices.Compact(column(steps, "action")), []string{"replace"})
}
