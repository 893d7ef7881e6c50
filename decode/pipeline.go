package decode

import (
	"context"
	"errors"
	"math"
	"runtime"
	"sync"
	"sync/atomic"
)

// ErrSkipLog is for a Worker's Handle to return. It ends the current log without an error.
var ErrSkipLog = errors.New("skip the rest of this log")

// Worker turns pieces into results. A Pipeline makes several and calls each
// from one goroutine.
type Worker interface {
	// Handle adds a piece to the results. Handle calls run in parallel, and may get pieces that
	// turn out not to belong to the log, so they must have no effect outside the worker.
	Handle(log int, piece *Piece) error
	// Held is the size of the results, in bytes.
	Held() int
	// Commit hands the results on and empties them. Commit calls run one at a
	// time, in log order.
	Commit(log int) error
	// Discard empties the results.
	Discard()
}

// Pipeline reads a list of logs on several cores.
//
// Each log is cut into spans by position. A worker reads a span, guesses where its first batch
// starts, and handles the batches that are clearly valid. When the spans before it are done, it
// checks the guess, commits, and reads the rest in sequential mode. So the results are those of
// one Scanner, on any number of cores.
type Pipeline struct {
	Options
	// Jobs is the number of cores to use. 0 is all of them.
	Jobs int
	// Logs is the number of logs.
	Logs int
	// Open is called for each log in turn. It may return a nil Log, to read nothing.
	Open func(log int) (*Log, error)
	// NewWorker makes a worker. Its Handle may call flush to have a large result
	// committed part by part, and must then return flush's error.
	NewWorker func(flush func() error) Worker
	// Prepare, if set, runs before a log's first piece, in parallel with other work.
	Prepare func(log int)
	// Begin and Done, if set, run in log order around a log's Commit calls. Done
	// gets the error of Open or of the scan, and the position reached. Without
	// Done, such an error ends the run.
	Begin func(log int) error
	Done  func(log int, end int64, err error) error
	// Close, if set, is called for each log that was opened, even if the run fails.
	Close func(log int)
	// Progress, if set, is told of the bytes read since it was last called.
	Progress func(bytes int64)
}

const (
	firstSpanBytes, minSpanBytes, maxSpanBytes = 128 << 10, 32 << 10, 2 << 20
	// Spans are sized so that a worker holds about heldTarget when it commits.
	// Past heldLimit it stops and waits for its turn.
	heldTarget, heldLimit = 512 << 10, 3 << 20
)

// logTask is one log on its way through the pipeline.
type logTask struct {
	// number is the log's place in the list, as Open gets it.
	number int
	log    *sharedLog
	err    error
	// scan belongs to whichever worker has the turn.
	scan *scan
	// reached is a copy of scan.pos that any goroutine may read.
	reached atomic.Int64
	// assignedUntil is the position up to which spans have been handed out.
	assignedUntil int64
}

// span is a range of one log that one worker reads.
type span struct {
	task     *logTask
	from, to int64
	// first and last say that the span begins its log, and that it ends it.
	first, last bool
	// turn is closed when the span before is done, and done when this one is.
	turn, done chan struct{}
}

// pipelineRun assigns the spans, and holds what the span readers share.
type pipelineRun struct {
	*Pipeline
	ctx      context.Context
	cancel   context.CancelCauseFunc
	large    largeBuffers
	spanSize atomic.Int64

	spanLock sync.Mutex
	// current is the log that is being cut into spans, or nil between logs.
	current      *logTask
	logsOpened   int
	lastSpanDone chan struct{}
}

// Run returns the first error of a callback or a worker, or the context's.
func (p *Pipeline) Run(ctx context.Context) error {
	if p.Logs <= 0 {
		return context.Cause(ctx)
	}
	if p.Open == nil || p.NewWorker == nil {
		return errors.New("a Pipeline needs Open and NewWorker")
	}
	jobs := p.Jobs
	if jobs <= 0 {
		jobs = runtime.GOMAXPROCS(0)
	}
	run := &pipelineRun{Pipeline: p, lastSpanDone: make(chan struct{})}
	run.ctx, run.cancel = context.WithCancelCause(ctx)
	defer run.cancel(nil)
	run.spanSize.Store(firstSpanBytes)
	close(run.lastSpanDone)

	ownLimit := min(ownDecompressedLimit, max(1<<20, p.batchLimit()/int64(4*jobs)))
	var group sync.WaitGroup
	for range jobs {
		group.Go(func() { newSpanReader(run, ownLimit).readSpans() })
	}
	group.Wait()
	if run.current != nil {
		run.closeLog(run.current)
	}
	return context.Cause(run.ctx)
}

func (r *pipelineRun) nextSpan() (span, bool) {
	r.spanLock.Lock()
	defer r.spanLock.Unlock()
	if r.ctx.Err() != nil || r.current == nil && r.logsOpened == r.Logs {
		return span{}, false
	}
	next := span{first: r.current == nil, turn: r.lastSpanDone, done: make(chan struct{})}
	r.lastSpanDone = next.done
	if next.first {
		r.current = &logTask{number: r.logsOpened}
		r.logsOpened++
		var log *Log
		if log, r.current.err = r.Open(r.current.number); log != nil {
			r.current.log, r.current.assignedUntil = newSharedLog(log), log.From
		}
	}
	j := r.current
	next.task, next.last = j, true
	if j.log != nil {
		next.from, next.to = max(j.assignedUntil, j.reached.Load()), j.log.stopPosition()
		size := r.spanSize.Load()
		if j.log.Stream == nil && min(j.log.Size, next.to)-next.from > size+size/4 {
			next.to, next.last = next.from+size, false
		}
		j.assignedUntil = next.to
	}
	if next.last {
		r.current = nil
	}
	return next, true
}

// resizeSpans sets the size of the next spans so that each produces about heldTarget bytes.
func (r *pipelineRun) resizeSpans(read, produced int64) {
	size := r.spanSize.Load()
	if read >= size/4 {
		ideal := int64(float64(read) * heldTarget / float64(produced+1))
		r.spanSize.Store(max(minSpanBytes, min(ideal, 2*size, maxSpanBytes)))
	}
}

func (r *pipelineRun) closeLog(j *logTask) {
	if j.scan != nil {
		j.scan.src.Close()
	}
	if j.log != nil && r.Close != nil {
		r.Close(j.number)
	}
}

// positionWhenSkipped is a log's reached position once a worker has asked to skip the rest, or its scan has failed.
const positionWhenSkipped = math.MaxInt64
