package judge

import (
	"slices"

	"kseg/internal/cluster"
	"kseg/internal/finding"
	"kseg/internal/inventory"
)

// maxFetchLagMs is how long before a node's last write a record may have been on its way to that node.
const maxFetchLagMs = 3000

// onlyFollowerLag reports whether followers are behind, but only as in a copy of a running cluster, or after every
// broker was killed. A power cut leaves more: a checkpoint beyond a log's end, or a replica without records from well
// before its node's last write.
func (c *Cluster) onlyFollowerLag() (behind bool) {
	for _, n := range c.Nodes {
		if slices.ContainsFunc(n.Findings, func(f finding.Finding) bool { return isError(f) && !f.Code.IsDisagreement() }) {
			return false
		}
	}
	for _, p := range c.Partitions {
		for _, r := range p.Replicas {
			if !r.Electable || p.TopicPartition == cluster.MetadataPartition || len(r.LackedOffsets) == 0 || r.Node.Running {
				continue
			}
			if !c.wasFetching(p, r) {
				return false
			}
			behind = true
		}
	}
	return behind
}

// wasFetching reports whether a replica lacks only records of its node's last moments, which no high watermark has passed.
func (c *Cluster) wasFetching(p *Partition, r *Replica) bool {
	n, best := r.Node, p.Replicas[0]
	stoppedCleanly := slices.ContainsFunc(n.Dirs, func(d inventory.Dir) bool { return d.CleanShutdownEpoch >= 0 })
	if stoppedCleanly || n.metadataLog == nil || n.LastWrite < 0 || c.hasLostDisk(n) || r.DivergesAt >= 0 || r.LackedOffsets[0].First < r.End.Offset {
		return false
	}
	if slices.ContainsFunc(p.Replicas, func(other *Replica) bool { return other.HighWatermark > r.End.Offset }) {
		return false
	}
	// The first record that the replica lacks is no older than these times.
	since := r.LastTime
	if best.AfterLastPause.Offset <= r.End.Offset {
		since = max(since, best.AfterLastPause.Time)
	}
	// A timestamp from a producer whose clock is far ahead proves nothing.
	return since >= n.LastWrite-maxFetchLagMs && since <= best.Node.LastWrite+maxFetchLagMs
}
