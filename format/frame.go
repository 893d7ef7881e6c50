package format

import (
	"encoding/binary"
	"hash/crc32"
)

// Sizes that every message format shares, and the v2 header's.
const (
	// LogOverhead is the offset and the length that precede what the length counts.
	LogOverhead = 12
	// FrameSize is the bytes up to and including the magic, which is at the same position in all formats.
	FrameSize = 17
	// HeaderSize is the size of the v2 batch header, the longest of the three.
	HeaderSize = 61
)

const (
	minSizeV0 = 26
	minSizeV1 = 34

	// The CRC covers a batch from this byte on: in v0 and v1, and in v2.
	crcStartLegacy = 16
	crcStartV2     = 21
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// Frame is what can be read of a batch before its format is known.
type Frame struct {
	// Offset is a v2 batch's first offset, and a v0 or v1 message's last.
	Offset int64
	// Size counts the whole batch, LogOverhead included.
	Size  int64
	Magic int8
}

// ParseFrame reads the frame from b, which must hold FrameSize bytes.
func ParseFrame(b []byte) Frame {
	return Frame{
		Magic:  int8(b[16]),
		Offset: int64(binary.BigEndian.Uint64(b)),
		Size:   LogOverhead + int64(int32(binary.BigEndian.Uint32(b[8:]))),
	}
}

// Valid reports whether the magic is known and the size leaves room for its header.
func (f Frame) Valid() bool {
	return uint8(f.Magic) <= 2 && f.Size >= MinSize(f.Magic)
}

// MinSize is the size of the smallest batch of a format.
func MinSize(magic int8) int64 {
	switch magic {
	case 0:
		return minSizeV0
	case 1:
		return minSizeV1
	}
	return HeaderSize
}

// CRCStart is the first byte of a batch that its CRC covers. The CRC covers
// everything from there to the batch's end.
func CRCStart(magic int8) int64 {
	if magic < 2 {
		return crcStartLegacy
	}
	return crcStartV2
}

// CRCTable is the table of a format's CRC: CRC-32 before v2, then CRC-32C.
func CRCTable(magic int8) *crc32.Table {
	if magic < 2 {
		return crc32.IEEETable
	}
	return castagnoli
}

// Checksum computes the CRC of a whole batch of at least MinSize bytes.
func Checksum(batch []byte) uint32 {
	if int8(batch[16]) < 2 {
		return crc32.ChecksumIEEE(batch[crcStartLegacy:])
	}
	return crc32.Checksum(batch[crcStartV2:], castagnoli)
}
