package decode

import (
	"encoding/binary"

	"kseg/format"
)

// A good CRC does not make bytes part of the log: a record's value can hold a
// batch, and so can a page that strayed from another file. Such impostors give
// themselves away by what surrounds them and by their offsets.

// resume finds the run with which the log goes on after b.
func (r *search) resume(b *breach) (run, bool) {
	from := max(b.pos+1, b.zerosUntil-format.FrameSize, r.forgotten)
	r.searched = max(r.searched, from)
	r.dataEnd = max(r.dataEnd, b.pos)
	keepUntil := b.pos + lookaheadBytes
	if b.claimedEnd-b.pos <= r.retention {
		keepUntil = max(keepUntil, b.claimedEnd+lookaheadBytes)
	}
	for {
		for len(r.runs) > 0 && r.runs[0].start < from {
			r.runs = r.runs[1:]
		}
		for len(r.runs) == 0 && !r.extend(r.searched+longRun) {
			if !r.src.reaches(r.searched + 1) {
				return run{}, false
			}
			if r.searched > keepUntil {
				r.forget(r.searched)
			}
		}
		candidate := r.runs[0]
		if !r.impostor(candidate, b) {
			return candidate, true
		}
		// A payload that ends where its batch does runs on into the real log.
		if from = candidate.end; candidate.batches > 1 && !candidate.wrapped {
			r.runs[0] = r.withoutFirst(candidate)
			from = r.runs[0].start
		}
	}
}

func (r *search) withoutFirst(whole run) run {
	_, size, _ := parseHeader(r.peek(whole.start, format.HeaderSize))
	second, _, _ := parseHeader(r.peek(whole.start+size, format.HeaderSize))
	whole.start, whole.first, whole.batches = whole.start+max(size, 1), second.BaseOffset, whole.batches-1
	return whole
}

func (r *search) impostor(candidate run, b *breach) bool {
	switch {
	case candidate.start == b.claimedEnd:
		return false
	case candidate.wrapped:
		return true
	case b.confirmed && candidate.start < b.claimedEnd:
		// The damaged batch's framing holds, so what lies inside is payload,
		// unless the offsets show that its length has swallowed real batches.
		fitsBelow := candidate.end >= b.claimedEnd || candidate.last < b.offsetAfter
		return candidate.first <= max(b.floor, b.ownOffset()) || !fitsBelow || r.opensInsideWrapper(b, candidate)
	case candidate.first <= b.floor:
		// If all the rest of the log goes backwards, that is for the order to judge.
		return candidate.last > b.floor || !candidate.anchors()
	case candidate.anchors():
		return r.opensInsideWrapper(b, candidate)
	}

	vouched := false
	for _, later := range r.runsAfter(candidate) {
		switch {
		case later.wrapped || later.first <= b.floor:
		case later.first > candidate.last:
			vouched = vouched || later.anchors() || later.end > b.claimedEnd
		case later.start == candidate.end && candidate.batches > 1:
			// One of the two is misplaced, which is judged batch by batch.
			return false
		case later.anchors() && !r.inWrapperAt(candidate.end, later) && r.outweighs(later, candidate):
			return true
		case candidate.start < b.claimedEnd && b.claimedEnd <= later.start && later.first == b.header.LastOffset+1:
			return true
		}
	}
	return r.encloses(b, candidate) && (!vouched || candidate.first <= b.header.LastOffset)
}

// opensInsideWrapper reports whether the candidate's first batch is one of the
// damaged wrapper's own messages, which a codec may leave as they are.
func (r *search) opensInsideWrapper(b *breach, candidate run) bool {
	return b.credible() && b.header.Wrapper() && candidate.start < b.claimedEnd &&
		candidate.first <= b.header.LastOffset && r.forgotten <= b.pos && r.messageAddsUp(b)
}

// inWrapperAt reports whether later starts within what claims to be a wrapper at pos.
func (r *search) inWrapperAt(pos int64, later run) bool {
	h, size, framed := parseHeader(r.peek(pos, format.HeaderSize))
	return framed && pos < later.start && r.opensInsideWrapper(&breach{pos: pos, header: h, claimedEnd: pos + size}, later)
}

// outweighs reports whether later has the better claim to offsets that both runs want.
func (r *search) outweighs(later, candidate run) bool {
	rivals, consecutive := r.countRivals(later, candidate)
	if consecutive {
		return later.first <= candidate.first || later.batches > candidate.batches
	}
	return rivals == later.batches && later.first <= candidate.first || rivals > max(candidate.batches, 2)
}

// ownOffset is the damaged batch's offset, if it agrees with the log before it.
func (b *breach) ownOffset() int64 {
	if b.header.BaseOffset == b.floor+1 {
		return b.header.BaseOffset
	}
	return b.floor
}

// encloses reports whether the candidate lies within one record of the damaged
// batch, going by that batch's own record lengths.
func (r *search) encloses(b *breach, candidate run) bool {
	if !b.credible() || r.forgotten > b.pos {
		return false
	}
	if b.header.Magic < 2 {
		return r.messageAddsUp(b) && candidate.end <= b.claimedEnd
	}
	if b.header.Codec() != format.None {
		// There are no lengths to go by, but a codec leaves little as it was.
		return b.claimedEnd > r.src.size && candidate.batches == 1 && candidate.first != b.header.LastOffset+1
	}
	for b.recordAt < candidate.start {
		head := format.NewCursor(r.peek(b.recordAt, 3*binary.MaxVarintLen64))
		length := head.Varint()
		end := b.recordAt + int64(head.Pos()) + length
		attributes, _, offsetDelta := head.Int(1), head.Varint(), head.Varint()
		if head.Err() != nil || length <= 0 || end <= b.recordAt || attributes != 0 ||
			offsetDelta < 0 || offsetDelta > b.header.LastOffset-b.header.BaseOffset {
			return false
		}
		if end > candidate.start {
			return candidate.end <= end
		}
		b.recordAt = end
	}
	return false
}

// messageAddsUp reports whether a v0 or v1 message's key and value fill its length.
func (r *search) messageAddsUp(b *breach) bool {
	pos := b.pos + format.KeyLengthAt(b.header.Magic)
	for range 2 {
		length := format.NewCursor(r.peek(pos, 4))
		pos += 4 + max(0, length.Int(4))
		if pos > b.claimedEnd || pos-b.pos > r.retention {
			return false
		}
	}
	return pos == b.claimedEnd
}

// Align finds the start of a batch at or after pos in a log that has no index to
// tell. It reports false unless the batches that follow leave no doubt.
func Align(log *Log, pos int64) (int64, bool) {
	if log.Stream != nil {
		return 0, false
	}
	r := newSearch(&source{data: log.Data, size: log.Size}, ownUnpackLimit, DefaultMaxBatchBytes)
	r.moveTo(pos)
	for _, found := range r.runsAfter(run{end: pos}) {
		if found.anchors() && found.batches > 1 {
			// The first could be the tail of a v0 or v1 message's value.
			_, size, _ := r.soundAt(found.start)
			return found.start + size, true
		}
	}
	return 0, false
}
