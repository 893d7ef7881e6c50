package archive

import (
	"archive/tar"
	"strconv"
	"strings"
)

// fragmentsOf returns the stored parts of a member, in order. archive/tar checks a sparse member's map but
// does not export it, so it is parsed again from raw, the bytes of the member's headers.
func fragmentsOf(header *tar.Header, raw []byte) []fragment {
	var numbers []int64
	switch records := header.PAXRecords; {
	case header.Typeflag == tar.TypeGNUSparse:
		numbers = parseGNUMap(ownHeader(raw))
	case records["GNU.sparse.major"] == "1" && records["GNU.sparse.minor"] == "0":
		// The map is lines of text before the data, the first of which counts the pairs.
		if numbers = parseDecimals(string(ownHeader(raw)[blockSize:]), "\n"); len(numbers) > 0 {
			numbers = numbers[1:][:2*max(0, min(numbers[0], int64(len(numbers)-1)/2))]
		}
	case records["GNU.sparse.map"] != "" || records["GNU.sparse.numblocks"] == "0":
		numbers = parseDecimals(records["GNU.sparse.map"], ",")
	default:
		return []fragment{{size: header.Size}}
	}
	var fragments []fragment
	for end := int64(0); len(numbers) >= 2; numbers = numbers[2:] {
		part := fragment{position: numbers[0], size: numbers[1]}
		if part.position < end || part.size < 0 || part.size > header.Size-part.position {
			break
		}
		fragments, end = append(fragments, part), part.end()
	}
	return fragments
}

// ownHeader skips the extended headers and long names that come before a member's own header.
func ownHeader(raw []byte) []byte {
	const sizeAt, sizeEnd, typeAt = 124, 136, 156
	for strings.IndexByte("xLK", raw[typeAt]) >= 0 {
		size := parseTarNumber(raw[sizeAt:sizeEnd])
		if size < 0 || size > int64(len(raw)) || size+padding(size)+2*blockSize > int64(len(raw)) {
			break
		}
		raw = raw[blockSize+size+padding(size):]
	}
	return raw
}

// parseGNUMap reads a GNU sparse map: four pairs of position and size in the header, and 21 in each block after it.
func parseGNUMap(raw []byte) (numbers []int64) {
	const mapAt, field, inHeader, inExtension = 386, 12, 4, 21
	for pairs := raw[mapAt:][:2*inHeader*field]; ; pairs = raw[:2*inExtension*field] {
		for ; len(pairs) > 0 && pairs[0] != 0; pairs = pairs[2*field:] {
			numbers = append(numbers, parseTarNumber(pairs[:field]), parseTarNumber(pairs[field:2*field]))
		}
		if raw = raw[blockSize:]; len(raw) < blockSize {
			return numbers
		}
	}
}

func parseDecimals(text, separator string) (numbers []int64) {
	for word := range strings.SplitSeq(text, separator) {
		number, err := strconv.ParseInt(word, 10, 64)
		if err != nil {
			break
		}
		numbers = append(numbers, number)
	}
	return numbers
}
