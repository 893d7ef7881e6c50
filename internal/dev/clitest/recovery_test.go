package clitest

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"kseg/internal/dev/logtest"
)

// In testdata/cluster, node 3 has the longest metadata log. Node 2 was stopped early, and is in no ISR beside another node.
func stoppedCluster(t *testing.T) string {
	t.Helper()
	return copyTree(t, filepath.Join(root, "testdata/cluster"), filepath.Join(t.TempDir(), "cluster"))
}

// healthyCluster has three equal replicas of several segments.
func healthyCluster(t *testing.T) string {
	t.Helper()
	dir := t.TempDir()
	forecastUnpack(t, filepath.Join(disasters, "healthy.tgz"), dir)
	return dir
}

// recovered applies a cluster's plan node by node, and undoes it when the test ends. It gives the plan's findings.
func recovered(t *testing.T, exit int, dir string, flags ...string) []row {
	t.Helper()
	plan, before := filepath.Join(t.TempDir(), "plan"), contents(t, dir)
	findings := jsonOf(t, exit, "finding", append([]string{"repair", dir, "--to", plan}, flags...)...)
	for _, node := range glob(t, filepath.Join(dir, "node-*")) {
		jsonOf(t, 0, "", append([]string{"apply", plan}, logDirsOf(t, node)...)...)
	}
	t.Cleanup(func() {
		jsonOf(t, 0, "", "undo", plan)
		same(t, "the files after undo", contents(t, dir), before)
	})
	return findings
}

func sortedRows(t *testing.T, kind, fields string, args ...string) (lines []string) {
	t.Helper()
	var rows []row
	for line := range strings.Lines(kseg(append(args, "-o", "json")...).stdout) {
		if r := parse[row](t, []byte(line)); r.text("type") == kind {
			rows = append(rows, r)
		}
	}
	return slices.Sorted(slices.Values(column(rows, fields)))
}

func removeMetadataLogs(t *testing.T, dir string) {
	t.Helper()
	for _, log := range glob(t, filepath.Join(dir, "*/*/__cluster_metadata-0")) {
		check(t, os.RemoveAll(log))
	}
}

func TestTheReplicaThatHasTheMostLeadsAndNoneKeepsAHole(t *testing.T) {
	t.Parallel()
	dir := stoppedCluster(t)
	replicas := glob(t, filepath.Join(dir, "*/*/shop.orders-0"))
	want := damageEachReplica(t, dir)
	// Node 1's has also lost its end.
	logs := glob(t, filepath.Join(replicas[0], "*.log"))
	edit(t, logs[len(logs)-1], func(b []byte) []byte { return b[:len(b)-10] })
	// Node 1 may then have lost the ends of the partitions that only it had in sync.
	same(t, "findings", slices.Compact(column(recovered(t, 1, dir), "code")), []string{"end-unknown", "transaction-hangs"})
	for _, replica := range replicas {
		same(t, replica, sortedRows(t, "record", "offset key", "dump", "-r", replica), want)
	}
	same(t, "the leader and the ISR", sortedRows(t, "assignment", "leader isr", "topics", dir, "--topic", "shop.orders", "--partition", "0"), []string{"3 [3]"})
	jsonOf(t, 0, "", "verify", dir, "--now", now)
}

func TestARebuiltMetadataLogHasEveryTopicAndLosesNothingToRetention(t *testing.T) {
	t.Parallel()
	dir := stoppedCluster(t)
	const fields = "topic topicId partitions replicationFactor"
	want := sortedRows(t, "topic", fields, "topics", dir)
	removeMetadataLogs(t, dir)
	contains(t, kseg("repair", dir, "--dry-run").stderr, "--rebuild-metadata")
	contains(t, strings.Join(column(recovered(t, 0, dir, "--rebuild-metadata"), "code message"), "\n"), "metadata-assumed Taken from their directories", "ACLs")
	same(t, "topics", sortedRows(t, "topic", fields, "topics", dir), want)
	same(t, "expiry", len(jsonOf(t, 0, "expiry", "verify", dir, "--now", "2099-01-01")), 0)
}

