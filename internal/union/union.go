// Package union joins the replicas of a partition: the best one, with its holes filled from the others.
// It writes nothing. The result is a partition on an overlay of the best replica's directory.
package union

import (
	"bytes"
	"context"
	"fmt"
	"math"
	"slices"
	"sort"

	"kseg/format"
	"kseg/internal/cluster"
	"kseg/internal/finding"
	"kseg/internal/input"
	"kseg/internal/logdir"
	"kseg/internal/sidefile"
	"kseg/internal/store"
	"kseg/internal/store/overlay"
	"kseg/internal/walk"
)

// Result is the joined partition.
type Result struct {
	Partition *logdir.Partition
	// Others are the replicas with the same history as the best one.
	Others []*logdir.Partition
	// Findings say which offsets came from another replica, and which replicas were left out.
	Findings []finding.Finding
	// Diverged says that a replica has records which the result lacks.
	Diverged bool

	overlay *overlay.Store
}

// hole is offsets that the best replica has lost. runs are what other replicas give for it.
type hole struct {
	first, next int64
	// after is the end of the batch before. It is below first if the log start offset lies between.
	after        int64
	damagedBytes int64
	runs         []run
	// exact says that the runs fit the damaged bytes, so any offset still missing was compacted away.
	exact bool
}

type joiner struct {
	Result
	best  *survey
	holes []*hole
	// bases are the base offsets of the joined log's segments.
	bases []int64
}

// Join joins copies of one partition. With one copy it reads nothing.
func Join(ctx context.Context, options walk.Options, copies []*logdir.Partition) (*Result, error) {
	if len(copies) == 1 {
		return &Result{Partition: copies[0]}, nil
	}
	if err := checkTopicIDs(copies); err != nil {
		return nil, err
	}
	ranked := cluster.Rank(copies, -1)
	j, err := cluster.ReadBest(ranked, func(r cluster.Replica) (*joiner, cluster.Reading, error) {
		best, err := newSurvey(ctx, options, r.Partition, func(_, _ int64) bool { return false })
		if err != nil {
			return nil, cluster.Reading{}, err
		}
		j := &joiner{Result: Result{Partition: r.Partition}, best: best}
		j.findHoles(copies)
		return j, cluster.Reading{Reached: r.End, Incomplete: len(j.holes) > 0}, nil
	})
	if err != nil {
		return nil, err
	}
	for _, other := range ranked {
		if other.Partition != j.Partition {
			if err := j.fillFrom(ctx, options, other.Partition); err != nil {
				return nil, err
			}
		}
	}
	return &j.Result, j.makeOverlay(ctx)
}

func checkTopicIDs(copies []*logdir.Partition) error {
	var known, knownIn string
	for _, p := range copies {
		// A file that is damaged says nothing.
		switch id, _ := p.TopicID(); {
		case known == "":
			known, knownIn = id, p.Dir
		case id != "" && id != known:
			return fmt.Errorf("%s and %s: have different topic ids, so they are not replicas of one partition; give only those of one topic", knownIn, p.Dir)
		}
	}
	return nil
}

// findHoles leaves out what compaction has removed, and what lies below any replica's log start offset.
func (j *joiner) findHoles(copies []*logdir.Partition) {
	p := j.Partition
	for _, s := range p.Segments {
		j.bases = append(j.bases, s.Offset)
	}
	next := p.Segments[0].Offset
	if former, lost := p.FormerStart(); lost {
		next = former
	}
	if start := p.Checkpointed(sidefile.LogStartOffsets); start >= 0 {
		next = min(next, start)
	}
	if len(p.OrphanedIndexes) > 0 {
		next = min(next, p.OrphanedIndexes[0].Offset)
	}
	start := int64(0)
	for _, replica := range copies {
		start = max(start, replica.Checkpointed(sidefile.LogStartOffsets))
	}
	for _, r := range j.best.runs {
		if lost := r.afterDamage || r.first > j.best.cleanedUpTo && r.size > 0; lost && r.first > max(next, start) {
			j.holes = append(j.holes, &hole{after: next, first: max(next, start), next: r.first, damagedBytes: r.damagedBytes})
		}
		next = max(next, r.next)
	}
}

