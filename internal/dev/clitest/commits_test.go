package clitest

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"kseg/internal/dev/logtest"
	"kseg/internal/dev/logtest/kraft"
)

// keyValue is a record of __consumer_offsets.
type keyValue struct{ key, value []byte }

// commitOf commits an offset of t-0.
func commitOf(group string, offset int64) keyValue {
	c := logtest.Commit{Group: group, Topic: "t", Offset: offset, Timestamp: logtest.Epoch, Version: 3}
	return keyValue{c.Key(), c.Value()}
}

func groupKey(keyType byte, group string) []byte {
	return logtest.AppendString([]byte{0, keyType}, group)
}

func writeOffsetsLog(t *testing.T, logDir string, partition int, records ...keyValue) {
	t.Helper()
	batch := logtest.Batch{Magic: 2}
	for i, r := range records {
		batch.Records = append(batch.Records, logtest.Record{Offset: int64(i), Timestamp: logtest.Epoch, Key: r.key, Value: r.value})
	}
	check(t, logtest.WriteBatches(filepath.Join(logDir, fmt.Sprint("__consumer_offsets-", partition)), 0, batch))
}

// logDirWithTopic makes a log directory in which t-0 holds offsets 100 to 109.
func logDirWithTopic(t *testing.T, highWatermark int) string {
	t.Helper()
	dir := t.TempDir()
	check(t, logtest.WriteBatches(filepath.Join(dir, "t-0"), 100, logtest.Simple(2, 100, slices.Repeat([]string{"v"}, 10)...)))
	write(t, filepath.Join(dir, "replication-offset-checkpoint"), fmt.Appendf(nil, "0\n1\nt 0 %d\n", highWatermark))
	return dir
}

func TestCommitsOutsideTheLog(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		name                  string
		highWatermark, commit int
		logStarts             string
		// want has the commit's logStartOffset, endOffset, lag, deletedUnread and beyondEnd, and then the group's lag.
		want, problem string
	}{
		{"at the start", 110, 100, "", "100 110 10 0 0 10", ""},
		{"at the end", 110, 110, "", "100 110 0 0 0 0", ""},
		{"below the first segment", 110, 30, "", "100 110 80 70 0 80", "70 deleted unread"},
		{"below the checkpointed start", 110, 101, "0\n1\nt 0 104\n", "104 110 9 3 0 9", "3 deleted unread"},
		{"in remote storage", 110, 30, "0\n1\nt 0 20\n", "20 110 80 0 0 80", ""},
		{"after a late checkpoint", 105, 108, "", "100 110 2 0 0 2", ""},
		{"beyond the end", 110, 135, "", "100 110 -25 0 25 null", "25 beyond the end"},
		{"the log has lost its end", 135, 135, "", "100 110 -25 0 25 null", "25 beyond the end"},
	} {
		dir := logDirWithTopic(t, c.highWatermark)
		if c.logStarts != "" {
			write(t, filepath.Join(dir, "log-start-offset-checkpoint"), []byte(c.logStarts))
		}
		writeOffsetsLog(t, dir, 0, commitOf("g", int64(c.commit)))
		exit := 0
		if c.highWatermark > 110 {
			exit = 1
		}
		rows := jsonOf(t, exit, "group commit", "groups", dir)
		same(t, c.name, rows[1].pick("logStartOffset endOffset lag deletedUnread beyondEnd")+" "+rows[0].text("lag"), c.want)
		same(t, c.name, rows[0].pick("deletedUnread beyondEnd"), rows[1].pick("deletedUnread beyondEnd"))
		for _, text := range []string{kseg("groups", dir).stdout, kseg("groups", dir, "--group", "g").stdout} {
			contains(t, text, c.problem)
			same(t, c.name, strings.Contains(text, "PROBLEM"), c.problem != "")
		}
		r := kseg("groups", dir, "--group", "g", "--reset-file")
		same(t, c.name, fmt.Sprint(r.stdout, r.stderr != ""), fmt.Sprintf("t,0,%d\n%v", c.commit, c.problem != ""))
	}
}

