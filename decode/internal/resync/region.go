package resync

import (
	"bytes"
	"slices"

	"kseg/format"
)

const (
	// BatchesAfterGap is how many batches must follow a gap in order for it to be accepted without
	// a plan.
	BatchesAfterGap = 8
	// HugeGap is the size of a gap that always needs a plan.
	HugeGap = 1 << 20

	// resyncRunBytes is more bytes of valid batches than a record's value is likely to hold.
	resyncRunBytes = 2 << 20
	maxCandidates  = 4096
	// maxUnwrapBytes is the largest v0 or v1 wrapper that is decompressed to learn its first offset.
	maxUnwrapBytes = 4 << 20
)

// crcState says how much of a candidate its CRC confirms.
type crcState uint8

const (
	// valid has a valid CRC.
	valid crcState = iota
	// misframed has a valid CRC once its length or magic is corrected.
	misframed
	// headerOnly has a plausible header and a wrong CRC.
	headerOnly
)

// candidate is a batch that may belong to the log, or several from the middle of a run. A run is
// valid batches that are adjacent in the file and have rising offsets.
type candidate struct {
	// Header has the first and last offset of all its batches.
	format.Header
	start, end int64
	state      crcState
	batches    int
	// runIndex counts the candidates before it in its run.
	runIndex int
	// gaps counts the gaps between its batches, and indexMatches their correct index entries.
	gaps, indexMatches int
	// afterValid says that it starts where a valid batch ends.
	afterValid bool
	// unknownBase says that its first offset is not known. innerLast is the offset of the last
	// message inside a v0 wrapper.
	unknownBase bool
	innerLast   int64
	// inValue says that it is inside what looks like a record's value.
	inValue bool
	// endConfirmed and endRefuted say whether other batches agree with the length of a headerOnly
	// candidate.
	endConfirmed, endRefuted bool
	// zerosUntil is the end of the last range of zeros before it.
	zerosUntil int64
}

// region is the part of a log that one plan covers, with its candidates in order of position.
type region struct {
	*Search
	log        *Log
	start      Start
	candidates []candidate
	// regionEnd is the region's end. There the log has ended, or there is long padding, or a long
	// run has shown that the log is in order again.
	regionEnd                  int64
	ended, inPadding, resynced bool
	// damaged says that there is damage under every hypothesis.
	damaged bool
	// gapless counts the adjacent batches with no gap between them, and gapSizes has the sizes of the
	// others' gaps.
	gapless  int64
	gapSizes []int64
	// indexMatches and indexMismatches count the index entries at the candidates' positions.
	indexMatches, indexMismatches int

	cursor Cursor
	// examineUntil limits the region. Before maybeValueUntil, a run could still be a record's value.
	examineUntil, maybeValueUntil int64
	// zerosUntil is the end of the last range of zeros so far, or -1.
	zerosUntil int64
	// validUntil is the end of the last batch with a valid CRC, and lastValidOffset is its last offset.
	validUntil, lastValidOffset int64
	// enclosingValue is the last record's value that seemed to hold batches.
	enclosingValue outerValue
	// unknownLengths has the positions of the last few headers for which no length gives a valid
	// CRC. claimedEnds has the positions ahead at which their length fields end.
	unknownLengths, claimedEnds []int64
	// trustedEnd is the last such position from a header that starts where a batch is expected.
	trustedEnd int64
	// lengthSearches counts the headers for which every length that differs in one bit was to be tried.
	lengthSearches int64
}

// examineRegion reads ahead from start, and lists the candidates.
func examineRegion(search *Search, log *Log, start Start) *region {
	pos := start.Position
	r := &region{Search: search, log: log, start: start, examineUntil: pos + Lookahead, validUntil: pos, lastValidOffset: start.Last, zerosUntil: -1}
	search.DataEnd = max(search.DataEnd, start.LastEnd)
	if r.damaged = start.Damaged || !start.Aligned; start.Zeroed {
		r.zerosUntil = pos
	}
	for aligned := start.Aligned; !r.resynced && !r.inPadding && pos < r.examineUntil && len(r.candidates) < maxCandidates; {
		if !aligned {
			pos, aligned = r.nextHeader(pos)
		}
		if r.ended = !search.src.Reaches(pos + 1); r.ended {
			r.tryLengthsEndingAt(pos)
			break
		}
		if !r.inPadding && pos < r.examineUntil {
			pos, aligned = r.examine(pos, aligned)
		}
	}
	r.regionEnd = pos
	r.markRefutedEnds()
	return r
}

