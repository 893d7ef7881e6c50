package crcjoin

import (
	"bytes"
	"hash/crc32"
	"testing"
)

func TestJoinGivesTheCRCOfTheWholeAndOfTheRest(t *testing.T) {
	t.Parallel()
	data := bytes.Repeat([]byte("an order, "), 7000)
	for _, polynomial := range []uint32{crc32.IEEE, crc32.Castagnoli} {
		table, joiner := crc32.MakeTable(polynomial), New(polynomial)
		for _, cut := range []int{0, 1, 4097, len(data)} {
			first, second, whole := crc32.Checksum(data[:cut], table), crc32.Checksum(data[cut:], table), crc32.Checksum(data, table)
			if rest := int64(len(data) - cut); joiner.Join(first, second, rest) != whole || joiner.Join(first, whole, rest) != second {
				t.Errorf("polynomial %x, cut at %d", polynomial, cut)
			}
		}
	}
}
