package salvage

import (
	"cmp"
	"errors"
	"io/fs"

	"kseg/decode"
	"kseg/format"
	"kseg/index"
	"kseg/internal/finding"
	"kseg/internal/input"
	"kseg/internal/logdir"
	"kseg/internal/rebuild"
	"kseg/internal/verify"
	"kseg/internal/walk"
)

// copyChunkBytes is how much is copied at once: enough for few system calls, and little
// enough that the bytes are still in the page cache.
const copyChunkBytes = 4 << 20

// copier writes what is rebuilt to the stage. In a dry run there is no stage.
type copier struct {
	Result
	options       Options
	partition     *logdir.Partition
	topicAndStart topicAndStart
	stage         *rebuild.Stage

	// log is the new log being written. It is nil in a dry run, and below the log start offset.
	log *rebuild.StagedFile
	// sourceReader reads byte ranges of the log that is being copied.
	sourceReader *logdir.RangeReader
	// The source's bytes from pendingFrom up to pendingTo are accepted but not yet copied.
	pendingFrom, pendingTo int64
	// lastLogInfo describes the log that was opened last. A new file with no original gets its mode, time and owner.
	lastLogInfo fs.FileInfo
	// copiedIndexes says that some index was copied, and only the reading back can show that it is right.
	copiedIndexes bool

	// firstReadErr is that of the first file that could not be read. stopErr is the first whose cause the user can fix,
	// such as a permission, and it stops the work.
	firstReadErr, stopErr error
}

func (c *copier) Finding(f finding.Finding) error {
	switch {
	case f.FirstOffset <= f.LastOffset && f.LastOffset != finding.Unknown && f.LastOffset < c.topicAndStart.logStart && f.Code != finding.OffsetOrder:
		f = f.With(finding.BelowLogStart)
	case f.Has(finding.NotChecked):
		f.Message += " Its CRC is right, and it was copied."
		f = f.With(finding.CopiedWhole)
	case f.Code == finding.ZeroPadding && f.FirstOffset == finding.Unknown:
		f.Message += " The zeros were not copied."
		f = f.With(finding.CopiedWhole)
	case f.Code == finding.BadMaxTimestamp:
		f.Message += " Its records are valid, and it was copied."
		f = f.With(finding.CopiedWithFault)
	case f.Code == finding.OffsetInDoubt:
		c.OffsetsInDoubt = true
	case f.Has(finding.DropsNoBatch):
	case f.Has(finding.Gap) && f.Severity == finding.Note:
		return nil
	case f.Has(finding.EndWasHigher):
		// warnOfLowerEnd reports this, after comparing all the side files.
		return nil
	case f.Has(finding.OffsetsMissing):
		c.Lost = true
	case f.Position == finding.Unknown && f.Severity < finding.Error && !walk.MakesIncomplete(f):
	default:
		f = f.With(finding.NotCopied)
		c.Lost = true
		c.LostBytes += max(0, f.Length)
	}
	c.Findings = append(c.Findings, f)
	return nil
}

// Failure counts the rest of a file as lost. If the user can fix the cause, it stops the work instead.
func (c *copier) Failure(err error) {
	path, cause := logdir.SplitInputError(err)
	if !rebuild.IsCorrupt(err) {
		c.stopErr = cmp.Or(c.stopErr, err)
	}
	c.firstReadErr = cmp.Or(c.firstReadErr, err)
	code := finding.Unreadable
	if errors.Is(err, decode.ErrText) {
		code = finding.DamagedBytes
	}
	_ = c.Finding(c.partition.Finding(code, path, "The file was not read to its end: "+cause.Error()+"."))
}

func (c *copier) Source(log *logdir.Reader) error {
	if log != nil {
		c.sourceReader, c.lastLogInfo = log.NewRangeReader(), log.Info
		return cmp.Or(c.stopErr, c.partition.Files.Failure())
	}
	defer c.closeSource()
	return c.copyPending()
}