func TestARebuildKeepsWhatTheRemainsSay(t *testing.T) {
	t.Parallel()
	dir := stoppedCluster(t)
	access := func() []string {
		return slices.Concat(sortedRows(t, "acl", "principal operation resourceName", "cluster", dir), sortedRows(t, "user", "user mechanism", "cluster", dir),
			sortedRows(t, "quota", "name value", "cluster", dir), sortedRows(t, "feature", "name level", "cluster", dir))
	}
	want := access()
	// Every copy has the same hole, after the last snapshot.
	for _, log := range glob(t, filepath.Join(dir, "*/*/__cluster_metadata-0")) {
		edit(t, logtest.Path(log, 199, ".log"), func(b []byte) []byte { b[70] ^= 1; return b })
	}
	contains(t, kseg("repair", dir, "--dry-run").stderr, "--rebuild-metadata")
	recovered(t, 0, dir, "--rebuild-metadata")
	same(t, "ACLs, users, quotas and features", access(), want)
	same(t, "how many", len(want), 4+1+3+6)
	contains(t, kseg("topics", dir).stdout, "35d")
}

func TestMetadataLogsWithHolesInDifferentPlacesAreJoined(t *testing.T) {
	t.Parallel()
	dir := stoppedCluster(t)
	want := sortedRows(t, "topic", "topic topicId partitions", "topics", dir)
	for i, log := range glob(t, filepath.Join(dir, "*/*/__cluster_metadata-0")) {
		edit(t, logtest.Path(log, 199, ".log"), func(b []byte) []byte { b[len(b)*i/4+70] ^= 1; return b })
	}
	// The plan also ends the transactions that Kafka's find-hanging listed, and one that is in flight.
	same(t, "findings", column(recovered(t, 0, dir), "severity code topic partition"), []string{
		"warning transaction-hangs shop.ledger 1", "warning transaction-hangs __consumer_offsets 1", "warning transaction-hangs shop.ledger 0",
	})
	same(t, "topics", sortedRows(t, "topic", "topic topicId partitions", "topics", dir), want)
	jsonOf(t, 0, "", "verify", dir, "--now", now)
}

func TestALostNodeMustBeNamedAndWhatOnlyItHadIsReported(t *testing.T) {
	t.Parallel()
	dir := stoppedCluster(t)
	remove(t, dir, "node-3")
	contains(t, kseg("repair", dir, "--dry-run").stderr, "were not given: 3", "--lost-node")
	contains(t, kseg("repair", dir, "--dry-run", "--lost-node", "3", "--voters", "1@h:1").stderr, "static quorum")
	contains(t, kseg("repair", filepath.Join(dir, "node-1"), "--dry-run", "--lost-node", "3", "--lost-node", "2").stderr, "no majority")
	// Node 3 had the only replica of the first, and the only one in sync of the second.
	contains(t, strings.Join(column(recovered(t, 1, dir, "--lost-node", "3"), "message"), "\n"), "All replicas of readings-1 are on lost nodes", "It was in sync only on node 3")
}

func TestOneNodesPartNeedsAllItsDirectories(t *testing.T) {
	t.Parallel()
	dir, plan := stoppedCluster(t), filepath.Join(t.TempDir(), "plan")
	removeMetadataLogs(t, dir)
	jsonOf(t, 0, "", "repair", dir, "--to", plan, "--rebuild-metadata", "--voters", "1@127.0.0.1:9093,3@[::1]:9093")
	contains(t, kseg("apply", plan, filepath.Join(dir, "node-3/data-a")).stderr, "give them all")
	contains(t, kseg("apply", plan, filepath.Join(corpus, "kafka-4.3")).stderr, "of no node")
	jsonOf(t, 0, "", "apply", plan, filepath.Join(dir, "node-1/data"))
	same(t, "metadata logs", len(glob(t, filepath.Join(dir, "*/*/__cluster_metadata-0"))), 1)
	contains(t, kseg("cluster", filepath.Join(dir, "node-1")).stdout, "voters 1,3")
}

