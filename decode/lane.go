package decode

import (
	"context"
	"errors"
	"runtime"
	"time"
)

const spinTime = 200 * time.Microsecond

// errWrongGuess unwinds a Handle that flushed results from a wrong guess.
var errWrongGuess = errors.New("the span did not start where it was guessed to")

// lane is one worker with its scanner, taking one span after another.
type lane struct {
	run     *pipelineRun
	worker  Worker
	scanner *Scanner

	span     span
	hasTurn  bool
	trusted  bool
	produced int64
	reported int64
}

func newLane(run *pipelineRun, ownLimit int64) *lane {
	l := &lane{run: run}
	l.scanner = newIdleScanner(run.Options, ownLimit, func() *largeBuffers {
		l.takeTurn()
		return &run.large
	})
	l.worker = run.NewWorker(l.flush)
	return l
}

func (l *lane) work() {
	run := l.run
	for {
		next, ok := run.deal()
		if !ok {
			return
		}
		l.span, l.hasTurn, l.trusted, l.produced = next, false, false, 0
		if next.first && run.Prepare != nil {
			run.Prepare(next.job.index)
		}
		err := l.readSpan()
		l.takeTurn()
		if j := next.job; next.last && err == nil && run.ctx.Err() == nil {
			end := int64(0)
			if j.scan != nil {
				end, j.err = j.scan.pos, j.scan.failure()
			}
			if err = j.err; run.Done != nil {
				err = run.Done(j.index, end, j.err)
			}
		}
		if err != nil {
			run.cancel(err)
		}
		if next.last {
			run.release(next.job)
		}
		close(next.done)
	}
}

// takeTurn waits until all earlier spans are done.
func (l *lane) takeTurn() {
	if l.hasTurn {
		return
	}
	run, j := l.run, l.span.job
	if !l.turnHasCome() {
		// The turn is usually close, and waking from sleep takes a fifth of a span.
		for start := time.Now(); !l.turnHasCome() && time.Since(start) < spinTime; {
			runtime.Gosched()
		}
		<-l.span.turn
	}
	l.hasTurn = true
	if l.span.first && run.ctx.Err() == nil {
		if j.log != nil {
			j.scan = newScan(run.ctx, j.log)
		}
		if run.Begin != nil {
			if err := run.Begin(j.index); err != nil {
				run.cancel(err)
			}
		}
	}
	if j.scan != nil {
		l.reported = j.scan.pos
	}
}

func (l *lane) turnHasCome() bool {
	select {
	case <-l.span.turn:
		return true
	default:
		return false
	}
}

func (l *lane) readSpan() error {
	j, scanner := l.span.job, l.scanner
	if j.log == nil {
		return nil
	}
	if j.log.Stream == nil && !l.turnHasCome() && j.reached.Load() < l.span.to {
		scanner.guessFrom(j.log, l.span.from, l.span.to)
		if err := l.drain(); !errors.Is(err, errWrongGuess) && err != nil {
			return err
		}
		l.worker.Discard()
	}
	l.takeTurn()
	if l.run.ctx.Err() != nil || j.reached.Load() >= l.span.to {
		return context.Cause(l.run.ctx)
	}
	l.trusted = true
	j.scan.src.BeforeWait(l.flushBeforeWait)
	scanner.resume(j.scan, l.span.to)
	return l.drain()
}

// drain handles the scanner's pieces, commits them and passes on the trail.
func (l *lane) drain() error {
	j, scanner := l.span.job, l.scanner
	from := scanner.pos
	var handleErr error
	for asked := from; handleErr == nil && scanner.Next(); {
		handleErr = l.worker.Handle(j.index, &scanner.piece)
		// Asking after every tiny batch shows in a profile.
		if handleErr == nil && scanner.pos-asked > 2<<10 {
			if asked = scanner.pos; l.worker.Held() > heldLimit {
				handleErr = l.flush()
			}
		}
	}
	if errors.Is(handleErr, errWrongGuess) {
		return handleErr
	}
	if err := l.flush(); err != nil {
		return err
	}
	l.run.resize(scanner.pos-from, l.produced)
	j.scan.trail = scanner.trail
	j.reached.Store(scanner.pos)
	if errors.Is(handleErr, ErrSkipLog) || j.scan.stopped() {
		// Done is told of the scan's error.
		j.reached.Store(skipped)
		handleErr = nil
	}
	return handleErr
}

func (l *lane) flush() error {
	l.takeTurn()
	if err := context.Cause(l.run.ctx); err != nil {
		return err
	}
	j := l.span.job
	if !l.trusted {
		if j.reached.Load() == skipped || !l.scanner.confirm(j.scan) {
			return errWrongGuess
		}
		l.trusted = true
	}
	if l.run.Progress != nil {
		l.run.Progress(l.scanner.pos - l.reported)
		l.reported = l.scanner.pos
	}
	l.produced += int64(l.worker.Held())
	err := l.worker.Commit(j.index)
	if err != nil {
		l.run.cancel(err)
	}
	return err
}

// flushBeforeWait keeps results flowing while a stream is slow.
func (l *lane) flushBeforeWait() bool { return l.flush() == nil }