func (c *copier) closeSource() {
	if c.sourceReader != nil {
		c.sourceReader.Close()
		c.sourceReader = nil
	}
}

func (c *copier) Begin(s *rebuild.Segment) (err error) {
	if c.log = nil; c.stage != nil && s.Base >= c.topicAndStart.logStart {
		c.log, err = c.stage.Create(s.FileName(format.LogFile))
	}
	return err
}

func (c *copier) CopyRange(position, size int64) error {
	if position != c.pendingTo || c.pendingTo-c.pendingFrom >= copyChunkBytes {
		if err := c.copyPending(); err != nil {
			return err
		}
		c.pendingFrom = position
	}
	c.pendingTo = position + size
	return nil
}

func (c *copier) copyPending() error {
	from := c.pendingFrom
	if c.pendingFrom = c.pendingTo; from == c.pendingTo || c.log == nil {
		return nil
	}
	return c.sourceReader.CopyTo(c.log, from, c.pendingTo-from)
}

func (c *copier) Append(data []byte) error {
	if err := c.copyPending(); err != nil || c.log == nil {
		return err
	}
	_, err := c.log.Write(data)
	return err
}

func (c *copier) End(s *rebuild.Segment) error {
	if s.Base < c.topicAndStart.logStart {
		c.DeletedRecords += s.Records
	} else {
		if c.Segments == 0 {
			c.LogStartOffset = s.Base
		}
		c.Add(verify.Totals{Segments: 1, Batches: s.Batches, Records: s.Records, Bytes: s.Size})
	}
	if err := c.copyPending(); err != nil || c.log == nil {
		return err
	}
	if err := c.log.Finish(c.lastLogInfo); err != nil {
		return err
	}
	for _, kind := range logdir.IndexKinds {
		if data, exists := c.indexBytes(s, kind); exists {
			if err := c.write(s.FileName(kind), data, s.Source.IndexPath(kind)); err != nil {
				return err
			}
		}
	}
	return nil
}

// indexBytes gives an index, and whether a broker would have the file. It prefers a remote segment's own, which its
// broker wrote with the topic's interval, and then sets copiedIndexes.
func (c *copier) indexBytes(s *rebuild.Segment, kind format.FileKind) ([]byte, bool) {
	unchanged := s.Source != nil && s.Source.Remote && !s.Altered && !s.Trimmed && !input.RemoteSegmentOf(s.Source).IsCut()
	wanted := kind != format.TxnIndexFile && !c.options.rebuildIndexes && c.options.IndexInterval == index.DefaultIntervalBytes
	if unchanged && wanted && s.Source.Index != "" && s.Source.TimeIndex != "" {
		if data, err := c.partition.Files.ReadFile(s.Source.IndexPath(kind)); err == nil {
			c.copiedIndexes = true
			return data, true
		}
	}
	return s.Index(kind)
}

// Snapshot writes a producer snapshot at each segment's start and end. After a clean shutdown, a broker that finds none
// forgets the open transactions; and it never uploads a segment to tiered storage without the one at its end.
func (c *copier) Snapshot(s rebuild.Snapshot) error {
	if !s.AtSegmentBoundary || s.Offset < c.topicAndStart.logStart {
		return nil
	}
	return c.write(format.SegmentFileName(s.Offset, format.SnapshotFile), s.Data, s.Path)
}

// write makes a whole file, with the mode, time and owner of the one at modelPath if there is one.
func (c *copier) write(name string, data []byte, modelPath string) error {
	if c.stage == nil {
		return nil
	}
	model := c.lastLogInfo
	if modelPath != "" {
		if info, err := c.partition.Files.Stat(modelPath); err == nil {
			model = info
		}
	}
	return c.stage.Write(name, data, model)
}

// discard removes what has not been published.
func (c *copier) discard() {
	c.log.Abandon()
	if c.closeSource(); c.stage != nil {
		c.stage.Discard()
	}
}