// Each cluster was started on Kafka 4.3.1 after its plan, and served all that any disk had.
func TestEachDisasterGetsAPlanAfterWhichNoElectionLosesRecords(t *testing.T) {
	t.Parallel()
	for _, archive := range glob(t, disasters, "*.tgz") {
		name := strings.TrimSuffix(filepath.Base(archive), ".tgz")
		args, exit := []string{"repair", archive, "--dry-run"}, 0
		switch name {
		case "metadata-gone", "one-node-after-empty-start", "zookeeper-lost":
			args = append(args, "--rebuild-metadata")
		case "majority-reformatted", "last-leader-empty", "snapshots-skewed":
			exit = 1
		}
		same(t, name+" has steps", len(jsonOf(t, exit, "step", args...)) > 0, name != "healthy")
	}
}

func TestEveryKindOfHoleInAClosedSegmentIsFilledOnEachReplica(t *testing.T) {
	t.Parallel()
	for name, harm := range map[string]func(log string, last int){
		"zeros at the end":    func(log string, last int) { edit(t, log, zeroed(last, 1<<20)) },
		"zeros in the last":   func(log string, last int) { edit(t, log, zeroed(last+70, 1<<20)) },
		"cut in a batch":      func(log string, last int) { check(t, os.Truncate(log, int64(last+70))) },
		"cut between batches": func(log string, last int) { check(t, os.Truncate(log, int64(last))) },
		"no log":              func(log string, _ int) { remove(t, log) },
		"no segment":          func(log string, _ int) { remove(t, strings.TrimSuffix(log, "log")+"*") },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			dir := healthyCluster(t)
			replicas := glob(t, filepath.Join(dir, "*/*/orders-0"))
			want := sortedRows(t, "record", "offset key", "dump", "-r", replicas[0])
			// No replica is whole, so the leader is hit too.
			for i, replica := range replicas {
				log := glob(t, filepath.Join(replica, "*.log"))[i%2]
				batches := jsonOf(t, 0, "batch", "dump", log)
				harm(log, int(batches[len(batches)-1].int("position")))
			}
			machines := copyTree(t, dir, filepath.Join(t.TempDir(), "machines"))
			plan, _, _ := planFromInventories(t, 0, machines)
			applyOnEachMachine(t, plan, machines)
			leaderHasAll(t, machines, "orders", want)
			recovered(t, 0, dir)
			for _, replica := range replicas {
				same(t, replica, sortedRows(t, "record", "offset key", "dump", "-r", replica), want)
			}
		})
	}
}

func TestZooKeeperDisksAreLiftedForTheReleaseThatIsNamed(t *testing.T) {
	t.Parallel()
	for _, version := range []string{"3.9", "4.3"} {
		contains(t, kseg("repair", filepath.Join(corpus, "kafka-2.8-leader"), "--rebuild-metadata", "--kafka-version", version, "--dry-run").stdout, "Kafka "+version+" will start")
	}
}

func TestAfterThePlanNoTransactionIsOpenAndNoBrokerHasAnAddress(t *testing.T) {
	t.Parallel()
	dir := stoppedCluster(t)
	// Kafka's describe-transactions has shop-slow-batch as Ongoing, in invoices-1 and in __consumer_offsets-1.
	contains(t, strings.Join(column(recovered(t, 0, dir), "message"), "\n"), `("shop-slow-batch") is in flight`)
	// A replica that was not given may have other records at the marker's offset, and only an epoch makes it drop those.
	batches := jsonOf(t, 0, "batch", "dump", dir, "--topic", "invoices", "--partition", "1")
	same(t, "the marker starts an epoch", batches[len(batches)-1].int("partitionLeaderEpoch") > batches[len(batches)-2].int("partitionLeaderEpoch"), true)
	same(t, "open transactions", len(jsonOf(t, 0, "transaction", "txn", dir)), 0)
	contains(t, kseg("cluster", dir, "--width", "0").stdout, "unclean.leader.election.enable")
	same(t, "registrations", len(jsonOf(t, 0, "broker", "cluster", dir)), 0)
}

