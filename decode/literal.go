package decode

import "kseg/format"

// readLiterally gives the batch that the length field describes, or else the
// rest of the log as one range.
func (s *Scanner) readLiterally() {
	search := s.scan.search
	kind, fault := Torn, &Fault{FirstOffset: -1, LastOffset: -1}
	if b := search.Peek(s.pos, format.FrameSize+1); len(b) > format.FrameSize {
		frame := format.ParseFrame(b)
		fault.ClaimedSize = frame.Size
		switch {
		case frame.Size < format.MinSize(0):
			kind = Damaged
		case !search.HasBytes(s.pos, frame.Size):
		case frame.Magic < 0 || frame.Size < format.MinSize(frame.Magic):
			kind = Damaged
		case frame.Size > s.options.batchLimit():
			s.setRange(OverLimit, s.pos+frame.Size, nil)
			s.pos = s.piece.End()
			return
		default:
			if b := s.readBytes(frame.Size); int64(len(b)) == frame.Size && !s.src.TouchesBadSector(s.pos, s.pos+frame.Size) {
				s.setBatch(b)
				s.pos = s.piece.End()
				return
			}
		}
	}
	if s.src.TouchesBadSector(s.pos, s.pos+max(fault.ClaimedSize, format.FrameSize)) {
		kind, fault.Err = Unreadable, s.src.MediaErr
	}
	if end := search.SkipZeros(s.pos); kind == Damaged && end == s.src.Size {
		kind = Padding
	}
	s.setRange(kind, max(s.pos, search.LogEnd()), fault)
	s.pos = s.piece.End()
}
