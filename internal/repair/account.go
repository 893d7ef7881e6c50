package repair

import (
	"cmp"
	"errors"
	"fmt"
	"iter"
	"math"
	"slices"

	"kseg/decode"
	"kseg/internal/finding"
	"kseg/internal/kafka"
	"kseg/internal/logdir"
	"kseg/internal/rebuild"
	"kseg/internal/sidefile"
	"kseg/internal/store"
)

// checkRecordsKept compares the records of each log that the plan changes with those that the node then has. A missing
// record must be in a reported loss, or else the plan is refused.
func (p *planner) checkRecordsKept() error {
	after := map[kafka.TopicPartition]*logdir.Partition{}
	for _, partition := range p.found.Partitions {
		after[partition.Name()] = partition
	}
	for _, before := range slices.Concat(p.original.Partitions, p.misnamedCopies) {
		kept := after[cmp.Or(p.copyOf[pathKey(before.Dir)], before.Name())]
		logs := slices.Clone(before.Segments)
		for _, file := range before.MisnamedLogs {
			logs = append(logs, p.inputs.Standalone(file.Path, logdir.UnnamedLog).Segments[0])
		}
		for _, log := range logs {
			if !p.overlay.Changed(log.Path) || p.keptElsewhere[pathKey(log.Path)] {
				continue
			}
			missing, err := p.missingBatches(log, cmp.Or(kept, new(logdir.Partition)))
			if err != nil {
				return logdir.InputError(log.Path, err)
			}
			p.reportMissingBatches(cmp.Or(kept, before), log.Path, missing)
		}
	}
	if len(p.blockers) > 0 {
		return &NoSafePlan{p.blockers}
	}
	return nil
}

// missingBatch is a batch with a good CRC that the partition will not have.
type missingBatch struct {
	// first and last are its offsets, and records counts its records.
	first, last, records int64
	crc                  uint32
	// misplaced says that its offsets do not fit where it lies, and so may be damaged.
	misplaced bool
	// replaced says that the partition will have another batch at its offsets.
	replaced bool
}

// missingBatches lists the data batches of a log that a partition lacks.
func (p *planner) missingBatches(log *logdir.Segment, kept *logdir.Partition) (missing []missingBatch, err error) {
	var misplaced []missingBatch
	var damage []decode.Extent
	find := &batchFinder{partition: kept}
	defer find.closeSegment()
	for piece, err := range log.Pieces(0) {
		if rebuild.IsUnrecoverable(err) || errors.Is(err, decode.ErrNotLog) {
			break
		} else if err != nil {
			return nil, err
		}
		switch b, isData := asDataBatch(piece); {
		case piece.Kind > decode.Padding:
			damage = append(damage, piece.Extent)
		case isData && b.misplaced:
			misplaced = append(misplaced, b)
		case isData && !find.lookUp(&b):
			missing = append(missing, b)
		}
	}
	misplaced = append(misplaced, p.batchesInDamage(log.Path, damage)...)
	slices.SortStableFunc(misplaced, func(a, b missingBatch) int { return cmp.Compare(a.last, b.last) })
	find.closeSegment()
	for _, b := range misplaced {
		if !find.lookUp(&b) {
			missing = append(missing, b)
		}
	}
	return missing, nil
}

// asDataBatch reports whether a piece is a batch of data records with a good CRC, and describes it.
func asDataBatch(piece *decode.Piece) (missingBatch, bool) {
	b := missingBatch{first: piece.BaseOffset, last: piece.LastOffset, records: max(1, int64(piece.Count)), crc: piece.CRC, misplaced: piece.Misplaced}
	return b, piece.CRCValid && piece.Kind <= decode.OverLimit && piece.Count != 0 && !piece.Control()
}

