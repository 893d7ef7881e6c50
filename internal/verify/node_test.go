package verify

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"kseg/internal/dev/starts"
	"kseg/internal/finding"
	"kseg/internal/sidefile"
)

// outline gives the errors and warnings, and then each forecast.
func outline(result *Result) string {
	var parts []string
	for _, f := range allFindings(result) {
		// The cluster has a transaction that hangs.
		if f.Severity > finding.Note && (f.Code != finding.TransactionHangs || f.Topic != "shop.ledger") {
			parts = append(parts, fmt.Sprintf("%s %s %s", f.Code, f.Effect, actionNames[f.Action]))
		}
	}
	parts = slices.Compact(parts)
	for _, f := range result.Forecasts {
		parts = append(parts, fmt.Sprintf("node %d on %d starts %v discards %d", f.NodeID, len(f.Dirs), f.Starts, len(f.Discards)))
	}
	return strings.Join(parts, "; ")
}

func TestHealthyNodesAreQuiet(t *testing.T) {
	t.Parallel()
	const one = "node 1 on 1 starts true discards 0"
	for path, want := range map[string]string{
		"cluster":                 one + "; node 2 on 1 starts true discards 0; node 3 on 2 starts true discards 0",
		"tiered/data":             one,
		"payloads/data":           one,
		"corpus":                  one + "; " + one,
		"cases/empty-second-disk": "node 1 on 2 starts true discards 0",
	} {
		if got := outline(checked(t, filepath.Join(testdata, path))); got != want {
			t.Errorf("%s: got %q, want %q", path, got, want)
		}
	}
}

func TestPartOfANodeGetsNoForecast(t *testing.T) {
	t.Parallel()
	for path, want := range map[string]string{
		"cluster/node-3/data-a":     "it has more log directories",
		"cluster/node-3/data-b":     "it has more log directories",
		"corpus/kafka-4.3/orders-0": "only part of",
		"corpus/kafka-2.8-leader":   "the forecast is for KRaft",
	} {
		result := checked(t, filepath.Join(testdata, path))
		if len(result.Forecasts) > 0 || len(result.NotChecked) != 1 || !strings.Contains(result.NotChecked[0], want) {
			t.Errorf("%s: got %q, and not judged: %q", path, outline(result), result.NotChecked)
		}
	}
}

func TestANodeIsJudgedAsAWhole(t *testing.T) {
	t.Parallel()
	const (
		id       = ".bd3c1fec63864a96b04f4a99a6e58ccb"
		stopped  = "; node 3 on 2 starts false discards 0"
		running  = "; node 3 on 2 starts true discards 0"
		metadata = "data-a/__cluster_metadata-0"
	)
	remove := func(path string) starts.Edit { return starts.Edit{Op: "remove", Path: path} }
	move := func(path, to string) starts.Edit { return starts.Edit{Op: "move", Path: path, To: to} }
	duplicate := func(path, to string) starts.Edit { return starts.Edit{Op: "copy", Path: path, To: to} }
	for name, c := range map[string]struct {
		edits []starts.Edit
		want  string
	}{
		"on two disks":      {[]starts.Edit{duplicate("data-a/views-0", "data-b/views-0")}, "partition-twice no-start keep-one-copy" + stopped},
		"a disk's identity": {[]starts.Edit{remove("data-b/meta.properties")}, "meta-properties no-start write-meta-properties" + stopped},
		"a disk with no sign of KRaft": {
			[]starts.Edit{{Op: "text", Path: "data-b/meta.properties"}, remove("data-b/bootstrap.checkpoint")}, "meta-properties no-start write-meta-properties" + stopped,
		},
		"one identity twice": {
			[]starts.Edit{duplicate("data-a/meta.properties", "data-b/meta.properties")}, "meta-properties no-start write-meta-properties" + stopped,
		},
		"two metadata logs": {[]starts.Edit{duplicate(metadata, "data-b/__cluster_metadata-0")}, "metadata-unusable no-start ask-operator" + stopped},
		"the vote":          {[]starts.Edit{{Op: "resize", Path: metadata + "/quorum-state", Size: 50}}, "quorum-state-malformed no-start reset-quorum-state" + stopped},
		"the bootstrap":     {[]starts.Edit{{Op: "text", Path: "data-a/bootstrap.checkpoint"}}, "kraft-snapshot-incomplete no-start move-aside" + stopped},
		"a move under way":  {[]starts.Edit{duplicate("data-a/views-0", "data-b/views-0"+id+"-future")}, running[2:]},
		"a move nearly done": {
			[]starts.Edit{duplicate("data-a/views-0", "data-b/views-0"), move("data-a/views-0", "data-a/views-0"+id+"-future")}, running[2:],
		},
		"a future beside its twin": {[]starts.Edit{duplicate("data-a/views-0", "data-a/views-0"+id+"-future")}, "future-behind no-start move-aside" + stopped},
		"set aside":                {[]starts.Edit{move("data-b/views-2", "data-b/views-2"+id+"-stray")}, "only-copy lost rename" + running},
		"doomed": {
			[]starts.Edit{move("data-b/views-2", "data-b/views-2"+id+"-delete")}, "only-copy discards rename; node 3 on 2 starts true discards 1",
		},
		"a damaged leftover": {
			[]starts.Edit{duplicate("data-b/views-2", "data-b/views-2"+id+"-stray"), {Op: "text", Path: "data-b/views-2" + id + "-stray/partition.metadata"}},
			"leftover-damaged no-start move-aside" + stopped,
		},
		"another node's": {
			[]starts.Edit{duplicate("data-b/views-2", "data-b/views-1")}, "partition-unassigned discards ask-operator; node 3 on 2 starts true discards 1",
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			dir := copyOf(t, "cluster/node-3")
			for _, edit := range c.edits {
				must(t, edit.Apply(dir))
			}
			if got := outline(checked(t, dir)); got != c.want {
				t.Errorf("got %q, want %q", got, c.want)
			}
		})
	}
}

