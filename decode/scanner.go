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
	// ownUnpackLimit is the same for a decompressed one.
	ownUnpackLimit = 16 << 20
)

// trail is where a scan stands. In a pipeline it passes from worker to worker.
type trail struct {
	pos int64
	// last is the last offset of the last batch that was in order.
	last   int64
	writer resync.Writer
	resync.History
}

// subject is a log as all its scanners share it.
type subject struct {
	*Log
	// ceiling is Next, or else the largest int64.
	ceiling int64
	// witnesses reads the other files when it is first called.
	witnesses func() *resync.Witnesses
}

func newSubject(log *Log) *subject {
	s := &subject{Log: log, ceiling: cmp.Or(max(log.Next, 0), math.MaxInt64)}
	s.witnesses = sync.OnceValue(func() *resync.Witnesses {
		var evidence Evidence
		if log.Evidence != nil {
			evidence = log.Evidence()
		}
		w := resync.NewWitnesses((*resync.Evidence)(&evidence), log.Base)
		if log.Evidence == nil {
			w.LastIndexed = log.LastIndexed
		}
		return w
	})
	return s
}

func (l *Log) start() trail {
	if l.Named {
		return trail{pos: l.From, last: l.Base - 1, writer: resync.Writer{ID: -1}}
	}
	return trail{pos: l.From, last: -1, writer: resync.Writer{ID: -1}}
}

func (l *Log) stop() int64 {
	if l.To > 0 {
		return l.To
	}
	return math.MaxInt64
}

// mode says how far a scanner can trust where it stands. One with no log has none.
type mode uint8

const (
	// speculative works from a guessed position, beside the scan of what lies before.
	// It reads only what is plainly sound, and gives up at anything else.
	speculative mode = iota + 1
	// careful has read all that lies before, and deals with whatever comes.
	careful
)

// Scanner reads one log as a series of pieces that leave out no byte.
type Scanner struct {
	trail
	mode    mode
	options Options
	log     *subject
	src     *source.Source
	window  source.Window
	// Pieces that start from stop on are left out, and those before plannedUntil
	// are read by the scan's plan.
	stop, plannedUntil int64
	// plainLimit is the largest batch that the hot path takes.
	plainLimit int64
	piece      Piece
	// offsetAfter is what the bytes after the piece give as an offset, if they are at hand.
	offsetAfter int64
	unpack      unpacker
	ahead       lookahead

	// scan is the state of the careful mode, and guess that of the speculative.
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
	s := newIdleScanner(options, ownUnpackLimit, func() *largeBuffers { return large })
	s.resume(newScan(ctx, newSubject(log)), log.stop())
	return s
}

func newIdleScanner(options Options, ownLimit int64, large func() *largeBuffers) *Scanner {
	limit := min(options.limit(), math.MaxInt32)
	s := &Scanner{options: options, plainLimit: min(ownBatchLimit, limit)}
	s.unpack = unpacker{ownLimit: int(min(ownLimit, limit)), limit: int(limit), large: large}
	s.piece.unpacker = &s.unpack
	return s
}

// resume carries on from where scan stands, up to the first piece at or after stop.
func (s *Scanner) resume(scan *scan, stop int64) {
	s.aim(careful, scan.log, scan.src, stop)
	s.scan, s.trail, s.plannedUntil = scan, scan.trail, scan.plan.Until
}

func (s *Scanner) aim(mode mode, log *subject, src *source.Source, stop int64) {
	s.mode, s.log, s.src, s.stop, s.plannedUntil, s.ahead = mode, log, src, stop, 0, lookahead{}
	s.window.Reset(src)
	if stop < math.MaxInt64 {
		s.window.WantedUntil = stop + format.HeaderSize
	}
}

// Next moves to the next piece, and reports whether there is one.
func (s *Scanner) Next() bool {
	if s.pos >= s.stop {
		return false
	}
	if s.pos < s.plannedUntil || !s.loadPlain() {
		return s.mode == careful && s.nextCarefully()
	}
	if p := &s.piece; p.BaseOffset == s.last+1 && s.offsetAfter == p.LastOffset+1 && p.LastOffset < s.log.ceiling {
		// The usual case of plainlyInOrder: no gap on either side.
		s.last, s.pos, s.writer = max(p.BaseOffset, p.LastOffset), s.pos+p.Size, resync.WriterOf(&p.Header)
		s.Batches++
		return true
	}
	if !s.plainlyInOrder() {
		return s.mode == careful && s.nextCarefully()
	}
	s.accept()
	return true
}

// Piece is the current piece. It is valid until the next call to Next.
func (s *Scanner) Piece() *Piece { return &s.piece }

// Err is why the scan could not go on: the file is no log, or a read failed
// through no fault of the medium.
func (s *Scanner) Err() error {
	if s.mode != careful {
		return nil
	}
	return s.scan.failure()
}

// Close stops reading a stream. It does not close the Log's reader.
func (s *Scanner) Close() {
	if s.stop = 0; s.mode == careful {
		s.src.Close()
	}
}

// loadPlain is the hot path: a batch of ordinary size with a good CRC.
func (s *Scanner) loadPlain() bool {
	b := s.window.Held(s.pos)
	if len(b) < format.FrameSize {
		if b = s.refill(format.FrameSize); len(b) < format.FrameSize {
			return false
		}
	}
	frame := format.ParseFrame(b)
	if !frame.Valid() || frame.Size > s.plainLimit {
		return false
	}
	if frame.Size > int64(len(b)) {
		if frame.Size > s.src.Size-s.pos {
			return false
		}
		if b = s.refill(int(frame.Size)); frame.Size > int64(len(b)) {
			return false
		}
	}
	s.setBatch(b[:frame.Size])
	if after := b[frame.Size:]; len(after) >= 8 {
		s.offsetAfter = int64(binary.BigEndian.Uint64(after))
	}
	return s.piece.CRCValid && !s.src.TouchesBadSector(s.pos, s.pos+frame.Size)
}

func (s *Scanner) refill(atLeast int) []byte {
	s.src.Release(s.pos)
	return s.window.At(s.pos, atLeast)
}

func (s *Scanner) setBatch(b []byte) {
	p := &s.piece
	p.Parse(b)
	p.Kind, p.Position, p.Size, p.Bytes = Batch, s.pos, int64(len(b)), b
	p.Fault, p.Misplaced, p.Disputed, p.unpacked, s.offsetAfter = nil, false, false, false, math.MinInt64
	p.CRCValid = format.Checksum(b) == p.CRC
	if p.Wrapper() {
		// Its first offset and its count are inside. Records reports any error.
		_, _ = p.Payload()
	}
}

func (s *Scanner) setRange(kind Kind, end int64, fault *Fault) {
	s.piece, s.offsetAfter = Piece{unpacker: &s.unpack}, math.MinInt64
	s.piece.Extent = Extent{Kind: kind, Position: s.pos, Size: end - s.pos, Fault: fault}
	if fault != nil {
		fault.Length = end - s.pos
	}
}

// accept takes the current piece for the log's next batch.
func (s *Scanner) accept() {
	p := &s.piece
	if s.Batches > 0 && (s.mode != careful || s.pos != s.scan.faultUntil) {
		s.noteGap(p.BaseOffset)
	}
	s.last, s.pos, s.writer = max(p.BaseOffset, p.LastOffset), s.pos+p.Size, resync.WriterOf(&p.Header)
	s.Batches++
}

func (t *trail) noteGap(next int64) {
	if next > t.last+1 {
		t.Add(resync.History{Gaps: 1, Missing: next - t.last - 1})
	}
}
