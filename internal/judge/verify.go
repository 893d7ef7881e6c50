package judge

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"kseg/internal/broker/load"
	"kseg/internal/cluster"
	"kseg/internal/finding"
	"kseg/internal/inventory"
	"kseg/internal/logdir"
	"kseg/internal/verify"
)

// Verify is verify.Check for disks and inventories together. If they are several nodes of one
// cluster, it also judges that, and adds its findings to the result. Otherwise the Cluster has OneNodeGiven, or is nil.
func Verify(ctx context.Context, options verify.Options, found logdir.Found, nodes []*inventory.Node) (*verify.Result, *Cluster, error) {
	disks := cluster.Nodes(found.LogDirs)
	id, notCompared := chooseCluster(disks, nodes)
	disks = slices.DeleteFunc(disks, func(n *cluster.Node) bool { return id == "" || n.ClusterID != id || n.ID < 0 })
	nodes, err := takeInventories(ctx, options, disks, found.Partitions, nodes)
	if err != nil {
		return nil, nil, err
	}
	isTaken := func(dir *logdir.LogDir) bool {
		return slices.ContainsFunc(disks, func(n *cluster.Node) bool { return slices.Contains(n.Dirs, dir) })
	}
	found.LogDirs = slices.DeleteFunc(slices.Clone(found.LogDirs), isTaken)
	found.Partitions = slices.DeleteFunc(slices.Clone(found.Partitions), func(p *logdir.Partition) bool { return isTaken(p.LogDir) })
	for _, n := range disks {
		options.Startup = options.Startup.WithoutNode(n.ID)
	}
	result, err := verify.Check(ctx, options, found)
	if err != nil {
		return nil, nil, err
	}
	result.NotChecked = append(result.NotChecked, notCompared...)
	var c *Cluster
	if id != "" {
		if c, err = newCluster(slices.DeleteFunc(slices.Clone(nodes), func(n *inventory.Node) bool { return n.ClusterID != id || n.ID < 0 }), true); err != nil {
			return nil, nil, err
		}
		result.Reports = append(result.Reports, &verify.Report{Findings: c.AllFindings()})
		result.NotChecked = append(result.NotChecked, c.NotChecked...)
	}
	for _, n := range nodes {
		addNodeToResult(result, n)
	}
	if c == nil && len(result.Forecasts) == 1 && len(result.Forecasts[0].Peers) > 0 {
		c = singleNodeVerdict(result.Forecasts[0])
	}
	return result, c, nil
}

// singleNodeVerdict is the verdict on one node of a larger cluster. It has no finding, since nothing is wrong with that node.
func singleNodeVerdict(f *load.Forecast) *Cluster {
	n := &Node{Node: &inventory.Node{ID: f.NodeID, KRaft: true}, Starts: true}
	return &Cluster{ID: f.ClusterID, Verdict: Unknown, Nodes: []*Node{n}, MissingNodes: f.Peers, OneNodeGiven: true}
}

// AsOneCluster judges the disks and inventories as one cluster, even of one node. It refuses any other set.
func AsOneCluster(ctx context.Context, options verify.Options, found logdir.Found, nodes []*inventory.Node) (*Cluster, error) {
	nodes, err := ClusterInventories(ctx, options, found, nodes)
	if err != nil {
		return nil, err
	}
	return newCluster(nodes, true)
}

// ClusterInventories gives the inventories that AsOneCluster judges, in order of node.
func ClusterInventories(ctx context.Context, options verify.Options, found logdir.Found, nodes []*inventory.Node) ([]*inventory.Node, error) {
	// Notes decide nothing, and take much of the memory for a cluster that crashed.
	for _, n := range nodes {
		n.Findings = append([]finding.Finding(nil), slices.DeleteFunc(n.Findings, func(f finding.Finding) bool { return f.Severity == finding.Note })...)
	}
	nodes, err := takeInventories(ctx, options, cluster.Nodes(found.LogDirs), found.Partitions, nodes)
	if err != nil {
		return nil, err
	}
	if len(nodes) == 0 {
		return nil, errors.New("no whole log directory or inventory is among the paths")
	}
	for i, n := range nodes {
		switch {
		case n.ID < 0:
			return nil, fmt.Errorf("%s: no meta.properties says which node this is; see kseg verify", n.Dirs[0].Path)
		case n.ClusterID != nodes[0].ClusterID:
			return nil, fmt.Errorf("%s is of cluster %q, but %s is of cluster %q; give the nodes of one cluster", nodes[0].Dirs[0].Path, nodes[0].ClusterID, n.Dirs[0].Path, n.ClusterID)
		case i > 0 && n.ID == nodes[i-1].ID:
			return nil, fmt.Errorf("%s and %s are both node %d; give each node once", nodes[i-1].Dirs[0].Path, n.Dirs[0].Path, n.ID)
		}
	}
	return nodes, nil
}

