package clitest

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"kseg/format"
	"kseg/index"
	"kseg/internal/dev/logtest"
)

var groupsCluster = filepath.Join(root, "testdata", "cluster")

// groupsAnswers gives what the running cluster answered to one question.
func groupsAnswers(t *testing.T, path, question string) (rows []row) {
	t.Helper()
	for line := range strings.Lines(string(read(t, path))) {
		if strings.Contains(line, `"question":"`+question+`"`) {
			rows = append(rows, parse[row](t, []byte(line)))
		}
	}
	same(t, "there are answers to "+question, len(rows) > 0, true)
	return rows
}

func groupsLive(t *testing.T, question string) []row {
	t.Helper()
	return groupsAnswers(t, filepath.Join(groupsCluster, "answers.jsonl"), question)
}

func groupsSorted(rows []row, names string) []string {
	return slices.Sorted(slices.Values(column(rows, names)))
}

func groupsWhere(rows []row, name, value string) []row {
	return slices.DeleteFunc(slices.Clone(rows), func(r row) bool { return r.text(name) != value })
}

// groupsCopy copies the cluster's log directories, with only the partitions that match.
func groupsCopy(t *testing.T, nodes string, partitions ...string) string {
	t.Helper()
	dir := t.TempDir()
	for _, pattern := range append(partitions, "*-checkpoint", "meta.properties") {
		for _, path := range glob(t, groupsCluster, nodes, "data*", pattern) {
			copyTree(t, path, dir+path[len(groupsCluster):])
		}
	}
	return dir
}

func TestGroupsAreWhatTheClusterAnswered(t *testing.T) {
	t.Parallel()
	r := kseg("groups", groupsCluster, "-o", "json")
	same(t, r.stderr, r.exit+len(r.rows(t, "finding")), 0)
	groups, commits := r.rows(t, "group"), r.rows(t, "commit")
	same(t, "groups", groupsSorted(groups, "group groupType state members offsetsPartition"), groupsSorted(groupsLive(t, "group"), "group type state members offsetsPartition"))
	for _, want := range groupsLive(t, "group") {
		if want.int("epoch") >= 0 {
			same(t, "epoch", groupsWhere(groups, "group", want.text("group"))[0].int("epoch"), want.int("epoch"))
		}
	}
	const member = "group memberId instanceId clientId host epoch assignment"
	same(t, "members", groupsSorted(r.rows(t, "member"), member), groupsSorted(groupsLive(t, "member"), member))

	want := append(column(groupsLive(t, "committed"), "group topic partition offset"), column(groupsLive(t, "shareOffset"), "group topic partition startOffset")...)
	same(t, "commits", groupsSorted(commits, "group topic partition offset"), slices.Sorted(slices.Values(want)))
	const lag = "group topic partition metadata endOffset lag"
	for _, want := range slices.Concat(groupsLive(t, "committed"), groupsLive(t, "shareOffset")) {
		if want["metadata"] == nil {
			want["metadata"] = []byte("null")
		}
		if want.int("endOffset") >= 0 && !slices.Contains(column(commits, lag), want.pick(lag)) {
			t.Errorf("no commit is %s", want.pick(lag))
		}
	}
	same(t, "copies", column(r.rows(t, "source"), "partition nodeId basis offset"), []string{"0 3 leader 246", "1 1 leader 230", "2 3 leader 564", "0 1 leader 3"})

	picked := jsonOf(t, 0, "commit", "groups", groupsCluster, "--topic", "views")
	same(t, "--topic", groupsSorted(picked, lag), groupsSorted(groupsWhere(groupsLive(t, "committed"), "topic", "views"), lag))
	for _, args := range [][]string{{}, {"--history"}, {"--group", "shop-billing"}} {
		for line := range strings.Lines(kseg(append([]string{"groups", groupsCluster, "--width", "80"}, args...)...).stdout) {
			same(t, line, utf8.RuneCountInString(line) <= 81, true)
		}
	}
}

