// Package reclaim finds the space that can be freed on a broker's disks, and says whether it is safe to
// remove each item by hand. That is so only if no record is lost when all safe items are removed.
package reclaim

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"

	"kseg/format"
	"kseg/internal/cluster"
	"kseg/internal/logdir"
	"kseg/internal/walk"
)

// Reason says why an item's space can be freed.
type Reason string

// The reasons.
const (
	DeleteDir Reason = logdir.DeleteDir
	StrayDir  Reason = logdir.StrayDir
	// Leftover is a file in a live partition that the broker deletes as it starts, and Expired a segment that retention
	// deletes. Compaction is the records that the cleaner removes.
	Leftover   Reason = "leftover"
	Expired    Reason = "expired"
	Compaction Reason = "compaction"
)

// Item is a file or directory, or for Compaction a part of a partition.
type Item struct {
	Path      string
	Partition *logdir.Partition
	NodeID    int32
	Bytes     int64
	Reason    Reason
	// Safe says that no record is lost if it is removed by hand.
	Safe bool
	// KeptIn is another place that has a safe item's records. It is empty if the item has no records.
	KeptIn string
	// FreedByBroker says that a running broker frees it by itself.
	FreedByBroker bool
	// Advice says why it is safe or not, and what to do.
	Advice string
}

// Finder collects the items.
type Finder struct {
	Options walk.Options
	// Cluster has every copy that may stand in for an item, also on nodes that were not asked about.
	Cluster *cluster.Cluster
	// Now is the time of the prediction, in milliseconds since the epoch.
	Now int64

	items []Item
}

// Items gives what was found, the largest first.
func (f *Finder) Items() []Item {
	slices.SortStableFunc(f.items, func(a, b Item) int { return cmp.Compare(b.Bytes, a.Bytes) })
	return f.items
}

const (
	inRemoteStorage = "remote storage"
	onlyCopyAdvice  = "No other copy of these records is among the paths."
	moveAwayAdvice  = "To make room without it, stop the broker and move this to another disk."
)

// AddDirs adds a log directory's -delete and -stray directories, of the partitions that are wanted.
func (f *Finder) AddDirs(dir *logdir.LogDir, wanted func(topic string, number int32) bool) error {
	if err := dir.List(); err != nil {
		return err
	}
	for _, path := range dir.Leftovers {
		if name, _ := format.ParseDirName(filepath.Base(path)); !wanted(name.Topic, name.Partition) {
			continue
		}
		p, err := dir.Partition(filepath.Base(path))
		if logdir.IsAbsent(err) {
			continue
		}
		if err != nil {
			return err
		}
		if _, err := f.addDir(p); err != nil {
			return err
		}
	}
	return nil
}

// AddPartitions adds the partitions' leftover files, or all files of a partition that the broker does not serve. It
// returns the others.
func (f *Finder) AddPartitions(partitions []*logdir.Partition) (served []*logdir.Partition, err error) {
	for _, p := range partitions {
		unserved, err := f.addDir(p)
		if err != nil {
			return nil, err
		}
		if unserved {
			continue
		}
		if err := f.addLeftovers(p); err != nil {
			return nil, err
		}
		served = append(served, p)
	}
	return served, nil
}

