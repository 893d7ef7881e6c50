package cluster

import (
	"cmp"
	"slices"
)

// Range is the offsets from First up to, and not including, End.
type Range struct {
	First int64 `json:"first"`
	End   int64 `json:"end"`
}

// Ranges is a set of offsets. Its ranges are in order, none is empty, and no two touch.
type Ranges []Range

// Union joins ranges that may be in any order, overlap or be empty.
func Union(ranges ...Range) (union Ranges) {
	for _, r := range slices.SortedFunc(slices.Values(ranges), func(a, b Range) int { return cmp.Compare(a.First, b.First) }) {
		switch last := len(union) - 1; {
		case r.End <= r.First:
		case last >= 0 && r.First <= union[last].End:
			union[last].End = max(union[last].End, r.End)
		default:
			union = append(union, r)
		}
	}
	return union
}

// Minus is the offsets that other does not have.
func (s Ranges) Minus(other Ranges) (rest Ranges) {
	for _, r := range s {
		for len(other) > 0 && other[0].First < r.End {
			if other[0].First > r.First {
				rest = append(rest, Range{r.First, other[0].First})
			}
			if r.First = max(r.First, other[0].End); other[0].End > r.End {
				break
			}
			other = other[1:]
		}
		if r.First < r.End {
			rest = append(rest, r)
		}
	}
	return rest
}

// Intersect is the offsets that other has too.
func (s Ranges) Intersect(other Ranges) Ranges { return s.Minus(s.Minus(other)) }

// Within is the offsets from first up to end.
func (s Ranges) Within(first, end int64) (part Ranges) {
	for _, r := range s {
		if r = (Range{max(r.First, first), min(r.End, end)}); r.First < r.End {
			part = append(part, r)
		}
	}
	return part
}

// Count is the number of offsets.
func (s Ranges) Count() (count int64) {
	for _, r := range s {
		count += r.End - r.First
	}
	return count
}
