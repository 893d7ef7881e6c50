package query

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"math"

	"kseg/decode/schema"
	"kseg/format"
	"kseg/internal/finding"
	"kseg/internal/logdir"
	"kseg/internal/replay/txn"
	"kseg/internal/sidefile"
	"kseg/internal/walk"
)

var (
	errTextFile  = errors.New("is one of Kafka's text files; read it with cat")
	errNoLog     = errors.New("holds no live log")
	errReadTwice = errors.New("--committed, --latest and --duplicates read a log twice, and so need files")
)

// Dump is one run of the dump command.
type Dump struct {
	Selection
	Sink Sink
	// Reporter gets each finding in its place between the rows.
	Reporter finding.Reporter
	Options  walk.Options
	// PrescanProgress, if set, is told of the bytes that --committed, --latest and --duplicates read before a
	// partition's first row.
	PrescanProgress func(bytes int64)

	// OnRegistryFraming, if set, is called at the end with the first partition whose records have a schema registry's framing.
	OnRegistryFraming func(*logdir.Partition)

	// maxDistinct, unless it is 0, replaces fingerprint.Limit.
	maxDistinct int
	// remarks counts the records that need a notice at the end.
	remarks remarkTallies
	// cursors says, with --follow, how far each partition has been read.
	cursors map[*logdir.Partition]*cursor
	// badCheckpoint is the last file that warnOfLogStart named.
	badCheckpoint string
}

// Run dumps the groups of partitions in order.
func (d *Dump) Run(ctx context.Context, groups iter.Seq[[]*logdir.Partition]) (printedAny bool, err error) {
	run := d.runFromStart
	switch {
	case d.Follow:
		run = d.runFollow
	case d.ByTime:
		run = d.runMerged
	case d.Tail >= 0:
		run = d.runTail
	}
	if printedAny, err = run(ctx, groups); err == nil {
		d.printRemarks()
	}
	return printedAny, err
}

// runFromStart is Run without --follow, --sort time or --tail.
func (d *Dump) runFromStart(ctx context.Context, groups iter.Seq[[]*logdir.Partition]) (printedAny bool, err error) {
	out := &limiter{Reporter: d.Reporter, sink: d.Sink, rowsLeft: d.Limit}
	for partitions := range groups {
		if err = d.dumpPartitions(ctx, partitions, out); err != nil {
			break
		}
	}
	if errors.Is(err, errLimitReached) {
		err = nil
	}
	return out.printedAny, err
}

func (d *Dump) dumpPartitions(ctx context.Context, partitions []*logdir.Partition, out emitter) error {
	for len(partitions) > 0 {
		// Neighbouring partitions share a pass, so that many small ones use every core.
		n := 1
		for n < len(partitions) && !d.ReadsTwice() && holdsLogs(partitions[0]) && holdsLogs(partitions[n]) {
			n++
		}
		logPass, err := d.newPassOrDumpEntries(ctx, partitions[0], out)
		if logPass != nil && err == nil {
			for _, p := range partitions[:n] {
				d.noteTrimmedMetadata(p)
			}
			err = logPass.run(ctx, partitions[:n]...)
		}
		if err != nil {
			return err
		}
		partitions = partitions[n:]
	}
	return nil
}

func holdsLogs(p *logdir.Partition) bool {
	if p.RequestedFile != nil {
		return p.RequestedFile.Kind == format.LogFile || p.RequestedFile.Kind == format.KRaftSnapshotFile
	}
	return len(p.Segments) > 0
}

// noteTrimmedMetadata prints a notice if p is a metadata log whose first offsets are only in a snapshot.
func (d *Dump) noteTrimmedMetadata(p *logdir.Partition) {
	whole := p.Whole()
	if schema.Topic(p.Topic) != schema.Metadata || p.Segments[0].Kind != format.LogFile || p.Segments[0].Offset != whole.Segments[0].Offset {
		return
	}
	if start := whole.Segments[0].Offset; start > max(0, d.Offsets.From) {
		d.Sink.Notice(fmt.Sprintf("%s: the log starts at offset %d; the earlier state is in the snapshot (*.checkpoint), and kseg topics and kseg cluster read both", p.Path(), start))
	}
}

