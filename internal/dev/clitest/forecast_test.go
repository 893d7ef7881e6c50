package clitest

import (
	"archive/tar"
	"compress/gzip"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"kseg/internal/dev/starts"
)

// forecastCase makes the directory of one of the recorded starts.
func forecastCase(t *testing.T, name string) string {
	t.Helper()
	data, dir := filepath.Join(root, "testdata"), t.TempDir()
	cases, err := starts.Load(data)
	check(t, err)
	check(t, cases[slices.IndexFunc(cases, func(c starts.Case) bool { return c.Name == name })].Make(data, dir))
	return dir
}

func TestVerifyEndsWithTheForecast(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ worst, words string }{
		"lost+found":         {"stranger no-start", "WILL NOT START: node 1, because of:"},
		"random-2":           {"torn-tail no-start", "bootstrap.checkpoint"},
		"no-topic-id":        {"topic-id-missing discards", "336 readable records of orders-0, from offset 0; the log will end at 0"},
		"other-topic-id":     {"topic-id-wrong discards", "WILL LOSE RECORDS: node 1 will start"},
		"short-name":         {"segment-misnamed discards", "124 readable records of orders-0, from offset 126"},
		"log-start-past-end": {"log-start-beyond-end discards", "the log will end at 1000"},
		"no-metadata-log":    {"metadata-log-missing discards", "it will not have the partition"},
		"no-snapshots":       {"snapshot-missing wrong-answers", "throws nothing readable away, but the errors above remain"},
		"random-109":         {"index-missing wrong-answers", "Look-ups by time go wrong"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			dir := forecastCase(t, name)
			same(t, "the worst finding", jsonOf(t, 1, "finding", "verify", "--now", now, dir)[0].pick("code effect"), c.worst)
			contains(t, kseg("verify", "--now", now, dir).stdout, "Forecast for Kafka 4.3", c.words)
		})
	}
}

func TestTheForecastsRowsComeBeforeTheSummary(t *testing.T) {
	t.Parallel()
	rows := jsonOf(t, 1, "forecast discard summary", "verify", "--now", now, forecastCase(t, "no-topic-id"))
	same(t, "types", column(rows, "type"), []string{"forecast", "discard", "summary"})
	same(t, "the forecast", rows[0].pick("nodeId starts kafkaVersion"), "1 true 4.3")
	same(t, "the discard", rows[1].pick("topic partition records logStartOffset logEndOffset"), "orders 0 336 0 0")
}

func TestABootstrapFileWithoutAVersionStopsTheStart(t *testing.T) {
	t.Parallel()
	dir := forecastCase(t, "healthy")
	// The snapshot of the first voters is sound, but has no feature level.
	write(t, filepath.Join(dir, "bootstrap.checkpoint"), read(t, filepath.Join(dir, "__cluster_metadata-0/00000000000000000000-0000000000.checkpoint")))
	same(t, "the worst finding", jsonOf(t, 1, "finding", "verify", "--now", now, dir)[0].pick("code effect"), "bootstrap-unusable no-start")
}

// A real broker that was started without this .index held read_committed consumers to 90 of 660 records for good.
func TestNoAdviceLeadsToAStaleSnapshot(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	forecastUnpack(t, filepath.Join(root, "testdata/cases/stale-snapshot.tgz"), dir)
	worst := jsonOf(t, 1, "finding", "verify", "--now", now, dir)[0]
	same(t, "the finding", worst.text("code"), "index-mismatch")
	contains(t, worst.text("advice"), "Keep the .index file where it is")
	remove(t, dir, "data/comp-0/*104.index")
	same(t, "without it", jsonOf(t, 1, "finding", "verify", "--now", now, dir)[0].pick("code effect"), "snapshot-stale blocks-readers")
}

func forecastUnpack(t *testing.T, archive, dir string) {
	t.Helper()
	file, err := os.Open(archive)
	check(t, err)
	defer file.Close()
	unzipped, err := gzip.NewReader(file)
	check(t, err)
	for members := tar.NewReader(unzipped); ; {
		header, err := members.Next()
		if errors.Is(err, io.EOF) {
			return
		}
		if check(t, err); header.Typeflag == tar.TypeReg {
			data, err := io.ReadAll(members)
			check(t, err)
			write(t, filepath.Join(dir, filepath.Clean("/"+header.Name)), data)
		}
	}
}

func TestNotesAboutPaddingTakeOneParagraph(t *testing.T) {
	t.Parallel()
	table := kseg("verify", "-v", "--now", now, filepath.Join(corpus, "kafka-4.3-running")).stdout
	same(t, "mentions", strings.Count(table, "zero-padding"), 1)
	contains(t, table, "note open-transaction", "WILL START: node 1 will keep everything.")
}

func TestAdviceIsNotBorrowedFromAnotherKindOfFile(t *testing.T) {
	t.Parallel()
	dir := forecastCase(t, "healthy")
	for _, name := range []string{"recovery-point-offset-checkpoint", "orders-0/leader-epoch-checkpoint", "orders-0/partition.metadata", "orders-1/partition.metadata"} {
		write(t, filepath.Join(dir, name), []byte("?"))
	}
	table := kseg("verify", "--now", now, dir).stdout
	contains(t, table, "a line with the number of entries", "deletes the partition's remote segments", "takes the topic's id", "as for orders-0/partition.metadata above")
	same(t, "references", strings.Count(table, "as for"), 1)
}
