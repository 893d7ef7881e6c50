package repair

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"kseg/format"
	"kseg/internal/cluster"
	"kseg/internal/dev/logtest"
	"kseg/internal/dev/starts"
	"kseg/internal/finding"
	"kseg/internal/input"
	"kseg/internal/logdir"
	"kseg/internal/sidefile"
)

// drawDamage gives one edit of a partition's logs, or of the files beside them.
func drawDamage(t *rapid.T, dir, partition string) starts.Edit {
	logs, _ := filepath.Glob(filepath.Join(dir, partition, "*.log"))
	if len(logs) == 0 {
		t.Skip("no log is left")
	}
	path := logs[rapid.IntRange(0, len(logs)-1).Draw(t, "log")]
	log, _ := filepath.Rel(dir, path)
	data, _ := os.ReadFile(path)
	position := rapid.Int64Range(0, int64(max(1, len(data))-1)).Draw(t, "position")
	other := file(partition, rapid.Int64Range(0, 400).Draw(t, "name"), ".log")
	if _, err := os.Stat(filepath.Join(dir, other)); err == nil {
		other = log + ".bak"
	}
	return rapid.SampledFrom([]starts.Edit{
		{Op: "resize", Path: log, Size: position}, zero(log, position, min(700, int64(len(data))-position)),
		{Op: "write", Path: log, Position: position, Hex: "5a"}, moved(log, other), {Op: "copy", Path: log, To: other}, removed(log),
		removed(strings.TrimSuffix(log, ".log") + ".index"), removed(".kafka_cleanshutdown"), removed(partition + "/leader-epoch-checkpoint"),
	}).Draw(t, "edit")
}

func logBytes(t *testing.T, files *logdir.Files, dir string) (all []byte) {
	t.Helper()
	contents, err := files.List(dir)
	check(t, err)
	for _, name := range contents.Files {
		if strings.HasSuffix(name, ".log") || strings.HasSuffix(name, ".log.bak") {
			data, err := files.ReadFile(filepath.Join(dir, name))
			check(t, err)
			all = append(append(all, data...), 0xff)
		}
	}
	return all
}

// The batches are found by searching the files for the broker's own bytes, and not by kseg's scanner.
func TestEveryBatchThatDamageSparesIsKept(t *testing.T) {
	t.Parallel()
	var plans, refusals int
	const partition = "orders-0"
	disk := logdir.LocalFiles(t.Context())
	var original [][]byte
	logs, _ := filepath.Glob(filepath.Join(testdata, "corpus/kafka-4.3", partition, "*.log"))
	for _, path := range logs {
		original = append(original, batches(mustRead(t, path))...)
	}
	logtest.Draw(t, func(rt *rapid.T) {
		dir := filepath.Join(t.TempDir(), "data")
		for _, name := range []string{partition, cluster.MetadataDirName} {
			check(t, os.CopyFS(filepath.Join(dir, name), os.DirFS(filepath.Join(testdata, "corpus/kafka-4.3", name))))
		}
		for _, name := range []string{sidefile.MetaName, sidefile.CleanShutdownName} {
			check(t, starts.Edit{Op: "text", Path: name, Text: string(mustRead(t, filepath.Join(testdata, "corpus/kafka-4.3", name)))}.Apply(dir))
		}
		copied := false
		for range rapid.IntRange(2, 4).Draw(rt, "edits") {
			// An edit of a file that an earlier one has removed changes nothing.
			edit := drawDamage(rt, dir, partition)
			_, copied = edit.Apply(dir), copied || edit.Op == "copy"
		}
		p, err := planned(t, dryRun(), dir)
		if _, refused := errors.AsType[*NoSafePlan](err); refused {
			refusals++
			rt.Log(err)
			return
		} else if err != nil {
			rt.Fatal(err)
		}
		plans++
		before, after := logBytes(t, disk, filepath.Join(dir, partition)), logBytes(t, p.files, filepath.Join(dir, partition))
		for _, batch := range original {
			var h format.Header
			if h.Parse(batch); bytes.Contains(before, batch) && !bytes.Contains(after, batch) && !slices.ContainsFunc(p.Findings, func(f finding.Finding) bool {
				return f.Code == finding.RecordsLost && f.FirstOffset <= h.BaseOffset && (f.LastOffset < 0 || f.LastOffset >= h.LastOffset)
			}) {
				rt.Fatalf("offsets %d to %d are dropped, and not reported: %v", h.BaseOffset, h.LastOffset, p.stepNames())
			}
			// Two copies of a log that are each damaged are not joined.
			if !copied && bytes.Contains(before, batch) && !bytes.Contains(after, batch) {
				rt.Fatalf("offsets %d to %d could have been kept: %v", h.BaseOffset, h.LastOffset, p.stepNames())
			}
		}
	})
	if t.Logf("%d plans, %d refusals", plans, refusals); refusals*10 > plans {
		t.Error("over a tenth were refused")
	}
}

func mustRead(t *testing.T, path string) []byte {
	t.Helper()
	data, err := os.ReadFile(path)
	check(t, err)
	return data
}

func TestAPlanThatWouldDropRecordsUnreportedIsRefused(t *testing.T) {
	t.Parallel()
	dir := node(t, "corpus/kafka-4.3")
	p := mustPlan(t, dir)
	p.remove(filepath.Join(dir, file("orders-0", 126, ".log")), "A faulty remedy.")
	p.found = input.Resolve(p.files, dir)
	if err := p.checkRecordsKept(); err == nil || !strings.Contains(err.Error(), "from offset 126 to ") {
		t.Errorf("got %v", err)
	}
}
