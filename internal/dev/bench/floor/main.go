// Floor is the least that any check of a log must do: on one core it reads the
// file, checks each batch's CRC and decompresses it. It parses no record and
// prints nothing. The benchmark gives kseg's times as multiples of its.
package main

import (
	"errors"
	"io"
	"log"
	"os"
	"runtime"

	"kseg/decode/codec"
	"kseg/format"
)

func main() {
	runtime.GOMAXPROCS(1)
	if err := read(os.Args[1]); err != nil {
		log.Fatal(err)
	}
}

func read(path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	var decoder codec.Decoder
	var header format.Header
	var unpacked, rest []byte
	for buffer := make([]byte, 256<<10); ; {
		kept := copy(buffer, rest)
		n, err := file.Read(buffer[kept:])
		if errors.Is(err, io.EOF) {
			return nil
		}
		for rest = buffer[:kept+n]; err == nil && len(rest) >= format.HeaderSize; {
			size := format.ParseFrame(rest).Size
			if size > int64(len(rest)) {
				break
			}
			if header.Parse(rest); format.Checksum(rest[:size]) != header.CRC {
				return errors.New("wrong CRC")
			}
			if header.Codec() != format.None {
				unpacked, err = decoder.Decompress(unpacked, rest[format.HeaderSize:size], &header, 1<<20)
			}
			rest = rest[size:]
		}
		if err != nil {
			return err
		}
	}
}
