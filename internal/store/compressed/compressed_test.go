package compressed

import (
	"bytes"
	"errors"
	"io"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"kseg/internal/dev/packtest"
)

// magicSize is the length of the longest magic, which is xz's.
const magicSize = 6

var formats = []Format{Gzip, Bzip2, XZ, Zstd, LZ4}

// sample is packtest.Sample in a format.
func sample(format Format) []byte { return packtest.CompressedSample(string(format)) }

func decompress(data []byte) ([]byte, error) {
	return io.ReadAll(io.LimitReader(NewReader(Detect(data), bytes.NewReader(data)), 1<<20))
}

func TestEachFormatIsKnownAndDecompressed(t *testing.T) {
	t.Parallel()
	for _, format := range formats {
		data := sample(format)
		padded := append(bytes.Clone(data), make([]byte, 10240-len(data))...)
		for how, c := range map[string]struct {
			data []byte
			want string
		}{
			"once": {data, packtest.Sample}, "twice in a row": {slices.Concat(data, data), packtest.Sample + packtest.Sample},
			"padded by bsdtar": {padded, packtest.Sample},
		} {
			if got, err := decompress(c.data); Detect(c.data[:magicSize]) != format || string(got) != c.want || err != nil {
				t.Errorf("%s %s: got %q, %v", format, how, got, err)
			}
		}
	}
	for _, head := range []string{"", "\x00\x00\x00\x00\x00\x00", "BZh is text", "\x1f\x8b"} {
		if format := Detect([]byte(head)); format != "" {
			t.Errorf("%q was taken for %s", head, format)
		}
	}
}

func TestNoCutPassesForTheEnd(t *testing.T) {
	t.Parallel()
	for _, format := range formats {
		data := sample(format)
		for size := magicSize; size < len(data); size++ {
			got, err := decompress(data[:size])
			if broken, is := errors.AsType[*StreamError](err); !is || !broken.Truncated || !strings.HasPrefix(packtest.Sample, string(got)) {
				t.Errorf("%s cut to %d of %d bytes: got %d bytes and %v", format, size, len(data), len(got), err)
			}
		}
	}
}

func TestNoFlippedByteChangesTheResultSilently(t *testing.T) {
	t.Parallel()
	for _, format := range formats {
		for at := magicSize; at < len(sample(format)); at += 3 {
			data := bytes.Clone(sample(format))
			data[at] ^= 0x10
			if got, err := decompress(data); err == nil && string(got) != packtest.Sample {
				t.Errorf("%s with byte %d flipped gave %q", format, at, got)
			}
		}
	}
}

func TestAFailureToReadIsNotBlamedOnTheStream(t *testing.T) {
	t.Parallel()
	failure := errors.New("refused")
	for _, format := range formats {
		source := io.MultiReader(bytes.NewReader(sample(format)[:30]), iotest.ErrReader(failure))
		if _, err := io.ReadAll(NewReader(format, source)); !errors.Is(err, failure) {
			t.Errorf("%s: got %v", format, err)
		}
	}
}

func TestAHugeWindowIsRefused(t *testing.T) {
	t.Parallel()
	for _, data := range []string{
		"\x28\xb5\x2f\xfd\x00\xa8\x01\x00\x00", // 2 GiB, as from zstd --long=31
		"\xfd7zXZ\x00\x00\x04\xe6\xd6\xb4\x46\x02\x00\x21\x01\x28\x00\x00\x00",
	} {
		if _, err := decompress([]byte(data)); !errors.Is(err, ErrWindowTooLarge) {
			t.Errorf("%q: got %v", data, err)
		}
	}
}

func FuzzReader(f *testing.F) {
	for _, format := range formats {
		f.Add(sample(format))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		if Detect(data) == "" {
			return
		}
		_, err := decompress(data)
		if _, broken := errors.AsType[*StreamError](err); err != nil && !broken && !errors.Is(err, ErrWindowTooLarge) {
			t.Errorf("an error of no known kind: %v", err)
		}
	})
}