func TestHistoryHasExpiredCommits(t *testing.T) {
	t.Parallel()
	dir, expired := t.TempDir(), func(group string) keyValue { return keyValue{key: commitOf(group, 0).key} }
	records := []keyValue{commitOf("back", 186), commitOf("ahead", 5), commitOf("idle", 100),
		expired("back"), expired("ahead"), expired("idle"), {key: groupKey(2, "idle")}, expired("compacted")}
	// These make the table of commits drop its empty slots.
	for i := range 200 {
		records = append(records, commitOf(fmt.Sprint("other", i), 1))
	}
	writeOffsetsLog(t, dir, 0, append(records, commitOf("back", 3), commitOf("ahead", 900))...)
	const fields = "offset group what topic from to"
	want := []string{
		"3 back commit-removed t 186 null", "4 ahead commit-removed t 5 null", "5 idle commit-removed t 100 null", "6 idle deleted null idle null",
		"7 compacted commit-removed t null null", "208 back commit-backwards t 186 3", "209 ahead commit-resumed t 5 900",
	}
	same(t, "all", column(jsonOf(t, 0, "change", "groups", dir, "--history"), fields), want)
	same(t, "--topic", column(jsonOf(t, 0, "change", "groups", dir, "--history", "--topic", "t"), fields), want)
	same(t, "--group", column(jsonOf(t, 0, "change", "groups", dir, "--history", "--group", "idle"), fields), want[2:4])
}

// Java's hash of "a" is 97 and of "b" 98, so of two partitions they belong in 1 and 0.
func TestGroupsThatTheCoordinatorWouldNotFind(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	check(t, logtest.WriteBatches(filepath.Join(dir, "__cluster_metadata-0"), 0, kraft.Batches(0,
		kraft.Topic("__consumer_offsets", 1), kraft.Partition(1, 0, 1), kraft.Partition(1, 1, 1), kraft.Topic("t", 2), kraft.Partition(2, 0, 1))...))
	earlier := logtest.Commit{Group: "d", Topic: "t", Offset: 4, Version: 4, TopicID: kraft.ID(9)}
	writeOffsetsLog(t, dir, 0, commitOf("a", 1), commitOf("b", 2), keyValue{earlier.Key(), earlier.Value()})
	writeOffsetsLog(t, dir, 1, commitOf("b", 3))

	const fields = "group offsetsPartition coordinatorPartition"
	list := kseg("groups", dir, "-o", "json")
	same(t, "the list", column(list.rows(t, "group"), fields), []string{"a 0 1", "b 0 0", "b 1 0", "d 0 0"})
	same(t, "findings", column(list.rows(t, "finding"), "code partition"), []string{"group-misplaced 0", "group-misplaced 1"})
	same(t, "commits", column(list.rows(t, "commit"), "earlierTopic"), []string{"false", "false", "false", "true"})
	for group, want := range map[string][2]string{"a": {"t,0,1\n", "would not find"}, "b": {"t,0,2\n", "would not find"}, "d": {"", "earlier topic"}} {
		same(t, group, column(jsonOf(t, 0, "group", "groups", dir, "--group", group), fields), column(groupsWhere(list.rows(t, "group"), "group", group), fields))
		contains(t, kseg("groups", dir, "--group", group).stdout, want[1])
		r := kseg("groups", dir, "--group", group, "--reset-file")
		same(t, group, r.stdout, want[0])
		contains(t, r.stderr, want[1])
	}

	remove(t, dir, "__cluster_metadata-0")
	same(t, "no metadata log", column(jsonOf(t, 0, "finding", "groups", dir), "code"), []string{"group-misplaced", "groups-incomplete"})
	same(t, "either partition", kseg("groups", dir, "--group", "b", "--reset-file").exit, 2)
}

// Kafka 4.3.1 logs "Failed to load metadata" for a consumer group's record after a classic group's.
func TestALogThatTheCoordinatorCannotLoad(t *testing.T) {
	t.Parallel()
	classic := keyValue{groupKey(2, "g"), append(logtest.AppendString([]byte{0, 0}, "consumer"), 0, 0, 0, 1, 0xff, 0xff, 0xff, 0xff, 0, 0, 0, 0)}
	consumer, other := keyValue{groupKey(3, "g"), []byte{0, 0, 0, 0, 0, 7, 0}}, commitOf("other", 1)
	dir := t.TempDir()
	writeOffsetsLog(t, dir, 0, other, classic, consumer)
	for _, args := range [][]string{{"groups", dir}, {"groups", dir, "--group", "other"}} {
		same(t, "refused", column(jsonOf(t, 1, "finding", args...), "code firstOffset"), []string{"coordinator-cannot-load 2"})
	}
	writeOffsetsLog(t, dir, 0, other, classic, keyValue{key: classic.key}, consumer)
	same(t, "upgraded", column(jsonOf(t, 0, "finding group", "groups", dir), "groupType"), []string{"consumer", "classic"})
}
