// Package union joins the replicas of a partition: the best one, with its holes filled from the others.
// It writes nothing. The result is a partition on an overlay of the best replica's directory.
package union

import (
	"context"
	"fmt"
	"math"
	"slices"
	"sort"

	"kseg/internal/cluster"
	"kseg/internal/finding"
	"kseg/internal/logdir"
	"kseg/internal/sidefile"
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

// Request names a replica whose holes are to be filled from the others.
type Request struct {
	Replica *logdir.Partition
	Others  []*logdir.Partition
	// Follower asks for the log's end to be filled too, and for the log to be cut at the first hole that is left.
	Follower bool
	// CutAt, if set, is an offset at which a follower is cut in any case.
	CutAt *int64
	// Start is the highest log start offset of the replicas that were not given, or 0.
	Start int64
}

// FillResult is what changes in the replica's directory, by name, and where its log then ends.
type FillResult struct {
	Changes map[string]overlay.Change
	End     int64
}

// hole is a range of offsets that the best replica has lost. runs are what other replicas give for it.
type hole struct {
	// first is its first offset, and next the one after its last.
	first, next int64
	// previousEnd is the end of the batch before. It is below first if the log start offset lies between.
	previousEnd int64
	// damagedBytes is the size of the damage that lies in its place.
	damagedBytes int64
	runs         []run
	// fullyRestored says that the runs are all that the hole had, so any offset still missing was compacted away.
	fullyRestored bool
}

// joiner fills the holes of one replica, whose layout is best.
type joiner struct {
	Result
	request Request
	best    *layout
	holes   []*hole
	// segmentBases are the base offsets of the joined log's segments.
	segmentBases []int64
	// end is the offset after the last batch of the joined log.
	end int64
	// holesCompacted counts the holes for which another replica was compacted.
	holesCompacted int
}

// Join joins copies of one partition. Tiered storage that is joined to them counts as one more.
// With only one it reads nothing.
func Join(ctx context.Context, options walk.Options, copies []*logdir.Partition) (*Result, error) {
	copies, buckets := withoutBuckets(copies)
	if len(copies) == 1 && len(buckets) == 0 {
		return &Result{Partition: copies[0]}, nil
	}
	if err := checkTopicIDs(copies); err != nil {
		return nil, err
	}
	ranked := cluster.Rank(copies, -1)
	j, err := cluster.ReadBest(ranked, func(r cluster.Replica) (*joiner, cluster.ReadCoverage, error) {
		j, err := newJoiner(ctx, options, Request{Replica: r.Partition, Others: copies})
		if err != nil {
			return nil, cluster.ReadCoverage{}, err
		}
		return j, cluster.ReadCoverage{End: r.End, Incomplete: len(j.holes) > 0}, nil
	})
	if err != nil {
		return nil, err
	}
	for _, other := range ranked {
		if other.Partition != j.Partition {
			if err := j.fillFromReplica(ctx, options, other.Partition); err != nil {
				return nil, err
			}
		}
	}
	bucket := buckets[j.Partition]
	if err := j.fillFromBucket(ctx, options, bucket); err != nil {
		return nil, err
	}
	if err := j.makeOverlay(); err != nil {
		return nil, err
	}
	if err = j.switchToOverlay(); err == nil && bucket != nil {
		j.Partition, err = bucket.JoinedTo(j.Partition)
	}
	return &j.Result, err
}

// Fill is Join for a replica that the caller has chosen.
func Fill(ctx context.Context, options walk.Options, request Request) (FillResult, error) {
	options.Progress = nil
	j, err := newJoiner(ctx, options, request)
	if err != nil {
		return FillResult{}, err
	}
	for _, other := range request.Others {
		if err := j.fillFromReplica(ctx, options, other); err != nil {
			return FillResult{}, err
		}
	}
	err = j.makeOverlay()
	return FillResult{j.overlay.Changes(request.Replica.Dir), j.end}, err
}

func newJoiner(ctx context.Context, options walk.Options, request Request) (*joiner, error) {
	best, err := readLayout(ctx, options, request.Replica, func(first, next int64) bool {
		return request.CutAt != nil && first <= *request.CutAt && *request.CutAt < next
	})
	if err != nil {
		return nil, err
	}
	j := &joiner{Result: Result{Partition: request.Replica}, request: request, best: best}
	if last := &best.runs[len(best.runs)-1]; request.Follower {
		last.afterDamage = true
	}
	j.findHoles(append(slices.Clip(request.Others), request.Replica))
	return j, nil
}

func checkTopicIDs(copies []*logdir.Partition) error {
	var known, knownIn string
	for _, p := range copies {
		// A damaged file gives no topic id.
		switch id, _ := p.TopicID(); {
		case known == "":
			known, knownIn = id, p.Dir
		case id != "" && id != known:
			return fmt.Errorf("%s and %s: have different topic ids, so they are not replicas of one partition; give only those of one topic", knownIn, p.Dir)
		}
	}
	return nil
}

// findHoles sets holes and segmentBases. What compaction has removed is no hole, nor is what lies below any replica's
// log start offset.
func (j *joiner) findHoles(copies []*logdir.Partition) {
	p := j.Partition
	for _, s := range p.Segments {
		j.segmentBases = append(j.segmentBases, s.Offset)
	}
	next := p.Segments[0].Offset
	if former, lost := p.FormerStart(); lost {
		next = former
	}
	// With tiered storage, a log starts below its first local segment.
	if start := p.Checkpointed(sidefile.LogStartOffsets); start >= 0 && !p.LogDir.UsesTiering() {
		next = min(next, start)
	}
	if len(p.OrphanedIndexes) > 0 {
		next = min(next, p.OrphanedIndexes[0].Offset)
	}
	start := j.request.Start
	for _, replica := range copies {
		start = max(start, replica.Checkpointed(sidefile.LogStartOffsets))
	}
	// The log may start inside a batch.
	after := int64(0)
	for i, r := range j.best.runs {
		// The cleaner keeps the name of a log's first segment.
		if lost := r.afterDamage || i == 0 && max(next, start) < p.Segments[0].Offset || r.first > j.best.cleanedUpTo && r.size > 0; lost && r.first > max(next, start) {
			j.holes = append(j.holes, &hole{previousEnd: after, first: max(next, start), next: r.first, damagedBytes: r.damagedBytes})
		}
		next, after = max(next, r.next), max(after, r.next)
	}
}

// unfilledHoleOf is the hole that has all of these offsets, if no run has been found for any of them.
func (j *joiner) unfilledHoleOf(first, next int64) *hole {
	i := sort.Search(len(j.holes), func(i int) bool { return j.holes[i].next >= next })
	if i == len(j.holes) || first < j.holes[i].previousEnd || next <= j.holes[i].first || j.holes[i].fullyRestored {
		return nil
	}
	if h := j.holes[i]; !slices.ContainsFunc(h.runs, func(r run) bool { return r.first < next && first < r.next }) {
		return h
	}
	return nil
}

// fillFromReplica fills holes from another replica, up to where that has diverged.
func (j *joiner) fillFromReplica(ctx context.Context, options walk.Options, other *logdir.Partition) error {
	within := walk.Unbounded
	if offset, diverged := cluster.DivergingOffset(j.Partition, other); diverged {
		message := "This replica has diverged from " + j.Partition.Dir + ", which has the later leader epoch or the longer log."
		j.Findings, j.Diverged = append(j.Findings, other.Finding(finding.ReplicaNotJoined, other.Dir, message)), true
		// Below that offset, the two replicas have the same history.
		within.To = offset - 1
	} else {
		j.Others = append(j.Others, other)
	}
	if len(j.holes) == 0 || j.holes[0].first > within.To {
		return nil
	}
	return j.fillHoles(ctx, options, other, within)
}

// fillHoles fills the holes with the batches that another copy has within some offsets.
func (j *joiner) fillHoles(ctx context.Context, options walk.Options, other *logdir.Partition, within walk.Bounds) error {
	holeOf := func(first, next int64) *hole {
		if !within.Contains(first) || !within.Contains(next-1) {
			return nil
		}
		return j.unfilledHoleOf(first, next)
	}
	// A run lies wholly in one hole or in none, in one segment of the joined log, and on one side of its cleaner's offset.
	var inHole *hole
	var inSegment *logdir.Segment
	var inCleaned bool
	found, err := readLayout(ctx, options, other, func(first, next int64) bool {
		h, segment, cleaned := holeOf(first, next), j.Partition.SegmentOf(first), first < j.best.cleanedUpTo
		differs := h != inHole || segment != inSegment || cleaned != inCleaned
		inHole, inSegment, inCleaned = h, segment, cleaned
		return differs
	})
	if err != nil {
		return err
	}
	if !found.seekable || !j.best.seekable || j.Partition.Remote != nil {
		return fmt.Errorf("%s and %s: only whole partition directories with no compressed log file can be joined", j.Partition.Path(), other.Path())
	}
	offered := map[*hole][]run{}
	for _, r := range found.runs[:len(found.runs)-1] {
		if h := holeOf(r.first, r.next); h != nil {
			offered[h] = append(offered[h], r)
		}
	}
	for _, h := range j.holes {
		if !h.fullyRestored {
			j.fillHole(h, found, offered[h], within)
		}
	}
	return nil
}

// fillHole takes a replica's runs for a hole. Replicas are compacted separately. So below the best replica's cleaner
// offset, the other replica may have a record whose tombstone the best has removed. There fillHole takes only what the
// best replica is known to have had.
func (j *joiner) fillHole(h *hole, other *layout, runs []run, within walk.Bounds) {
	size, upTo := int64(0), j.best.cleanedUpTo
	for _, r := range runs {
		size += r.size
	}
	isCleaned := func(r run) bool { return r.first < upTo }
	switch {
	// A replica that ends in the hole may have an older record of the same size.
	case h.first < max(upTo, other.cleanedUpTo) && size > 0 && size == h.damagedBytes && len(h.runs) == 0 && other.validUpTo(h.first) >= h.next:
		h.fullyRestored = true
	case h.first >= upTo:
	case upTo == math.MaxInt64 || !within.Contains(upTo-1) || len(h.runs) > 0 || j.holesCompacted == maxHolesToCompact:
		runs = slices.DeleteFunc(runs, isCleaned)
	default:
		kept, known := other.compactHole(h, upTo)
		if runs, j.holesCompacted = slices.DeleteFunc(runs, isCleaned), j.holesCompacted+1; known {
			runs, h.fullyRestored = append(kept, runs...), h.next <= upTo || other.cleanedUpTo <= upTo && other.validUpTo(h.first) >= h.next
		}
	}
	for _, r := range runs {
		f := r.segment.Finding(finding.TakenFromReplica, fmt.Sprintf("%s has lost these offsets, so they were taken from here.", j.Partition.Dir))
		j.Findings = append(j.Findings, f.Offsets(r.first, r.next-1))
	}
	h.runs = append(h.runs, runs...)
	slices.SortFunc(h.runs, byFirstOffset)
}
