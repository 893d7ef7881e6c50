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
	var judge entryJudge
	judge.offsetFile.load(segment.Partition.Files, segment.Index, format.IndexFile)
	judge.timeFile.load(segment.Partition.Files, segment.TimeIndex, format.TimeIndexFile)
	judge.offsets.begin(&judge.offsetFile, segment.Base())
	judge.times.begin(&judge.timeFile, segment.Base())
	judge.offsets.agreed, judge.times.agreed = make([]bool, judge.offsetFile.Len()), make([]bool, judge.timeFile.Len())

	scan := walk.Partitions{Depth: walk.Records, ReadsIndexes: true, Visit: func(*logdir.Partition) walk.Visitor { return &judge }}
	err := scan.Run(ctx, options, []*logdir.Partition{segment.Partition})
	if kind == format.IndexFile {
		return judge.offsets.agreed, err
	}
	return judge.times.agreed, err
}

// entryJudge runs the two index checks alone. An entry that it cannot confirm is not legal.
type entryJudge struct {
	walk.Passive
	finding.Discard
	offsetFile, timeFile indexFile
	offsets              offsetIndexCheck
	times                timeIndexCheck
}

func (j *entryJudge) Batch(b *walk.Batch) error {
	if b.Usable() {
		j.offsets.add(b)
		j.times.add(b)
	} else {
		j.offsets.skip(b)
	}
	return nil
}