// examine adds what starts at pos, and returns where to go on and whether a batch should begin there.
func (r *region) examine(pos int64, aligned bool) (next int64, nextAligned bool) {
	if _, _, isValid := r.ValidAt(pos); isValid {
		r.tryLengthsEndingAt(pos)
		return r.addRun(pos), true
	}
	if r.ZerosAt(pos) {
		return pos, false
	}
	r.damaged = true
	if end, found := r.examineInvalid(pos, aligned); found {
		return end, true
	}
	return pos + 1, false
}

// nextHeader skips bytes in which no batch starts. It stops at a plausible header, or where the
// length field of a damaged batch ends.
func (r *region) nextHeader(pos int64) (next int64, aligned bool) {
	r.claimedEnds = slices.DeleteFunc(r.claimedEnds, func(end int64) bool { return end < pos || end == pos && r.ZerosAt(pos) })
	stop := r.examineUntil
	for _, end := range r.claimedEnds {
		stop = min(stop, end)
	}
	for found := -1; pos < stop && found < 0 && !r.inPadding; {
		b := r.window.At(pos, 2*format.HeaderSize)
		limit := len(b)
		if limit >= 2*format.HeaderSize {
			limit -= format.HeaderSize
		}
		if limit == 0 {
			break
		}
		limit = int(min(int64(limit), stop-pos))
		if found = FindHeader(b, limit); found >= 0 {
			limit = found
		}
		r.noteSkipped(pos, b[:limit])
		pos += int64(limit)
		r.inPadding = len(r.candidates) > 0 && pos-max(r.DataEnd, r.maybeValueUntil) >= resyncRunBytes
	}
	return pos, pos == stop && stop < r.examineUntil
}

// noteSkipped records where the data and the zeros end in b, the skipped bytes at pos.
func (r *region) noteSkipped(pos int64, b []byte) {
	if leadingZeros(b) < len(b) {
		r.DataEnd, r.damaged = max(r.DataEnd, pos+int64(len(bytes.TrimRight(b, "\x00")))), true
	}
	if at := bytes.LastIndex(b, zeroPage[:format.FrameSize]); at >= 0 {
		r.zerosUntil = pos + int64(at) + format.FrameSize
	}
}

// addRun adds the run that starts with the valid batch at start, and returns its end.
func (r *region) addRun(start int64) int64 {
	afterValid := start == r.validUntil && (len(r.candidates) > 0 || r.start.Aligned)
	if !afterValid {
		r.damaged = true
		r.findOuterValue(start)
	}
	pos, first, sinceSuspect := start, len(r.candidates), 0
	for last := int64(0); !r.resynced && len(r.candidates) < maxCandidates && (pos < r.examineUntil || pos == start); {
		r.window.At(pos, format.HeaderSize)
		h, size, isValid := r.ValidAt(pos)
		if !isValid {
			break
		}
		c := r.newCandidate(h, pos, pos+size, valid)
		// The gap after a negative offset would overflow.
		if pos > start && (c.BaseOffset <= last || last < 0) {
			break
		}
		c.runIndex, c.afterValid = len(r.candidates)-first, afterValid || pos > start
		if sinceSuspect++; pos > start && r.recordGap(last, &c) {
			sinceSuspect = 0
		}
		r.candidates = append(r.candidates, c)
		if sinceSuspect > 2*(BatchesAfterGap+1) {
			r.mergeMiddleOfRun()
		}
		pos, last = c.end, c.LastOffset
		inBounds := c.BaseOffset > r.start.Last && last < r.log.NextBase
		r.resynced = inBounds && pos-max(start, r.maybeValueUntil) >= resyncRunBytes && sinceSuspect > BatchesAfterGap
		r.examineUntil = max(r.examineUntil, pos+min(size, Lookahead))
		r.examineUntil = min(r.examineUntil, max(r.start.Position, r.maybeValueUntil, r.candidates[0].end)+Lookahead)
	}
	if pos == start {
		// The file has changed since it was first read.
		return pos + 1
	}
	r.markInValue(r.candidates[first:])
	r.validUntil, r.lastValidOffset, r.DataEnd = pos, r.candidates[len(r.candidates)-1].LastOffset, max(r.DataEnd, pos)
	return pos
}

