package tiered

import (
	"cmp"
	"context"
	"math"
	"slices"
	"sort"
	"sync/atomic"

	"kseg/internal/epoch"
	"kseg/internal/sidefile"

	"golang.org/x/sync/errgroup"
)

// Plan is a reading of a partition's uploads that gives each offset once. Where
// two overlap, the earlier is cut, so that every position and index stays true.
type Plan struct {
	// Chosen are in order of offset.
	Chosen []*RemoteSegment
	// Stale are the uploads that hold records which a later leader has replaced.
	Stale []Stale
	// History decided that. It is nil if nothing was in doubt.
	History epoch.History
	// SearchFrom is an offset below which no record is as late as the target.
	// Presumed counts the uploads below it whose times were not read.
	SearchFrom int64
	Presumed   int
}

// Stale says from which offset on an upload is not the log.
type Stale struct {
	*RemoteSegment
	From int64
	// Epoch is the upload's at that offset, and Winner the log's.
	Epoch, Winner int32
}

// Planner plans the reading of one partition.
type Planner struct {
	*View
	// Segments are in order of base offset.
	Segments []*RemoteSegment
	// Known is the lineage on a broker's disk, if there is one.
	Known epoch.History
}

// requests is how many objects are asked for at a time.
const requests = 32

func each(ctx context.Context, uploads []*RemoteSegment, limit int, do func(context.Context, *RemoteSegment) error) error {
	// Not the group's own context, whose end would be taken for the cause.
	var group errgroup.Group
	var failed atomic.Bool
	group.SetLimit(limit)
	for _, u := range uploads {
		if failed.Load() || ctx.Err() != nil {
			break
		}
		group.Go(func() error {
			err := do(ctx, u)
			failed.CompareAndSwap(false, err != nil)
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return err
	}
	return ctx.Err()
}

func (p *Planner) measureAll(ctx context.Context, uploads []*RemoteSegment, whole func(*RemoteSegment) bool) error {
	// Each of these holds buffers, which a manifest does not.
	const scans = 8
	return each(ctx, uploads, scans, func(ctx context.Context, u *RemoteSegment) error { return p.measure(ctx, u, whole(u)) })
}

func where(uploads []*RemoteSegment, keep func(*RemoteSegment) bool) []*RemoteSegment {
	return slices.DeleteFunc(slices.Clone(uploads), func(u *RemoteSegment) bool { return !keep(u) })
}

func undescribed(u *RemoteSegment) bool { return u.Metadata() == nil }
func readable(u *RemoteSegment) bool    { return u.Has(Log) && u.End >= u.Base }

// Plan looks at every upload.
func (p *Planner) Plan(ctx context.Context) (*Plan, error) {
	if err := each(ctx, p.Segments, requests, p.look); err != nil {
		return nil, err
	}
	byTail := func(*RemoteSegment) bool { return false }
	finished := where(p.Segments, (*RemoteSegment).Finished)
	if err := p.measureAll(ctx, where(finished, undescribed), byTail); err != nil {
		return nil, err
	}
	if err := p.measureAll(ctx, p.promising(where(finished, readable)), byTail); err != nil {
		return nil, err
	}
	p.spreadRefusal()

	// Where one upload may displace another, its word is not enough.
	uploads := where(p.Segments, readable)
	if err := p.measureAll(ctx, rivalsAmong(uploads), undescribed); err != nil {
		return nil, err
	}
	plan := &Plan{History: p.Known}
	if newest := newestOf(uploads); newest != nil && (len(p.Known) == 0 && contested(uploads) || len(p.Known) > 0 && newest.Epochs.Last() > p.Known.Last()) {
		plan.History = p.lineage(ctx, uploads, newest)
	}
	// An upload's last batches show that it parts from the lineage, but not where.
	parted := where(uploads, func(u *RemoteSegment) bool {
		_, parts := u.divergingOffset(plan.History)
		return parts && undescribed(u)
	})
	if err := p.measureAll(ctx, parted, undescribed); err != nil {
		return nil, err
	}
	plan.choose(uploads)
	return plan, nil
}

// promising gives the unfinished uploads that may hold offsets which no finished one does.
func (p *Planner) promising(finished []*RemoteSegment) []*RemoteSegment {
	// From unbroken on, the finished uploads leave no gap.
	unbroken, next, lastBase := int64(math.MaxInt64), int64(-1), int64(-1)
	for _, u := range finished {
		if u.Base > next {
			unbroken = u.Base
		}
		next, lastBase = max(next, u.End+1), u.Base
	}
	return where(p.Segments, func(u *RemoteSegment) bool { return !u.Finished() && (u.Base < unbroken || u.Base >= lastBase) })
}

// spreadRefusal keeps an encrypted log without a manifest from passing for a ruined one.
func (p *Planner) spreadRefusal() {
	if !slices.ContainsFunc(p.Segments, func(u *RemoteSegment) bool { return u.Manifest != nil && u.Manifest.Encrypted }) {
		return
	}
	for _, u := range p.Segments {
		if u.Manifest == nil && u.measured && !u.OnDisk && u.End == u.Base && len(u.Epochs) == 0 {
			u.Unsupported, u.Torn, u.cutAt = ErrEncrypted, false, -1
		}
	}
}

// rivals gives the uploads that share offsets with another, or whose epoch is above a later one's.
func rivalsAmong(uploads []*RemoteSegment) (rivals []*RemoteSegment) {
	reach := int64(-1)
	for i, u := range uploads {
		if u.Base <= reach || i+1 < len(uploads) && (uploads[i+1].Base <= u.End || falls(u, uploads[i+1])) {
			rivals = append(rivals, u)
		}
		reach = max(reach, u.End)
	}
	return rivals
}

func falls(u, next *RemoteSegment) bool {
	return len(next.Epochs) > 0 && next.Epochs.Last() < u.Epochs.Last()
}

// contested reports whether the uploads may not all be of one log. No CRC covers
// an epoch, so one batch alone does not speak against the uploads after it.
func contested(uploads []*RemoteSegment) bool {
	for i := 1; i < len(uploads); i++ {
		u, next := uploads[i-1], uploads[i]
		if next.Base <= u.End || falls(u, next) && (!u.loneEpoch || u.Path(Epochs) != "") {
			return true
		}
	}
	return false
}

func newestFirst(a, b *RemoteSegment) int {
	return cmp.Or(cmp.Compare(b.Epochs.Last(), a.Epochs.Last()), cmp.Compare(b.End, a.End))
}

// newestOf is the upload of the latest leader that reaches furthest, or nil.
func newestOf(uploads []*RemoteSegment) *RemoteSegment {
	if len(uploads) == 0 {
		return nil
	}
	return slices.MinFunc(uploads, newestFirst)
}

// checkpoint is the history that an upload's leader had, as far back as the upload tells.
func (p *Planner) checkpoint(ctx context.Context, u *RemoteSegment) epoch.History {
	if text, _, err := p.readPart(ctx, u, Epochs); err == nil {
		// A file that cannot be parsed gives no entries, and verify reports it.
		lineage, _ := sidefile.ParseEpochs(string(text))
		if _, parts := u.divergingOffset(lineage); !parts && lineage.OutOfOrder() < 0 && len(lineage) > 0 && lineage[0].Start <= u.Base {
			return lineage
		}
	}
	return u.Epochs
}

// lineage is the latest leader's history, which is the one that a broker serves.
func (p *Planner) lineage(ctx context.Context, uploads []*RemoteSegment, newest *RemoteSegment) epoch.History {
	lineage := p.checkpoint(ctx, newest)
	for _, u := range slices.SortedStableFunc(slices.Values(uploads), newestFirst) {
		lineage = u.extend(lineage)
	}
	return lineage
}

// choose covers the offsets with as few uploads as it can.
func (plan *Plan) choose(uploads []*RemoteSegment) {
	ends := make(map[*RemoteSegment]int64, len(uploads))
	for _, u := range uploads {
		ends[u] = u.End
		if from, parts := u.divergingOffset(plan.History); parts {
			ends[u] = from - 1
			plan.Stale = append(plan.Stale, Stale{u, from, u.Epochs.At(from), plan.History.At(from)})
		}
	}
	uploads = where(uploads, func(u *RemoteSegment) bool { return ends[u] >= u.Base })
	for next := int64(-1); len(uploads) > 0; {
		next = max(next, uploads[0].Base)
		best := uploads[0]
		for ; len(uploads) > 0 && uploads[0].Base <= next; uploads = uploads[1:] {
			if u := uploads[0]; cmp.Or(cmp.Compare(ends[u], ends[best]), cmp.Compare(u.merit(), best.merit()), cmp.Compare(u.Base, best.Base)) > 0 {
				best = u
			}
		}
		if ends[best] < next {
			continue
		}
		if n := len(plan.Chosen); n > 0 {
			plan.Chosen[n-1].cutOff(best.Base)
		}
		if ends[best] < best.End {
			best.cutOff(ends[best] + 1)
		}
		plan.Chosen, next = append(plan.Chosen, best), ends[best]+1
	}
}

// Holder is the chosen upload that an offset is read from, or nil.
func (plan *Plan) Holder(offset int64) *RemoteSegment {
	i := sort.Search(len(plan.Chosen), func(i int) bool { return plan.Chosen[i].Base > offset }) - 1
	if i < 0 || offset >= plan.Chosen[i].until || plan.Chosen[i].looked && offset > plan.Chosen[i].End {
		return nil
	}
	return plan.Chosen[i]
}

// Trim keeps the uploads that have offsets in a range, and cuts the last to its end.
func (plan *Plan) Trim(from, until int64) {
	outside := func(u *RemoteSegment) bool {
		return u.Base >= until || min(u.until-1, u.End) < from && u.looked || u.until <= from
	}
	plan.Chosen = slices.DeleteFunc(plan.Chosen, outside)
	plan.Stale = slices.DeleteFunc(plan.Stale, func(s Stale) bool { return s.End < from })
	if n := len(plan.Chosen); n > 0 {
		plan.Chosen[n-1].cutOff(until)
	}
}

func (u *RemoteSegment) cutOff(until int64) {
	if u.until = min(u.until, until); u.Cut() {
		u.cutAt = -1
	}
}

// merit decides between uploads that reach equally far.
func (u *RemoteSegment) merit() (merit int) {
	for _, good := range []bool{u.Unsupported == nil, u.OnDisk, u.Finished(), u.Corrupt == nil, u.Path(OffsetIndex) != ""} {
		if merit *= 2; good {
			merit++
		}
	}
	return merit
}
