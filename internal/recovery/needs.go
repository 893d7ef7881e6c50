package recovery

import (
	"path"
	"path/filepath"
	"slices"

	"kseg/format"
	"kseg/internal/cluster"
	"kseg/internal/inventory"
	"kseg/internal/logdir"
	"kseg/internal/sidefile"
	"kseg/internal/store"
)

// NeededFiles is files of one log directory that must be copied from their node.
type NeededFiles struct {
	NodeID int32
	LogDir string
	// Names are relative to LogDir.
	Names []string
}

// NeededFilesError is the error of a plan from inventories that cannot be made without some files.
type NeededFilesError []*NeededFiles

func (NeededFilesError) Error() string {
	return "the plan needs files that an inventory does not have, and nothing was written; copy those that are named, and give them too"
}

// requireFiles asks for entries of a log directory. It also asks for meta.properties, which shows the node that they
// are from.
func (d *decider) requireFiles(n *inventory.Node, logDir string, names ...string) {
	at := slices.IndexFunc(d.neededFiles, func(need *NeededFiles) bool { return need.NodeID == n.ID && need.LogDir == logDir })
	if at < 0 {
		at, d.neededFiles = len(d.neededFiles), append(d.neededFiles, &NeededFiles{n.ID, logDir, []string{sidefile.MetaName}})
	}
	d.neededFiles[at].Names = append(d.neededFiles[at].Names, names...)
}

// requireBootstrap asks for one node's bootstrap.checkpoint.
func (d *decider) requireBootstrap() {
	for _, n := range d.nodes {
		if at := slices.IndexFunc(n.Dirs, func(dir inventory.Dir) bool { return dir.BootstrapName != "" }); at >= 0 {
			d.requireFiles(n, n.LocalPath(n.Dirs[at].Path), n.Dirs[at].BootstrapName)
			return
		}
	}
}

// mayBeCopiedFrom reports whether a given directory may have been copied from a node.
func mayBeCopiedFrom(p *logdir.Partition, n *inventory.Node) bool {
	return p.NodeID() < 0 || p.NodeID() == n.ID
}

// findMetadataLogs gives the metadata logs among the given files, and asks for those that are needed and missing: the
// best copy if that is complete, and otherwise all copies.
func (d *decider) findMetadataLogs(logs []*Copy) (atHand []*logdir.Partition, err error) {
	for _, p := range d.GivenFiles.Partitions {
		if filepath.Base(p.Dir) == cluster.MetadataDirName && len(p.Segments)+len(p.KRaftSnapshots) > 0 {
			atHand = append(atHand, p)
		}
	}
	logs = slices.DeleteFunc(logs, func(c *Copy) bool { return len(c.Segments) == 0 && c.Node.Quorum.Offset == 0 })
	if sortBestFirst(logs, -1); len(logs) == 0 {
		return atHand, nil
	}
	state, err := logs[0].Node.Metadata()
	if err != nil {
		return nil, err
	}
	whole := state != nil && !state.Incomplete && !logs[0].isDamaged()
	if whole {
		logs = logs[:1]
	}
	for _, c := range logs {
		isCopy := func(p *logdir.Partition) bool {
			return (len(c.Segments) == 0 || p.LogEnd() == c.End) && len(p.Segments) >= len(c.Segments) && (whole || mayBeCopiedFrom(p, c.Node))
		}
		if c.Source == nil && !slices.ContainsFunc(atHand, isCopy) {
			d.requireFiles(c.Node, store.Parent(c.LocalDir()), cluster.MetadataDirName)
		}
	}
	return atHand, nil
}

// findDonors finds the segments that fill each leader's holes. A follower needs none, since it can fetch.
func (d *decider) findDonors() error {
	atHand := map[string][]*logdir.Partition{}
	for _, p := range d.GivenFiles.Partitions {
		atHand[filepath.Base(p.Dir)] = append(atHand[filepath.Base(p.Dir)], p)
	}
	for _, p := range d.Partitions {
		if len(p.Copies) < 2 {
			continue
		}
		leader := p.Copies[0]
		holes := leader.Holes.Within(p.logStart(), leader.End.Offset)
		for _, c := range p.Copies[1:] {
			wanted := holes.Intersect(c.ReadableOffsets())
			// Only the later records show which of the hole's records the leader's cleaner had kept.
			if len(wanted) > 0 && wanted[0].First < leader.CleanedUpTo {
				wanted = cluster.Union(append(wanted, cluster.Range{First: wanted[0].First, End: leader.CleanedUpTo + 1})...)
			}
			d.findDonorSegments(c, wanted.Within(0, c.AgreedEnd()), atHand[filepath.Base(c.LocalDir())])
			// Replicas are compacted separately, so only their batches show which replica fits.
			if !leader.Compacted && !c.Compacted {
				holes = holes.Minus(c.ReadableOffsets())
			}
		}
	}
	if len(d.neededFiles) > 0 {
		return d.neededFiles
	}
	return nil
}

// findDonorSegments sets DonorSegments to the segments that have some offsets, or asks for them.
func (d *decider) findDonorSegments(c *Copy, offsets cluster.Ranges, atHand []*logdir.Partition) {
	var names []string
	for i, s := range c.Segments {
		next := c.End.Offset
		if i+1 < len(c.Segments) {
			next = c.Segments[i+1].Base
		}
		if len(offsets.Within(s.Base, next)) == 0 {
			continue
		}
		if c.Source != nil {
			c.DonorSegments = append(c.DonorSegments, c.Source.SegmentWithBase(s.Base))
		} else if at := slices.IndexFunc(atHand, func(p *logdir.Partition) bool { return mayBeCopiedFrom(p, c.Node) && c.segmentIsIn(p, s) }); at >= 0 {
			c.DonorSegments = append(c.DonorSegments, atHand[at].SegmentWithBase(s.Base))
		} else {
			names = append(names, path.Join(filepath.Base(c.LocalDir()), format.SegmentFileName(s.Base, format.LogFile)))
		}
	}
	if len(names) > 0 && c.Compacted {
		names = append(names, sidefile.CleanerOffsets.Name())
	}
	if len(names) > 0 {
		d.requireFiles(c.Node, store.Parent(c.LocalDir()), names...)
	}
}

// segmentIsIn reports whether a directory has all of a segment, and the checkpoint that says how far it is compacted.
func (c *Copy) segmentIsIn(p *logdir.Partition, s inventory.Segment) bool {
	segment := p.SegmentWithBase(s.Base)
	if segment == nil {
		return false
	}
	info, err := p.Files.Stat(segment.Path)
	return err == nil && info.Size() == s.Bytes && (p.Compacted() || !c.Compacted)
}