// warnOfLogStart warns if deleted records cannot be marked.
func (d *Dump) warnOfLogStart(p *logdir.Partition) {
	if !d.Records || d.SkipOutcomes {
		return
	}
	if start, deleted := p.LikelyLogStart(); deleted && d.Offsets.From < start {
		d.Sink.Notice(fmt.Sprintf("warning: %s: %s (--from-offset %d leaves them out)", p.Dir, logdir.LikelyDeletedMessage(start), start))
	}
	if d.Committed {
		// Reading the committed view reports a malformed checkpoint.
		return
	}
	for _, f := range p.CheckpointWarnings(sidefile.LogStartOffsets) {
		if d.badCheckpoint != f.File {
			d.badCheckpoint = f.File
			d.Sink.Notice(fmt.Sprintf("warning: %s: %s Records below the log start offset are not marked.", f.File, f.Message))
		}
	}
}

// newPassOrDumpEntries prepares a pass over a partition's logs. For an index, a snapshot or an
// input without logs, it prints the entries or the error itself, and returns nil.
func (d *Dump) newPassOrDumpEntries(ctx context.Context, p *logdir.Partition, out emitter) (*dumpPass, error) {
	switch {
	case p.RequestedFile == nil && len(p.Segments) == 0:
		out.Failure(logdir.InputError(p.Dir, errNoLog))
	case p.RequestedFile != nil && p.RequestedFile.Kind == format.UnknownFile:
		out.Failure(logdir.InputError(p.RequestedFile.Path, errTextFile))
	case !holdsLogs(p):
		return nil, d.dumpEntries(p, out)
	case !d.ReadsTwice():
		return d.newPass(out), nil
	case !p.Segments[0].Rereadable():
		out.Failure(logdir.InputError(p.Path(), errReadTwice))
	default:
		return d.newPassAfterPrescan(ctx, p, out)
	}
	return nil, nil
}

// ReadsTwice reports whether a partition is read before its first row.
func (s *Selection) ReadsTwice() bool { return s.Committed || s.Duplicates }

// newPassAfterPrescan reads a partition once for --committed, --latest or --duplicates, and returns the pass that
// prints its rows.
func (d *Dump) newPassAfterPrescan(ctx context.Context, p *logdir.Partition, out emitter) (*dumpPass, error) {
	logPass := d.newPass(out)
	logPass.prescanReporter = &prescanReporter{Reporter: d.Reporter, reportedKeys: map[findingKey]bool{}}
	if d.Committed {
		if err := logPass.readCommittedView(ctx, p); err != nil {
			return nil, err
		}
	}
	if d.Latest || d.Duplicates {
		if err := logPass.readFingerprints(ctx, p.Whole()); err != nil {
			return nil, err
		}
	}
	return logPass, nil
}

// readCommittedView finds what a read_committed consumer gets, and narrows the pass to those offsets.
func (p *dumpPass) readCommittedView(ctx context.Context, partition *logdir.Partition) error {
	options, reporter := p.Options, finding.Reporter(p.prescanReporter)
	if options.Progress = p.PrescanProgress; p.Follow {
		// The last batch may be half written.
		reporter = walk.FailuresOnly{Reporter: reporter}
	}
	view, err := txn.NewCommittedView(ctx, options, partition.Whole(), reporter)
	if err != nil {
		return err
	}
	p.committedView = view
	p.offsets = walk.Bounds{From: max(p.Offsets.From, view.LogStart), To: min(p.Offsets.To, view.LastStableOffset-1)}
	if view.HighWatermark >= 0 && p.offsets.Overlaps(view.HighWatermark, math.MaxInt64) && !p.Follow {
		p.Sink.Notice(fmt.Sprintf("warning: %s: offsets from %d on lie beyond the checkpointed high watermark, and may not be replicated",
			partition.Path(), view.HighWatermark))
	}
	if len(view.Open) > 0 && p.Offsets.To >= view.LastStableOffset && !p.Follow {
		p.noteHeldBack(partition, view.LastStableOffset)
	}
	return nil
}

// noteHeldBack prints a notice that --committed stops at an open transaction.
func (d *Dump) noteHeldBack(p *logdir.Partition, from int64) {
	d.Sink.Notice(fmt.Sprintf("%s: an open transaction holds back every record from offset %d on; see kseg txn", p.Path(), from))
}
