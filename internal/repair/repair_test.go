package repair

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"kseg/format"
	"kseg/internal/dev/logtest"
	"kseg/internal/dev/starts"
	"kseg/internal/finding"
	"kseg/internal/logdir"
	"kseg/internal/rebuild"
	faultydisk "kseg/internal/rebuild/faulty"
	"kseg/internal/replay/txn"
	"kseg/internal/store"
	"kseg/internal/store/faulty"
)

const (
	testdata  = "../../testdata"
	clusterID = "6MrvfKtBQ2iZFPSwu9vtpg"
)

var everyCase = flag.Bool("every-case", false, "plan for every case of testdata/starts, not for a sample")

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func dryRun() Options {
	return Options{Target: rebuild.Target{DryRun: true}, Identity: Identity{NodeID: -1}}
}

// planned gives the planner as it is before anything is written.
func planned(t *testing.T, options Options, dirs ...string) (*planner, error) {
	t.Helper()
	files := logdir.LocalFiles(t.Context())
	found := files.Resolve(dirs, nil)
	options.Coordinator = txn.NewCoordinator(options.Walk(), found.Partitions, nil)
	p := newPlanner(t.Context(), options, files, dirs)
	p.original = found
	if err := p.plan(); err != nil {
		return nil, err
	}
	return p, p.write()
}

func mustPlan(t *testing.T, dirs ...string) *planner {
	t.Helper()
	p, err := planned(t, dryRun(), dirs...)
	check(t, err)
	return p
}

// node copies a directory of testdata by links, and makes edits. An edited file is copied first.
func node(t *testing.T, from string, edits ...starts.Edit) string {
	t.Helper()
	from, dir := filepath.Join(testdata, from), filepath.Join(t.TempDir(), "data")
	check(t, filepath.WalkDir(from, func(path string, entry fs.DirEntry, err error) error {
		name, _ := filepath.Rel(from, path)
		edited := slices.ContainsFunc(edits, func(e starts.Edit) bool {
			return strings.HasPrefix(filepath.ToSlash(name), e.Path) || filepath.ToSlash(name) == e.To
		})
		switch to := filepath.Join(dir, name); {
		case err != nil:
			return err
		case entry.IsDir():
			return os.Mkdir(to, 0o755)
		case !edited && os.Link(path, to) == nil:
			return nil
		default:
			data, err := os.ReadFile(path)
			return cmp.Or(err, os.WriteFile(to, data, 0o644))
		}
	}))
	for _, edit := range edits {
		check(t, edit.Apply(dir))
	}
	return dir
}

func file(partition string, base int64, extension string) string {
	return filepath.ToSlash(logtest.Path(partition, base, extension))
}

func zero(path string, position, length int64) starts.Edit {
	return starts.Edit{Op: "zero", Path: path, Position: position, Length: length}
}
func removed(path string) starts.Edit    { return starts.Edit{Op: "remove", Path: path} }
func moved(path, to string) starts.Edit  { return starts.Edit{Op: "move", Path: path, To: to} }
func text(path, text string) starts.Edit { return starts.Edit{Op: "text", Path: path, Text: text} }

func (p *planner) read(t *testing.T, name string) []byte {
	t.Helper()
	data, err := p.files.ReadFile(filepath.Join(p.dirs[0], name))
	check(t, err)
	return data
}

func (p *planner) stepNames() (names []string) {
	for _, step := range p.Steps {
		names = append(names, step.Action+" "+strings.ReplaceAll(filepath.ToSlash(strings.TrimPrefix(step.Path, p.dirs[0]+string(filepath.Separator))), "00000000000000000", ""))
	}
	return names
}

// batches cuts a sound v2 log by its length fields, up to any padding.
func batches(log []byte) (all [][]byte) {
	for len(log) >= format.HeaderSize && log[16] != 0 {
		size := format.ParseFrame(log).Size
		all, log = append(all, log[:size]), log[size:]
	}
	return all
}

