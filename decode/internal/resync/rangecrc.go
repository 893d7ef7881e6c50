package resync

import (
	"hash/crc32"

	"kseg/decode/internal/source"
	"kseg/internal/crcjoin"
)

// prefixStep is the number of bytes between the prefixes whose CRCs are stored.
const prefixStep = source.LookBack / 2

// rangeCRC returns the CRC of any range in constant time, after one pass over the bytes. Without
// it, many false headers with lengths of megabytes would make the search quadratic.
//
// The CRC of a range is computed from those of two prefixes, and that of a prefix from the
// nearest stored one.
type rangeCRC struct {
	window source.Window
	table  *crc32.Table
	joiner *crcjoin.Joiner
	// origin is the position at which every prefix starts.
	origin int64
	// prefixCRCs[i] is the CRC of the i*prefixStep bytes from origin.
	prefixCRCs []uint32
	scratch    [2 * prefixStep]byte
}

func newRangeCRC(src *source.Source, table *crc32.Table, polynomial uint32) rangeCRC {
	c := rangeCRC{table: table, joiner: crcjoin.New(polynomial), prefixCRCs: []uint32{0}}
	c.window.Reset(src)
	return c
}

// moveTo says that no range will start before pos.
func (c *rangeCRC) moveTo(pos int64) {
	if pos > c.origin+int64(len(c.prefixCRCs)-1)*prefixStep {
		c.origin, c.prefixCRCs = pos, c.prefixCRCs[:1]
	}
}

func (c *rangeCRC) checksum(from, to int64) uint32 {
	if from < c.origin {
		c.origin, c.prefixCRCs = from, c.prefixCRCs[:1]
	}
	return c.joiner.Join(c.prefixCRC(from), c.prefixCRC(to), to-from)
}

func (c *rangeCRC) prefixCRC(end int64) uint32 {
	nearest := int((end - c.origin) / prefixStep)
	for last := len(c.prefixCRCs) - 1; last < nearest; last++ {
		b := c.window.At(c.origin+int64(last)*prefixStep, prefixStep)
		c.prefixCRCs = append(c.prefixCRCs, crc32.Update(c.prefixCRCs[last], c.table, b[:min(len(b), prefixStep)]))
	}
	from := c.origin + int64(nearest)*prefixStep
	return crc32.Update(c.prefixCRCs[nearest], c.table, c.window.Peek(from, c.scratch[:end-from]))
}