func TestGroupsAtEachRecordedTime(t *testing.T) {
	t.Parallel()
	for _, checkpoint := range groupsLive(t, "checkpoint") {
		args := []string{"groups", groupsCluster, "--at", checkpoint.text("time")}
		if checkpoint.text("historyKept") == "false" {
			rows := jsonOf(t, 1, "finding group commit", args...)
			same(t, "too early", column(rows, "code"), []string{"history-gone"})
			_, earliest, _ := strings.Cut(rows[0].text("message"), "(")
			same(t, "the earliest time", kseg("groups", groupsCluster, "--at", strings.TrimRight(earliest, ").")).exit, 0)
			continue
		}
		const fields = "group topic partition offset"
		want := groupsWhere(groupsLive(t, "committedAt"), "checkpoint", checkpoint.text("checkpoint"))
		same(t, "commits", groupsSorted(jsonOf(t, 0, "commit", args...), fields), groupsSorted(want, fields))
	}
}

func TestGroupsHistoryLeadsToTheState(t *testing.T) {
	t.Parallel()
	changes := jsonOf(t, 0, "change", "groups", groupsCluster, "--history")
	for _, group := range groupsLive(t, "group") {
		own := groupsWhere(changes, "subject", group.text("group"))
		left := column(groupsWhere(own, "what", "left"), "from")
		stayed := slices.DeleteFunc(groupsSorted(groupsWhere(own, "what", "joined"), "to"), func(id string) bool { return slices.Contains(left, id) })
		same(t, "members", fmt.Sprint(stayed), fmt.Sprint(groupsSorted(groupsWhere(groupsLive(t, "member"), "group", group.text("group")), "memberId")))
		rebalances := groupsWhere(own, "what", "rebalance")
		if group.int("epoch") >= 0 {
			same(t, "epoch", rebalances[len(rebalances)-1].text("to"), group.text("epoch"))
		}
		for i := 1; i < len(rebalances); i++ {
			same(t, "since", rebalances[i].int("sinceLastMs"), rebalances[i].int("timestamp")-rebalances[i-1].int("timestamp"))
		}
	}
	same(t, "deleted", column(groupsWhere(changes, "what", "deleted"), "subject"), []string{"shop-trial"})
}

func TestGroupsOfOneBrokerAndOfZooKeepersTime(t *testing.T) {
	t.Parallel()
	var got []string
	for _, c := range jsonOf(t, 0, "commit", "groups", filepath.Join(corpus, "kafka-4.3")) {
		if c.text("group") != "workers" {
			got = append(got, c.text("group")+" "+c.text("topic")+"-"+c.pick("partition offset"))
		}
	}
	same(t, "4.3", got, groupsSorted(groupsAnswers(t, filepath.Join(corpus, "broker-answers.jsonl"), "committed"), "group partition offset"))

	// A message of v0 has no time but the commit's.
	dir := filepath.Join(t.TempDir(), "__consumer_offsets-0")
	var batches []logtest.Batch
	for i, offset := range []int64{5, 9, 7} {
		c := logtest.Commit{Group: "old", Topic: "t", Offset: offset, Timestamp: int64(1000 * (i + 1)), Version: int16(i % 2)}
		batches = append(batches, logtest.Batch{Records: []logtest.Record{{Offset: int64(i), Key: c.Key(), Value: c.Value()}}})
	}
	check(t, logtest.WriteBatches(dir, 0, batches...))
	same(t, "v0", kseg("groups", dir, "--group", "old", "--reset-file", "--at", "1970-01-01T00:00:02.500Z").stdout, "t,0,9\n")
	same(t, "v0", column(jsonOf(t, 0, "change", "groups", dir, "--history"), "offset timestamp what from to"), []string{"2 3000 commit-backwards 9 7"})
	for _, old := range []string{"kafka-0.9.0", "kafka-0.10.2", "kafka-2.8-leader"} {
		contains(t, strings.Join(column(jsonOf(t, 0, "group", "groups", filepath.Join(corpus, old)), "group groupType"), " "), "audit classic billing classic")
	}
}

