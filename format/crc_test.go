package format

import (
	"fmt"
	"hash/crc32"
	"math/rand/v2"
	"testing"
)

func randomBytes(n int) []byte {
	data := make([]byte, n)
	_, _ = rand.NewChaCha8([32]byte{}).Read(data) // It cannot fail.
	return data
}

func TestCRC32CIsTheStandardLibrarysAtEveryLengthAndAlignment(t *testing.T) {
	t.Parallel()
	data := randomBytes(1 << 20)
	check := func(b []byte) {
		if got, want := crc32c(b), crc32.Checksum(b, castagnoli); got != want {
			t.Fatalf("%d bytes give %08x, not %08x", len(b), got, want)
		}
	}
	for from := range 17 {
		for length := range 1200 {
			check(data[from : from+length])
		}
		check(data[from:])
	}
}

func BenchmarkCRC32C(b *testing.B) {
	for _, size := range []int{100, 250, 1000, 15_000} {
		data := randomBytes(size + 5)[5:]
		for name, sum := range map[string]func([]byte) uint32{"own": crc32c, "library": func(b []byte) uint32 { return crc32.Checksum(b, castagnoli) }} {
			b.Run(fmt.Sprint(name, "/", size), func(b *testing.B) {
				b.SetBytes(int64(size))
				for b.Loop() {
					sum(data)
				}
			})
		}
	}
}
