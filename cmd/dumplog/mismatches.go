package dumplog

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// mismatchKind is one of the lists that Kafka's tool prints on standard error at its end.
type mismatchKind int

// The lists, in Kafka's order.
const (
	offsetMismatch mismatchKind = iota
	timeMismatch
	timeOutOfOrder
	offsetNotFound
	nonConsecutive
)

var mismatchTexts = [...]struct {
	heading, lineFormat string
	// keyOrder is 1 (rising) or -1 (falling) where Kafka keeps a sorted map, and 0 where it keeps a list.
	keyOrder int
}{
	offsetMismatch: {"Mismatches in :", "  Index offset: %d, log offset: %d\n", -1},
	timeMismatch:   {"Found timestamp mismatch in :", "  Index timestamp: %d, log timestamp: %d\n", 0},
	timeOutOfOrder: {"Found out of order timestamp in :", "  Index timestamp: %d, Previously indexed timestamp: %d\n", 0},
	offsetNotFound: {"The following indexed offsets are not found in :", "Indexed offset: %d, found log offset: %d\n", 0},
	nonConsecutive: {"Non-consecutive offsets in ", "  %d is followed by %d\n", 1},
}

// fileMismatches has the two numbers of each line that is printed for one file.
type fileMismatches struct {
	path  string
	pairs [][2]int64
}

// mismatches has the list of each mismatchKind.
type mismatches [len(mismatchTexts)][]fileMismatches

func (m *mismatches) add(kind mismatchKind, path string, first, second int64) {
	if files := m[kind]; len(files) == 0 || files[len(files)-1].path != path {
		m[kind] = append(files, fileMismatches{path: path})
	}
	file := &m[kind][len(m[kind])-1]
	file.pairs = append(file.pairs, [2]int64{first, second})
}

func (m *mismatches) String() string {
	var text strings.Builder
	for kind, files := range m {
		kindText := mismatchTexts[kind]
		for _, file := range files {
			text.WriteString(kindText.heading + absolutePath(file.path) + "\n")
			slices.SortStableFunc(file.pairs, func(a, b [2]int64) int { return kindText.keyOrder * cmp.Compare(a[0], b[0]) })
			for i, pair := range file.pairs {
				// A map keeps the last value for a key.
				if kindText.keyOrder == 0 || i == len(file.pairs)-1 || file.pairs[i+1][0] != pair[0] {
					fmt.Fprintf(&text, kindText.lineFormat, pair[0], pair[1])
				}
			}
		}
	}
	return text.String()
}
