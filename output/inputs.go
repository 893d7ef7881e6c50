package output

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"kseg/internal/cluster"
	"kseg/internal/finding"
	"kseg/internal/input"
	"kseg/internal/logdir"
	"kseg/output/table"
)

// NoticeLeftOut says on standard error which of the logs under the paths an answer does not read.
// joined says that tiered storage is read too.
func (p *Printer) NoticeLeftOut(found input.Result, joined bool) {
	p.noticeReplicas(found.ChosenReplicas)
	if n := len(found.RepeatedPartitions); n > 0 {
		names := found.RepeatedPartitions[0].String()
		if n > 1 {
			names += " and " + table.CountOf(int64(n-1), "other partition")
		}
		p.Notice(names + ": the copies are not replicas, by their cluster, node or topic ids, so each is read")
	}
	if n := len(found.SkippedDirs); n > 0 {
		p.Notice(fmt.Sprintf("left out %s in %s that the broker does not serve: %s; name one to read it",
			table.Size(found.SkippedBytes()), table.CountOf(int64(n), "directory"), finding.JoinFirst(found.SkippedDirs, 3)))
	}
	for _, partition := range found.Partitions {
		if logs := partition.DeletedAboveStart(); len(logs) > 0 {
			p.Notice("left out " + finding.JoinFirst(logs, 3) + ", marked as deleted though no segment has taken its place; name the file to read it")
		}
	}
	tiered := slices.DeleteFunc(slices.Clone(found.Partitions), func(partition *logdir.Partition) bool {
		_, _, lacks := partition.OffsetsBelowLocal()
		return joined || !lacks || !partition.LogDir.UsesTiering()
	})
	if len(tiered) > 0 {
		first, last, _ := tiered[0].OffsetsBelowLocal()
		notice := fmt.Sprintf("%s: offsets %d to %d are only in tiered storage", tiered[0].Dir, first, last)
		if len(tiered) > 1 {
			notice += ", as are some of " + table.CountOf(int64(len(tiered)-1), "other partition")
		}
		p.Notice(notice + "; --remote reads them too")
	}
}

func (p *Printer) noticeReplicas(chosen []cluster.Replica) {
	if len(chosen) == 0 {
		return
	}
	byNode := map[int32][]string{}
	for _, replica := range chosen {
		byNode[replica.NodeID] = append(byNode[replica.NodeID], replica.Partition.Name().String())
	}
	var nodes []string
	for _, id := range slices.Sorted(maps.Keys(byNode)) {
		nodes = append(nodes, fmt.Sprintf("node %d for %s", id, finding.JoinFirst(byNode[id], 2)))
	}
	p.Notice("each partition is read once, from its best replica: " + strings.Join(nodes, "; ") + ". --node N or --all-replicas reads others")
}