// holeOf is the hole that has all of these offsets, if no run has been found for any of them.
func (j *joiner) holeOf(first, next int64) *hole {
	i := sort.Search(len(j.holes), func(i int) bool { return j.holes[i].next >= next })
	if i == len(j.holes) || first < j.holes[i].after || next <= j.holes[i].first || j.holes[i].exact {
		return nil
	}
	if h := j.holes[i]; !slices.ContainsFunc(h.runs, func(r run) bool { return r.first < next && first < r.next }) {
		return h
	}
	return nil
}

func (j *joiner) fillFrom(ctx context.Context, options walk.Options, other *logdir.Partition) error {
	own, _ := j.Partition.EpochsLenient()
	history, _ := other.EpochsLenient()
	if _, differ := own.DivergingOffset(history, 0, min(j.Partition.LogEnd().Offset, other.LogEnd().Offset)-1); differ || cluster.Diverged(j.Partition, other) {
		message := "This replica has diverged from " + j.Partition.Dir + ", which has the later leader epoch or the longer log."
		j.Findings, j.Diverged = append(j.Findings, other.Finding(finding.ReplicaNotJoined, other.Dir, message)), true
		return nil
	}
	if j.Others = append(j.Others, other); len(j.holes) == 0 {
		return nil
	}
	// A run lies wholly in one hole or in none, and in one segment of the joined log.
	var inHole *hole
	var inSegment *logdir.Segment
	found, err := newSurvey(ctx, options, other, func(first, next int64) bool {
		h, segment := j.holeOf(first, next), j.Partition.SegmentOf(first)
		differs := h != inHole || segment != inSegment
		inHole, inSegment = h, segment
		return differs
	})
	if err != nil {
		return err
	}
	if !found.seekable || !j.best.seekable {
		return fmt.Errorf("%s and %s: only whole partition directories with no compressed log file can be joined", j.Partition.Path(), other.Path())
	}
	offered := map[*hole][]run{}
	for _, r := range found.runs[:len(found.runs)-1] {
		if h := j.holeOf(r.first, r.next); h != nil {
			offered[h] = append(offered[h], r)
		}
	}
	for _, h := range j.holes {
		j.accept(h, offered[h], max(j.best.cleanedUpTo, found.cleanedUpTo))
	}
	return nil
}

// accept takes a replica's runs for a hole. Replicas are compacted apart, so where either is, a record may be one
// whose tombstone the other has removed. There only batches of the very size of the damaged bytes are the lost ones.
func (j *joiner) accept(h *hole, runs []run, cleanedUpTo int64) {
	size := int64(0)
	for _, r := range runs {
		size += r.size
	}
	if h.first < cleanedUpTo && size > 0 && size == h.damagedBytes && len(h.runs) == 0 {
		h.exact = true
	} else {
		runs = slices.DeleteFunc(runs, func(r run) bool { return r.first < cleanedUpTo })
	}
	for _, r := range runs {
		f := r.segment.Finding(finding.TakenFromReplica, fmt.Sprintf("%s has lost these offsets, so they were taken from here.", j.Partition.Dir))
		j.Findings = append(j.Findings, f.Offsets(r.first, r.next-1))
	}
	h.runs = append(h.runs, runs...)
	sort.Slice(h.runs, func(a, b int) bool { return h.runs[a].first < h.runs[b].first })
}

// lostBytes stand for offsets that no replica has. Without them, the gap would look like the log cleaner's.
var lostBytes = bytes.Repeat([]byte{0xff}, format.HeaderSize)