func TestWithoutELRTheBestReplicaIsTheOnlyOneThatCanBeElected(t *testing.T) {
	t.Parallel()
	dir := stoppedCluster(t)
	removeMetadataLogs(t, dir)
	remove(t, dir, "*/*/bootstrap.checkpoint")
	recovered(t, 0, dir, "--rebuild-metadata", "--kafka-version", "3.9")
	same(t, "the leader and the ISR", sortedRows(t, "assignment", "leader isr", "topics", dir, "--topic", "readings", "--partition", "1"), []string{"-1 [3]"})
}

func TestANodeThatWasStartedEmptyIsToldHowToGetItsTopicsBack(t *testing.T) {
	t.Parallel()
	dir := copyTree(t, filepath.Join(corpus, "kafka-4.3"), filepath.Join(t.TempDir(), "data"))
	stray := copyTree(t, filepath.Join(root, "testdata/cluster/node-1/data/views-0"), filepath.Join(dir, "views-0.0123456789abcdef0123456789abcdef-stray"))
	contains(t, strings.Join(column(jsonOf(t, 1, "finding", "repair", dir, "--dry-run"), "code file advice"), "\n"), "topic-set-aside "+stray, "--rebuild-metadata")
}

func TestALeaderGetsBackTheOffsetsBetweenItsLogStartAndItsFirstSegment(t *testing.T) {
	t.Parallel()
	dir := healthyCluster(t)
	replicas := glob(t, filepath.Join(dir, "*/*/trimmed-0"))
	want := sortedRows(t, "record", "offset key", "dump", "-r", replicas[0], "--from-offset", "25")
	// The first has the longest log, and lacks the segment with the log start offset, 25.
	remove(t, strings.TrimSuffix(glob(t, filepath.Join(replicas[0], "*.log"))[0], "log")+"*")
	for _, replica := range replicas[1:] {
		edit(t, slices.Max(glob(t, filepath.Join(replica, "*.log"))), func(b []byte) []byte { return b[:len(b)-1] })
	}
	recovered(t, 1, dir)
	same(t, "records", sortedRows(t, "record", "offset key", "dump", "-r", replicas[0], "--from-offset", "25"), want)
}

func TestTheRepairOfOneNodeDoesNotSpeakForItsCluster(t *testing.T) {
	t.Parallel()
	const warning = "This is for one node alone."
	contains(t, kseg("repair", filepath.Join(root, "testdata/cluster/node-1"), "--dry-run").stdout, warning)
	same(t, "a broker with the only replicas is warned", strings.Contains(kseg("repair", filepath.Join(corpus, "kafka-4.3"), "--dry-run").stdout, warning), false)
}

func TestTheReportNamesWhatNoRepairCanSave(t *testing.T) {
	t.Parallel()
	// cases.jsonl: these two had their only replicas on the nodes that were formatted.
	contains(t, kseg("report", filepath.Join(disasters, "majority-reformatted.tgz")).stdout, "Already lost, in whole or in part: single-1, single-2.")
}

func TestASegmentThatIsMissingAboveTheCleanersOffsetIsTakenFromAnotherReplica(t *testing.T) {
	t.Parallel()
	dir := healthyCluster(t)
	replicas := glob(t, filepath.Join(dir, "*/*/orders-0"))
	want := sortedRows(t, "record", "offset key", "dump", "-r", replicas[0])
	for _, replica := range replicas {
		write(t, filepath.Join(replica, "../cleaner-offset-checkpoint"), []byte("0\n1\norders 0 1\n"))
	}
	remove(t, strings.TrimSuffix(glob(t, filepath.Join(replicas[0], "*.log"))[1], "log")+"*")
	recovered(t, 0, dir)
	same(t, "records", sortedRows(t, "record", "offset key", "dump", "-r", replicas[0]), want)
}
