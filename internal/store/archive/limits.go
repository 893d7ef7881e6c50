package archive

import (
	"fmt"
	"strings"

	"kseg/internal/store/compressed"
)

const (
	// maxTempFileBytes applies unless the user gives a limit.
	maxTempFileBytes = 256 << 30
	// A running broker's indexes are 10 MiB of zeros each, which compress to almost nothing.
	paddedIndexSize, maxPaddedIndexes = 10 << 20, 20_000
)

// sizeLimiter refuses an archive that extracts to far more than its own size.
type sizeLimiter struct {
	// size returns the archive's own size or, for a pipe, how much has been read.
	size func() int64
	// limit is --max-unpacked, or 0.
	limit int64
	// extractedBytes is the extracted size so far. exemptIndexes counts the members whose padding was left out of it.
	extractedBytes, exemptIndexes int64
}

func (l *sizeLimiter) check(extracted int64) error {
	switch {
	case l.limit > 0 && extracted > l.limit:
		return fmt.Errorf("extracts to more than the %s that --max-unpacked allows", sizeText(l.limit))
	case l.limit == 0 && extracted > compressed.MaxDecompressedSize(l.size()):
		return fmt.Errorf("looks like a decompression bomb: %s of it extract to %s or more; if you trust it, set --max-unpacked", sizeText(l.size()), sizeText(extracted))
	}
	return nil
}

// exemptBytes returns how much of a member may be an index's padding, which does not count.
func (l *sizeLimiter) exemptBytes(name string, size int64) int64 {
	if l.exemptIndexes == maxPaddedIndexes || size < paddedIndexSize/16 || !strings.HasSuffix(name, "index") {
		return 0
	}
	l.exemptIndexes++
	return min(size, paddedIndexSize)
}

// checkTempFile checks the size of the temporary file.
func (l *sizeLimiter) checkTempFile(size int64) error {
	if l.limit == 0 && size > maxTempFileBytes {
		return fmt.Errorf("extracts to over %s; set --max-unpacked, or use an uncompressed tar, which is read in place", sizeText(maxTempFileBytes))
	}
	return l.check(size)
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
