package decode

import (
	"errors"
	"fmt"

	"kseg/format"
)

// The errors for a batch whose records can all still be read.
var (
	ErrInnerCRC      = errors.New("a message inside the wrapper has a wrong CRC")
	ErrMagicMismatch = errors.New("the wrapper's magic differs from its messages'")
	ErrRecordOffsets = errors.New("the records' offsets disagree with the batch")
)

// Records walks a batch's records without allocating.
//
//	records := piece.Records()
//	for records.Next() { use(&records.Record) }
//	err := records.Err()
//
// It gives every record that can be parsed, even from a batch that is at fault.
type Records struct {
	format.Record
	// Intact is false if the batch's CRC, or the message's own, is wrong.
	Intact bool
	// CRC is a v0 or v1 message's own, and MessageValid whether it is right.
	CRC          uint32
	MessageValid bool

	piece       *Piece
	rest        []byte
	recordsRead int32
	// minOffset is the lowest offset that the next record may have.
	minOffset int64
	err       error
}

// Records starts a walk over the batch's records.
func (p *Piece) Records() (records Records) {
	records.Reset(p)
	return records
}

// Reset starts over on another batch. For tiny batches it is much cheaper than Records.
func (r *Records) Reset(p *Piece) {
	r.rest, r.err = p.Payload()
	r.Intact, r.piece, r.recordsRead, r.minOffset = p.CRCValid, p, 0, p.BaseOffset
}

// Next moves to the next record, and reports whether there is one.
func (r *Records) Next() bool {
	p := r.piece
	if len(r.rest) == 0 {
		if p != nil && (r.recordsRead != p.Count || p.LastOffset < p.BaseOffset) {
			r.checkEnd()
		}
		return false
	}
	var size int
	var err error
	if p.Magic >= 2 {
		size, err = r.Parse(r.rest, &p.Header)
	} else {
		size, err = r.parseMessage()
	}
	if err != nil {
		r.rest, r.err = nil, fmt.Errorf("record %d of the batch: %w", r.recordsRead, err)
		return false
	}
	if r.Offset < r.minOffset || r.Offset > p.LastOffset {
		r.setErr(fmt.Errorf("%w: record %d has offset %d, but it must be from %d to %d",
			ErrRecordOffsets, r.recordsRead, r.Offset, r.minOffset, p.LastOffset))
	}
	r.rest, r.minOffset = r.rest[size:], r.Offset+1
	r.recordsRead++
	return true
}

// cleanedAfter reports whether the log cleaner has removed the batch's records after this offset.
func (p *Piece) cleanedAfter(offset int64) bool {
	if offset < p.BaseOffset || offset >= p.LastOffset {
		return false
	}
	last := int64(-1)
	for records := p.Records(); records.Next(); {
		last = records.Offset
	}
	return last == offset
}

// Remaining counts the bytes of the records not yet read, decompressed.
func (r *Records) Remaining() int { return len(r.rest) }

// Err is what was wrong with the batch's records, once Next has returned false.
func (r *Records) Err() error { return r.err }

// checkEnd sets the error for a batch whose count or last offset is wrong.
func (r *Records) checkEnd() {
	switch p := r.piece; {
	case p.Kind != Batch:
	case r.recordsRead != p.Count:
		if r.err == nil || errors.Is(r.err, ErrRecordOffsets) {
			r.err = fmt.Errorf("the header counts %d records, but the batch holds %d", p.Count, r.recordsRead)
		}
	default:
		r.setErr(fmt.Errorf("%w: its last offset is below its first", ErrRecordOffsets))
	}
}

// setErr keeps the first error, except that any other replaces ErrMagicMismatch.
func (r *Records) setErr(err error) {
	if r.err == nil || errors.Is(r.err, ErrMagicMismatch) {
		r.err = err
	}
}

func (r *Records) parseMessage() (int, error) {
	p := r.piece
	var message format.Message
	size, err := message.Parse(r.rest)
	if errors.Is(err, format.ErrMessageSlack) || err == nil && p.Wrapper() && p.hasExtraBytes {
		r.setErr(fmt.Errorf("message %d: %w", r.recordsRead, format.ErrMessageSlack))
	} else if err != nil {
		return 0, err
	}
	r.Record = format.Record{
		Offset: message.LastOffset, Timestamp: message.MaxTimestamp, Key: message.Key, Value: message.Value,
	}
	r.CRC, r.MessageValid = message.CRC, p.CRCValid
	if !p.Wrapper() {
		return size, nil
	}
	if message.Wrapper() {
		return 0, errors.New("it is compressed again, inside the wrapper")
	}

	r.Offset += p.innerBase
	if p.LogAppendTime() && message.Magic == 1 {
		r.Timestamp = p.MaxTimestamp
	}
	r.MessageValid = format.Checksum(r.rest[:size]) == message.CRC
	r.Intact = p.CRCValid && r.MessageValid
	switch {
	case !r.MessageValid:
		r.setErr(fmt.Errorf("%w, at offset %d", ErrInnerCRC, r.Offset))
	case size == len(r.rest) && r.Offset != p.LastOffset:
		r.setErr(fmt.Errorf("%w: the last is %d, but the wrapper says %d", ErrRecordOffsets, r.Offset, p.LastOffset))
	case message.Magic != p.Magic:
		r.setErr(ErrMagicMismatch)
	}
	return size, nil
}
