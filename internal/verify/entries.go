package verify

import (
	"context"

	"kseg/format"
	"kseg/internal/finding"
	"kseg/internal/logdir"
	"kseg/internal/walk"
)

// LegalEntries reports, entry by entry, whether a segment's .index or .timeindex
// agrees with its log in one of the ways that brokers have written it.
func LegalEntries(ctx context.Context, options walk.Options, segment *logdir.Segment, kind format.FileKind) ([]bool, error) {
	var checker entryChecker
	checker.offsetFile.load(segment.Partition.Files, segment.Index, format.IndexFile)
	checker.timeFile.load(segment.Partition.Files, segment.TimeIndex, format.TimeIndexFile)
	checker.offsets.begin(&checker.offsetFile, segment.Base())
	checker.times.begin(&checker.timeFile, segment.Base())
	checker.offsets.validSlots, checker.times.validSlots = make([]bool, checker.offsetFile.Len()), make([]bool, checker.timeFile.Len())

	scan := walk.Partitions{Depth: walk.Records, VisitorChecksEnd: true, NewVisitor: func(*logdir.Partition) walk.Visitor { return &checker }}
	err := scan.Run(ctx, options, []*logdir.Partition{segment.Partition})
	if kind == format.IndexFile {
		return checker.offsets.validSlots, err
	}
	return checker.times.validSlots, err
}

// entryChecker runs only the offset index and time index checks. An entry that it cannot confirm is not legal.
type entryChecker struct {
	walk.NopVisitor
	finding.Discard
	offsetFile, timeFile indexFile
	offsets              offsetIndexCheck
	times                timeIndexCheck
}

func (j *entryChecker) Batch(b *walk.Batch) error {
	if b.Usable() {
		j.offsets.add(b)
		j.times.add(b)
	} else {
		j.offsets.skip(b)
	}
	return nil
}
