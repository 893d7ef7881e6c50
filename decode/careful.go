package decode

import (
	"hash/crc32"

	"kseg/format"
)

// nextCarefully reads whatever the hot path would not: the end of the log, a
// large batch, one out of order, or damage.
func (s *Scanner) nextCarefully() bool {
	scan := s.scan
	if scan.err != nil || scan.src.failed != nil {
		return false
	}
	if !scan.src.reaches(s.pos + 1) {
		if s.pos == 0 && !s.log.Named && !s.options.Literal {
			scan.err = ErrEmpty
		}
		return false
	}
	if scan.search == nil {
		scan.search = newSearch(scan.src, s.unpack.ownLimit, s.options.limit())
	}
	scan.search.moveTo(s.pos)
	if s.options.Literal {
		s.readLiterally()
		return true
	}

	h, size, sound := scan.search.soundAt(s.pos)
	if sound && s.load(h, size) {
		s.place()
		return true
	}
	if size > 2*markStride && size <= scan.src.size-s.pos {
		scan.suspectUntil = max(scan.suspectUntil, s.pos+size)
	}
	s.readDamage()
	s.pos, s.ahead, scan.damagedUntil = s.piece.End(), lookahead{}, s.piece.End()
	return scan.err == nil
}

// load makes the batch at the current position the piece, and reports whether
// it is all there and has a good CRC.
func (s *Scanner) load(h format.Header, size int64) bool {
	if size > s.options.limit() {
		s.setRange(OverLimit, s.pos+size, nil)
		s.piece.Header, s.piece.CRCValid = h, true
		return true
	}
	b := s.bytesOf(size)
	if int64(len(b)) < size {
		return false
	}
	s.setBatch(b)
	return s.piece.CRCValid
}

func (s *Scanner) bytesOf(size int64) []byte {
	if size <= ownBatchLimit {
		b := s.window.at(s.pos, int(size))
		return b[:min(size, int64(len(b)))]
	}
	large := s.unpack.large()
	if int64(cap(large.stored)) < size {
		large.stored = make([]byte, size)
	}
	return large.stored[:s.window.src.read(large.stored[:size], s.pos, int(size))]
}

// readLiterally gives the batch that the length field describes, or else the
// rest of the log as one range.
func (s *Scanner) readLiterally() {
	search := s.scan.search
	kind, fault := Torn, &Fault{FirstOffset: -1, LastOffset: -1}
	if b := search.peek(s.pos, format.FrameSize+1); len(b) > format.FrameSize {
		frame := format.ParseFrame(b)
		fault.ClaimedSize = frame.Size
		switch {
		case frame.Size < format.MinSize(0):
			kind = Damaged
		case !search.holds(s.pos, frame.Size):
		case frame.Magic < 0 || frame.Size < format.MinSize(frame.Magic):
			kind = Damaged
		case frame.Size > s.options.limit():
			s.setRange(OverLimit, s.pos+frame.Size, nil)
			s.pos = s.piece.End()
			return
		default:
			if b := s.bytesOf(frame.Size); int64(len(b)) == frame.Size {
				if !search.src.touchesBadSector(s.pos, s.pos+frame.Size) {
					s.setBatch(b)
					s.pos = s.piece.End()
					return
				}
			}
		}
	}
	if search.src.touchesBadSector(s.pos, s.pos+max(fault.ClaimedSize, format.FrameSize)) {
		kind, fault.Err = Unreadable, search.src.readErr
	}
	if end := search.skipZeros(s.pos); kind == Damaged && end == search.src.size {
		kind = Padding
	}
	s.setRange(kind, max(s.pos, search.logEnd()), fault)
	s.pos = s.piece.End()
}

// crcHoldsAs reports whether the bytes from pos to end have a good CRC when they
// are read as one batch of the given magic, whatever its frame says.
func (r *search) crcHoldsAs(magic int8, pos, end int64) bool {
	b := r.peek(pos, format.HeaderSize)
	if end-pos < format.MinSize(magic) || int64(len(b)) < format.MinSize(magic) || end-pos > r.retention {
		return false
	}
	if magic >= 2 {
		return r.checksum(magic, pos, end) == storedCRC(b, magic)
	}
	// The older CRC covers the magic itself.
	head := crc32.ChecksumIEEE([]byte{byte(magic)})
	stored, from := storedCRC(b, magic), pos+format.FrameSize
	return r.older.combine(head, r.older.sum(from, end), end-from) == stored
}

func storedCRC(b []byte, magic int8) uint32 {
	cursor := format.NewCursor(b[format.CRCStart(magic)-4:])
	return uint32(cursor.Int(4))
}
