package registry

import (
	"bytes"
	"io"

	"github.com/klauspost/compress/flate"
)

// shelf keeps records compressed, in blocks. Few of a registry's schemas are ever
// needed, and its versions are so alike that they shrink many times over.
type shelf struct {
	blocks [][]byte
	// open is the block that is being filled.
	open   []byte
	packer *flate.Writer

	// unpacked is the block that was read last, and unpackedAt its number.
	unpacked   []byte
	unpackedAt int
}

const blockSize = 256 << 10

// place is where a record lies on a shelf.
type place struct{ block, start, end int }

func (s *shelf) put(record []byte) place {
	p := place{len(s.blocks), len(s.open), len(s.open) + len(record)}
	if s.open = append(s.open, record...); len(s.open) < blockSize {
		return p
	}
	// The level is valid and the buffer takes any write, so nothing here can fail.
	var packed bytes.Buffer
	if s.packer == nil {
		s.packer, _ = flate.NewWriter(nil, flate.BestSpeed)
	}
	s.packer.Reset(&packed)
	_, _ = s.packer.Write(s.open)
	_ = s.packer.Close()
	s.blocks, s.open = append(s.blocks, bytes.Clone(packed.Bytes())), s.open[:0]
	return p
}

// get gives a record, which is valid until the next call.
func (s *shelf) get(p place) []byte {
	if p.block == len(s.blocks) {
		return s.open[p.start:p.end]
	}
	if s.unpacked == nil || s.unpackedAt != p.block {
		buffer := bytes.NewBuffer(s.unpacked[:0])
		// These are the bytes that put wrote.
		_, _ = io.Copy(buffer, flate.NewReader(bytes.NewReader(s.blocks[p.block])))
		s.unpacked, s.unpackedAt = buffer.Bytes(), p.block
	}
	return s.unpacked[p.start:p.end]
}
