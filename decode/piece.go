package decode

import (
	"strconv"

	"kseg/format"
)

// Kind classifies a range of a log.
type Kind uint8

// The kinds of piece. Only Batch and OverLimit have a header.
const (
	// Batch is a whole batch. Its CRC may be wrong.
	Batch Kind = iota
	// OverLimit is a batch that is stored in more than the limit, and so is not read.
	OverLimit
	// Padding is zeros to the end of the log.
	Padding
	// Torn is the start of a batch that the log ends in.
	Torn
	// Damaged is bytes that are not a batch.
	Damaged
	// Unreadable is Damaged because the device gave an error.
	Unreadable
)

// Cause is the likeliest reason for a Fault.
type Cause uint8

// The causes.
const (
	Unexplained Cause = iota
	// WrongCRC is a batch whose framing is intact.
	WrongCRC
	// WrongLength and WrongMagic are a batch whose CRC matches once that field is corrected.
	WrongLength
	WrongMagic
	// Zeroed is a range of zeros with data after it, or inside the last batch.
	Zeroed
	// OutOfOrder is a batch whose offsets do not fit between its neighbours'.
	OutOfOrder
	// BelowName and BeyondNext are batches outside their segment's offsets.
	BelowName
	BeyondNext
)

// Fault describes what is wrong with a piece.
type Fault struct {
	Cause Cause
	// Length counts the bytes at fault, from the piece's position. A run of
	// misplaced batches has one Fault, on the first.
	Length int64
	// FirstOffset and LastOffset are the offsets affected. -1 is not known.
	FirstOffset, LastOffset int64
	// NothingLost says that the offsets on either side are consecutive.
	NothingLost bool
	// ComputedCRC is set with WrongCRC.
	ComputedCRC uint32
	// ClaimedSize is the size that the length field gives, or 0 if there is none.
	ClaimedSize int64
	// Err is the device's error, for Unreadable.
	Err error
	// Ambiguous says that the bytes can be read in a second way, which Doubt describes.
	Ambiguous bool
	Doubt     Doubt
}

// Doubt is batches with valid CRCs, in or next to a Fault, that may or may not belong to the
// log. They could be a record's value, or their offsets could have changed.
type Doubt struct {
	Position, Size int64
	// FirstOffset and LastOffset are the offsets in their headers.
	FirstOffset, LastOffset int64
	// Kept says that the scanner accepts them as part of the log.
	Kept bool
}

// Extent is a piece without its bytes, and so may be kept.
type Extent struct {
	format.Header
	Position int64
	Size     int64
	// Fault is nil for a valid batch.
	Fault    *Fault
	Kind     Kind
	CRCValid bool
	// Misplaced marks a batch with a valid CRC whose offsets cannot be right.
	Misplaced bool
	// Disputed marks a valid batch next to a gap that is kept at its offsets, although there is
	// some evidence that they have changed.
	Disputed bool
}

// End is the position after the piece.
func (e *Extent) End() int64 { return e.Position + e.Size }

// Sound reports whether this is a valid batch: its CRC matches and its offsets are in order.
func (e *Extent) Sound() bool { return e.Kind <= OverLimit && e.CRCValid && !e.Misplaced }

// Piece is a batch or a classified range. It is valid until the scanner moves on.
type Piece struct {
	Extent
	// Bytes is the whole of a Batch.
	Bytes []byte

	decompressor *decompressor
	// payload and payloadErr are the result of Payload, once hasPayload is set.
	payload    []byte
	payloadErr error
	hasPayload bool
	// innerBase turns the offsets inside a v1 wrapper into absolute ones. innerLast
	// is the last of them, as stored.
	innerBase, innerLast int64
	// hasExtraBytes says that a wrapper has bytes left after its value.
	hasExtraBytes bool
}

// String is the kind's name in words.
func (k Kind) String() string {
	return nameOf(k, "batch", "over limit", "padding", "torn", "damaged", "unreadable")
}

// String is the cause's name in words.
func (c Cause) String() string {
	return nameOf(c, "unexplained", "wrong CRC", "wrong length", "wrong magic", "zeroed", "out of order", "below name", "beyond next")
}

func nameOf[E ~uint8](value E, names ...string) string {
	if int(value) < len(names) {
		return names[value]
	}
	return "unknown " + strconv.Itoa(int(value))
}
