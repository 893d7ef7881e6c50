package repair

import (
	"context"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"kseg/index"
	"kseg/internal/dev/logtest"
	"kseg/internal/input"
	"kseg/internal/logdir"
	"kseg/internal/store"
)

// withoutSnapshots has three segments of three batches, and a producer for each.
func withoutSnapshots(t *testing.T) string {
	t.Helper()
	dir := filepath.Join(t.TempDir(), "data")
	for segment := range int64(3) {
		var batches []logtest.Batch
		for i := range int64(3) {
			batch := logtest.Simple(2, 3*segment+i, "v")
			batch.Producer = &logtest.Producer{ID: segment, Sequence: int32(i)}
			batches = append(batches, batch)
		}
		check(t, logtest.WriteBatches(filepath.Join(dir, "t-0"), 3*segment, batches...))
	}
	return dir
}

// openCounter counts how often one file is opened.
type openCounter struct {
	store.Local
	suffix string
	opens  atomic.Int32
}

func (c *openCounter) Open(ctx context.Context, path string) (store.File, error) {
	if strings.HasSuffix(filepath.ToSlash(path), c.suffix) {
		c.opens.Add(1)
	}
	return c.Local.Open(ctx, path)
}

func TestASoundSegmentBeforeTheDamageIsReadOnce(t *testing.T) {
	t.Parallel()
	dir, disk := withoutSnapshots(t), &openCounter{suffix: file("t-0", 0, ".log")}
	check(t, zero(file("t-0", 3, ".log"), 95, 10).Apply(dir))
	files := logdir.NewFiles(t.Context(), store.NewTree(disk))
	options := dryRun()
	options.Now = time.UnixMilli(logtest.Epoch)
	plan, err := Run(t.Context(), options, files, input.Resolve(files, dir))
	if check(t, err); !plan.Lost || disk.opens.Load() != 1 {
		t.Errorf("it was opened %d times, for the steps %+v", disk.opens.Load(), plan.Steps)
	}
}

func TestANewSnapshotHasTheProducersOfEarlierSegments(t *testing.T) {
	t.Parallel()
	dir := withoutSnapshots(t)
	check(t, text(file("t-0", 9, ".snapshot"), string(index.EncodeSnapshot(nil))).Apply(dir))
	check(t, zero(file("t-0", 6, ".log"), 2*69+25, 10).Apply(dir))
	producers, err := index.ParseSnapshot(mustPlan(t, dir).read(t, file("t-0", 8, ".snapshot")))
	if err != nil || len(producers) != 3 {
		t.Errorf("the snapshot has %+v, %v", producers, err)
	}
}
