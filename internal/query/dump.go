package query

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"math"

	"kseg/decode/schema"
	"kseg/format"
	"kseg/internal/logdir"
	"kseg/internal/replay/txn"
	"kseg/internal/walk"
)

var (
	errTextFile    = errors.New("is one of Kafka's text files; read it with cat")
	errNoLog       = errors.New("holds no live log")
	errCommittedIn = errors.New("--committed reads a log twice, and so needs files")
)

const nothingToShow = "nothing to show: the input is empty, or nothing in it matches"

// Dump is one run of the dump command.
type Dump struct {
	Selection
	Receivers
	Options walk.Options
	// ViewProgress, if set, follows the pass that Committed makes before the first row.
	ViewProgress func(bytes int64)

	// Framed, if set, is told at the end of a partition whose records look as a schema registry's do.
	Framed func(*logdir.Partition)

	remarks remarks
	// badCheckpoint is the last file that warnOfLogStart named.
	badCheckpoint string
}

// Run dumps the groups of partitions in order.
func (d *Dump) Run(ctx context.Context, groups iter.Seq[[]*logdir.Partition]) error {
	reporter := &watchful{Reporter: d.Reporter}
	d.Reporter = reporter
	run := d.runFirst
	if d.Tail >= 0 {
		run = d.runTail
	}
	gaveAny, err := run(ctx, groups)
	if err == nil {
		d.sayRemarks()
	}
	if err == nil && !gaveAny && !reporter.troubled && d.Limit != 0 && d.Tail != 0 {
		d.Sink.Notice(nothingToShow)
	}
	return err
}

func (d *Dump) runFirst(ctx context.Context, groups iter.Seq[[]*logdir.Partition]) (gaveAny bool, err error) {
	out := &limiter{Reporter: d.Reporter, sink: d.Sink, left: d.Limit}
	for partitions := range groups {
		if err = d.runForward(ctx, partitions, out); err != nil {
			break
		}
	}
	if errors.Is(err, errEnough) {
		err = nil
	}
	return out.gaveAny, err
}

func (d *Dump) runForward(ctx context.Context, partitions []*logdir.Partition, out emitter) error {
	for len(partitions) > 0 {
		// Neighbouring partitions share a pass, so that many small ones use every core.
		n := 1
		for n < len(partitions) && !d.Committed && holdsLogs(partitions[0]) && holdsLogs(partitions[n]) {
			n++
		}
		own, err := d.passFor(ctx, partitions[0], out)
		if own != nil && err == nil {
			for _, p := range partitions[:n] {
				d.noteTrimmedMetadata(p)
			}
			err = own.run(ctx, partitions[:n]...)
		}
		if err != nil {
			return err
		}
		partitions = partitions[n:]
	}
	return nil
}

func holdsLogs(p *logdir.Partition) bool {
	if p.Given != nil {
		return p.Given.Kind == format.LogFile || p.Given.Kind == format.KRaftSnapshotFile
	}
	return len(p.Segments) > 0
}

func (d *Dump) noteTrimmedMetadata(p *logdir.Partition) {
	whole := p.Whole()
	if schema.Topic(p.Topic) != schema.Metadata || p.Segments[0].Kind != format.LogFile || p.Segments[0].Offset != whole.Segments[0].Offset {
		return
	}
	if start := whole.Segments[0].Offset; start > max(0, d.Offsets.From) {
		d.Sink.Notice(fmt.Sprintf("%s: the log starts at offset %d; the earlier state is in the snapshot (*.checkpoint), and kseg topics and kseg cluster give the whole", p.Path(), start))
	}
}

// warnOfLogStart says so if deleted records cannot be marked.
func (d *Dump) warnOfLogStart(p *logdir.Partition) {
	if !d.Records || d.Committed {
		return
	}
	for _, f := range p.Doubts(logdir.LogStartOffsets) {
		if d.badCheckpoint != f.File {
			d.badCheckpoint = f.File
			d.Sink.Notice(fmt.Sprintf("warning: %s: %s Records below the log start offset are not marked.", f.File, f.Message))
		}
	}
}

// passFor prepares a pass over a partition's logs. If it has none, passFor deals
// with it there and then, and returns nil.
func (d *Dump) passFor(ctx context.Context, p *logdir.Partition, out emitter) (*pass, error) {
	switch {
	case p.Given == nil && len(p.Segments) == 0:
		out.Failure(logdir.InputError(p.Dir, errNoLog))
	case p.Given != nil && p.Given.Kind == format.UnknownFile:
		out.Failure(logdir.InputError(p.Given.Path, errTextFile))
	case !holdsLogs(p):
		return nil, d.dumpEntries(p, out)
	case !d.Committed:
		return d.newPass(out), nil
	case !p.Segments[0].Rereadable():
		out.Failure(logdir.InputError(p.Path(), errCommittedIn))
	default:
		return d.committedPass(ctx, p, out)
	}
	return nil, nil
}

func (d *Dump) committedPass(ctx context.Context, p *logdir.Partition, out emitter) (*pass, error) {
	options := d.Options
	options.Progress = d.ViewProgress
	own := d.newPass(out)
	own.upFront = &upFront{Reporter: d.Reporter, seen: map[identity]bool{}}
	view, err := txn.NewView(ctx, options, p.Whole(), own.upFront)
	if err != nil {
		return nil, err
	}
	own.view = view
	own.offsets = walk.Bounds{From: max(d.Offsets.From, view.LogStart), To: min(d.Offsets.To, view.LastStableOffset-1)}
	if view.HighWatermark >= 0 && own.offsets.Meets(view.HighWatermark, math.MaxInt64) {
		d.Sink.Notice(fmt.Sprintf("warning: %s: offsets from %d on lie beyond the checkpointed high watermark, and may not be replicated",
			p.Path(), view.HighWatermark))
	}
	if len(view.Open) > 0 && d.Offsets.To >= view.LastStableOffset {
		d.Sink.Notice(fmt.Sprintf("%s: an open transaction holds back all from offset %d on; see kseg txn", p.Path(), view.LastStableOffset))
	}
	return own, nil
}
