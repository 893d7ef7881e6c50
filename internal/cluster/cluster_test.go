package cluster_test

import (
	"path/filepath"
	"strings"
	"testing"

	"kseg/internal/cluster"
	"kseg/internal/epoch"
	"kseg/internal/input"
	"kseg/internal/logdir"
)

func clusterOf(t *testing.T, paths ...string) (*cluster.Cluster, error) {
	t.Helper()
	for i, path := range paths {
		paths[i] = filepath.Join("../../testdata", path)
	}
	return cluster.New(input.Resolve(logdir.LocalFiles(t.Context()), paths...))
}

func TestTwoClustersAreRefusedByName(t *testing.T) {
	t.Parallel()
	_, err := clusterOf(t, "cluster/node-1", "tiered/data")
	if err == nil || !strings.Contains(err.Error(), "Bax9VMlarNdshcs3N8nL4A") || !strings.Contains(err.Error(), "tiered") {
		t.Errorf("got %v", err)
	}
}

func TestDirectoriesAreGroupedIntoNodes(t *testing.T) {
	t.Parallel()
	c, err := clusterOf(t, "cluster")
	if err != nil {
		t.Fatal(err)
	}
	if nodes := cluster.Nodes(c.Dirs); len(nodes) != 3 || nodes[2].ID != 3 || len(nodes[2].Dirs) != 2 || c.ID != "Bax9VMlarNdshcs3N8nL4A" {
		t.Fatalf("got %+v of %s", nodes, c.ID)
	}
	// Node 2 was shut down before the last records were written.
	copies, _ := c.Copies("__cluster_metadata", 0)
	if end := copies[1].LogEnd(); len(copies) != 3 || end != (epoch.OffsetAndEpoch{Offset: 265, Epoch: 1}) {
		t.Errorf("%d copies, and node 2's ends at %v", len(copies), end)
	}
	if got := cluster.Rank(copies, 3)[0]; got.NodeID != 3 || got.Reason != cluster.LeadersCopy {
		t.Errorf("with a leader: %+v", got)
	}
	if got := cluster.Rank([]*logdir.Partition{copies[1], copies[0]}, 2)[0]; got.NodeID != 1 || got.Reason != cluster.MostAdvanced {
		t.Errorf("with a leader that is behind: %+v", got)
	}
}

func TestPartitionsAreFoundBesideAGivenOne(t *testing.T) {
	t.Parallel()
	c, err := clusterOf(t, "cluster/node-1/data/views-0/00000000000000000000.log")
	if err != nil {
		t.Fatal(err)
	}
	if copies, err := c.Copies("__cluster_metadata", 0); len(c.GivenCopies("__cluster_metadata", 0)) != 0 || len(copies) != 1 {
		t.Errorf("got %+v and %v", copies, err)
	}
	if got, err := c.CopiesOfTopic("__consumer_offsets"); len(got) != 2 || got[1][0].Number != 1 {
		t.Errorf("node 1 holds %v, with %v", got, err)
	}
	if got, _ := c.Copies("../../node-2/data/views", 1); len(got) != 0 {
		t.Errorf("a topic's name led to %s", got[0].Dir)
	}
}
