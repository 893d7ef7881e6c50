package decode_test

import (
	"errors"
	"fmt"
	"log"
	"os"

	"kseg/decode"
)

func ExampleOpen() {
	file, err := decode.Open("../testdata/corpus/kafka-4.3/orders-1/00000000000000000000.log")
	if err != nil {
		log.Fatal(err)
	}
	defer file.Close() //nolint:errcheck // Nothing was written.
	count, last := 0, int64(-1)
	for record, err := range file.Records() {
		if err != nil {
			fmt.Println(err)
			return
		}
		count, last = count+1, record.Offset
	}
	fmt.Println(count, "records, up to offset", last)
	// Output: 40 records, up to offset 39
}

// One bit has flipped in the length of a batch. The loop goes on behind it.
func ExampleFile_Batches() {
	file, err := decode.Open("../testdata/cases/length-into-zeros/orders-1/00000000000000000000.log")
	if err != nil {
		log.Fatal(err)
	}
	defer file.Close() //nolint:errcheck // Nothing was written.
	sound := 0
	for _, err := range file.Batches() {
		if damage, ok := errors.AsType[*decode.DamageError](err); ok {
			fmt.Println(damage.Fault.Cause, "at byte", damage.Position)
		} else if err == nil {
			sound++
		}
	}
	fmt.Println(sound, "sound batches")
	// Output:
	// wrong length at byte 766
	// 16 sound batches
}

func ExampleNewScanner() {
	stream, err := os.Open("../testdata/cases/stray-offset/orders-1/00000000000000000000.log")
	if err != nil {
		log.Fatal(err)
	}
	defer stream.Close()
	scanner := decode.NewScanner(&decode.Log{Stream: stream}, decode.Options{})
	defer scanner.Close()
	end := int64(0)
	for piece, err := range scanner.Pieces() {
		switch {
		case err != nil:
			fmt.Println(err)
		case piece.Sound():
			end = piece.LastOffset + 1
		case piece.Misplaced:
			fmt.Println("the batch at byte", piece.Position, "is", piece.Fault.Cause)
		}
	}
	fmt.Println("the log ends at", end)
	// Output:
	// the batch at byte 4011 is out of order
	// the log ends at 40
}
