package archive

import (
	"fmt"
	"strings"

	"kseg/internal/store/packed"
)

const (
	// defaultLimit bounds the temporary file, unless the user gives another limit.
	defaultLimit = 256 << 30
	// A running broker's indexes are 10 MiB of zeros each, and pack to almost nothing.
	paddedIndexSize, paddedIndexes = 10 << 20, 20_000
)

// budget refuses an archive that stands for far more than it holds.
type budget struct {
	// size is the archive's own, or for a stream what has been read of it.
	size func() int64
	// limit is the user's, or 0.
	limit            int64
	claimed, indexes int64
}

func (b *budget) check(unpacked int64) error {
	switch {
	case b.limit > 0 && unpacked > b.limit:
		return fmt.Errorf("unpacks to more than the %s that --max-unpacked allows", sizeText(b.limit))
	case b.limit == 0 && unpacked > packed.Allowance(b.size()):
		return fmt.Errorf("looks like a bomb: %s of it unpack to %s or more; if you trust it, set --max-unpacked", sizeText(b.size()), sizeText(unpacked))
	}
	return nil
}

// excused is how much of a member is not to be claimed.
func (b *budget) excused(name string, size int64) int64 {
	if b.indexes == paddedIndexes || size < paddedIndexSize/16 || !strings.HasSuffix(name, "index") {
		return 0
	}
	b.indexes++
	return min(size, paddedIndexSize)
}

// checkStored holds the temporary file to its limit.
func (b *budget) checkStored(size int64) error {
	if b.limit == 0 && size > defaultLimit {
		return fmt.Errorf("unpacks to over %s; set --max-unpacked, or use a plain tar, which is read in place", sizeText(defaultLimit))
	}
	return b.check(size)
}

func sizeText(size int64) string {
	value, unit := float64(size), "bytes"
	for _, larger := range []string{"KiB", "MiB", "GiB", "TiB"} {
		if value >= 1024 {
			value, unit = value/1024, larger
		}
	}
	return fmt.Sprintf("%.4g %s", value, unit)
}