func TestGroupsResetFile(t *testing.T) {
	t.Parallel()
	want := strings.ReplaceAll(strings.Join(column(groupsWhere(groupsLive(t, "committed"), "group", "shop-settlement"), "topic partition offset"), "\n"), " ", ",")
	r := kseg("groups", filepath.Join(groupsCluster, "node-2"), "--group", "shop-settlement", "--reset-file")
	same(t, "the file", r.stdout, want+"\n")
	contains(t, r.stderr, "out of sync", "left out 2 commits")
	for group, exit := range map[string]int{"shop-trial": 1, "shop-workers": 2} {
		r = kseg("groups", groupsCluster, "--group", group, "--reset-file")
		same(t, group, fmt.Sprint(r.exit, r.stdout), fmt.Sprint(exit))
	}
	same(t, "no group", kseg("groups", groupsCluster, "--reset-file").exit, 2)
}

func TestGroupsSayWhatTheDisksLack(t *testing.T) {
	t.Parallel()
	same(t, "a stale node", column(jsonOf(t, 0, "finding", "groups", filepath.Join(groupsCluster, "node-2")), "code"),
		[]string{"stale-replica", "stale-replica", "groups-incomplete"})
	r := kseg("groups", groupsCluster, filepath.Join(corpus, "kafka-4.3"))
	same(t, "two clusters", r.exit, 2)
	contains(t, r.stderr, groupsLive(t, "cluster")[0].text("clusterId"))

	for code, pick := range map[string]func(logs []string) string{
		"coordinator-log-trimmed": func(logs []string) string { return logs[0] },
		"offset-gap":              func(logs []string) string { return logs[len(logs)-2] },
	} {
		dir := groupsCopy(t, "node-1", "__consumer_offsets-0")
		remove(t, strings.TrimSuffix(pick(glob(t, dir, "*", "*", "*", "*.log")), "log")+"*")
		rows := jsonOf(t, 1, "finding source", "groups", dir)
		same(t, code, rows[0].text("code")+" "+rows[len(rows)-1].text("complete"), code+" false")
	}

	// The cleaner stopped at offset 199, so it cannot have removed all of the segment before.
	dir := groupsCopy(t, "node-1", "__consumer_offsets-0")
	remove(t, dir, "*", "*", "*", "*159.*")
	same(t, "the last compacted segment", jsonOf(t, 1, "finding", "groups", dir)[0].pick("code lastOffset"), "offset-gap 198")

	// Another replica makes up for damage. A copy whose last batch is damaged is behind, and is not read at all.
	for _, c := range []struct {
		fromEnd, exit int
		basis         string
	}{{2, 1, "fallback"}, {1, 0, "most-advanced"}} {
		dir := groupsCopy(t, "node-[13]", "__consumer_offsets-0", "__cluster_metadata-0")
		logs := glob(t, dir, "node-3", "*", "__consumer_offsets-0", "*.log")
		edit(t, logs[len(logs)-c.fromEnd], func(b []byte) []byte { b[format.HeaderSize+3]++; return b })
		rows := jsonOf(t, c.exit, "commit source", "groups", dir, "--group", "shop-archiver-2")
		same(t, "commits", column(rows[:len(rows)-1], "offset"), column(groupsWhere(groupsLive(t, "committed"), "group", "shop-archiver-2"), "offset"))
		same(t, "source", rows[len(rows)-1].pick("nodeId basis complete"), "1 "+c.basis+" true")
	}
}

