package tiered

import (
	"cmp"
	"context"
	"math"
	"slices"
	"sort"

	"kseg/internal/epoch"
	"kseg/internal/sidefile"

	"golang.org/x/sync/errgroup"
)

// Plan is a reading of a partition's remote segments that gives each offset once. Where
// two overlap, the earlier is cut, so that every position and index stays true.
type Plan struct {
	// Chosen are in order of offset.
	Chosen []*RemoteSegment
	// Stale are the remote segments that hold records which a later leader has replaced.
	Stale []StaleSegment
	// History is the leader epochs that decided which are stale. It is nil if no segments conflict and no log
	// directory is joined.
	History epoch.History
	// SearchFrom is an offset below which every record is earlier than the target.
	SearchFrom int64
}

// StaleSegment says from which offset on a remote segment differs from the log.
type StaleSegment struct {
	*RemoteSegment
	From int64
	// Epoch is the remote segment's at that offset, and LogEpoch the log's.
	Epoch, LogEpoch int32
}

// Planner plans the reading of one partition.
type Planner struct {
	*Store
	// Segments are in order of base offset.
	Segments []*RemoteSegment
	// LocalEpochs is the leader epochs in a broker's log directory, if one is joined.
	LocalEpochs epoch.History
}

// parallelRequests is how many objects are asked for at a time.
const parallelRequests = 32

// eachInParallel calls do for up to limit segments at a time, and starts no more after an error.
func eachInParallel(ctx context.Context, segments []*RemoteSegment, limit int, do func(context.Context, *RemoteSegment) error) error {
	group, stopped := errgroup.WithContext(ctx)
	group.SetLimit(limit)
	for _, rs := range segments {
		if stopped.Err() != nil {
			break
		}
		// do gets ctx, so that the end of the group's context is never taken for the cause.
		group.Go(func() error { return do(ctx, rs) })
	}
	if err := group.Wait(); err != nil {
		return err
	}
	return ctx.Err()
}

func (p *Planner) findEnds(ctx context.Context, segments []*RemoteSegment, whole func(*RemoteSegment) bool) error {
	// Each scan holds buffers, so fewer run at once than reads of manifests.
	const scans = 8
	return eachInParallel(ctx, segments, scans, func(ctx context.Context, rs *RemoteSegment) error { return p.findEnd(ctx, rs, whole(rs)) })
}

func filter(segments []*RemoteSegment, keep func(*RemoteSegment) bool) []*RemoteSegment {
	return slices.DeleteFunc(slices.Clone(segments), func(rs *RemoteSegment) bool { return !keep(rs) })
}

func lacksMetadata(rs *RemoteSegment) bool  { return rs.Metadata() == nil }
func hasReadableLog(rs *RemoteSegment) bool { return rs.Has(Log) && rs.End >= rs.Base }

// Plan chooses the remote segments to read. It reads every manifest, and the logs where the manifests do not decide.
func (p *Planner) Plan(ctx context.Context) (*Plan, error) {
	if err := eachInParallel(ctx, p.Segments, parallelRequests, p.readManifest); err != nil {
		return nil, err
	}
	byTail := func(*RemoteSegment) bool { return false }
	finished := filter(p.Segments, (*RemoteSegment).Finished)
	if err := p.findEnds(ctx, filter(finished, lacksMetadata), byTail); err != nil {
		return nil, err
	}
	if err := p.findEnds(ctx, p.usefulUnfinished(filter(finished, hasReadableLog)), byTail); err != nil {
		return nil, err
	}
	p.markEncrypted()

	// Where one segment may replace another, the manifest is not enough, so the logs are read.
	segments := filter(p.Segments, hasReadableLog)
	if err := p.findEnds(ctx, conflictingAmong(segments), lacksMetadata); err != nil {
		return nil, err
	}
	plan := &Plan{History: p.LocalEpochs}
	laterLeader := func(rs *RemoteSegment) bool { return rs.Epochs.Last() > p.LocalEpochs.Last() }
	if len(p.LocalEpochs) == 0 && mayDiverge(segments) || len(p.LocalEpochs) > 0 && slices.ContainsFunc(segments, laterLeader) {
		plan.History = p.latestHistory(ctx, segments)
	}
	// A remote segment's last batches show that it diverges from the history, but not where.
	diverged := filter(segments, func(rs *RemoteSegment) bool {
		_, diverges := rs.divergingOffset(plan.History)
		return diverges && lacksMetadata(rs)
	})
	if err := p.findEnds(ctx, diverged, lacksMetadata); err != nil {
		return nil, err
	}
	plan.choose(segments)
	return plan, nil
}

// usefulUnfinished gives the unfinished remote segments that may hold offsets which no finished one does.
func (p *Planner) usefulUnfinished(finished []*RemoteSegment) []*RemoteSegment {
	// From gaplessFrom on, the finished remote segments leave no gap.
	gaplessFrom, next, lastBase := int64(math.MaxInt64), int64(-1), int64(-1)
	for _, rs := range finished {
		if rs.Base > next {
			gaplessFrom = rs.Base
		}
		next, lastBase = max(next, rs.End+1), rs.Base
	}
	return filter(p.Segments, func(rs *RemoteSegment) bool { return !rs.Finished() && (rs.Base < gaplessFrom || rs.Base >= lastBase) })
}

// markEncrypted marks an unreadable log with no manifest as encrypted if other segments are, so that it is not
// reported as damaged.
func (p *Planner) markEncrypted() {
	if !slices.ContainsFunc(p.Segments, func(rs *RemoteSegment) bool { return rs.Manifest != nil && rs.Manifest.encryption != nil }) {
		return
	}
	for _, rs := range p.Segments {
		if rs.Manifest == nil && rs.endFound && !rs.OnDisk && rs.End == rs.Base && len(rs.Epochs) == 0 {
			rs.Unsupported, rs.Torn, rs.cutAt = errNoDataKey, false, -1
		}
	}
}

