package decode

import (
	"cmp"
	"context"
	"encoding/binary"
	"math"
	"sync"

	"kseg/decode/internal/resync"
	"kseg/decode/internal/source"
	"kseg/format"
)

const (
	// ownBatchLimit is the largest stored batch that each worker may buffer.
	ownBatchLimit = 4 << 20
	// ownDecompressedLimit is the same for a decompressed batch.
	ownDecompressedLimit = 16 << 20
)

// progress is how far a scan has come. In a pipeline it passes from worker to worker.
type progress struct {
	pos int64
	// lastOffset is the last offset of the last batch that was in order.
	lastOffset int64
	// producer is the producer of that batch.
	producer resync.Producer
	resync.History
}

// sharedLog is a Log with the state that all its scanners share.
type sharedLog struct {
	*Log
	// nextBase is Next, or else the largest int64.
	nextBase int64
	// hints reads the other files when it is first called.
	hints func() *resync.Hints
}

func newSharedLog(log *Log) *sharedLog {
	s := &sharedLog{Log: log, nextBase: cmp.Or(max(log.Next, 0), math.MaxInt64)}
	s.hints = sync.OnceValue(func() *resync.Hints {
		var evidence Evidence
		if log.Evidence != nil {
			evidence = log.Evidence()
		}
		w := resync.NewHints((*resync.Evidence)(&evidence), log.Base)
		if log.Evidence == nil {
			w.LastIndexed = log.LastIndexed
		}
		return w
	})
	return s
}

func (l *Log) initialProgress() progress {
	if l.Named {
		return progress{pos: l.From, lastOffset: l.Base - 1, producer: resync.Producer{ID: -1}}
	}
	return progress{pos: l.From, lastOffset: -1, producer: resync.Producer{ID: -1}}
}

func (l *Log) stopPosition() int64 {
	if l.To > 0 {
		return l.To
	}
	return math.MaxInt64
}

// mode says whether a scanner's position is certain. It is 0 in a scanner with no log.
type mode uint8

const (
	// speculative starts at a guessed position, in parallel with the scan of earlier spans. It
	// reads only batches that are clearly valid, and stops at anything else.
	speculative mode = iota + 1
	// sequential starts where all earlier bytes have been read, and handles every kind of piece.
	sequential
)

// Scanner reads one log as a series of pieces that leave out no byte.
type Scanner struct {
	progress
	mode    mode
	options Options
	log     *sharedLog
	src     *source.Source
	window  source.Window
	// stopAt is the position from which pieces are left out. Those before plannedUntil are read by the scan's plan.
	stopAt, plannedUntil int64
	// fastPathLimit is the largest batch that the fast path reads.
	fastPathLimit int64
	piece         Piece
	// offsetAfter is the bytes after the piece, read as an offset, if they are buffered.
	offsetAfter  int64
	decompressor decompressor
	ahead        lookahead

	// scan is the state of sequential mode, and guess that of speculative mode.
	scan  *scan
	guess guess
}

// NewScanner starts at log.From. Close it when done.
func NewScanner(log *Log, options Options) *Scanner {
	return NewScannerContext(context.Background(), log, options)
}

// NewScannerContext is NewScanner with a context, which ends a wait for a stream.
func NewScannerContext(ctx context.Context, log *Log, options Options) *Scanner {
	large := new(largeBuffers)
	s := newIdleScanner(options, ownDecompressedLimit, func() *largeBuffers { return large })
	s.resume(newScan(ctx, newSharedLog(log)), log.stopPosition())
	return s
}

// newIdleScanner makes a scanner that has no log yet.
func newIdleScanner(options Options, ownLimit int64, large func() *largeBuffers) *Scanner {
	limit := min(options.batchLimit(), math.MaxInt32)
	s := &Scanner{options: options, fastPathLimit: min(ownBatchLimit, limit)}
	s.decompressor = decompressor{ownLimit: int(min(ownLimit, limit)), limit: int(limit), large: large}
	s.piece.decompressor = &s.decompressor
	return s
}

// resume continues scan, up to the first piece at or after stop.
func (s *Scanner) resume(scan *scan, stop int64) {
	s.switchTo(sequential, scan.log, scan.src, stop)
	s.scan, s.progress, s.plannedUntil = scan, scan.progress, scan.plan.Until
}

func (s *Scanner) switchTo(mode mode, log *sharedLog, src *source.Source, stop int64) {
	s.mode, s.log, s.src, s.stopAt, s.plannedUntil, s.ahead = mode, log, src, stop, 0, lookahead{}
	s.window.Reset(src)
	if stop < math.MaxInt64 {
		s.window.WantedUntil = stop + format.HeaderSize
	}
}

