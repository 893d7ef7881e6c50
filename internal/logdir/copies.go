package logdir

import (
	"cmp"
	"slices"

	"kseg/decode"
)

// Tip is how far a copy of a log has come.
type Tip struct {
	// Epoch is the last sound batch's leader epoch, and End the offset after it.
	// Each is -1 if nothing tells.
	Epoch int32
	End   int64
}

// Compare orders tips as an election does: by epoch, then by offset.
func (t Tip) Compare(other Tip) int {
	return cmp.Or(cmp.Compare(t.Epoch, other.Epoch), cmp.Compare(t.End, other.End))
}

// Tip reads the end of the log. What is wrong there is for a walk to report.
func (p *Partition) Tip() Tip {
	tip := Tip{-1, -1}
	for _, segment := range slices.Backward(p.Segments) {
		last, found := segment.tip()
		if tip.End = max(tip.End, last.End, segment.Base()); found {
			tip.Epoch = last.Epoch
			break
		}
	}
	return tip
}

func (s *Segment) tip() (Tip, bool) {
	if !s.Rereadable() {
		return Tip{-1, -1}, false
	}
	if entry, _ := s.LastEntries(); entry.Offset >= 0 {
		if tip, found := s.tipFrom(entry.Position); found && tip.End > entry.Offset {
			return tip, true
		}
	}
	return s.tipFrom(0)
}

func (s *Segment) tipFrom(position int64) (tip Tip, found bool) {
	tip = Tip{-1, -1}
	reader, err := s.Open()
	if err != nil {
		return tip, false
	}
	defer reader.Close()
	if position > 0 && position < reader.Size {
		reader.From = position
	}
	scanner := decode.NewScanner(&reader.Log, decode.Options{})
	defer scanner.Close()
	for scanner.Next() {
		if piece := scanner.Piece(); piece.Sound() {
			tip, found = Tip{piece.LeaderEpoch, piece.LastOffset + 1}, true
		}
	}
	return tip, found
}

// Basis is why one copy of a log was chosen.
type Basis string

// The bases of a choice.
const (
	OnlyCopy     Basis = "only"
	LeadersCopy  Basis = "leader"
	MostAdvanced Basis = "most-advanced"
	// Fallback stands in for the best copy, which is damaged or does not reach back far enough.
	Fallback Basis = "fallback"
)

// Choice is the copy of a log that an answer comes from.
type Choice struct {
	// Partition is nil if there is no copy.
	Partition *Partition
	// NodeID is -1 if it is not known.
	NodeID int32
	Basis  Basis
	// Copies is how many there were to choose from.
	Copies int
}

// Choose takes the copy on the node leader, which is -1 if not known, or else
// the most advanced. A leader is passed over if another copy has come further,
// since it then leads no longer, or has lost its end.
func (c *Cluster) Choose(copies []*Partition, leader int32) Choice {
	if len(copies) == 0 {
		return Choice{NodeID: -1}
	}
	choose := func(p *Partition, basis Basis) Choice { return Choice{p, c.NodeID(p), basis, len(copies)} }
	leads := func(p *Partition) bool { return leader >= 0 && c.NodeID(p) == leader }
	if len(copies) == 1 {
		if leads(copies[0]) {
			return choose(copies[0], LeadersCopy)
		}
		return choose(copies[0], OnlyCopy)
	}
	tips := map[*Partition]Tip{}
	for _, p := range copies {
		tips[p] = p.Tip()
	}
	ranked := slices.SortedStableFunc(slices.Values(copies), func(a, b *Partition) int { return tips[b].Compare(tips[a]) })
	if i := slices.IndexFunc(ranked, leads); i >= 0 && tips[ranked[i]] == tips[ranked[0]] {
		return choose(ranked[i], LeadersCopy)
	}
	return choose(ranked[0], MostAdvanced)
}
