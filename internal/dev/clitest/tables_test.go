package clitest

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func TestFindInADirectorySumsUpThePartitionsWithoutTheRecord(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	orders := copyTree(t, filepath.Join(corpus, "kafka-4.3", "orders-0"), filepath.Join(dir, "orders-0"))
	// The first has offsets 0-335, and the second begins at 110.
	trimmed := copyTree(t, filepath.Join(corpus, "kafka-4.3", "trimmed-0"), filepath.Join(dir, "trimmed-0"))

	one := kseg("find", dir, "--offset", "5")
	contains(t, one.String(), "exit 1", "FOUND IN SOME: offset 5 is in 1 of 2 partitions.", "1 starting after it: trimmed-0")
	same(t, "a section for the other", strings.Contains(one.stdout, "NOT FOUND"), false)
	same(t, "rows", column(jsonOf(t, 1, "location", "find", dir, "--offset", "5"), "topic found"), []string{"orders true", "trimmed false"})
	for _, target := range []string{"--offset=99999", "--time=" + now} {
		contains(t, kseg("find", dir, target).String(), "exit 1", "NOT FOUND:", "2 ending before it: orders-0, trimmed-0")
	}
	for _, picked := range [][]string{{orders, trimmed}, {orders + "/", trimmed + "/"}, {dir, "--topic", "trimmed"}} {
		contains(t, kseg(append([]string{"find", "--offset", "5"}, picked...)...).String(), "exit 1", "The next record is offset 110.")
	}

	copyTree(t, filepath.Join(damaged, "torn-tail"), filepath.Join(dir, "torn-0"))
	contains(t, kseg("find", dir, "--offset", "39").String(), "exit 1", "falls in a damaged part", "is in 1 of 3 partitions")
}

func TestVerifyCountsTheIndexesThatItChecked(t *testing.T) {
	t.Parallel()
	dir := copyOf(t, "kafka-4.3/payments-0")
	for range 2 {
		indexes := glob(t, dir, "*index")
		contains(t, kseg("verify", dir).stdout, fmt.Sprintf(" %d indexes,", len(indexes)))
		remove(t, indexes[0])
	}
}

func TestTheReportCutsNoEffect(t *testing.T) {
	t.Parallel()
	path := filepath.Join(disasters, "power-cut.tgz")
	groups := jsonOf(t, 1, "affectedGroup", "report", path)
	text := kseg("report", path, "--width", "50").stdout
	for _, g := range groups[:3] {
		contains(t, strings.Join(strings.Fields(text), " "), g.pick("offset effect"))
	}
	same(t, "a long effect", len(groups[0].text("effect")) > 30, true)
}

func TestUnknownEndsAreOneFindingInATable(t *testing.T) {
	t.Parallel()
	path := filepath.Join(disasters, "snapshots-skewed.tgz")
	for _, args := range [][]string{{"verify", path}, {"repair", path, "--dry-run"}} {
		text := kseg(args...).stdout
		same(t, "headings", strings.Count(text, "warning end-unknown"), 1)
		contains(t, text, "archive-0: from offset 80 on; in sync only on nodes 1, 2", "single-0: from offset 40 on", "single-1: from offset 80 on")
		same(t, "rows", strings.Count(kseg(append(args, "-o", "json")...).stdout, `"code":"end-unknown"`), 3)
	}
}

func TestOnePartitionInOrderOfTimeIsUnderItsFilesNames(t *testing.T) {
	t.Parallel()
	dir := filepath.Join(corpus, "kafka-4.3", "orders-0")
	same(t, "the table", kseg("dump", dir, "--sort", "time").stdout, kseg("dump", dir, "-r").stdout)
}

func TestVerifyCountsTheFilesOfOneDirectoryAsOnePartition(t *testing.T) {
	t.Parallel()
	files := slices.Concat(glob(t, filepath.Join(corpus, "kafka-4.3", "payments-0"), "*index"), glob(t, filepath.Join(corpus, "kafka-4.3", "orders-0"), "*.log"))
	same(t, "totals", column(jsonOf(t, 0, "summary", append([]string{"verify"}, files...)...), "partitions segments"), []string{"2 7"})
}