// Next moves to the next piece, and reports whether there is one.
func (s *Scanner) Next() bool {
	if s.pos >= s.stopAt {
		return false
	}
	if s.pos < s.plannedUntil || !s.loadFastPath() {
		return s.mode == sequential && s.nextSlowPath()
	}
	if p := &s.piece; p.BaseOffset == s.lastOffset+1 && s.offsetAfter == p.LastOffset+1 && p.LastOffset < s.log.nextBase {
		// The usual case of clearlyInOrder: no gap on either side.
		s.lastOffset, s.pos, s.producer = max(p.BaseOffset, p.LastOffset), s.pos+p.Size, resync.ProducerOf(&p.Header)
		s.Batches++
		return true
	}
	if !s.clearlyInOrder() {
		return s.mode == sequential && s.nextSlowPath()
	}
	s.accept()
	return true
}

// Piece is the current piece. It is valid until the next call to Next.
func (s *Scanner) Piece() *Piece { return &s.piece }

// Err is why the scan could not continue: the file is not a log, or a read failed with an error
// that is not a media error.
func (s *Scanner) Err() error {
	if s.mode != sequential {
		return nil
	}
	return s.scan.firstError()
}

// Close stops reading a stream. It does not close the Log's reader.
func (s *Scanner) Close() {
	if s.stopAt = 0; s.mode == sequential {
		s.src.Close()
	}
}

// loadFastPath loads a batch of ordinary size, and reports whether it has a valid CRC.
func (s *Scanner) loadFastPath() bool {
	b := s.window.Buffered(s.pos)
	if len(b) < format.FrameSize {
		if b = s.refillWindow(format.FrameSize); len(b) < format.FrameSize {
			return false
		}
	}
	frame := format.ParseFrame(b)
	if !frame.Valid() || frame.Size > s.fastPathLimit {
		return false
	}
	if frame.Size > int64(len(b)) {
		if frame.Size > s.src.Size-s.pos {
			return false
		}
		if b = s.refillWindow(int(frame.Size)); frame.Size > int64(len(b)) {
			return false
		}
	}
	s.setBatch(b[:frame.Size])
	if after := b[frame.Size:]; len(after) >= 8 {
		s.offsetAfter = int64(binary.BigEndian.Uint64(after))
	}
	return s.piece.CRCValid && !s.src.TouchesBadSector(s.pos, s.pos+frame.Size)
}

func (s *Scanner) refillWindow(atLeast int) []byte {
	s.src.Release(s.pos)
	return s.window.At(s.pos, atLeast)
}

// setBatch makes b, the batch at the current position, the piece, and checks its CRC.
func (s *Scanner) setBatch(b []byte) {
	p := &s.piece
	p.Parse(b)
	p.Kind, p.Position, p.Size, p.Bytes = Batch, s.pos, int64(len(b)), b
	p.Fault, p.Misplaced, p.Disputed, s.offsetAfter = nil, false, false, math.MinInt64
	if p.hasPayload = len(b) >= format.HeaderSize && p.Magic >= 2 && p.Codec() == format.None; p.hasPayload {
		p.payload, p.payloadErr = b[format.HeaderSize:], nil
	} else if p.Wrapper() {
		// A wrapper's first offset and its count are in its payload. Records reports any error.
		_, _ = p.Payload()
	}
	p.CRCValid = format.Checksum(b) == p.CRC
}

// setRange makes the bytes from the current position to end the piece.
func (s *Scanner) setRange(kind Kind, end int64, fault *Fault) {
	s.piece, s.offsetAfter = Piece{decompressor: &s.decompressor}, math.MinInt64
	s.piece.Extent = Extent{Kind: kind, Position: s.pos, Size: end - s.pos, Fault: fault}
	if fault != nil {
		fault.Length = end - s.pos
	}
}

// accept makes the current piece the log's next batch.
func (s *Scanner) accept() {
	p := &s.piece
	if s.Batches > 0 && (s.mode != sequential || s.pos != s.scan.faultUntil) {
		s.noteGap(p.BaseOffset)
	}
	s.lastOffset, s.pos, s.producer = max(p.BaseOffset, p.LastOffset), s.pos+p.Size, resync.ProducerOf(&p.Header)
	s.Batches++
}

// noteGap counts the gap, if any, between the last offset and next.
func (p *progress) noteGap(next int64) {
	if next > p.lastOffset+1 {
		p.Add(resync.History{Gaps: 1, Missing: next - p.lastOffset - 1})
	}
}
