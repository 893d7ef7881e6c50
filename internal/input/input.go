// Package input turns the paths that the user typed into partitions. A path is a
// file, a partition directory, a log directory, a bucket of tiered storage, or a
// directory above those.
package input

import (
	"fmt"
	"strings"

	"kseg/internal/cluster"
	"kseg/internal/kafka"
	"kseg/internal/logdir"
	"kseg/internal/store"
	"kseg/internal/store/tiered"
)

// Options say what to take from the paths.
type Options struct {
	Filter Filter
	// Node, unless nil, is the only node whose partitions are wanted.
	Node *int32
	// BestReplica leaves one replica of each partition, unless the paths name them one by one.
	BestReplica bool
	// Remote are paths of tiered storage, whose segments join the partitions'.
	Remote []string
	// Keys decrypt remote segments.
	Keys tiered.Keys
	// Target, if set, is the one look-up that the partitions are wanted for.
	Target *tiered.Target
	// Stdin allows the path "-".
	Stdin bool
}

// Source is one partition among the paths.
type Source struct {
	// Partition is nil if only a bucket has it.
	Partition *logdir.Partition
	// Bucket, unless nil, has remote segments that Load has yet to list. A bucket can have
	// more objects than memory has room for, so that is done for one partition at a time.
	Bucket *Bucket
	// namedByPath says that a path is the partition itself, or one of its files.
	namedByPath bool
}

// NamedByPath reports whether a path is the partition itself, or one of its files.
func (s Source) NamedByPath() bool { return s.namedByPath }

// Dir is the partition's directory.
func (s Source) Dir() string {
	if s.Partition == nil {
		return s.Bucket.Dirs[0]
	}
	return s.Partition.Dir
}

// OnDisk reports whether Partition is a broker's own.
func (s Source) OnDisk() bool { return s.Partition != nil && s.Partition.Remote == nil }

// Result is what some paths hold.
type Result struct {
	Sources []Source
	// Found has the log directories, the failures, and the partitions that are OnDisk.
	logdir.Found
	// Tiered is the tiered storage that Options.Remote names, or nil.
	Tiered *Tiered
	// ChosenReplicas are the replicas that Options.BestReplica has preferred to others.
	ChosenReplicas []cluster.Replica
	// RepeatedPartitions are the partitions of which Options.BestReplica has left several copies, since the copies are
	// not replicas.
	RepeatedPartitions []kafka.TopicPartition
	// SkippedDirs are the directories that were passed over, though they may hold records.
	SkippedDirs []string

	files *logdir.Files
}

// Find finds the partitions under the paths.
func Find(files *logdir.Files, paths []string, options Options) Result {
	r := newResolver(files, &options, new(tiered.Cache))
	r.resolveAll(paths)
	if options.Filter.Narrows() {
		r.LogDirs, r.SiblingDirs = nil, append(r.LogDirs, r.SiblingDirs...)
		if len(r.Sources)+len(r.Failures) == 0 && !options.Filter.KeepInternal {
			r.addFailure(strings.Join(paths, ", "), options.Filter.noMatchError())
		}
	}
	if options.Node != nil && !r.keepNode(*options.Node) && len(r.Failures) == 0 {
		r.addFailure(strings.Join(paths, ", "), fmt.Errorf("holds nothing of node %d", *options.Node))
	}
	if options.BestReplica {
		r.keepBestReplicas()
	}
	if len(options.Remote) > 0 {
		r.joinRemote()
	}
	r.SetSources(r.Sources)
	return r.Result
}

// SetSources replaces the sources, and with them the partitions.
func (r *Result) SetSources(sources []Source) {
	r.Sources, r.Partitions = sources, make([]*logdir.Partition, 0, len(sources))
	for _, s := range sources {
		if s.OnDisk() {
			r.Partitions = append(r.Partitions, s.Partition)
		}
	}
}

// SkippedBytes is the size of the files in SkippedDirs, as far as they can be listed.
func (r Result) SkippedBytes() (total int64) {
	for _, dir := range r.SkippedDirs {
		contents, _ := r.files.List(dir)
		for _, name := range contents.Files {
			if info, err := r.files.Stat(store.Join(dir, name)); err == nil {
				total += info.Size()
			}
		}
	}
	return total
}

// Resolve finds and loads every partition under the paths.
func Resolve(files *logdir.Files, paths ...string) logdir.Found {
	return Find(files, paths, Options{}).Load()
}

// Reload lists a partition again, as it is now. It returns nil if it is gone.
func Reload(p *logdir.Partition) *logdir.Partition {
	// A remote segment is never written again.
	if p.Remote != nil {
		return p
	}
	if found := Resolve(p.Files, p.Path()); len(found.Partitions) == 1 {
		return found.Partitions[0]
	}
	return nil
}
