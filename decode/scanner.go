package decode

import (
	"context"
	"math"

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
	last int64
	// recent is the last offset of the last batch with a good CRC, in order or not.
	recent int64
}

func startOf(log *Log) trail {
	if log.Named {
		return trail{pos: log.From, last: log.Base - 1, recent: log.Base - 1}
	}
	return trail{pos: log.From, last: -1, recent: -1}
}

// scan is the state of one log that only a careful scanner may touch.
type scan struct {
	trail
	log    *Log
	src    *source
	search *search
	// suspectUntil is the furthest that a batch with a wrong CRC has claimed.
	suspectUntil int64
	// tiledUntil ends a row of batches with wrong CRCs and intact framing.
	tiledUntil int64
	// damagedUntil ends the last piece that was not a sound batch, or is -1.
	damagedUntil int64
	// lostUntil is the last offset that a Fault has accounted for.
	lostUntil int64
	// misplacedUntil ends the run of misplaced batches that was last reported.
	misplacedUntil int64
	err            error
}

func newScan(ctx context.Context, log *Log) *scan {
	s := &scan{log: log, src: newSource(ctx, log), trail: startOf(log), lostUntil: -1, damagedUntil: -1}
	if s.src.stream != nil {
		s.src.stream.skipTo(log.From)
	}
	return s
}

// Scanner reads one log as a series of pieces that leave out no byte.
type Scanner struct {
	trail
	options Options
	log     *Log
	stop    int64
	window  window
	piece   Piece
	unpack  unpacker
	ahead   lookahead

	// scan is nil while the scanner is tentative: it works from a guessed
	// position, reads only what is plainly sound, and gives up at anything else.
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
	s.resume(newScan(ctx, log), log.stop())
	return s
}

func newIdleScanner(options Options, ownLimit int64, large func() *largeBuffers) *Scanner {
	s := &Scanner{options: options}
	limit := min(options.limit(), math.MaxInt32)
	s.unpack = unpacker{ownLimit: int(min(ownLimit, limit)), limit: int(limit), large: large}
	s.piece.unpacker = &s.unpack
	return s
}

func (l *Log) stop() int64 {
	if l.To > 0 {
		return l.To
	}
	return math.MaxInt64
}

// resume carries on from where scan stands, up to the first piece at or after stop.
func (s *Scanner) resume(scan *scan, stop int64) {
	s.scan, s.trail = scan, scan.trail
	s.aim(scan.log, scan.src, stop)
}

func (s *Scanner) aim(log *Log, src *source, stop int64) {
	s.log, s.stop, s.ahead = log, stop, lookahead{}
	s.window.reset(src, max(firstRead, s.window.readSize))
	if stop < math.MaxInt64 {
		s.window.wantedUntil = stop + format.HeaderSize
	}
}

// Next moves to the next piece, and reports whether there is one.
func (s *Scanner) Next() bool {
	if s.pos >= s.stop {
		return false
	}
	if !s.loadPlain() || !s.followsDirectly() && !s.plainlyInOrder() {
		before := s.trail
		found := s.scan != nil && s.nextCarefully()
		if s.window.src.failed != nil {
			// The piece rests on bytes that were not read.
			s.trail, found = before, false
		}
		return found
	}
	s.acceptInOrder()
	return true
}

// Piece is the current piece. It is valid until the next call to Next.
func (s *Scanner) Piece() *Piece { return &s.piece }

// Err is why the scan could not go on: the file is no log, or a read failed
// through no fault of the medium.
func (s *Scanner) Err() error {
	if s.scan == nil {
		return nil
	}
	return s.scan.failure()
}

// Close stops reading a stream. It does not close the Log's reader.
func (s *Scanner) Close() {
	if s.stop = 0; s.scan != nil {
		s.scan.src.close()
	}
}

func (s *scan) failure() error {
	if s.src.failed != nil {
		return s.src.failed
	}
	if s.src.stream != nil && s.src.stream.failure() != nil {
		return s.src.stream.failure()
	}
	return s.err
}

// loadPlain is the hot path: a batch of ordinary size with a good CRC.
func (s *Scanner) loadPlain() bool {
	src := s.window.src
	if s.scan != nil && (s.pos < s.scan.suspectUntil || s.scan.err != nil) {
		return false
	}
	src.release(s.pos)
	b := s.window.at(s.pos, format.FrameSize)
	if len(b) < format.FrameSize {
		return false
	}
	frame := format.ParseFrame(b)
	if !frame.Valid() || frame.Size > min(ownBatchLimit, int64(s.unpack.limit)) {
		return false
	}
	if frame.Size > int64(len(b)) {
		if frame.Size > src.size-s.pos {
			return false
		}
		if b = s.window.at(s.pos, int(frame.Size)); frame.Size > int64(len(b)) {
			return false
		}
	}
	s.setBatch(b[:frame.Size])
	return s.piece.CRCValid && (len(src.badSectors) == 0 || !src.touchesBadSector(s.pos, s.pos+frame.Size))
}

func (s *Scanner) setBatch(b []byte) {
	p := &s.piece
	p.Parse(b)
	p.Kind, p.Position, p.Size, p.Bytes = Batch, s.pos, int64(len(b)), b
	p.Fault, p.Misplaced, p.unpacked = nil, false, false
	p.CRCValid = format.Checksum(b) == p.CRC
	if p.Wrapper() {
		// Its first offset and its count are inside. Records reports any error.
		_, _ = p.Payload()
	}
}

func (s *Scanner) setRange(kind Kind, end int64, fault *Fault) {
	s.piece = Piece{unpacker: &s.unpack}
	s.piece.Extent = Extent{Kind: kind, Position: s.pos, Size: end - s.pos, Fault: fault}
	if fault != nil {
		fault.Length = end - s.pos
	}
}

func (s *Scanner) acceptInOrder() {
	s.last = max(s.piece.BaseOffset, s.piece.LastOffset)
	s.recent = s.last
	s.pos += s.piece.Size
	s.ahead.batches--
}