// makeOverlay writes anew each segment that a filled hole touches.
func (j *joiner) makeOverlay(ctx context.Context) error {
	p := j.Partition
	runs, lostAt := slices.Clone(j.best.runs[:len(j.best.runs)-1]), []int64{}
	for _, h := range j.holes {
		next := h.first
		for _, r := range append(slices.Clip(h.runs), run{first: h.next}) {
			if r.first > next && !h.exact {
				lostAt = append(lostAt, next)
			}
			next = r.next
		}
		if len(h.runs) > 0 && h.runs[0].first < j.bases[0] {
			j.bases = slices.Insert(j.bases, 0, min(h.first, h.runs[0].first))
		}
		runs = append(runs, h.runs...)
	}
	for _, offset := range lostAt {
		runs = append(runs, run{first: offset})
	}
	sort.SliceStable(runs, func(a, b int) bool { return runs[a].first < runs[b].first })
	j.overlay = overlay.New(p.Files.Tree)
	for i, base := range j.bases {
		next := int64(math.MaxInt64)
		if i+1 < len(j.bases) {
			next = j.bases[i+1]
		}
		if slices.ContainsFunc(j.holes, func(h *hole) bool { return len(h.runs) > 0 && h.first <= next && base <= h.next }) {
			from, until := sort.Search(len(runs), func(k int) bool { return runs[k].first >= base }), sort.Search(len(runs), func(k int) bool { return runs[k].first >= next })
			if err := j.writeSegment(base, next, runs[from:until]); err != nil {
				return err
			}
		}
	}
	if len(j.overlay.Changes(p.Dir)) == 0 {
		return nil
	}
	files := logdir.NewFiles(ctx, store.NewTree(j.overlay))
	files.Options = p.Files.Options
	found := input.Resolve(files, p.Dir)
	if len(found.Failures) > 0 {
		return found.Failures[0]
	}
	j.Partition = found.Partitions[0]
	return nil
}

func (j *joiner) writeSegment(base, next int64, runs []run) error {
	p, content, sources := j.Partition, &overlay.Content{}, map[*logdir.Segment]*overlay.Source{}
	for _, r := range runs {
		if r.segment == nil {
			content.Append(lostBytes)
			continue
		}
		if sources[r.segment] == nil {
			files, path := r.segment.Partition.Files, r.segment.Path
			info, err := files.Stat(path)
			if err != nil {
				return logdir.InputError(path, err)
			}
			// Retention may go by the file's time, so that is the latest.
			if info.ModTime().After(content.Modified) {
				content.Modified = info.ModTime()
			}
			content.Like = info
			sources[r.segment] = new(overlay.Source(func(ctx context.Context) (store.File, error) { return files.Tree.Open(ctx, path) }))
		}
		content.TakeFrom(sources[r.segment], r.position, r.size)
	}
	path := p.SegmentPath(base, format.LogFile)
	// The indexes give positions in the old log. That of aborted transactions stays, since it gives offsets.
	if old := p.SegmentAt(base); old != nil {
		path = old.Path
		for _, index := range []string{old.Index, old.TimeIndex} {
			if index != "" {
				j.overlay.Remove(index)
			}
		}
	}
	for _, orphan := range p.OrphanedIndexes {
		if base <= orphan.Offset && orphan.Offset < next {
			j.overlay.Remove(orphan.Path)
		}
	}
	j.overlay.Write(path, content)
	return nil
}

// Describe corrects a finding about a joined log, whose byte positions are those of no file.
func (r *Result) Describe(f finding.Finding) finding.Finding {
	if r.overlay != nil && r.overlay.Changed(f.File) && f.Position != finding.Unknown {
		if f.IsDamage() && f.Length%int64(len(lostBytes)) == 0 {
			f.Message = "No replica has a valid batch that can take the place of these offsets."
		}
		return f.Bytes(finding.Unknown, finding.Unknown, finding.Unknown)
	}
	return f
}
