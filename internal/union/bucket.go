package union

import (
	"context"
	"math"
	"slices"

	"kseg/internal/cluster"
	"kseg/internal/input"
	"kseg/internal/logdir"
	"kseg/internal/walk"
)

// withoutBuckets gives each copy's local segments, and the tiered storage that was joined to them.
func withoutBuckets(copies []*logdir.Partition) (locals []*logdir.Partition, buckets map[*logdir.Partition]*input.Bucket) {
	buckets = map[*logdir.Partition]*input.Bucket{}
	for _, p := range copies {
		if b := input.BucketOf(p); b != nil && b.Local != nil && len(b.Local.Segments) > 0 {
			p, buckets[b.Local] = b.Local, b
		}
		locals = append(locals, p)
	}
	return locals, buckets
}

// fillFromBucket takes what the local segments have lost from their copies in the bucket. b may be nil.
func (j *joiner) fillFromBucket(ctx context.Context, options walk.Options, b *input.Bucket) error {
	if b == nil || len(b.Dirs) == 0 || len(j.holes) == 0 || !j.best.seekable {
		return nil
	}
	remote, err := b.WithoutLocal()
	if err != nil || len(remote.Segments) == 0 {
		return err
	}
	// The offsets below the local log are read from the bucket in any case.
	within := walk.Bounds{From: j.Partition.Segments[0].Offset, To: math.MaxInt64}
	if offset, diverged := cluster.DivergingOffset(j.Partition, remote); diverged {
		within.To = offset - 1
	}
	needed := *remote
	needed.Segments = slices.DeleteFunc(slices.Clone(remote.Segments), func(s *logdir.Segment) bool {
		return !slices.ContainsFunc(j.holes, func(h *hole) bool { return s.Offset < h.next && (!s.Closed() || max(h.first, within.From) < s.Next) })
	})
	if len(needed.Segments) == 0 {
		return nil
	}
	return j.fillHoles(ctx, options, &needed, within)
}
