package index_test

import (
	"bytes"
	"fmt"

	"kseg/index"
)

// Where in the log should a search for offset 1025 begin?
func ExampleNewOffsets() {
	const base = 1000
	var file []byte
	for _, entry := range []index.OffsetEntry{{Offset: 1010, Position: 4100}, {Offset: 1020, Position: 8300}, {Offset: 1030, Position: 12500}} {
		file = entry.Append(file, base)
	}
	offsets := index.NewOffsets(bytes.NewReader(file), int64(len(file)), base)
	i := offsets.Last(func(e index.OffsetEntry) bool { return e.Offset <= 1025 })
	fmt.Println(offsets.At(i).Position)
	// Output: 8300
}
