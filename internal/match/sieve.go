package match

import (
	"math"
	"math/bits"
)

const (
	// window is how many bytes of a sequence the sieve looks at.
	window = 4
	// buckets is the bits of a mask. Sequences beyond that many share them.
	buckets = 8
	// block is how many places are tried at once.
	block = 32
)

// masks has, for each byte of the window and each value of its two nibbles, a bit
// for every bucket that allows it. This is Hyperscan's "Teddy" scheme.
type masks [window]struct{ low, high [16]byte }

func (m *masks) allow(bucket int, part sequence) {
	for i := range m {
		for b := range 256 {
			if i >= len(part) || part[i].has(byte(b)) {
				m[i].low[b&15] |= 1 << bucket
				m[i].high[b>>4] |= 1 << bucket
			}
		}
	}
}

// at gives the buckets whose window fits at the start of text. Bytes past its end fit any.
func (m *masks) at(text []byte) byte {
	fits := byte(0xff)
	for i, b := range text[:min(len(text), window)] {
		if fits &= m[i].low[b&15] & m[i].high[b>>4]; fits == 0 {
			break
		}
	}
	return fits
}

// sieve finds the required sequences. Which bytes of a sequence are rare depends on
// the data, whose field names recur, so it chooses its windows by a sample.
type sieve struct {
	sequences []sequence
	// starts has the place of each sequence's window in it.
	starts []int
	masks  masks
	// seen and stops count the bytes and the windows that fitted, since the last review.
	seen, stops int
	// rest counts the bytes for which the sieve is off, after it stopped too often.
	rest        int
	sinceChoice int
	chosen      bool
}

func newSieve(sequences []sequence) *sieve {
	if sequences == nil {
		return nil
	}
	return &sieve{sequences: sequences, starts: make([]int, len(sequences)), sinceChoice: math.MaxInt / 2}
}

// clear is the length of the longest start of text that is sure to hold no sequence, or -1.
func (s *sieve) clear(text []byte) int {
	if s.rest > 0 {
		s.rest, s.sinceChoice = s.rest-len(text), s.sinceChoice+len(text)
		return -1
	}
	if !s.chosen {
		s.choose(text)
	}
	end := s.search(text)
	if s.seen, s.sinceChoice = s.seen+end, s.sinceChoice+end; s.seen > reviewBytes {
		s.review(text)
	}
	return end
}

func (s *sieve) search(text []byte) int {
	end := len(text)
	for at := 0; at < end; {
		skipped, places := nextBlock(&s.masks, text[at:])
		for at += skipped; places != 0; places &= places - 1 {
			end = s.confirm(text, at+bits.TrailingZeros32(places), end)
		}
		at += block
	}
	return end
}

// confirm lowers end to the last byte of a sequence whose window is at a place.
func (s *sieve) confirm(text []byte, place, end int) int {
	if place >= end {
		return end
	}
	s.stops++
	for fits := s.masks.at(text[place:]); fits != 0; fits &= fits - 1 {
		for i := bits.TrailingZeros8(fits); i < len(s.sequences); i += buckets {
			if q, start := s.sequences[i], place-s.starts[i]; start >= 0 && q.startsText(text[start:]) {
				end = min(end, start+len(q)-1)
			}
		}
	}
	return end
}

const (
	reviewBytes = 256 << 10
	// A stop costs about as much as the DFA does for this many bytes.
	stopCost = 16
)

// review chooses again where the sieve stops often, and rests it where that has not helped.
func (s *sieve) review(sample []byte) {
	const pause = 64 * reviewBytes
	switch cost := s.stops * stopCost; {
	case cost > s.seen && s.sinceChoice < pause:
		s.rest = pause
	case cost > s.seen/16 && s.sinceChoice >= pause:
		s.choose(sample)
		s.sinceChoice = 0
	}
	s.seen, s.stops = 0, 0
}

// choose takes for each sequence the window that fits least often in a sample.
func (s *sieve) choose(sample []byte) {
	sample = sample[:min(len(sample), 4<<10)]
	s.masks, s.chosen = masks{}, true
	for i, q := range s.sequences {
		least := math.Inf(1)
		for start := range max(1, len(q)-window+1) {
			part := q[start:min(len(q), start+window)]
			fits := chance([]sequence{part})
			for at := range sample {
				if part.startsText(sample[at:]) {
					fits++
				}
			}
			if fits < least {
				least, s.starts[i] = fits, start
			}
		}
		s.masks.allow(i%buckets, q[s.starts[i]:])
	}
}

// nextBlockByByte finds the first block in which a window fits, and gives a bit for
// each such place. It is nextBlock for a text's last bytes, and for other processors.
func nextBlockByByte(m *masks, text []byte) (skipped int, places uint32) {
	for ; skipped < len(text); skipped += block {
		for i := range min(block, len(text)-skipped) {
			if m.at(text[skipped+i:]) != 0 {
				places |= 1 << i
			}
		}
		if places != 0 {
			break
		}
	}
	return skipped, places
}
