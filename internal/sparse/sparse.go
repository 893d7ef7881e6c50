// Package sparse reads files that are mostly zeros, as a running broker's indexes are.
package sparse

import (
	"bytes"
	"context"
	"io"
	"sync"
)

// PageSize is the unit in which zeros are left out.
const PageSize = 4 << 10

var (
	zeros   [PageSize]byte
	buffers = sync.Pool{New: func() any { return new([64 * PageSize]byte) }}
)

// EachDataRun calls visit for each run of pages below end that are not all zeros. A run is valid during the call.
func EachDataRun(ctx context.Context, file io.ReaderAt, end int64, visit func(position int64, run []byte) error) error {
	buffer := buffers.Get().(*[64 * PageSize]byte)
	defer buffers.Put(buffer)
	for position := int64(0); position < end; {
		if err := ctx.Err(); err != nil {
			return err
		}
		rest := buffer[:min(end-position, int64(len(buffer)))]
		if n, err := file.ReadAt(rest, position); n < len(rest) {
			return err
		}
		for len(rest) > 0 {
			isZero, n := startsWithZeroPage(rest), 0
			for n < len(rest) && startsWithZeroPage(rest[n:]) == isZero {
				n = min(n+PageSize, len(rest))
			}
			if !isZero {
				if err := visit(position, rest[:n]); err != nil {
					return err
				}
			}
			position, rest = position+int64(n), rest[n:]
		}
	}
	return nil
}

func startsWithZeroPage(data []byte) bool {
	n := min(len(data), PageSize)
	return bytes.Equal(data[:n], zeros[:n])
}
