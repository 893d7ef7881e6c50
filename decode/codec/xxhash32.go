package codec

import (
	"encoding/binary"
	"math/bits"
)

// xxhash32 is XXH32 with seed 0, the checksum of LZ4 frames. The LZ4 library
// has one but does not export it.
func xxhash32(b []byte) uint32 {
	var p1, p2, p3, p4, p5 uint32 = 2654435761, 2246822519, 3266489917, 668265263, 374761393
	length := uint32(len(b))
	hash := p5
	if len(b) >= 16 {
		lanes := [4]uint32{p1 + p2, p2, 0, -p1}
		for ; len(b) >= 16; b = b[16:] {
			for i := range lanes {
				lanes[i] = bits.RotateLeft32(lanes[i]+binary.LittleEndian.Uint32(b[4*i:])*p2, 13) * p1
			}
		}
		hash = bits.RotateLeft32(lanes[0], 1) + bits.RotateLeft32(lanes[1], 7) +
			bits.RotateLeft32(lanes[2], 12) + bits.RotateLeft32(lanes[3], 18)
	}
	hash += length
	for ; len(b) >= 4; b = b[4:] {
		hash = bits.RotateLeft32(hash+binary.LittleEndian.Uint32(b)*p3, 17) * p4
	}
	for _, c := range b {
		hash = bits.RotateLeft32(hash+uint32(c)*p5, 11) * p1
	}
	hash = (hash ^ hash>>15) * p2
	hash = (hash ^ hash>>13) * p3
	return hash ^ hash>>16
}