// batchesInDamage lists the batches inside damage, which the scanner skips if their offsets contradict the names of the
// files.
func (p *planner) batchesInDamage(path string, damage []decode.Extent) (batches []missingBatch) {
	if len(damage) == 0 {
		return nil
	}
	for piece := range p.inputs.Standalone(path, logdir.UnnamedLog).Segments[0].ValidBatches(0) {
		for len(damage) > 0 && damage[0].End() <= piece.Position {
			damage = damage[1:]
		}
		if b, isData := asDataBatch(piece); isData && len(damage) > 0 && damage[0].Position <= piece.Position {
			b.misplaced = true
			batches = append(batches, b)
		}
	}
	return batches
}

// batchFinder looks for batches in a partition, in rising order of offset.
type batchFinder struct {
	partition *logdir.Partition
	// segment is the one being read, or nil. next and stop are iter.Pull's over its batches, and current is the batch
	// that next gave last.
	segment *logdir.Segment
	next    func() (*decode.Piece, bool)
	stop    func()
	current *decode.Piece
}

func (f *batchFinder) closeSegment() {
	if f.segment != nil {
		f.stop()
	}
	f.segment, f.current = nil, nil
}

// lookUp reports whether the partition has the batch, or has it from before it was compacted. It sets b.replaced if any
// batch is at its last offset.
func (f *batchFinder) lookUp(b *missingBatch) bool {
	if segment := f.partition.SegmentOf(b.last); segment != f.segment {
		f.closeSegment()
		if f.segment = segment; segment != nil {
			f.next, f.stop = iter.Pull(segment.ValidBatches(0))
			f.current, _ = f.next()
		}
	}
	for f.current != nil && f.current.LastOffset < b.last {
		f.current, _ = f.next()
	}
	there := f.current
	if there == nil || there.Count == 0 || there.BaseOffset > b.last {
		return false
	}
	b.replaced = true
	return there.LastOffset == b.last && (there.CRC == b.crc || there.BaseOffset == b.first && int64(there.Count) > b.records)
}

// reportMissingBatches reports the missing batches that are in no reported loss, unless the plan might have kept them.
func (p *planner) reportMissingBatches(partition *logdir.Partition, path string, missing []missingBatch) {
	losses, start := p.losses[partition.Name()], partition.Checkpointed(sidefile.LogStartOffsets)
	missing = slices.DeleteFunc(missing, func(b missingBatch) bool {
		return b.last < start || slices.ContainsFunc(losses, func(l rebuild.Loss) bool { return l.First <= max(b.first, start) && l.Reaches(b.last) })
	})
	// An isolated misplaced batch has a damaged offset, so its loss is reported at its true offsets.
	isolated := func(i int) bool {
		follows := func(i int) bool { return i > 0 && i < len(missing) && missing[i-1].last+1 == missing[i].first }
		return missing[i].misplaced && !follows(i) && !follows(i+1)
	}
	why := cmp.Or(p.obsoleteReasons[pathKey(path)], p.obsoleteReasons[pathKey(store.Parent(path))])
	first, last, records, keepable := int64(math.MaxInt64), int64(-1), int64(0), 0
	for i, b := range missing {
		if isolated(i) && len(losses) > 0 && len(missing) <= maxDamagedOffsets {
			continue
		}
		if first, last, records = min(first, b.first), max(last, b.last), records+b.records; !b.replaced && (!b.misplaced || len(missing) > 1) {
			keepable++
		}
	}
	if records == 0 {
		return
	}
	message := fmt.Sprintf("The plan sets aside %d readable records of this log, from offset %d to %d.", records, first, last)
	f := partition.Finding(finding.RecordsLost, path, message).Offsets(first, last)
	switch {
	case why != "":
		f.Message += " " + why
		p.Findings = append(p.Findings, f.With(finding.Obsolete))
	case keepable > 0:
		f.Message = fmt.Sprintf("A repair would give up %d readable records of this log, from offset %d to %d.", records, first, last)
		p.addBlocker(f, finding.WouldDropRecords)
	default:
		f.Message += " They do not fit into the partition's log."
		p.Findings, p.Lost = append(p.Findings, f), true
	}
}

// maxDamagedOffsets is how many batches of one log may have a damaged offset. More are a run that belongs elsewhere.
const maxDamagedOffsets = 4