// outcomes gives each transactional batch's offset the type of the marker that follows it, and each other batch's -1.
func outcomes(all [][]byte) map[int64]int {
	const typeAt = format.HeaderSize + 8
	ends, next := map[int64]int{}, map[int64]int{}
	for _, batch := range slices.Backward(all) {
		var h format.Header
		switch h.Parse(batch); {
		case h.Count == 0:
		case h.Control():
			next[h.ProducerID] = int(batch[typeAt]) + 1
		case h.Transactional():
			ends[h.BaseOffset] = next[h.ProducerID] - 1
		default:
			ends[h.BaseOffset] = -1
		}
	}
	return ends
}

// checkRecords holds a planned partition against the original: each spared batch is there, with
// its transaction's outcome, and no other data is. It reports whether any batch was not spared.
func checkRecords(t *testing.T, p *planner, original string, partition *logdir.Partition) (hit bool) {
	t.Helper()
	var before, after [][]byte
	for _, segment := range partition.Segments {
		after = append(after, batches(p.read(t, filepath.Join(filepath.Base(partition.Dir), filepath.Base(segment.Path))))...)
	}
	logs, _ := filepath.Glob(filepath.Join(original, "*.log"))
	for _, log := range logs {
		whole, err := os.ReadFile(log)
		check(t, err)
		damaged, _ := os.ReadFile(filepath.Join(partition.Dir, filepath.Base(log)))
		position := 0
		for _, batch := range batches(whole) {
			kept := slices.ContainsFunc(after, func(b []byte) bool { return bytes.Equal(b, batch) })
			if spared := bytes.HasPrefix(damaged[min(position, len(damaged)):], batch); spared && !kept {
				t.Errorf("%s: the batch at byte %d is gone", log, position)
			}
			var h format.Header
			h.Parse(batch)
			before, position, hit = append(before, batch), position+len(batch), hit || !kept && h.LastOffset >= partition.LogStart()
		}
	}
	want := outcomes(before)
	for offset, outcome := range outcomes(after) {
		if was, there := want[offset]; !there || was != outcome {
			t.Errorf("%s: offset %d has the outcome %d, and had %d (%v)", partition.Dir, offset, outcome, was, there)
		}
	}
	return hit
}

// hitsMetadata reports whether an edit changes the records of the metadata log, or whose they are.
func hitsMetadata(e starts.Edit) bool {
	name, inside := strings.CutPrefix(e.Path, "__cluster_metadata-0")
	return inside && (name == "" || strings.HasSuffix(name, ".log") || strings.HasSuffix(name, ".checkpoint"))
}

func TestEachStartsCaseIsPlannedWithEverySparedRecord(t *testing.T) {
	t.Parallel()
	cases, err := starts.Load(testdata)
	check(t, err)
	for i, c := range cases {
		touches := func(part string) bool {
			return slices.ContainsFunc(c.Edits, func(e starts.Edit) bool { return strings.Contains(e.Path, part) })
		}
		named := !strings.ContainsAny(c.Name, "0123456789")
		if !*everyCase && !named && i%20 != 0 && !touches(file("payments-0", 124, ".log")) {
			continue
		}
		t.Run(c.Name, func(t *testing.T) {
			t.Parallel()
			options := dryRun()
			options.Identity.ClusterID = clusterID
			p, err := planned(t, options, node(t, "corpus/"+c.From, c.Edits...))
			if _, refused := errors.AsType[*NoSafePlan](err); refused && slices.ContainsFunc(c.Edits, hitsMetadata) {
				return
			}
			check(t, err)
			if !p.Starts || !c.Starts && len(p.Steps) == 0 || len(c.Edits) == 0 && len(p.Steps) > 0 {
				t.Errorf("the broker starts: %v; the steps: %q", p.Starts, p.stepNames())
			}
			hit := false
			for _, partition := range p.found.Partitions {
				if name := filepath.Base(partition.Dir); touches(name) {
					hit = checkRecords(t, p, filepath.Join(testdata, "corpus", c.From, name), partition) || hit
				}
			}
			if p.Lost && !hit && !touches(".log") {
				t.Errorf("a loss is reported, and every batch is there: %+v", p.Findings)
			}
			if hit && !p.Lost && len(p.Steps) > 0 && !touches("__cluster_metadata-0") {
				t.Errorf("batches are gone, and no loss is reported")
			}
		})
	}
}

