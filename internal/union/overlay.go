package union

import (
	"bytes"
	"context"
	"math"
	"slices"
	"sort"

	"kseg/format"
	"kseg/internal/finding"
	"kseg/internal/input"
	"kseg/internal/logdir"
	"kseg/internal/store"
	"kseg/internal/store/overlay"
)

// holeFiller is invalid bytes that stand for offsets that no replica has. Without it, the gap would look like the log
// cleaner's.
var holeFiller = bytes.Repeat([]byte{0xff}, format.HeaderSize)

// makeOverlay rewrites each segment that a filled hole touches.
func (j *joiner) makeOverlay() error {
	p := j.Partition
	runs, lostAt := slices.Clone(j.best.runs[:len(j.best.runs)-1]), []int64{}
	for _, h := range j.holes {
		next := h.first
		for _, r := range append(slices.Clip(h.runs), run{first: h.next}) {
			if r.first > next && !h.fullyRestored {
				lostAt = append(lostAt, next)
			}
			next = r.next
		}
		if len(h.runs) > 0 && h.runs[0].first < j.segmentBases[0] {
			j.segmentBases = slices.Insert(j.segmentBases, 0, min(h.first, h.runs[0].first))
		}
		runs = append(runs, h.runs...)
	}
	for _, offset := range lostAt {
		runs = append(runs, run{first: offset})
	}
	slices.SortStableFunc(runs, byFirstOffset)
	cut := int64(math.MaxInt64)
	if j.request.Follower {
		if cut = slices.Min(append(lostAt, cut)); j.request.CutAt != nil {
			cut = min(cut, *j.request.CutAt)
		}
		runs = slices.DeleteFunc(runs, func(r run) bool { return r.segment == nil || r.next > cut })
		// A follower never fetches below its first segment.
		if cut < j.segmentBases[0] {
			j.segmentBases = slices.Insert(j.segmentBases, 0, cut)
		}
	}
	j.overlay, j.end = overlay.New(p.Files.Tree), j.segmentBases[0]
	for _, r := range runs {
		j.end = max(j.end, r.next)
	}
	for i, base := range j.segmentBases {
		next := int64(math.MaxInt64)
		if i+1 < len(j.segmentBases) {
			next = j.segmentBases[i+1]
		}
		touched := func(h *hole) bool { return (len(h.runs) > 0 || h.fullyRestored) && h.first <= next && base <= h.next }
		if old := p.SegmentWithBase(base); old != nil && i > 0 && j.request.Follower && base >= j.end {
			j.removeIndexes(base, next)
			j.overlay.Remove(old.Path)
		} else if slices.ContainsFunc(j.holes, touched) || j.request.Follower && next >= j.end {
			from, until := sort.Search(len(runs), func(k int) bool { return runs[k].first >= base }), sort.Search(len(runs), func(k int) bool { return runs[k].first >= next })
			if err := j.writeSegment(base, next, runs[from:until]); err != nil {
				return err
			}
		}
	}
	return nil
}

// switchToOverlay sets Partition to the partition as the overlay has it.
func (j *joiner) switchToOverlay() error {
	p := j.Partition
	if len(j.overlay.Changes(p.Dir)) == 0 {
		return nil
	}
	found := input.Resolve(p.Files.WithTree(store.NewTree(j.overlay)), p.Dir)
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
			content.Append(holeFiller)
			continue
		}
		if sources[r.segment] == nil {
			files, path := r.segment.Partition.Files, r.segment.Path
			info, err := files.Stat(path)
			if err != nil {
				return logdir.InputError(path, err)
			}
			// Retention may use the file's modification time, so the latest one is kept. An object's time and mode are
			// not those of a broker's file.
			if !r.segment.Remote || content.Model == nil {
				if content.Model = info; info.ModTime().After(content.Modified) {
					content.Modified = info.ModTime()
				}
			}
			sources[r.segment] = new(overlay.Source(func(ctx context.Context) (store.File, error) { return files.Tree.Open(ctx, path) }))
		}
		if content.Append(r.replacement); r.replacement == nil {
			content.AppendRangeOf(sources[r.segment], r.position, r.size)
		}
	}
	path := p.SegmentPath(base, format.LogFile)
	if old := p.SegmentWithBase(base); old != nil {
		path = old.Path
	}
	j.removeIndexes(base, next)
	j.overlay.Write(path, content)
	return nil
}

// removeIndexes removes the indexes that give positions in the old log. The .txnindex gives offsets, and stays as
// evidence unless the log may be cut.
func (j *joiner) removeIndexes(base, next int64) {
	if old := j.Partition.SegmentWithBase(base); old != nil {
		for _, kind := range logdir.IndexKinds {
			if path := old.IndexPath(kind); path != "" && (kind != format.TxnIndexFile || j.request.Follower) {
				j.overlay.Remove(path)
			}
		}
	}
	for _, orphan := range j.Partition.OrphanedIndexes {
		if base <= orphan.Offset && orphan.Offset < next {
			j.overlay.Remove(orphan.Path)
		}
	}
}

// WithoutPositions corrects a finding about a joined log, whose byte positions match no file.
func (r *Result) WithoutPositions(f finding.Finding) finding.Finding {
	if r.overlay != nil && r.overlay.Changed(f.File) && f.Position != finding.Unknown {
		if f.IsDamage() && f.Length%int64(len(holeFiller)) == 0 {
			f.Message = "No replica has a valid batch that can take the place of these offsets."
		}
		return f.Bytes(finding.Unknown, finding.Unknown, finding.Unknown)
	}
	return f
}
