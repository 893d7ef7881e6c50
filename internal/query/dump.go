package query

import (
	"context"
	"errors"
	"fmt"
	"math"

	"kseg/decode"
	"kseg/format"
	"kseg/internal/finding"
	"kseg/internal/locate"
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
	Options     walk.Options
	NewRenderer func() Renderer
	Sink        Sink
	// ViewProgress, if set, follows the pass that Committed makes before the first row.
	ViewProgress func(bytes int64)
}

// Run dumps the partitions in order.
func (d *Dump) Run(ctx context.Context, partitions []*logdir.Partition) error {
	if d.Tail >= 0 {
		return d.runTail(ctx, partitions)
	}
	out := &limiter{sink: d.Sink, left: d.Limit}
	err := d.runForward(ctx, partitions, out)
	if errors.Is(err, errEnough) {
		return nil
	}
	if err == nil && !out.gaveAny && !out.troubled {
		d.Sink.Notice(nothingToShow)
	}
	return err
}

func (d *Dump) runForward(ctx context.Context, partitions []*logdir.Partition, out emitter) error {
	// Neighbouring partitions share a pass, so that many small ones use every core.
	shared := d.newPass(out)
	for _, p := range partitions {
		if holdsLogs(p) && !d.Committed {
			shared.add(p.Segments)
			continue
		}
		if err := shared.run(ctx); err != nil {
			return err
		}
		shared = d.newPass(out)
		own, err := d.passFor(ctx, p, out)
		if own != nil && err == nil {
			own.add(p.Segments)
			err = own.run(ctx)
		}
		if err != nil {
			return err
		}
	}
	return shared.run(ctx)
}

func holdsLogs(p *logdir.Partition) bool {
	if p.Given != nil {
		return p.Given.Kind == format.LogFile || p.Given.Kind == format.KRaftSnapshotFile
	}
	return len(p.Segments) > 0
}

// passFor prepares a pass over one partition's logs. If it has none, passFor
// deals with it there and then, and returns nil.
func (d *Dump) passFor(ctx context.Context, p *logdir.Partition, out emitter) (*pass, error) {
	switch {
	case p.Given == nil && len(p.Segments) == 0:
		out.failure(logdir.InputError(p.Dir, errNoLog))
	case p.Given != nil && p.Given.Kind == format.UnknownFile:
		out.failure(logdir.InputError(p.Given.Path, errTextFile))
	case !holdsLogs(p):
		return nil, d.dumpEntries(p, out)
	case !d.Committed:
		return d.newPass(out), nil
	case !p.Segments[0].Rereadable():
		out.failure(logdir.InputError(p.Path(), errCommittedIn))
	default:
		return d.committedPass(ctx, p, out)
	}
	return nil, nil
}

func (d *Dump) committedPass(ctx context.Context, p *logdir.Partition, out emitter) (*pass, error) {
	options := d.Options
	options.Progress = d.ViewProgress
	view, err := txn.NewView(ctx, options, p.Whole(), upFront{reporter{out}, d.Sink})
	if err != nil {
		return nil, err
	}
	own := d.newPass(out)
	own.view = view
	own.offsets = Bounds{max(d.Offsets.From, view.LogStart), min(d.Offsets.To, view.LastStableOffset-1)}
	if view.HighWatermark >= 0 && own.offsets.meets(view.HighWatermark, math.MaxInt64) {
		d.Sink.Notice(fmt.Sprintf("warning: %s: offsets from %d on lie beyond the checkpointed high watermark, and may not be replicated",
			p.Path(), view.HighWatermark))
	}
	if len(view.Open) > 0 && d.Offsets.To >= view.LastStableOffset {
		d.Sink.Notice(fmt.Sprintf("%s: an open transaction holds back all from offset %d on; see kseg txn", p.Path(), view.LastStableOffset))
	}
	return own, nil
}

// pass is one run of the pipeline.
type pass struct {
	*Dump
	out      emitter
	offsets  Bounds
	view     *txn.View
	keyBytes []byte
	seeker   locate.Seeker
	logs     walk.Logs
	sources  []*Source
	// narrow, if set, limits a log's range further.
	narrow func(log *logdir.Reader)
}

func (d *Dump) newPass(out emitter) *pass {
	p := &pass{Dump: d, out: out, offsets: d.Offsets, seeker: locate.Seeker{Options: d.Options.Options, NoIndex: d.NoIndex}}
	if d.Key != nil {
		p.keyBytes = []byte(*d.Key)
	}
	p.logs = walk.Logs{
		Seek: p.seek, Done: p.done,
		NewWorker: func(flush func() error) decode.Worker {
			return &worker{pass: p, renderer: d.NewRenderer(), flush: flush}
		},
	}
	return p
}

// add takes the segments whose names allow the wanted offsets.
func (p *pass) add(segments []*logdir.Segment) {
	for i, segment := range segments {
		endsBefore := segment.Next > 0 && segment.Next <= p.offsets.From && i < len(segments)-1
		if !endsBefore && (segment.Base() <= p.offsets.To || i == 0) {
			p.logs.Segments = append(p.logs.Segments, segment)
		}
	}
}

func (p *pass) run(ctx context.Context) error {
	if len(p.logs.Segments) == 0 {
		return nil
	}
	p.sources = make([]*Source, len(p.logs.Segments))
	return p.logs.Run(ctx, p.Options)
}

func (p *pass) seek(i int, log *logdir.Reader) {
	segment := log.Segment
	source := &Source{Partition: segment.Partition, Path: segment.Path, Kind: segment.Kind, Base: segment.Offset, Size: log.Size}
	if source.LargestOffset = segment.Next; segment.Next == 0 {
		// A record seldom takes fewer bytes than this on disk.
		const recordSize, streamSize = 16, 1 << 24
		source.LargestOffset = max(0, log.Base, log.FirstOffset) + log.Size/recordSize
		if log.Size < 0 {
			source.LargestOffset += streamSize / recordSize
		}
	}
	if source.Schema = p.Decoder; p.Decoder == AutoDecoder {
		source.Schema = SchemaOf(segment)
	}
	p.sources[i] = source

	if p.offsets.From > log.Base {
		log.From = p.seeker.ByOffset(log, p.offsets.From).Position
	}
	if p.Times.From > format.NoTimestamp {
		log.From = max(log.From, p.seeker.ByTime(log, p.Times.From).Position)
	}
	if p.narrow != nil {
		p.narrow(log)
	}
}

func (p *pass) done(i int, _ int64, err error) error {
	segment := p.logs.Segments[i]
	if err != nil && p.view == nil {
		return walk.ReportUnread(reporter{p.out}, segment, err)
	}
	if p.view != nil || segment.Partition.Given != nil {
		return nil
	}
	// A segment of which only indexes are left would be a silent hole.
	for _, f := range walk.MissingLogs(segment.Partition) {
		first := i == 0 || p.logs.Segments[i-1].Partition != segment.Partition
		here := (f.FirstOffset > segment.Offset || first) && (segment.Next == 0 || f.FirstOffset < segment.Next)
		if here && f.Severity == finding.Error && f.FirstOffset <= p.offsets.To && (f.LastOffset < 0 || f.LastOffset >= p.offsets.From) {
			if err := p.out.finding(f, 0); err != nil {
				return err
			}
		}
	}
	return nil
}