func TestAWipedDiskHasLostItsPartitions(t *testing.T) {
	t.Parallel()
	dir := copyOf(t, "cluster/node-3")
	entries, err := os.ReadDir(filepath.Join(dir, "data-b"))
	must(t, err)
	for _, entry := range entries {
		if entry.Name() != "meta.properties" {
			must(t, os.RemoveAll(filepath.Join(dir, "data-b", entry.Name())))
		}
	}
	if got, want := outline(checked(t, dir)), "partition-missing lost accept-loss; node 3 on 2 starts true discards 0"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

// A voter fetches what recovery cuts from its metadata log, so its partitions stay.
func TestACutMetadataLogCostsOneOfThreeVotersNoPartition(t *testing.T) {
	t.Parallel()
	dir := copyOf(t, "cluster")
	logs, err := filepath.Glob(filepath.Join(dir, "node-1/data/__cluster_metadata-0/*.log"))
	must(t, err)
	must(t, starts.Edit{Op: "zero", Path: logs[0], Position: 70, Length: 20}.Apply(""))
	for _, path := range []string{dir, filepath.Join(dir, "node-1")} {
		forecast := checked(t, path).Forecasts[0]
		for _, d := range forecast.Discards {
			if d.Topic != "__cluster_metadata" {
				t.Errorf("%s: %+v", path, d)
			}
		}
		if !forecast.Starts || forecast.SoleVoter {
			t.Errorf("%s: %+v", path, forecast)
		}
	}
}

func TestATieredPartitionNeedsItsEpochs(t *testing.T) {
	t.Parallel()
	dir := copyOf(t, "tiered/data")
	for _, p := range resolve(t, dir).Partitions {
		if p.Topic == "__cluster_metadata" || p.Segments[0].Offset <= max(0, p.Checkpointed(sidefile.LogStartOffsets)) {
			continue
		}
		must(t, os.Remove(p.EpochsFile))
		if got, want := outline(checked(t, dir)), "remote-epochs-missing discards write-remote-epochs; node 1 on 1 starts true discards 1"; got != want {
			t.Errorf("got %q, want %q", got, want)
		}
		return
	}
	t.Fatal("no partition starts in tiered storage")
}

var actionNames = map[finding.Action]string{
	finding.AskOperator:         "ask-operator",
	finding.AcceptLoss:          "accept-loss",
	finding.WriteMetaProperties: "write-meta-properties",
	finding.ResetQuorumState:    "reset-quorum-state",
	finding.MoveAside:           "move-aside",
	finding.Rename:              "rename",
	finding.WriteRemoteEpochs:   "write-remote-epochs",
	finding.KeepOneCopy:         "keep-one-copy",
}

func allFindings(result *Result) []finding.Finding {
	return slices.Concat(slices.Collect(result.Findings)...)
}