func TestGroupsWhenATransactionsMarkerIsDestroyed(t *testing.T) {
	t.Parallel()
	dir := groupsCopy(t, "node-1", "__consumer_offsets-1", "__transaction_state-0")
	offsets := glob(t, dir, "*", "*", "__consumer_offsets-1")[0]
	marker := groupsWhere(jsonOf(t, 0, "transaction", "txn", offsets, "--all"), "state", "committed")[0].text("lastOffset")
	position := jsonOf(t, 0, "location", "find", offsets, "--offset", marker)[0].int("position")
	logs := glob(t, offsets, "*.log")
	edit(t, logs[len(logs)-1], func(b []byte) []byte { b[position+69] ^= 1; return b })
	want := column(groupsWhere(groupsLive(t, "committed"), "group", "shop-settlement"), "offset")
	same(t, "decided", column(jsonOf(t, 1, "commit", "groups", dir, "--group", "shop-settlement"), "offset"), want)
	same(t, "txn", column(jsonOf(t, 1, "transaction", "txn", offsets), "state markerLost"), []string{"committed true", "open false"})

	remove(t, offsets, "*.txnindex")
	remove(t, dir, "*", "*", "__transaction_state-0")
	same(t, "undecided", column(jsonOf(t, 1, "finding commit", "groups", dir, "--group", "shop-settlement"), "code"), []string{"bad-crc", "outcome-unknown"})
	same(t, "txn", column(jsonOf(t, 1, "transaction", "txn", offsets), "state markerLost"), []string{"unknown true", "open false"})
}

func TestTxnFindsWhatFindHangingFound(t *testing.T) {
	t.Parallel()
	open := jsonOf(t, 0, "transaction", "txn", groupsCluster)
	same(t, "open", slices.Compact(groupsSorted(open, "topic partition producerId producerEpoch firstOffset transactionalId")),
		groupsSorted(groupsLive(t, "open"), "topic partition producerId producerEpoch startOffset transactionalId"))
	hanging := column(groupsLive(t, "hanging"), "topic partition")
	for _, x := range open {
		hangs := slices.Contains(hanging, x.pick("topic partition"))
		same(t, x.text("dir"), x.text("hanging")+" "+fmt.Sprint(x.text("abortCommand") != "null"), fmt.Sprint(hangs, hangs))
		same(t, "state", x.text("coordinatorState"), groupsWhere(groupsLive(t, "transaction"), "transactionalId", x.text("transactionalId"))[0].text("state"))
	}
	// Node 1 has the coordinator of one producer, and not of the other.
	same(t, "beside", column(jsonOf(t, 0, "transaction", "txn", filepath.Join(groupsCluster, "node-1"), "--topic", "shop.*", "--topic", "invoices"), "topic hanging"),
		[]string{"invoices null", "shop.ledger true", "shop.orders false"})
	same(t, "4.3", column(jsonOf(t, 0, "transaction", "txn", filepath.Join(corpus, payments)), "transactionalId hanging abortCommand"), []string{"pay-stuck false null"})

	dir := groupsCopy(t, "node-1", "shop.ledger-1", "__transaction_state-0")
	edit(t, glob(t, dir, "*", "*", "__transaction_state-0", "*.log")[0], func(b []byte) []byte { b[len(b)-3]++; return b })
	same(t, "a damaged coordinator", column(jsonOf(t, 1, "transaction", "txn", glob(t, dir, "*", "*", "shop.ledger-1")[0]), "hanging"), []string{"null"})

	// Node 2 stopped before shop-slow-batch could end, which is not to say that it hangs.
	same(t, "a stale node", column(jsonOf(t, 0, "transaction", "txn", filepath.Join(groupsCluster, "node-2")), "topic hanging"),
		[]string{"__consumer_offsets false", "invoices false", "shop.ledger true", "shop.orders false"})
}

func TestTxnKeepsTheStableOffsetAtOrAboveTheStart(t *testing.T) {
	t.Parallel()
	dir := filepath.Join(t.TempDir(), "t-0")
	check(t, logtest.WriteBatches(dir, 10, logtest.Batch{Magic: 2, Records: []logtest.Record{{Offset: 10}, {Offset: 11}}}))
	write(t, logtest.Path(dir, 10, ".snapshot"), index.EncodeSnapshot([]index.Producer{{ID: 1, LastOffset: 4, OpenTransactionStart: 3}}))
	same(t, "txn", column(jsonOf(t, 0, "transaction txnSummary", "txn", dir), "firstOffset lastStableOffset"), []string{"3 ", " 10"})
}
