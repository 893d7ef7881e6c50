package input

import (
	"path/filepath"
	"slices"

	"kseg/internal/cluster"
	"kseg/internal/kafka"
	"kseg/internal/logdir"
	"kseg/internal/store"
)

// keepNode drops what is not on one node, and reports whether anything is.
func (r *Result) keepNode(id int32) bool {
	isOther := func(dir *logdir.LogDir) bool { return dir == nil || dir.Meta().NodeID != id }
	r.Sources = slices.DeleteFunc(r.Sources, func(s Source) bool { return s.OnDisk() && isOther(s.Partition.LogDir) })
	r.LogDirs, r.SiblingDirs = slices.DeleteFunc(r.LogDirs, isOther), slices.DeleteFunc(r.SiblingDirs, isOther)
	r.SkippedDirs = slices.DeleteFunc(r.SkippedDirs, func(path string) bool {
		return !slices.ContainsFunc(slices.Concat(r.LogDirs, r.SiblingDirs), func(dir *logdir.LogDir) bool { return store.Join(dir.Path, filepath.Base(path)) == path })
	})
	return slices.ContainsFunc(r.Sources, Source.OnDisk) || len(r.LogDirs) > 0
}

// keepBestReplicas puts each partition's best replica at the position of its first replica.
func (r *Result) keepBestReplicas() {
	type replicaSet struct {
		at     int
		copies []*logdir.Partition
	}
	var kept []Source
	var sets []*replicaSet
	byName := map[kafka.TopicPartition][]*replicaSet{}
	for _, s := range r.Sources {
		p := s.Partition
		if s.namedByPath || !s.OnDisk() || p.Topic == "" {
			kept = append(kept, s)
			continue
		}
		others := byName[p.Name()]
		if i := slices.IndexFunc(others, func(set *replicaSet) bool {
			return !slices.ContainsFunc(set.copies, func(q *logdir.Partition) bool { return !cluster.AreReplicas(p, q) })
		}); i >= 0 {
			others[i].copies = append(others[i].copies, p)
			continue
		}
		if len(others) == 1 {
			r.RepeatedPartitions = append(r.RepeatedPartitions, p.Name())
		}
		set := &replicaSet{len(kept), []*logdir.Partition{p}}
		kept, sets, byName[p.Name()] = append(kept, s), append(sets, set), append(others, set)
	}
	for _, set := range sets {
		if len(set.copies) > 1 {
			best := cluster.Rank(set.copies, -1)[0]
			kept[set.at].Partition, r.ChosenReplicas = best.Partition, append(r.ChosenReplicas, best)
		}
	}
	r.Sources = kept
}