// addDir adds a -delete or -stray directory. It reports whether p is a directory that the broker does not serve. A
// -future directory is a move between disks, and is not an item.
func (f *Finder) addDir(p *logdir.Partition) (unserved bool, err error) {
	name := dirNameOf(p)
	item := Item{Path: p.Dir, Partition: p, NodeID: p.NodeID(), Reason: Reason(name.State), FreedByBroker: Reason(name.State) == DeleteDir}
	if item.Reason != DeleteDir && item.Reason != StrayDir || slices.ContainsFunc(f.items, func(i Item) bool { return i.Path == p.Dir }) {
		return name.State != "", nil
	}
	contents, err := p.Files.List(p.Dir)
	if err != nil {
		return true, logdir.InputError(p.Dir, err)
	}
	var logs []*logdir.Segment
	// A file that is not one of Kafka's may hold anything.
	known := len(contents.Dirs) == 0
	for _, file := range contents.Files {
		path := p.FilePath(file)
		size, err := sizeOf(p, path)
		if err != nil {
			return true, err
		}
		item.Bytes += size
		if kind := format.ParseFileName(file).Kind; kind == format.LogFile {
			logs = append(logs, standaloneLog(p, path))
		} else if kind == format.UnknownFile && size > 0 && !slices.Contains([]string{p.EpochsFile, p.TopicIDFile}, path) {
			known = false
		}
	}
	copies, err := f.Cluster.Copies(name.Topic, name.Partition)
	if err != nil {
		return true, err
	}
	if item.Safe, item.KeptIn, err = keptInAny(logs, copies, false); err != nil {
		return true, err
	}
	switch item.Safe = item.Safe && known; {
	case item.Safe:
		item.Advice = whySafe(item.KeptIn) + " Stop the broker, and remove the directory."
	case !known:
		item.KeptIn, item.Advice = "", "It has files that are not Kafka's. Look at them before you remove it."
	case item.FreedByBroker:
		item.Advice = onlyCopyAdvice + " A running broker deletes it within minutes. " + moveAwayAdvice
	default:
		item.Advice = onlyCopyAdvice + " The broker never deletes it. Stop the broker, and move it to another disk."
	}
	f.items = append(f.items, item)
	return true, nil
}

func whySafe(keptIn string) string {
	switch keptIn {
	case "":
		return "It has no records."
	case inRemoteStorage:
		return "__remote_log_metadata has it as copied to remote storage."
	}
	return fmt.Sprintf("Each of its batches is in %s too.", keptIn)
}

// addLeftovers adds the files of a live partition that the broker deletes as it starts.
func (f *Finder) addLeftovers(p *logdir.Partition) error {
	for _, path := range p.Leftovers {
		size, err := sizeOf(p, path)
		if err != nil {
			return err
		}
		item := Item{Path: path, Partition: p, NodeID: p.NodeID(), Bytes: size, Reason: Leftover, FreedByBroker: true, Safe: true, Advice: whySafe("")}
		switch name := format.ParseFileName(filepath.Base(path)); {
		case name.Kind == format.KRaftSnapshotFile:
			item.Safe = slices.ContainsFunc(p.KRaftSnapshots, func(s *logdir.Segment) bool { return s.Offset >= name.Offset })
			item.Advice = "The metadata log has a snapshot of this offset or a later one."
		case name.Kind != format.LogFile:
		case name.State == format.Cleaned && p.SegmentWithBase(name.Offset) != nil:
			item.KeptIn, item.Advice = p.Dir, "It is the cleaner's unfinished copy of segments that are still there."
		default:
			copies, err := f.Cluster.Copies(p.Topic, p.Number)
			if err != nil {
				return err
			}
			if item.Safe, item.KeptIn, err = keptInAny([]*logdir.Segment{standaloneLog(p, path)}, copies, true); err != nil {
				return err
			}
			item.Advice = whySafe(item.KeptIn)
		}
		if item.Advice += " Stop the broker, and remove the file."; !item.Safe {
			item.Advice = onlyCopyAdvice + " The broker deletes it within minutes, or as it starts. " + moveAwayAdvice
		}
		f.items = append(f.items, item)
	}
	return nil
}

func standaloneLog(p *logdir.Partition, path string) *logdir.Segment {
	return p.Files.Standalone(path, format.ParseFileName(filepath.Base(path))).Segments[0]
}

// sizeOf is 0 for a file that a running broker has just deleted.
func sizeOf(p *logdir.Partition, path string) (int64, error) {
	info, err := p.Files.Stat(path)
	switch {
	case err == nil:
		return info.Size(), nil
	case logdir.IsAbsent(err):
		return 0, nil
	}
	return 0, logdir.InputError(path, err)
}
