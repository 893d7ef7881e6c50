package repair

import (
	"context"
	"runtime"
	"slices"

	"golang.org/x/sync/errgroup"

	"kseg/internal/logdir"
	"kseg/internal/rebuild"
	"kseg/internal/repair/script"
	"kseg/internal/store"
	"kseg/internal/store/overlay"
)

// LargeLog is the size from which a copy of a log costs more time than finding its damage.
const LargeLog = 64 << 20

const (
	// maxParts keeps the script one that a person can read.
	maxParts = 100
	// sumStep is what one core sums at a time, and maxSummers how many do.
	sumStep, maxSummers = 32 << 20, 8
)

// splices reports whether the plan may hold only what a new file has beyond the old one.
func (d *draft) splices(file newFile) bool {
	return d.options.SpliceFrom > 0 && file.data.Size() >= d.options.SpliceFrom && len(file.data.Pieces()) <= maxParts &&
		file.data.Origin != "" && samePath(file.data.Origin, file.model) &&
		slices.ContainsFunc(d.olds, func(old oldFile) bool { return old.content == &file.step.Old })
}

// splice leaves it to apply.sh to put a new file together, and sums it and the old one in
// one reading. It reports false for an old file that cannot be read whole, which may not
// give even its other bytes again.
func (d *draft) splice(stage *rebuild.Stage, file newFile) (bool, error) {
	old, err := d.disk.Open(d.ctx, file.model)
	if err != nil {
		return false, logdir.InputError(file.model, err)
	}
	defer func() { _ = old.Close() }() // It was only read.
	pieces := file.data.Pieces()
	ranges, err := sumRanges(d.ctx, old, cutsAround(pieces, old.Info().Size()))
	if unsummable(err) {
		return false, nil
	} else if err != nil {
		return false, logdir.InputError(file.model, err)
	}
	var before, after script.Checksum
	for _, r := range ranges {
		before.Append(r.sum)
	}
	var added []byte
	for _, piece := range pieces {
		part := script.Part{Position: piece.Position, Size: piece.Size()}
		if piece.Data != nil {
			part.New, part.Position, added = true, int64(len(added)), append(added, piece.Data...)
			_, _ = after.Write(piece.Data) // It cannot fail.
		}
		for _, r := range ranges {
			if !part.New && part.Position <= r.from && r.until <= part.Position+part.Size {
				after.Append(r.sum)
			}
		}
		file.step.Parts = append(file.step.Parts, part)
	}
	file.step.Old, file.step.New, d.Spliced = before.Content(), after.Content(), d.Spliced+file.data.Size()
	if len(added) == 0 {
		return true, nil
	}
	return true, stage.Write(file.name+script.NewParts, added, d.infoFor(file))
}

// cutsAround lists the positions of the old file at which a piece or a core's share starts or ends.
func cutsAround(pieces []overlay.Piece, size int64) []int64 {
	cuts := []int64{size}
	for at := int64(0); at < size; at += sumStep {
		cuts = append(cuts, at)
	}
	for _, piece := range pieces {
		if piece.Data == nil {
			cuts = append(cuts, piece.Position, piece.Position+piece.Size())
		}
	}
	slices.Sort(cuts)
	return slices.Compact(cuts)
}

type summedRange struct {
	from, until int64
	sum         script.Checksum
}

// sumRanges sums what lies between each two cuts.
func sumRanges(ctx context.Context, file store.File, cuts []int64) ([]summedRange, error) {
	ranges, summers := make([]summedRange, len(cuts)-1), min(runtime.GOMAXPROCS(0), maxSummers)
	group, ctx := errgroup.WithContext(ctx)
	for first := range summers {
		group.Go(func() (err error) {
			buffers := [][]byte{make([]byte, copyStep)}
			for i := first; i < len(ranges) && err == nil; i += summers {
				r := &ranges[i]
				r.from, r.until = cuts[i], cuts[i+1]
				r.sum, err = sumRange(ctx, file, r.from, r.until, buffers, func([]byte) {})
			}
			return err
		})
	}
	return ranges, group.Wait()
}
