package source

import (
	"context"
	"errors"
	"io"
	"sort"
	"time"
)

const (
	// LookBack is how much of a stream is kept before what was released.
	LookBack = 2 << 10

	streamBlockSize = 256 << 10
	// confirmTimeout limits the wait for bytes that would only confirm a batch.
	confirmTimeout = 200 * time.Millisecond
)

// stream holds what a reader has given and the scanner has not yet released.
type stream struct {
	incoming chan []byte
	ctx      context.Context
	close    context.CancelFunc
	// interrupted is the cause of a cancelled wait.
	interrupted error
	// err is set before incoming is closed.
	err error

	blocks []streamBlock
	// end is the position after the last byte received, and ended says that no more will come.
	end   int64
	ended bool
	// stalledAt is what end was when a wait last timed out, so that the wait is not repeated there.
	stalledAt int64
	// beforeWait, if set, runs before a read blocks, and can end the stream.
	beforeWait func() (keepWaiting bool)
}

type streamBlock struct {
	start int64
	data  []byte
}

func startStream(ctx context.Context, r io.Reader) *stream {
	s := &stream{incoming: make(chan []byte, 8), stalledAt: -1}
	s.ctx, s.close = context.WithCancel(ctx)
	go s.readAll(r)
	return s
}

func (s *stream) readAll(r io.Reader) {
	defer close(s.incoming)
	var room []byte
	for {
		if len(room) < streamBlockSize/8 {
			room = make([]byte, streamBlockSize)
		}
		n, err := r.Read(room)
		if n > 0 {
			select {
			case s.incoming <- room[:n]:
				room = room[n:]
			case <-s.ctx.Done():
				s.err = context.Cause(s.ctx)
				return
			}
		}
		if err != nil {
			if !errors.Is(err, io.EOF) {
				s.err = err
			}
			return
		}
	}
}

// waitFor waits until the stream reaches end, and reports whether it does.
func (s *stream) waitFor(end int64) bool { return s.waitForOrTimeOut(end, nil) }

func (s *stream) waitForOrTimeOut(end int64, deadline <-chan time.Time) bool {
	for s.end < end && !s.ended {
		if len(s.incoming) == 0 && s.beforeWait != nil && !s.beforeWait() {
			s.interrupted = context.Cause(s.ctx)
			return false
		}
		select {
		case data, open := <-s.incoming:
			s.ended = !open
			s.blocks = append(s.blocks, streamBlock{s.end, data})
			s.end += int64(len(data))
		case <-s.ctx.Done():
			s.interrupted = context.Cause(s.ctx)
			return false
		case <-deadline:
			return false
		}
	}
	return s.end >= end
}

// stalled waits up to confirmTimeout, and reports whether the stream has neither reached end nor ended.
func (s *stream) stalled(end int64) bool {
	if s.end >= end || s.ended {
		return false
	}
	if s.stalledAt != s.end && (s.waitForOrTimeOut(end, time.After(confirmTimeout)) || s.ended) {
		return false
	}
	s.stalledAt = s.end
	return true
}

func (s *stream) copyTo(p []byte, pos int64) int {
	first := sort.Search(len(s.blocks), func(i int) bool { return s.blocks[i].start > pos }) - 1
	if first < 0 || pos >= s.end {
		return 0
	}
	n := copy(p, s.blocks[first].data[pos-s.blocks[first].start:])
	for _, block := range s.blocks[first+1:] {
		if n == len(p) {
			break
		}
		n += copy(p[n:], block.data)
	}
	return n
}

// skipTo discards the stream up to pos.
func (s *stream) skipTo(pos int64) {
	for s.end < pos && s.waitFor(s.end+1) {
		s.release(min(pos, s.end))
	}
}

// release drops the blocks that end at least LookBack before pos.
func (s *stream) release(pos int64) {
	for len(s.blocks) > 1 && s.blocks[1].start <= pos-LookBack {
		s.blocks[0].data = nil
		s.blocks = s.blocks[1:]
	}
}

// readError is the reader's error, once everything before it has been taken.
func (s *stream) readError() error {
	if !s.ended {
		return nil
	}
	return s.err
}