func TestThePlanIsTheSmallest(t *testing.T) {
	t.Parallel()
	log := file("orders-0", 126, ".log")
	for name, c := range map[string]struct {
		edits []starts.Edit
		want  string
	}{
		"an index":   {[]starts.Edit{removed(file("orders-0", 126, ".timeindex"))}, "add orders-0/126.timeindex"},
		"the aborts": {[]starts.Edit{removed(file("payments-0", 5, ".txnindex"))}, "add payments-0/005.txnindex"},
		"a snapshot": {[]starts.Edit{zero(file("payments-0", 118, ".snapshot"), 20, 30)}, "replace payments-0/118.snapshot"},
		"a page":     {[]starts.Edit{zero(log, 4096, 4096)}, "replace orders-0/126.index, replace orders-0/126.log, replace orders-0/126.timeindex"},
		"a renamed":  {[]starts.Edit{moved(log, log+".bak")}, "rename orders-0/126.log.bak"},
		"a stray": {
			[]starts.Edit{removed("orders-1/partition.metadata"), moved("orders-1", "orders-1.bd3c1fec63864a96b04f4a99a6e58ccb-stray")},
			"add orders-1/partition.metadata, rename orders-1.bd3c1fec63864a96b04f4a99a6e58ccb-stray",
		},
		"a leader epoch": {
			[]starts.Edit{{Op: "write", Path: log, Position: 13, Hex: "40"}}, "replace orders-0/126.log",
		},
		"a folder's backup name": {[]starts.Edit{moved("orders-1", "orders-1.bak")}, "rename orders-1.bak"},
		"a copied folder":        {[]starts.Edit{{Op: "copy", Path: "orders-1", To: "orders-7"}}, "set-aside orders-7"},
		"a copied log":           {[]starts.Edit{{Op: "copy", Path: log, To: file("orders-0", 140, ".log")}}, "set-aside orders-0/140.log"},
		"a name too low":         {[]starts.Edit{moved(log, file("orders-0", 100, ".log"))}, "rename orders-0/100.log"},
		"a name too high": {
			[]starts.Edit{moved(log, file("orders-0", 130, ".log"))}, "rename orders-0/130.log",
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p := mustPlan(t, node(t, "corpus/kafka-4.3", c.edits...))
			if got := strings.Join(p.stepNames(), ", "); got != c.want || p.Lost != (name == "a page") {
				t.Errorf("the steps are %q, want %q; lost: %v", got, c.want, p.Lost)
			}
		})
	}
}

func TestRebuiltFilesAreTheBrokersOwn(t *testing.T) {
	t.Parallel()
	names := []string{
		file("payments-0", 124, ".txnindex"), file("payments-0", 124, ".snapshot"), "trimmed-0/partition.metadata", "orders-0/leader-epoch-checkpoint",
		"log-start-offset-checkpoint", file("orders-1", 0, ".log"),
	}
	p := mustPlan(t, node(t, "corpus/kafka-4.3", removed(names[0]), zero(names[1], 0, 20), removed(names[2]), zero(names[3], 0, 8),
		zero(names[4], 0, 18), starts.Edit{Op: "write", Path: names[5], Position: 779, Hex: "40"}))
	for _, name := range names {
		want, err := os.ReadFile(filepath.Join(testdata, "corpus/kafka-4.3", name))
		check(t, err)
		if got := p.read(t, name); !bytes.Equal(got, want) {
			t.Errorf("%s is %q, and the broker's %q", name, got, want)
		}
	}
}

func TestMetaPropertiesNeedsOnlyWhatNoDiskSays(t *testing.T) {
	t.Parallel()
	dir, options := node(t, "corpus/kafka-4.3", removed("meta.properties")), dryRun()
	if _, err := planned(t, options, dir); err == nil || !strings.Contains(err.Error(), "give --cluster-id") {
		t.Errorf("without the flag: %v", err)
	}
	options.Identity.ClusterID = clusterID
	p, err := planned(t, options, dir)
	check(t, err)
	if got := string(p.read(t, "meta.properties")); got != "version=1\ncluster.id="+clusterID+"\nnode.id=1\ndirectory.id=jgMa_RK8Sii7mIypWvrlEA\n" {
		t.Errorf("the file is %q", got)
	}
}