// conflictingAmong gives the remote segments that share offsets with another, or whose epoch is above a later one's.
func conflictingAmong(segments []*RemoteSegment) (conflicting []*RemoteSegment) {
	reach := int64(-1)
	for i, rs := range segments {
		if rs.Base <= reach || i+1 < len(segments) && (segments[i+1].Base <= rs.End || epochFalls(rs, segments[i+1])) {
			conflicting = append(conflicting, rs)
		}
		reach = max(reach, rs.End)
	}
	return conflicting
}

// epochFalls reports whether the later segment has the lower leader epoch.
func epochFalls(rs, next *RemoteSegment) bool {
	return len(next.Epochs) > 0 && next.Epochs.Last() < rs.Epochs.Last()
}

// mayDiverge reports whether the remote segments may not all belong to one log. No CRC covers an epoch, so one batch
// alone is no evidence against the remote segments after it.
func mayDiverge(segments []*RemoteSegment) bool {
	for i := 1; i < len(segments); i++ {
		rs, next := segments[i-1], segments[i]
		if next.Base <= rs.End || epochFalls(rs, next) && (!rs.epochInOneBatch || rs.Path(Epochs) != "") {
			return true
		}
	}
	return false
}

func newestFirst(a, b *RemoteSegment) int {
	return cmp.Or(cmp.Compare(b.Epochs.Last(), a.Epochs.Last()), cmp.Compare(b.End, a.End))
}

// leaderHistory is the history that a remote segment's leader had, as far back as the remote segment tells.
func (p *Planner) leaderHistory(ctx context.Context, rs *RemoteSegment) epoch.History {
	if text, _, err := p.readPart(ctx, rs, Epochs); err == nil {
		// A file that cannot be parsed gives no entries, and verify reports it.
		history, _ := sidefile.ParseEpochs(string(text))
		if _, diverges := rs.divergingOffset(history); !diverges && history.FirstOutOfOrder() < 0 && len(history) > 0 && history[0].Start <= rs.Base {
			return history
		}
	}
	return rs.Epochs
}

// latestHistory is the latest leader's history, which is the one that a broker serves.
func (p *Planner) latestHistory(ctx context.Context, segments []*RemoteSegment) epoch.History {
	sorted := slices.SortedStableFunc(slices.Values(segments), newestFirst)
	history := p.leaderHistory(ctx, sorted[0])
	for _, rs := range sorted {
		history = rs.extendHistory(history)
	}
	return history
}

// choose covers the offsets with as few remote segments as it can.
func (plan *Plan) choose(segments []*RemoteSegment) {
	ends := make(map[*RemoteSegment]int64, len(segments))
	for _, rs := range segments {
		ends[rs] = rs.End
		if from, diverges := rs.divergingOffset(plan.History); diverges {
			ends[rs] = from - 1
			plan.Stale = append(plan.Stale, StaleSegment{rs, from, rs.Epochs.At(from), plan.History.At(from)})
		}
	}
	segments = filter(segments, func(rs *RemoteSegment) bool { return ends[rs] >= rs.Base })
	for next := int64(-1); len(segments) > 0; {
		next = max(next, segments[0].Base)
		best := segments[0]
		for ; len(segments) > 0 && segments[0].Base <= next; segments = segments[1:] {
			if rs := segments[0]; cmp.Or(cmp.Compare(ends[rs], ends[best]), cmp.Compare(rs.preference(), best.preference()), cmp.Compare(rs.Base, best.Base)) > 0 {
				best = rs
			}
		}
		if ends[best] < next {
			continue
		}
		if n := len(plan.Chosen); n > 0 {
			plan.Chosen[n-1].cutBefore(best.Base)
		}
		if ends[best] < best.End {
			best.cutBefore(ends[best] + 1)
		}
		plan.Chosen, next = append(plan.Chosen, best), ends[best]+1
	}
}

// SegmentOf is the chosen remote segment that an offset is read from, or nil.
func (plan *Plan) SegmentOf(offset int64) *RemoteSegment {
	i := sort.Search(len(plan.Chosen), func(i int) bool { return plan.Chosen[i].Base > offset }) - 1
	if i < 0 || offset >= plan.Chosen[i].readUntil || plan.Chosen[i].manifestRead && offset > plan.Chosen[i].End {
		return nil
	}
	return plan.Chosen[i]
}

// Trim keeps the remote segments that have offsets in a range, and cuts the last to its end.
func (plan *Plan) Trim(from, until int64) {
	outside := func(rs *RemoteSegment) bool {
		return rs.Base >= until || min(rs.readUntil-1, rs.End) < from && rs.manifestRead || rs.readUntil <= from
	}
	plan.Chosen = slices.DeleteFunc(plan.Chosen, outside)
	plan.Stale = slices.DeleteFunc(plan.Stale, func(s StaleSegment) bool { return s.End < from })
	if n := len(plan.Chosen); n > 0 {
		plan.Chosen[n-1].cutBefore(until)
	}
}

// cutBefore makes the plan read only the segment's offsets below until.
func (rs *RemoteSegment) cutBefore(until int64) {
	if rs.readUntil = min(rs.readUntil, until); rs.IsCut() {
		rs.cutAt = -1
	}
}

// preference ranks remote segments that reach equally far.
func (rs *RemoteSegment) preference() (preference int) {
	for _, good := range []bool{rs.Unsupported == nil, rs.OnDisk, rs.Finished(), rs.ManifestErr == nil, rs.Path(OffsetIndex) != ""} {
		if preference *= 2; good {
			preference++
		}
	}
	return preference
}
