package query

import (
	"cmp"
	"slices"

	"kseg/format"
	"kseg/internal/logdir"
	"kseg/internal/walk"
)

// historySize is how many batches of a partition Follow can always compare after a truncation.
const historySize = 4096

// history is the last batches that were read, in order.
type history struct{ batches []seenBatch }

// seenBatch is what identifies a batch that was read. position is -1 if its place in the file is not known.
type seenBatch struct {
	offsets            walk.Bounds
	position, size     int64
	crc                uint32
	epoch, recordCount int32
	attributes         uint16
}

func (h *history) add(b *format.Header, position, size int64) {
	if len(h.batches) == 2*historySize {
		h.batches = slices.Delete(h.batches, 0, historySize)
	}
	h.batches = append(h.batches, seenBatch{walk.Bounds{From: b.BaseOffset, To: b.LastOffset}, position, size, b.CRC, b.LeaderEpoch, b.Count, b.Attributes})
}

func (h *history) last() *seenBatch {
	if len(h.batches) == 0 {
		return nil
	}
	return &h.batches[len(h.batches)-1]
}

// has reports whether a batch is one that was read, or what the log cleaner has left of one.
func (h *history) has(b *format.Header) bool {
	i, _ := slices.BinarySearchFunc(h.batches, b.LastOffset, func(seen seenBatch, offset int64) int { return cmp.Compare(seen.offsets.To, offset) })
	if i == len(h.batches) {
		return false
	}
	seen := &h.batches[i]
	if b.Magic < 2 && b.Count < seen.recordCount {
		// The cleaner keeps the offsets only of a v2 batch.
		return seen.offsets.Contains(b.BaseOffset)
	}
	cleaned := b.Count < seen.recordCount || b.Attributes != seen.attributes
	return seen.offsets == walk.Bounds{From: b.BaseOffset, To: b.LastOffset} && seen.epoch == b.LeaderEpoch && (cleaned || seen.crc == b.CRC)
}

// isIn reports whether the batch is still where it was read.
func (b *seenBatch) isIn(log *logdir.Reader) bool {
	if b.position < 0 || b.position+b.size > log.Size || log.Base > b.offsets.From {
		return false
	}
	part := log.Log
	part.From, part.To = b.position, b.position+1
	options := log.Segment.Partition.Files.Options
	options.Literal = true
	for piece, err := range part.Pieces(log.Segment.Partition.Files.Context(), options) {
		return err == nil && piece.Sound() && piece.LastOffset == b.offsets.To && piece.CRC == b.crc && piece.LeaderEpoch == b.epoch
	}
	return false
}

func (b *seenBatch) isInPartition(p *logdir.Partition) bool {
	segment := p.SegmentOf(b.offsets.To)
	if segment == nil {
		return false
	}
	log, err := segment.Open()
	if err != nil {
		return false
	}
	defer log.Close()
	return b.isIn(log)
}
