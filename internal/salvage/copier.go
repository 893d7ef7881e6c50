package salvage

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"slices"

	"kseg/decode"
	"kseg/format"
	"kseg/index"
	"kseg/internal/finding"
	"kseg/internal/logdir"
	"kseg/internal/replay/txn"
	"kseg/internal/verify"
	"kseg/internal/walk"
)

// maxCarriedOver bounds the warnings about batches that were copied all the same.
const maxCarriedOver = 1000

// copier visits the partition and writes its usable batches to the stage.
type copier struct {
	Result
	ctx       context.Context
	options   Options
	partition *logdir.Partition
	stage     *stage

	source *logdir.Reader
	ranges *logdir.Ranges
	writer *segmentWriter
	// model gives its mode and owner to files that the input does not have.
	model  fs.FileInfo
	ledger txn.Ledger
	// firstProducers is the producer state before the first segment, where that is known.
	firstProducers []index.Producer
	epochs         verify.Epochs
	// strays are the single batches with a wrong leader epoch, and drop those known beforehand.
	strays []verify.EpochRun
	drop   map[place]verify.EpochRun

	// failure is the first file that could not be read, and fatal one that must stop the work.
	failure, fatal error
	// losing says that offsets were lost since the last batch that was copied.
	losing bool
}

type place struct {
	segment  *logdir.Segment
	position int64
}

func newCopier(ctx context.Context, options Options, p *logdir.Partition, stage *stage, drop []verify.EpochRun) *copier {
	c := &copier{ctx: ctx, options: options, partition: p, stage: stage, drop: map[place]verify.EpochRun{}}
	c.Partitions, c.LogEndOffset = 1, -1
	for _, run := range drop {
		c.drop[place{run.Segment, run.Position}] = run
	}
	// The oldest segment may hold the rest of a transaction that began before it.
	first := slices.IndexFunc(p.Snapshots, func(f logdir.File) bool { return f.Offset == p.Segments[0].Offset })
	if first >= 0 {
		if producers, _, corrupt, err := p.Files.ReadSnapshot(p.Snapshots[first].Path); corrupt == nil && err == nil {
			c.firstProducers = producers
			c.ledger.Adopt(producers, func(int64) bool { return true })
		}
	}
	return c
}

func (c *copier) Finding(f finding.Finding) error {
	switch {
	case f.Code == finding.OverLimit:
		f.Message += " Its CRC is right, and it was copied."
		f = f.As(finding.Note, finding.NothingToDo)
	case f.Code == finding.ZeroPadding && f.FirstOffset == finding.Unknown:
		f.Message += " The zeros were not copied."
		f = f.As(finding.Note, finding.NothingToDo)
	case f.Code == finding.MagicMismatch:
	case f.Code == finding.OffsetGap && f.Severity == finding.Note, f.Code == finding.LogMissing && f.Severity == finding.Note:
		return nil
	case f.Code == finding.OffsetGap, f.Code == finding.LogMissing:
		c.Lost = true
	case f.Code == finding.LogCutShort:
		c.Lost, c.losing = true, true
	default:
		f = f.As(finding.Error, finding.LeftBehind)
		c.Lost, c.losing = true, true
		c.LostBytes += max(0, f.Length)
	}
	c.Findings = append(c.Findings, f)
	return nil
}

// Failure gives up a whole file, unless someone can still put the cause right.
func (c *copier) Failure(err error) {
	if errors.Is(err, fs.ErrPermission) {
		c.fatal = err
	}
	if c.failure == nil {
		c.failure = err
	}
	path, cause := logdir.SplitInputError(err)
	code := finding.Unreadable
	if errors.Is(err, decode.ErrText) {
		code = finding.DamagedBytes
	}
	_ = c.Finding(c.partition.Finding(code, path, "The file was not read to its end: "+cause.Error()+"."))
}

func (c *copier) BeginSegment(log *logdir.Reader) error {
	c.source, c.ranges, c.model = log, log.Ranges(), log.Info
	if !log.Named || log.Base < c.LogEndOffset {
		return c.fatal
	}
	return cmp.Or(c.fatal, c.startWriter(log.Base))
}

func (c *copier) startWriter(base int64) error {
	if err := c.finishWriter(); err != nil {
		return err
	}
	log, err := c.stage.create(format.SegmentFileName(base, format.LogFile))
	if err != nil {
		return err
	}
	c.writer = &segmentWriter{
		stage: c.stage, source: c.source, ranges: c.ranges, log: log, base: base, indexes: index.NewBuilder(base, c.options.IndexInterval),
	}
	c.Segments++
	c.reach(base)
	if c.Segments > 1 || !c.options.StartSnapshot {
		return nil
	}
	return c.stage.write(format.SegmentFileName(base, format.SnapshotFile), index.EncodeSnapshot(c.firstProducers), "", c.model)
}

func (c *copier) finishWriter() error {
	if c.writer == nil {
		return nil
	}
	err := c.writer.finish()
	c.writer.log.abandon()
	c.writer = nil
	return err
}

func (c *copier) Batch(b *walk.Batch) error {
	if !b.Usable() {
		return nil
	}
	if stray, dropped := c.drop[place{c.source.Segment, b.Position}]; dropped {
		return c.Finding(stray.Finding())
	}
	if c.writer == nil || !c.writer.fits(b) && b.BaseOffset > c.writer.base {
		if err := c.startWriter(b.BaseOffset); err != nil {
			return err
		}
	}
	if f, wrong := walk.DescribeMaxTimestamp(c.source, b); wrong && len(c.Findings) < maxCarriedOver {
		f.Message += " Its records are sound, and it was copied."
		c.Findings = append(c.Findings, f.As(finding.Warning, f.Advice))
	}
	c.reach(b.BaseOffset)
	c.losing, c.LogEndOffset = false, b.LastOffset+1
	c.Batches++
	c.Records += int64(max(0, b.Count))
	c.Bytes += b.Size
	c.HasProducers = c.HasProducers || b.ProducerID >= 0
	c.epochs.Add(c.source.Segment, b)
	if ended := c.ledger.Add(b); ended != nil && ended.State == txn.Aborted {
		c.writer.aborts = ended.IndexEntry().Append(c.writer.aborts)
	}
	return c.writer.add(b)
}

// reach moves the log's end on to offset, over whatever is missing before it.
func (c *copier) reach(offset int64) {
	if offset <= c.LogEndOffset {
		return
	}
	// Between segments, offsets can be missing with no damaged bytes to show for it.
	betweenSegments := c.writer.size == 0 && offset == c.writer.base && !c.partition.Compacted()
	if c.LogEndOffset >= 0 && (c.losing || betweenSegments) {
		c.warnOfLoss(c.LogEndOffset, offset-1)
	}
	c.LogEndOffset = offset
}

func (c *copier) EndSegment(*logdir.Reader, int64) error {
	defer c.closeFiles()
	return c.finishWriter()
}

func (c *copier) closeFiles() {
	if c.writer != nil {
		c.writer.log.abandon()
	}
	if c.ranges != nil {
		c.ranges.Close()
		c.ranges = nil
	}
}

func (c *copier) End(*walk.Offsets) error {
	if c.fatal != nil || c.model == nil {
		return c.fatal
	}
	c.warnOfLowerEnd()
	return cmp.Or(c.writeEpochs(), c.copyCompanions())
}
