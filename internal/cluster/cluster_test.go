package cluster

import (
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func clusterOf(t *testing.T, paths ...string) (*Cluster, error) {
	t.Helper()
	for i, path := range paths {
		paths[i] = filepath.Join("../../testdata", path)
	}
	return NewCluster(LocalFiles(t.Context()).Resolve(paths, nil))
}

func TestDirectoriesAreGroupedIntoNodes(t *testing.T) {
	t.Parallel()
	c, err := clusterOf(t, "cluster")
	if err != nil || len(c.Nodes) != 3 || c.Nodes[2].ID != 3 || len(c.Nodes[2].Dirs) != 2 || c.ID != "Bax9VMlarNdshcs3N8nL4A" {
		t.Fatalf("got %+v and %v", c, err)
	}
	// Node 2 was shut down before the last records were written.
	copies := c.Copies("__cluster_metadata", 0)
	if tip := copies[1].Tip(); len(copies) != 3 || tip != (Tip{1, 265}) {
		t.Errorf("%d copies, and node 2's ends at %v", len(copies), tip)
	}
	if got := c.Choose(copies, 3); got.NodeID != 3 || got.Basis != LeadersCopy {
		t.Errorf("with a leader: %+v", got)
	}
	if got := c.Choose([]*Partition{copies[1], copies[0]}, 3); got.NodeID != 1 || got.Basis != MostAdvanced {
		t.Errorf("without the leader's copy: %+v", got)
	}
}

func TestPartitionsAreFoundBesideAGivenOne(t *testing.T) {
	t.Parallel()
	c, err := clusterOf(t, "cluster/node-1/data/views-0/00000000000000000000.log")
	if err != nil || len(c.Given("__cluster_metadata", 0)) != 0 || len(c.Copies("__cluster_metadata", 0)) != 1 {
		t.Fatalf("got %+v and %v", c, err)
	}
	if got := c.Numbers("__consumer_offsets"); !slices.Equal(got, []int32{0, 1}) {
		t.Errorf("node 1 holds %v", got)
	}
	if got := c.Copies("../../node-2/data/views", 1); len(got) != 0 {
		t.Errorf("a topic's name led to %s", got[0].Dir)
	}
}

func TestTwoClustersAreRefusedByName(t *testing.T) {
	t.Parallel()
	_, err := clusterOf(t, "cluster/node-1", "tiered/data")
	if err == nil || !strings.Contains(err.Error(), "Bax9VMlarNdshcs3N8nL4A") || !strings.Contains(err.Error(), "tiered") {
		t.Errorf("got %v", err)
	}
}
