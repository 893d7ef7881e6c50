// Package explain splits one batch into its fields, so that every byte is accounted for. In a damaged batch it goes as
// far as the bytes allow.
package explain

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"

	"kseg/decode"
	"kseg/format"
	"kseg/internal/display"
	"kseg/internal/finding"
	"kseg/internal/locate"
	"kseg/internal/logdir"
	"kseg/internal/walk"
)

// Target is an offset, or any byte of a batch.
type Target struct {
	Value      int64
	ByPosition bool
}

// NotFoundError means that the log has no such offset or byte.
type NotFoundError struct{ message string }

func (e *NotFoundError) Error() string { return e.message }

// Batch is the piece of a log that holds the target.
type Batch struct {
	decode.Extent
	Segment *logdir.Segment
	// Findings say what is wrong with it.
	Findings []finding.Finding

	// bytes are the piece's bytes as in the file, and decompressed its records once they have been decompressed.
	bytes, decompressed []byte
	maxBatchBytes       int64
	source              *display.Source
	decoder             *display.Decoder
	// damaged says that the bytes may not be whole records.
	damaged bool
}

// maxRangeBytes is how much is shown of a range that is not a batch.
const maxRangeBytes = 1 << 20

// Find reads the piece that holds the target.
func Find(ctx context.Context, seeker locate.Seeker, p *logdir.Partition, target Target) (*Batch, error) {
	segment := cmp.Or(p.SegmentOf(target.Value), p.Segments[0])
	log, err := segment.Open()
	if err != nil {
		return nil, logdir.InputError(segment.Path, err)
	}
	defer log.Close()
	if target.ByPosition {
		log.From = seeker.BatchStartBefore(log, target.Value)
	} else {
		log.From = seeker.ByOffset(log, target.Value).Position
	}
	for piece, err := range log.Pieces(ctx, seeker.Options) {
		if err != nil {
			return nil, logdir.InputError(segment.Path, err)
		}
		if target.isIn(&piece.Extent) {
			return loadBatch(log, piece, seeker)
		}
		if !target.ByPosition && piece.Sound() && piece.BaseOffset > target.Value {
			break
		}
	}
	missing := fmt.Sprintf("has no batch with offset %d; kseg find tells where it would be", target.Value)
	if target.ByPosition {
		missing = fmt.Sprintf("ends before byte %d", target.Value)
	}
	return nil, logdir.InputError(segment.Path, &NotFoundError{missing})
}

func (t Target) isIn(piece *decode.Extent) bool {
	switch fault := piece.Fault; {
	case t.ByPosition:
		return t.Value < piece.End()
	case piece.CRCValid && piece.BaseOffset <= t.Value && t.Value <= piece.LastOffset:
		return true
	case fault == nil || fault.NothingLost:
		return false
	default:
		return fault.FirstOffset <= t.Value && (t.Value <= fault.LastOffset || fault.LastOffset < 0)
	}
}

// loadBatch keeps a piece's bytes, and finds what is wrong with it.
func loadBatch(log *logdir.Reader, piece *decode.Piece, seeker locate.Seeker) (*Batch, error) {
	b := &Batch{
		Extent: piece.Extent, Segment: log.Segment, bytes: piece.Bytes, maxBatchBytes: cmp.Or(seeker.MaxBatchBytes, decode.DefaultMaxBatchBytes),
		source: display.SourceOf(log.Segment, display.AutoDecoder), decoder: seeker.NewDecoder(), damaged: piece.Kind != decode.Padding,
	}
	if f, found := walk.Describe(log, &piece.Extent); found {
		b.Findings = append(b.Findings, f)
	}
	if piece.Kind == decode.Batch {
		records := piece.Records()
		for records.Next() {
			continue
		}
		if err := records.Err(); err != nil && (piece.CRCValid || errors.Is(err, decode.ErrOverLimit)) {
			b.Findings = append(b.Findings, walk.DescribeRecords(log, &piece.Extent, err))
		}
		b.damaged = !piece.CRCValid || records.Err() != nil
		return b, nil
	}

	size := min(piece.Size, maxRangeBytes)
	switch {
	case piece.Kind == decode.OverLimit || piece.Kind == decode.Padding:
		size = min(piece.Size, format.HeaderSize)
	case piece.Fault.Cause == decode.WrongLength || piece.Fault.Cause == decode.WrongMagic:
		size = min(piece.Size, b.maxBatchBytes)
	}
	var buffer bytes.Buffer
	ranges := log.NewRangeReader()
	defer ranges.Close()
	err := ranges.CopyTo(&buffer, piece.Position, size)
	if b.bytes = buffer.Bytes(); piece.Kind == decode.Unreadable {
		// The finding has the error, and the bytes before it are still worth seeing.
		return b, nil
	}
	return b, err
}