func TestASecondDiskTakesItsIdentityFromTheFirst(t *testing.T) {
	t.Parallel()
	first, second := node(t, "corpus/kafka-4.3"), t.TempDir()
	check(t, os.Rename(filepath.Join(first, "orders-1"), filepath.Join(second, "orders-1")))
	check(t, text("meta.properties", "\x00\x00").Apply(second))
	p := mustPlan(t, second, first)
	if got := string(p.read(t, "meta.properties")); got != "version=1\ncluster.id="+clusterID+"\nnode.id=1\n" || len(p.Steps) != 1 {
		t.Errorf("the file is %q, and the steps are %q", got, p.stepNames())
	}
}

func TestOneOfSeveralVotersKeepsItsQuorumState(t *testing.T) {
	t.Parallel()
	_, err := planned(t, dryRun(), node(t, "cluster/node-1/data", text("__cluster_metadata-0/quorum-state", "")))
	if !strings.Contains(fmt.Sprint(err), "one of 3 voters") {
		t.Errorf("the error is %v", err)
	}
}

func TestOfTwoCopiesTheSoundOneStays(t *testing.T) {
	t.Parallel()
	for _, damagedOn := range []int{0, 1} {
		dirs := []string{node(t, "corpus/kafka-4.3", zero(file("orders-1", 0, ".log"), 0, 0)), t.TempDir()}
		check(t, text("meta.properties", "version=1\nnode.id=1\ndirectory.id=AgMa_RK8Sii7mIypWvrlEA\ncluster.id="+clusterID).Apply(dirs[1]))
		check(t, os.CopyFS(filepath.Join(dirs[1], "orders-1"), os.DirFS(filepath.Join(dirs[0], "orders-1"))))
		check(t, zero(file("orders-1", 0, ".log"), 800, 10).Apply(dirs[damagedOn]))
		p := mustPlan(t, dirs...)
		if len(p.Steps) != 1 || p.Steps[0].Path != filepath.Join(dirs[damagedOn], "orders-1") || p.Lost {
			t.Errorf("with the damage on disk %d, the steps are %+v", damagedOn, p.Steps)
		}
	}
}

func TestAnUndecidedTransactionIsAskedFor(t *testing.T) {
	t.Parallel()
	// The abort at offset 20 goes, with the index and the coordinator's log that know of it.
	dir := node(t, "corpus/kafka-4.3", zero(file("payments-0", 5, ".log"), 1770, 60), removed(file("payments-0", 5, ".txnindex")),
		starts.Edit{Op: "resize", Path: file("__transaction_state-0", 0, ".log")})
	options := dryRun()
	if _, err := planned(t, options, dir); err == nil || !strings.Contains(err.Error(), "--lost-marker payments-0@14=abort") {
		t.Fatalf("without the flag: %v", err)
	}
	for verdict, want := range map[txn.State]format.ControlType{txn.Aborted: format.Abort, txn.Committed: format.Commit} {
		options.Verdicts = rebuild.Verdicts{"payments-0@14": verdict}
		p, err := planned(t, options, dir)
		check(t, err)
		if got := outcomes(batches(p.read(t, file("payments-0", 5, ".log"))))[14]; got != int(want) {
			t.Errorf("%s gives the marker %d", verdict, got)
		}
	}
}

func TestALossIsToldWithItsTimeAndTheBetterReplica(t *testing.T) {
	t.Parallel()
	p := mustPlan(t, node(t, "corpus/kafka-4.3", zero(file("orders-0", 126, ".log"), 4096, 4096)))
	if f := p.Findings[0]; f.Code != finding.RecordsLost || f.FirstOffset != 156 || !strings.Contains(f.Message, "on either side are of 2026-") {
		t.Errorf("the loss is %+v", f)
	}
	p = mustPlan(t, node(t, "cluster/node-1/data", zero(file("shop.orders-0", 0, ".log"), 100, 10)))
	if f := p.Findings[0]; !strings.Contains(f.Message, "in-sync replica on broker") || !strings.Contains(string(f.Advice), "loses nothing") {
		t.Errorf("the loss is %+v", f)
	}
}