// chooseCluster finds the cluster with the most given nodes, if there are at least two. A ZooKeeper cluster counts only
// if it is the only one. notCompared has sentences for Result.NotChecked.
func chooseCluster(disks []*cluster.Node, nodes []*inventory.Node) (id string, notCompared []string) {
	members, kraft := map[string][]int32{}, map[string]bool{}
	add := func(cluster string, node int32, isKRaft bool) {
		if cluster != "" && node >= 0 {
			members[cluster], kraft[cluster] = append(members[cluster], node), kraft[cluster] || isKRaft
		}
	}
	for _, n := range disks {
		add(n.ClusterID, n.ID, n.IsKRaft())
	}
	for _, n := range nodes {
		add(n.ClusterID, n.ID, n.KRaft)
	}
	most := 1
	for cluster, ids := range members {
		if count := len(sortedUnique(ids)); (kraft[cluster] || len(members) == 1) && (count > most || count == most && cluster < id) {
			id, most = cluster, count
		}
	}
	switch {
	case id != "" && most < len(members[id]):
		return "", []string{"what the cluster would lose: a node was given twice. Give one copy of each."}
	case id != "" && len(members) > 1:
		return id, []string{"what other clusters would lose: only the nodes of cluster " + id + " were compared."}
	}
	return id, nil
}

// takeInventories adds the inventories of the disks to those read from files, in order of node.
func takeInventories(ctx context.Context, options verify.Options, disks []*cluster.Node, partitions []*logdir.Partition, nodes []*inventory.Node) ([]*inventory.Node, error) {
	for _, disk := range disks {
		n, err := inventory.Take(ctx, options, disk, partitions)
		if err != nil {
			return nil, err
		}
		nodes = append(nodes, n)
	}
	slices.SortStableFunc(nodes, func(a, b *inventory.Node) int { return cmp.Compare(a.ID, b.ID) })
	dirs, seen := 0, map[string]bool{}
	for _, n := range nodes {
		for _, dir := range n.Dirs {
			dirs, seen[dir.Path] = dirs+1, true
		}
	}
	if len(seen) < dirs {
		for _, n := range nodes {
			n.QualifyPaths()
		}
	}
	return nodes, nil
}

// addNodeToResult adds an inventory's totals, forecasts and findings to verify's result.
func addNodeToResult(result *verify.Result, n *inventory.Node) {
	result.Add(n.Totals)
	result.Forecasts, result.NotChecked = append(result.Forecasts, n.Forecasts...), append(result.NotChecked, n.NotChecked...)
	own := &verify.Report{Findings: n.Findings}
	for _, message := range n.Failures {
		own.Failures = append(own.Failures, errors.New(message))
	}
	if result.Reports = append(result.Reports, own); !slices.ContainsFunc(n.Findings, isError) {
		return
	}
	// Result.Damaged counts the reports that have a partition and an error.
	own.Findings = nil
	for rest := n.Findings; len(rest) > 0; {
		first, count := rest[0], 1
		for count < len(rest) && rest[count].Topic == first.Topic && rest[count].Partition == first.Partition {
			count++
		}
		report := &verify.Report{Findings: rest[:count]}
		if first.Topic != "" && slices.ContainsFunc(report.Findings, isError) {
			report.Partition = &logdir.Partition{Topic: first.Topic, Number: first.Partition}
		}
		result.Reports, rest = append(result.Reports, report), rest[count:]
	}
}

func isError(f finding.Finding) bool { return f.Severity == finding.Error }
