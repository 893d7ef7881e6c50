package logdir

import (
	"iter"
	"slices"

	"kseg/decode"
	"kseg/format"
	"kseg/internal/epoch"
)

// Pieces scans the log on one core from a position, within the command's limits.
func (s *Segment) Pieces(from int64) iter.Seq2[*decode.Piece, error] {
	return func(yield func(*decode.Piece, error) bool) {
		log, err := s.Open()
		if err != nil {
			yield(nil, err)
			return
		}
		defer log.Close()
		if from < log.Size {
			log.From = from
		}
		log.Pieces(s.Partition.Files.ctx, s.Partition.Files.Options)(yield)
	}
}

// ValidBatches gives the valid batches from a position on. It reports no damage: package walk does.
func (s *Segment) ValidBatches(from int64) iter.Seq[*decode.Piece] {
	return func(yield func(*decode.Piece) bool) {
		for piece, err := range s.Pieces(from) {
			if err == nil && piece.Sound() && !yield(piece) {
				return
			}
		}
	}
}

// FirstBatch finds the first valid batch that is wanted.
func (s *Segment) FirstBatch(wanted func(*format.Header) bool) (format.Header, bool) {
	for piece := range s.ValidBatches(0) {
		if wanted(&piece.Header) {
			return piece.Header, true
		}
	}
	return format.Header{}, false
}

// lastBatch finds the last valid batch, from the last index entry on if the log agrees with that.
func (s *Segment) lastBatch() (last format.Header, found bool) {
	if !s.Rereadable() {
		return last, false
	}
	entry := s.lastOffsetEntry()
	for _, from := range slices.Compact([]int64{max(0, entry.Position), 0}) {
		for piece := range s.ValidBatches(from) {
			last, found = piece.Header, true
		}
		if found && last.LastOffset >= entry.Offset {
			break
		}
	}
	return last, found
}

// ValidEnd reads the log from its last index entry on, as a starting broker does. It gives the end offset if all of
// that is valid.
func (s *Segment) ValidEnd() (end int64, valid bool) {
	entry := s.lastOffsetEntry()
	end = s.Offset
	for piece, err := range s.Pieces(max(0, entry.Position)) {
		if err != nil || !piece.Sound() {
			return end, false
		}
		end = piece.LastOffset + 1
	}
	return end, end > entry.Offset
}

// endOffset is the offset after the last valid batch, or -1.
func (s *Segment) endOffset() int64 {
	if last, found := s.lastBatch(); found {
		return last.LastOffset + 1
	}
	return -1
}

// LastBatch finds the partition's last valid batch.
func (p *Partition) LastBatch() (format.Header, bool) {
	for _, segment := range slices.Backward(p.Segments) {
		if last, found := segment.lastBatch(); found {
			return last, true
		}
	}
	return format.Header{}, false
}

// LogEnd reads the end of the log.
func (p *Partition) LogEnd() epoch.OffsetAndEpoch {
	end := epoch.OffsetAndEpoch{Offset: -1, Epoch: epoch.None}
	if n := len(p.Segments); n > 0 {
		end.Offset = p.Segments[n-1].Base()
	}
	if last, found := p.LastBatch(); found {
		end = epoch.OffsetAndEpoch{Offset: max(end.Offset, last.LastOffset+1), Epoch: last.LeaderEpoch}
		// No CRC covers a batch's epoch, so a damaged one must not make the log look the newest.
		if history, complete := p.EpochsLenient(); complete && len(history) > 0 && (end.Epoch < 0 || end.Epoch-history.Last() >= epoch.MaxLag) {
			end.Epoch = history.At(last.LastOffset)
		}
	}
	return end
}

// GrewBeyond reports whether a running broker has written to the partition since it was read up to end.
func (p *Partition) GrewBeyond(end int64) bool {
	return p.RunningOrCrashed() && (p.ListingChanged() || p.LogEnd().Offset > end)
}
