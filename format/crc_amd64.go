package format

import (
	"hash/crc32"

	"golang.org/x/sys/cpu"
)

// The standard library keeps only the processor's CRC unit busy. Giving a third of the
// bytes to its carry-less multiplier, at the same time, is a fifth faster or more.

// crcChunk is 32 bytes for the one unit, and 16 for the other.
const crcChunk = 48

var (
	canFold = cpu.X86.HasSSE42 && cpu.X86.HasPCLMULQDQ
	// foldFactors move 16 bytes ahead by one chunk, and by four.
	foldFactors = [4]uint64{powerOfX(8*crcChunk + 31), powerOfX(8*crcChunk - 33), powerOfX(32*crcChunk + 31), powerOfX(32*crcChunk - 33)}
)

// powerOfX is that power modulo the polynomial, with its bits in the CRC's order.
func powerOfX(exponent int) uint64 {
	remainder := uint32(1) << 31
	for range exponent {
		remainder = remainder>>1 ^ remainder&1*crc32.Castagnoli
	}
	return uint64(remainder)
}

func crc32c(b []byte) uint32 {
	if !canFold {
		return crc32.Checksum(b, castagnoli)
	}
	return crc32cByFolding(b, &foldFactors)
}

//go:noescape
func crc32cByFolding(b []byte, factors *[4]uint64) uint32