func (r *region) newCandidate(h format.Header, start, end int64, state crcState) candidate {
	c := candidate{Header: h, start: start, end: end, state: state, batches: 1, innerLast: none, zerosUntil: r.zerosUntil}
	if h.LastOffset-h.BaseOffset < 0 {
		c.LastOffset = h.BaseOffset
	}
	if h.Wrapper() && state == valid && end-start <= maxUnwrapBytes && r.log.Unwrap != nil {
		if b := r.window.At(start, int(end-start)); int64(len(b)) >= end-start {
			c.Header, c.innerLast = r.log.Unwrap(h, b[:end-start])
		}
	} else {
		c.unknownBase = h.Wrapper()
	}
	switch offset := r.log.Hints.byIndex(&r.cursor, start); {
	case offset == none:
	case mayIndex(&c.Header, offset):
		c.indexMatches, r.indexMatches = 1, r.indexMatches+1
	default:
		r.indexMismatches++
	}
	return c
}

// recordGap counts the gap, if any, from last to c. It reports whether a hypothesis might treat
// the batches on its two sides differently.
func (r *region) recordGap(last int64, c *candidate) (suspect bool) {
	gap := c.BaseOffset - last - 1
	if gap == 0 {
		r.gapless++
	} else if gap < HugeGap {
		r.gapSizes = append(r.gapSizes, gap)
	}
	crosses := func(offset int64) bool { return last-1 <= offset && offset <= c.LastOffset }
	before, hints := &r.candidates[len(r.candidates)-1], r.log.Hints
	return uint64(gap) >= HugeGap || OutOfSequence(&before.Header, &c.Header) ||
		crosses(r.start.Last) || crosses(r.lastValidOffset) || crosses(r.log.NextBase) ||
		c.start <= r.enclosingValue.end && r.enclosingValue.end <= c.end || slices.Contains(r.claimedEnds, c.start) ||
		gap > 0 && (hints.Contradicts(&r.cursor, before.start, &before.Header, before.BaseOffset-1, c.BaseOffset) || hints.Contradicts(&r.cursor, c.start, &c.Header, last, r.log.NextBase))
}

// mergeMiddleOfRun joins two candidates in the middle of a run that has nothing suspect.
func (r *region) mergeMiddleOfRun() {
	i := len(r.candidates) - BatchesAfterGap - 2
	into, next := &r.candidates[i-1], &r.candidates[i]
	if next.BaseOffset != into.LastOffset+1 {
		into.gaps++
	}
	into.end, into.LastOffset, into.batches, into.indexMatches = next.end, next.LastOffset, into.batches+1, into.indexMatches+next.indexMatches
	into.innerLast = none
	r.candidates = slices.Delete(r.candidates, i, i+1)
	for k := i; k < len(r.candidates); k++ {
		r.candidates[k].runIndex--
	}
}

// firstUndecided is the index of the first candidate whose placement could still be changed by the
// bytes after the region.
func (r *region) firstUndecided() int {
	n := len(r.candidates)
	if r.ended || r.inPadding || n == 0 {
		return n
	}
	if last := &r.candidates[n-1]; last.runIndex > BatchesAfterGap && last.end-r.candidates[n-1-last.runIndex].start >= resyncRunBytes {
		return n - BatchesAfterGap
	}
	i := 1
	for i < n && i < maxCandidates/2 && r.candidates[i].start < r.examineUntil-Lookahead/2 {
		i++
	}
	if first := &r.candidates[0]; first.start >= r.start.Position+Lookahead/2 {
		return 0
	}
	return i
}
