package archive

import (
	"archive/tar"
	"strconv"
	"strings"
)

// fragmentsOf gives the stored parts of a member, in order. archive/tar has checked
// a sparse member's map but keeps it to itself, so it is read again from raw, the
// bytes of the member's headers.
func fragmentsOf(header *tar.Header, raw []byte) []run {
	var numbers []int64
	switch records := header.PAXRecords; {
	case header.Typeflag == tar.TypeGNUSparse:
		numbers = gnuMap(ownHeader(raw))
	case records["GNU.sparse.major"] == "1" && records["GNU.sparse.minor"] == "0":
		// The map is lines of text before the data, the first of which counts the pairs.
		if numbers = decimals(string(ownHeader(raw)[blockSize:]), "\n"); len(numbers) > 0 {
			numbers = numbers[1:][:2*max(0, min(numbers[0], int64(len(numbers)-1)/2))]
		}
	case records["GNU.sparse.map"] != "" || records["GNU.sparse.numblocks"] == "0":
		numbers = decimals(records["GNU.sparse.map"], ",")
	default:
		return []run{{size: header.Size}}
	}
	var fragments []run
	for end := int64(0); len(numbers) >= 2; numbers = numbers[2:] {
		fragment := run{position: numbers[0], size: numbers[1]}
		if fragment.position < end || fragment.size < 0 || fragment.size > header.Size-fragment.position {
			break
		}
		fragments, end = append(fragments, fragment), fragment.end()
	}
	return fragments
}

// ownHeader skips the extended headers and long names before a member's own.
func ownHeader(raw []byte) []byte {
	const sizeAt, sizeEnd, typeAt = 124, 136, 156
	for strings.IndexByte("xLK", raw[typeAt]) >= 0 {
		size := tarNumber(raw[sizeAt:sizeEnd])
		if size < 0 || size > int64(len(raw)) || size+padding(size)+2*blockSize > int64(len(raw)) {
			break
		}
		raw = raw[blockSize+size+padding(size):]
	}
	return raw
}

// gnuMap reads four pairs from the header, and 21 from each block after it.
func gnuMap(raw []byte) (numbers []int64) {
	const mapAt, field, inHeader, inExtension = 386, 12, 4, 21
	for pairs := raw[mapAt:][:2*inHeader*field]; ; pairs = raw[:2*inExtension*field] {
		for ; len(pairs) > 0 && pairs[0] != 0; pairs = pairs[2*field:] {
			numbers = append(numbers, tarNumber(pairs[:field]), tarNumber(pairs[field:2*field]))
		}
		if raw = raw[blockSize:]; len(raw) < blockSize {
			return numbers
		}
	}
}

func decimals(text, separator string) (numbers []int64) {
	for word := range strings.SplitSeq(text, separator) {
		number, err := strconv.ParseInt(word, 10, 64)
		if err != nil {
			break
		}
		numbers = append(numbers, number)
	}
	return numbers
}
