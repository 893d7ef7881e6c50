package decode

import (
	"context"
	"errors"
	"runtime"
	"time"
)

// spinTime is how long a worker polls for its turn before it sleeps.
const spinTime = 200 * time.Microsecond

// errWrongGuess stops a Handle that flushed results from a wrongly guessed position.
var errWrongGuess = errors.New("the span did not start where it was guessed to")

// spanReader is one worker with its scanner. It reads one span after another.
type spanReader struct {
	run     *pipelineRun
	worker  Worker
	scanner *Scanner

	span span
	// hasTurn says that all earlier spans are done, and trusted that the scanner is known to have
	// started at a batch of the log.
	hasTurn bool
	trusted bool
	// committedBytes is the size of the results that this span has committed.
	committedBytes int64
	// reportedUntil is the position up to which Progress has been told.
	reportedUntil int64
}

func newSpanReader(run *pipelineRun, ownLimit int64) *spanReader {
	r := &spanReader{run: run}
	r.scanner = newIdleScanner(run.Options, ownLimit, func() *largeBuffers {
		r.waitForTurn()
		return &run.large
	})
	r.worker = run.NewWorker(r.flush)
	return r
}

func (r *spanReader) readSpans() {
	run := r.run
	for {
		next, ok := run.nextSpan()
		if !ok {
			return
		}
		r.span, r.hasTurn, r.trusted, r.committedBytes = next, false, false, 0
		if next.first && run.Prepare != nil {
			run.Prepare(next.task.number)
		}
		err := r.readSpan()
		r.waitForTurn()
		if j := next.task; next.last && err == nil && run.ctx.Err() == nil {
			end := int64(0)
			if j.scan != nil {
				end, j.err = j.scan.pos, j.scan.firstError()
			}
			if err = j.err; run.Done != nil {
				err = run.Done(j.number, end, j.err)
			}
		}
		if err != nil {
			run.cancel(err)
		}
		if next.last {
			run.closeLog(next.task)
		}
		close(next.done)
	}
}

// waitForTurn waits until all earlier spans are done.
func (r *spanReader) waitForTurn() {
	if r.hasTurn {
		return
	}
	run, j := r.run, r.span.task
	if !r.turnHasCome() {
		// The wait is usually short, and waking from sleep takes a fifth of a span's time.
		for start := time.Now(); !r.turnHasCome() && time.Since(start) < spinTime; {
			runtime.Gosched()
		}
		<-r.span.turn
	}
	r.hasTurn = true
	if r.span.first && run.ctx.Err() == nil {
		if j.log != nil {
			j.scan = newScan(run.ctx, j.log)
		}
		if run.Begin != nil {
			if err := run.Begin(j.number); err != nil {
				run.cancel(err)
			}
		}
	}
	if j.scan != nil {
		r.reportedUntil = j.scan.pos
	}
}

func (r *spanReader) turnHasCome() bool {
	select {
	case <-r.span.turn:
		return true
	default:
		return false
	}
}

func (r *spanReader) readSpan() error {
	j, scanner := r.span.task, r.scanner
	if j.log == nil {
		return nil
	}
	if j.log.Stream == nil && !r.turnHasCome() && j.reached.Load() < r.span.to {
		scanner.guessFrom(j.log, r.span.from, r.span.to)
		if err := r.handlePieces(); !errors.Is(err, errWrongGuess) && err != nil {
			return err
		}
		r.worker.Discard()
	}
	r.waitForTurn()
	if r.run.ctx.Err() != nil || j.reached.Load() >= r.span.to {
		return context.Cause(r.run.ctx)
	}
	r.trusted = true
	j.scan.src.SetBeforeWait(r.flushBeforeWait)
	scanner.resume(j.scan, r.span.to)
	return r.handlePieces()
}

// handlePieces handles the scanner's pieces, commits them, and stores the progress for the next span.
func (r *spanReader) handlePieces() error {
	j, scanner := r.span.task, r.scanner
	from := scanner.pos
	var handleErr error
	for checkedAt := from; handleErr == nil && scanner.Next(); {
		handleErr = r.worker.Handle(j.number, &scanner.piece)
		// Calling Held after every tiny batch is measurably slow.
		if handleErr == nil && scanner.pos-checkedAt > 2<<10 {
			if checkedAt = scanner.pos; r.worker.Held() > heldLimit {
				handleErr = r.flush()
			}
		}
	}
	if errors.Is(handleErr, errWrongGuess) {
		return handleErr
	}
	if err := r.flush(); err != nil {
		return err
	}
	r.run.resizeSpans(scanner.pos-from, r.committedBytes)
	j.scan.progress = scanner.progress
	j.reached.Store(scanner.pos)
	if errors.Is(handleErr, ErrSkipLog) || j.scan.stopped() {
		// The scan's error is passed to Done later.
		j.reached.Store(positionWhenSkipped)
		handleErr = nil
	}
	return handleErr
}

// flush waits for the turn, confirms a guessed start, and commits the worker's results.
func (r *spanReader) flush() error {
	r.waitForTurn()
	if err := context.Cause(r.run.ctx); err != nil {
		return err
	}
	j := r.span.task
	if !r.trusted {
		if j.reached.Load() == positionWhenSkipped || !r.scanner.confirmGuess(j.scan) {
			return errWrongGuess
		}
		r.trusted = true
	}
	if r.run.Progress != nil {
		r.run.Progress(r.scanner.pos - r.reportedUntil)
		r.reportedUntil = r.scanner.pos
	}
	r.committedBytes += int64(r.worker.Held())
	err := r.worker.Commit(j.number)
	if err != nil {
		r.run.cancel(err)
	}
	return err
}

// flushBeforeWait commits the results so far while a stream is slow.
func (r *spanReader) flushBeforeWait() bool { return r.flush() == nil }
