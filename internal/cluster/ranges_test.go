package cluster

import (
	"math/bits"
	"math/rand/v2"
	"testing"
)

func TestRangesAgreeWithBitSets(t *testing.T) {
	t.Parallel()
	random := rand.New(rand.NewPCG(1, 2))
	asBits := func(ranges ...Range) (set uint64) {
		for _, r := range ranges {
			for offset := r.First; offset < r.End; offset++ {
				set |= 1 << offset
			}
		}
		return set
	}
	draw := func() (ranges []Range) {
		for range random.IntN(6) {
			first := random.Int64N(50)
			ranges = append(ranges, Range{first, first + random.Int64N(14) - 2})
		}
		return ranges
	}
	for range 2000 {
		a, b := draw(), draw()
		for want, got := range map[uint64]Ranges{
			asBits(a...): Union(a...), asBits(a...) &^ asBits(b...): Union(a...).Minus(Union(b...)), asBits(a...) & asBits(Range{9, 30}): Union(a...).Within(9, 30),
		} {
			if asBits(got...) != want || got.Count() != int64(bits.OnesCount64(want)) || len(got) != bits.OnesCount64(want&^(want<<1)) {
				t.Fatalf("of %v and %v: got %v, want the bits %b", a, b, got, want)
			}
		}
	}
}
