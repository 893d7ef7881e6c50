package format_test

import (
	"fmt"

	"kseg/format"
)

func ExampleParseFileName() {
	name := format.ParseFileName("00000000000000000126.timeindex.deleted")
	fmt.Println(name.Offset, name.Kind, name.State)
	// Output: 126 timeindex deleted
}
