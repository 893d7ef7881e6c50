package repair

import (
	"bytes"
	"cmp"
	"errors"
	"flag"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"kseg/format"
	"kseg/internal/dev/logtest"
	"kseg/internal/dev/starts"
	"kseg/internal/finding"
	"kseg/internal/input"
	"kseg/internal/logdir"
	"kseg/internal/rebuild"
	"kseg/internal/replay/txn"
	"kseg/internal/sidefile"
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
	return Options{Target: rebuild.Target{DryRun: true}, Identity: sidefile.Identity{NodeID: -1}}
}

// planned gives the planner as it is before anything is written.
func planned(t *testing.T, options Options, dirs ...string) (*planner, error) {
	t.Helper()
	files := logdir.LocalFiles(t.Context())
	found := input.Resolve(files, dirs...)
	options.Coordinator = txn.NewCoordinator(options.WalkOptions(), found, nil)
	p := newPlanner(t.Context(), options, files, dirs)
	p.original = found
	if err := p.repairInRounds(); err != nil {
		return nil, err
	}
	return p, p.writePlan()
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
			return strings.HasPrefix(filepath.ToSlash(name), e.Path) || e.To != "" && strings.HasPrefix(filepath.ToSlash(name), e.To)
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
		"a copy's name":          {[]starts.Edit{moved(log, file("orders-0", 126, " (1).log"))}, "rename orders-0/126 (1).log"},
		"no offset in the name":  {[]starts.Edit{moved(log, "orders-0/saved.log")}, "rename orders-0/saved.log"},
		"the last epoch":         {[]starts.Edit{{Op: "write", Path: file("orders-1", 0, ".log"), Position: 4425 + 15, Hex: "01"}}, "replace orders-1/000.log"},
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

func TestALostFirstSegmentIsOneLoss(t *testing.T) {
	t.Parallel()
	log := file("orders-0", 0, ".log")
	for name, edits := range map[string][]starts.Edit{
		"emptied": {{Op: "resize", Path: log}},
		"removed": {removed(log)},
		"gone":    {removed(log), removed(file("orders-0", 0, ".index")), removed(file("orders-0", 0, ".timeindex"))},
	} {
		p := mustPlan(t, node(t, "corpus/kafka-4.3", edits...))
		if len(p.Findings) != 1 || p.Findings[0].FirstOffset != 0 || p.Findings[0].LastOffset != 125 || !p.files.Exists(filepath.Join(p.dirs[0], file("orders-0", 126, ".log"))) {
			t.Errorf("%s: the steps are %q, and the findings %+v", name, p.stepNames(), p.Findings)
		}
	}
}

func TestAnOldLogGetsNoBatchOfANewerFormat(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	check(t, text("meta.properties", "version=0\nbroker.id=1\n").Apply(dir))
	for _, base := range []int64{0, 2} {
		check(t, logtest.WriteBatches(filepath.Join(dir, "t-0"), base, logtest.Simple(1, base, "a"), logtest.Simple(1, base+1, "b")))
	}
	check(t, zero(file("t-0", 0, ".log"), 50, 15).Apply(dir))
	p := mustPlan(t, dir)
	want := slices.Concat(logtest.Simple(1, 0, "a").Bytes(), logtest.Simple(1, 2, "a").Bytes(), logtest.Simple(1, 3, "b").Bytes())
	if got := slices.Concat(p.read(t, file("t-0", 0, ".log")), p.read(t, file("t-0", 1, ".log"))); !bytes.Equal(got, want) || len(p.Findings) != 1 {
		t.Errorf("the steps are %q, and the findings %+v", p.stepNames(), p.Findings)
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

func TestOfTwoCopiesTheWholeOneStays(t *testing.T) {
	t.Parallel()
	for _, shortOn := range []int{0, 1} {
		dirs := []string{node(t, "corpus/kafka-4.3"), t.TempDir()}
		check(t, text("meta.properties", "version=1\nnode.id=1\ndirectory.id=AgMa_RK8Sii7mIypWvrlEA\ncluster.id="+clusterID).Apply(dirs[1]))
		check(t, os.CopyFS(filepath.Join(dirs[1], "orders-0"), os.DirFS(filepath.Join(dirs[0], "orders-0"))))
		for _, extension := range []string{".log", ".index", ".timeindex"} {
			check(t, removed(file("orders-0", 0, extension)).Apply(dirs[shortOn]))
		}
		if p := mustPlan(t, dirs...); len(p.Steps) != 1 || p.Steps[0].Path != filepath.Join(dirs[shortOn], "orders-0") || p.Lost {
			t.Errorf("with the short copy on disk %d, the steps are %+v", shortOn, p.Steps)
		}
	}
}

func TestAFolderThatMayBeAnotherPartitionIsAskedAbout(t *testing.T) {
	t.Parallel()
	for name, edits := range map[string][]starts.Edit{
		"swapped": {moved("orders-0", "x"), moved("payments-0", "orders-0"), moved("x", "payments-0")},
		"nested":  {{Op: "mkdir", Path: "backup"}, moved("orders-0", "backup/orders-0")},
	} {
		if _, err := planned(t, dryRun(), node(t, "corpus/kafka-4.3", edits...)); !strings.Contains(fmt.Sprint(err), "has the id of the topic") {
			t.Errorf("%s: the error is %v", name, err)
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
		options.GivenOutcomes = rebuild.GivenOutcomes{"payments-0@14": verdict}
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
	if f := p.Findings[0]; f.Code != finding.RecordsLost || f.FirstOffset != 156 || !strings.Contains(f.Message, "before and after have the timestamps 2026-") {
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
	if refusal, refused := errors.AsType[*NoSafePlan](err); !refused || !slices.ContainsFunc(refusal.Findings, func(f finding.Finding) bool { return f.Code == finding.EpochsLost }) {
		t.Errorf("without the remote log's metadata: %v", err)
	}
}

func FuzzGleanIdentity(f *testing.F) {
	f.Add([]byte("#\nnode.id=12\r\ncluster.id = " + clusterID + "\ndirectory.id=jgMa"))
	f.Fuzz(func(t *testing.T, text []byte) {
		if got := sidefile.ParseMetaLenient(text); got.DirectoryID != "" && !bytes.Contains(text, []byte(got.DirectoryID)) || got.NodeID < -1 {
			t.Errorf("%q gives %+v", text, got)
		}
	})
}
