// Package walk is the one way to go through partitions: it runs decode's
// pipeline over their segments, and turns what the scanner meets into findings.
//
// Partitions gives a Visitor the summary of each batch, in order, and lets an
// Extractor work on the records on every core. Replay is its simplest use. Logs is
// the pipeline beneath it, for commands that must read as DumpLogSegments does.
package walk

import (
	"context"

	"kseg/decode"
	"kseg/internal/logdir"
)

// Options are shared by every command that reads logs.
type Options struct {
	decode.Options
	// Jobs is the number of cores to use. 0 is all of them.
	Jobs int
	// Progress, if set, is told of the bytes read since it was last called.
	Progress func(bytes int64)
}

// Logs is a run of decode.Pipeline over segments. A callback's i is the segment's place in Segments.
type Logs struct {
	// Segments may hold nil, which reads nothing but keeps its place in the order.
	Segments []*logdir.Segment
	// Seek, if set, may narrow the range of a log that was just opened.
	Seek      func(i int, log *logdir.Reader)
	NewWorker func(flush func() error) decode.Worker
	// Prepare runs on any core before a log's first piece. Begin and Done run in log order, before and after its
	// pieces.
	Prepare func(i int)
	Begin   func(i int) error
	Done    func(i int, end int64, err error) error

	readers []*logdir.Reader
}

// Reader is segment i while it is open, and otherwise nil.
func (l *Logs) Reader(i int) *logdir.Reader { return l.readers[i] }

// Run reads the segments. Only a few are open at a time.
func (l *Logs) Run(ctx context.Context, options Options) error {
	l.readers = make([]*logdir.Reader, len(l.Segments))
	pipeline := decode.Pipeline{
		Options: options.Options, Jobs: options.Jobs, Progress: options.Progress,
		Logs: len(l.Segments), Open: l.open, NewWorker: l.NewWorker, Prepare: l.Prepare, Begin: l.Begin, Done: l.Done,
		Close: func(i int) {
			l.readers[i].Close()
			l.readers[i] = nil
		},
	}
	return pipeline.Run(ctx)
}

func (l *Logs) open(i int) (*decode.Log, error) {
	if l.Segments[i] == nil {
		return nil, nil
	}
	reader, err := l.Segments[i].Open()
	if err != nil {
		return nil, err
	}
	if l.readers[i] = reader; l.Seek != nil {
		l.Seek(i, reader)
	}
	return &reader.Log, nil
}
