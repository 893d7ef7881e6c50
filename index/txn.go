package index

import (
	"encoding/binary"

	"kseg/format"
)

// TxnEntrySize is the size of an entry of .txnindex.
const TxnEntrySize = 34

// AbortedTxn is an entry of .txnindex.
type AbortedTxn struct {
	Version     int16
	ProducerID  int64
	FirstOffset int64
	// LastOffset is the offset of the abort marker.
	LastOffset       int64
	LastStableOffset int64
}

// ParseAbortedTxn reads the entry at the start of b.
func ParseAbortedTxn(b []byte) AbortedTxn {
	c := format.NewCursor(b)
	return AbortedTxn{int16(c.Int(2)), c.Int(8), c.Int(8), c.Int(8), c.Int(8)}
}

// Append encodes the entry.
func (t AbortedTxn) Append(dst []byte) []byte {
	dst = binary.BigEndian.AppendUint16(dst, uint16(t.Version))
	for _, field := range [...]int64{t.ProducerID, t.FirstOffset, t.LastOffset, t.LastStableOffset} {
		dst = binary.BigEndian.AppendUint64(dst, uint64(field))
	}
	return dst
}
