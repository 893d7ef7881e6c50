package match

import (
	"math"
	"math/bits"
)

const (
	// window is how many bytes of a sequence the prefilter compares.
	window = 4
	// buckets is the bits of a mask. Sequences beyond that many share them.
	buckets = 8
	// block is how many places are tried at once.
	block = 32
)

// masks has, for each byte of the window and each value of its two nibbles, a bit
// for every bucket that allows it. This is Hyperscan's "Teddy" scheme.
type masks [window]struct{ low, high [16]byte }

// allow makes the bucket accept the first window of part.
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

// matchingBuckets gives the buckets whose window fits at the start of text. Bytes past its end fit any.
func (m *masks) matchingBuckets(text []byte) byte {
	fits := byte(0xff)
	for i, b := range text[:min(len(text), window)] {
		if fits &= m[i].low[b&15] & m[i].high[b>>4]; fits == 0 {
			break
		}
	}
	return fits
}

// prefilter finds the required sequences. Which bytes of a sequence are rare depends on the
// data, in which field names repeat, so it chooses its windows from a sample.
type prefilter struct {
	sequences []sequence
	// windowStarts has the position of each sequence's window in that sequence.
	windowStarts []int
	masks        masks
	// bytesSearched counts the bytes, and hits the windows that matched, since the last call of adapt.
	bytesSearched, hits int
	// pausedForBytes counts the bytes for which the prefilter stays off, after too many hits.
	pausedForBytes int
	// bytesSinceChoice counts the bytes since adapt last chose new windows.
	bytesSinceChoice int
	windowsChosen    bool
}

func newPrefilter(sequences []sequence) *prefilter {
	if sequences == nil {
		return nil
	}
	return &prefilter{sequences: sequences, windowStarts: make([]int, len(sequences)), bytesSinceChoice: math.MaxInt / 2}
}

// skip is the length of the longest prefix of text that surely contains no sequence, or -1.
func (p *prefilter) skip(text []byte) int {
	if p.pausedForBytes > 0 {
		p.pausedForBytes, p.bytesSinceChoice = p.pausedForBytes-len(text), p.bytesSinceChoice+len(text)
		return -1
	}
	if !p.windowsChosen {
		p.chooseWindows(text)
	}
	end := p.search(text)
	if p.bytesSearched, p.bytesSinceChoice = p.bytesSearched+end, p.bytesSinceChoice+end; p.bytesSearched > adaptInterval {
		p.adapt(text)
	}
	return end
}

// search returns the index of the last byte of the sequence that ends first in text, or len(text).
func (p *prefilter) search(text []byte) int {
	end := len(text)
	for at := 0; at < end; {
		skipped, places := nextBlock(&p.masks, text[at:])
		for at += skipped; places != 0; places &= places - 1 {
			end = p.confirm(text, at+bits.TrailingZeros32(places), end)
		}
		at += block
	}
	return end
}

// confirm lowers end to the last byte of a sequence whose window is at place.
func (p *prefilter) confirm(text []byte, place, end int) int {
	if place >= end {
		return end
	}
	p.hits++
	for fits := p.masks.matchingBuckets(text[place:]); fits != 0; fits &= fits - 1 {
		for i := bits.TrailingZeros8(fits); i < len(p.sequences); i += buckets {
			if q, start := p.sequences[i], place-p.windowStarts[i]; start >= 0 && q.isPrefixOf(text[start:]) {
				end = min(end, start+len(q)-1)
			}
		}
	}
	return end
}

const (
	// adaptInterval is the number of bytes searched between two calls of adapt.
	adaptInterval = 256 << 10
	// A hit takes about as long as the DFA does for this many bytes.
	hitCost = 16
)

// adapt chooses new windows if there are many hits, and pauses the prefilter if that has not helped.
func (p *prefilter) adapt(sample []byte) {
	const pause = 64 * adaptInterval
	switch cost := p.hits * hitCost; {
	case cost > p.bytesSearched && p.bytesSinceChoice < pause:
		p.pausedForBytes = pause
	case cost > p.bytesSearched/16 && p.bytesSinceChoice >= pause:
		p.chooseWindows(sample)
		p.bytesSinceChoice = 0
	}
	p.bytesSearched, p.hits = 0, 0
}

// chooseWindows takes for each sequence the window that fits least often in a sample.
func (p *prefilter) chooseWindows(sample []byte) {
	sample = sample[:min(len(sample), 4<<10)]
	p.masks, p.windowsChosen = masks{}, true
	for i, q := range p.sequences {
		least := math.Inf(1)
		for start := range max(1, len(q)-window+1) {
			part := q[start:min(len(q), start+window)]
			fits := frequency([]sequence{part})
			for at := range sample {
				if part.isPrefixOf(sample[at:]) {
					fits++
				}
			}
			if fits < least {
				least, p.windowStarts[i] = fits, start
			}
		}
		p.masks.allow(i%buckets, q[p.windowStarts[i]:])
	}
}

// nextBlockByByte finds the first block in which a window fits, and gives a bit for
// each such place. It is nextBlock for a text's last bytes, and for other processors.
func nextBlockByByte(m *masks, text []byte) (skipped int, places uint32) {
	for ; skipped < len(text); skipped += block {
		for i := range min(block, len(text)-skipped) {
			if m.matchingBuckets(text[skipped+i:]) != 0 {
				places |= 1 << i
			}
		}
		if places != 0 {
			break
		}
	}
	return skipped, places
}