func TestATieredPartitionGetsItsEpochsBack(t *testing.T) {
	t.Parallel()
	const name = "sensor.readings-0/leader-epoch-checkpoint"
	want, err := os.ReadFile(filepath.Join(testdata, "tiered/data", name))
	check(t, err)
	for _, edit := range []starts.Edit{removed(name), zero(name, 0, 12)} {
		if got := mustPlan(t, node(t, "tiered/data", edit)).read(t, name); !bytes.Equal(got, want) {
			t.Errorf("after %s the epochs are %q, want %q", edit.Op, got, want)
		}
	}
	_, err = planned(t, dryRun(), node(t, "tiered/data", removed(name), zero(file("__remote_log_metadata-0", 0, ".log"), 100, 10)))
	if refusal, refused := errors.AsType[*NoSafePlan](err); !refused || refusal.Findings[0].Code != finding.EpochsLost {
		t.Errorf("without the remote log's metadata: %v", err)
	}
}

// smallNode has a damaged log, and is no whole node.
func smallNode(t *testing.T) string {
	t.Helper()
	dir := filepath.Join(t.TempDir(), "data")
	check(t, logtest.WriteBatches(filepath.Join(dir, "t-0"), 0, logtest.Simple(2, 0, "a"), logtest.Simple(2, 1, "b"), logtest.Simple(2, 2, "c")))
	check(t, zero(file("t-0", 0, ".log"), 95, 10).Apply(dir))
	return dir
}

func filesBelow(t *testing.T, root string) map[string]string {
	t.Helper()
	files := map[string]string{}
	check(t, filepath.WalkDir(root, func(path string, _ fs.DirEntry, err error) error {
		data, _ := os.ReadFile(path)
		files[path] = string(data)
		return err
	}))
	return files
}

func TestAFaultAtAnyOperationIsAnErrorAndLeavesNothing(t *testing.T) {
	t.Parallel()
	dir, parent := smallNode(t), t.TempDir()
	for n := int64(1); ; n++ {
		fault := &faulty.Fault{N: n}
		options := Options{Target: rebuild.Target{Dir: filepath.Join(parent, "new", "plan"), Disk: faultydisk.Disk{Fault: fault}}}
		files := logdir.NewFiles(t.Context(), store.NewTree(faulty.Store{Store: store.Local{}, Fault: fault}))
		plan, err := Run(t.Context(), options, files, files.Resolve([]string{dir}, nil))
		if !fault.Struck() {
			if check(t, err); n < 40 || len(plan.Steps) != 3 {
				t.Errorf("%d operations give the steps %+v", n, plan.Steps)
			}
			return
		}
		if left := filesBelow(t, parent); !errors.Is(err, faulty.ErrInjected) || len(left) > 1 {
			t.Fatalf("operation %d failed: the error is %v, and %q are left", n, err, slices.Collect(maps.Keys(left)))
		}
	}
}

type smallDisk struct{ rebuild.LocalDisk }

func (smallDisk) Free(string) (int64, bool) { return 1000, true }

func TestRoomIsCheckedFirstAndACancelledRunLeavesNothing(t *testing.T) {
	t.Parallel()
	dir, parent := smallNode(t), t.TempDir()
	cancelled, cancel := context.WithCancel(t.Context())
	cancel()
	for want, ctx := range map[string]context.Context{"its disk has 1000 free": t.Context(), "canceled": cancelled} { //nolint:misspell // Go's word.
		files := logdir.LocalFiles(t.Context())
		_, err := Run(ctx, Options{Target: rebuild.Target{Dir: filepath.Join(parent, "plan"), Disk: smallDisk{}}}, files, files.Resolve([]string{dir}, nil))
		if !strings.Contains(fmt.Sprint(err), want) || len(filesBelow(t, parent)) > 1 {
			t.Errorf("the error is %v, want %q", err, want)
		}
	}
}

func FuzzGleanIdentity(f *testing.F) {
	f.Add([]byte("#\nnode.id=12\r\ncluster.id = " + clusterID + "\ndirectory.id=jgMa"))
	f.Fuzz(func(t *testing.T, text []byte) {
		if got := gleanIdentity(text); got.DirectoryID != "" && !bytes.Contains(text, []byte(got.DirectoryID)) || got.NodeID < -1 {
			t.Errorf("%q gives %+v", text, got)
		}
	})
}
