package decode_test

import (
	"encoding/binary"
	"hash/crc32"
	"path/filepath"
	"strings"
	"testing"

	"github.com/golang/snappy"

	"kseg/format"
	"kseg/internal/dev/logtest"
)

// oddBatches gives batches by what Kafka 4.3.1's reader does with them.
func oddBatches() (reads, refuses map[string][]byte) {
	plain := logtest.Simple(2, 0, strings.Repeat("v", 100), strings.Repeat("w", 100))
	records := plain.Bytes()[format.HeaderSize:]
	half := len(records) / 2
	batch := func(codec format.Codec, parts ...string) []byte {
		b := plain
		b.Codec, b.Payload = codec, []byte(strings.Join(parts, ""))
		return b.Bytes()
	}
	pack := func(codec format.Codec, data []byte) string { return string(logtest.Compress(codec, 2, data)) }
	gz, xerial, zstd := pack(format.Gzip, records), pack(format.Snappy, records), pack(format.Zstd, records)
	gzipWith := func(flags byte) string { return gz[:3] + string([]byte{flags}) + gz[4:10] }
	headerCRC := string(binary.LittleEndian.AppendUint16(nil, uint16(crc32.ChecksumIEEE([]byte(gzipWith(2))))))
	const lz4Header, lz4Empty, lz4End = "\x04\x22\x4d\x18\x60\x40\x82", "\x01\x00\x00\x00\x00", "\x00\x00\x00\x00"
	stored := func(data []byte) string {
		return string(append(binary.LittleEndian.AppendUint32(nil, 1<<31|uint32(len(data))), data...))
	}
	zstdRaw := func(window byte) string {
		return "\x28\xb5\x2f\xfd\x00" + string([]byte{window}) + string(binary.LittleEndian.AppendUint32(nil, uint32(len(records))<<3|1)[:3]) + string(records)
	}
	reads = map[string][]byte{
		"xerial, version 0":        batch(format.Snappy, xerial[:8], "\x00\x00\x00\x00\x00\x00\x00\x00", xerial[16:]),
		"gzip, long comment":       batch(format.Gzip, gzipWith(16), strings.Repeat("c", 2000), "\x00", gz[10:]),
		"gzip, extra field":        batch(format.Gzip, gzipWith(4), "\x02\x00ab", gz[10:]),
		"gzip, header CRC":         batch(format.Gzip, gzipWith(2), headerCRC, gz[10:]),
		"gzip, reserved flags":     batch(format.Gzip, gzipWith(0xe0), gz[10:]),
		"gzip, empty members":      batch(format.Gzip, pack(format.Gzip, nil), gz, pack(format.Gzip, nil)),
		"gzip, then a bare header": batch(format.Gzip, gz, gz[:12]),
		"gzip, then a bad header":  batch(format.Gzip, gz, "\x1f\x8b\x07", strings.Repeat("x", 40)),
		"xerial, three bytes more": batch(format.Snappy, xerial, "abc"),
		"xerial, then a header":    batch(format.Snappy, xerial, xerial[:16]),
		"xerial, then half of one": batch(format.Snappy, xerial, xerial[:4], strings.Repeat("x", 12)),
		"xerial, an empty block":   batch(format.Snappy, xerial[:16], "\x00\x00\x00\x01\x00", xerial[16:]),
		"xerial, a later version":  batch(format.Snappy, xerial[:8], "\x00\x00\x00\x09\x00\x00\x00\x09", xerial[16:]),
		"lz4, bytes after its end": batch(format.LZ4, lz4Header, stored(records), lz4End, "more"),
		"lz4, a stored end mark":   batch(format.LZ4, lz4Header, stored(records), stored(nil)),
		"lz4, empty at its end":    batch(format.LZ4, lz4Header, stored(records), lz4Empty, lz4End),
		"zstd, window of 128 MiB":  batch(format.Zstd, zstdRaw(17<<3)),
		"zstd, skippable frames":   batch(format.Zstd, "\x50\x2a\x4d\x18\x01\x00\x00\x00x", zstd, "\x51\x2a\x4d\x18\x00\x00\x00\x00"),
	}
	refuses = map[string][]byte{
		"lz4, empty in a record":    batch(format.LZ4, lz4Header, stored(records[:20]), lz4Empty, stored(records[20:]), lz4End),
		"gzip, wrong header CRC":    batch(format.Gzip, gzipWith(2), "xx", gz[10:]),
		"gzip, wrong size":          batch(format.Gzip, gz[:len(gz)-1], "x"),
		"gzip, no trailer":          batch(format.Gzip, gz[:len(gz)-8]),
		"gzip, then a cut member":   batch(format.Gzip, gz, gz[:22]),
		"xerial, four zeros more":   batch(format.Snappy, xerial, "\x00\x00\x00\x00"),
		"xerial, then a cut header": batch(format.Snappy, xerial, xerial[:10]),
		"snappy, a byte more":       batch(format.Snappy, string(snappy.Encode(nil, records)), "\x00"),
		"lz4, no end mark":          batch(format.LZ4, lz4Header, stored(records)),
		"lz4, two frames":           batch(format.LZ4, pack(format.LZ4, records[:half]), pack(format.LZ4, records[half:])),
		"lz4, empty after a record": batch(format.LZ4, lz4Header, stored(records[:half]), lz4Empty, stored(records[half:]), lz4End),
		"zstd, window of 144 MiB":   batch(format.Zstd, zstdRaw(17<<3|1)),
		"zstd, two bytes more":      batch(format.Zstd, zstd, "ab"),
		"zstd, eight bytes more":    batch(format.Zstd, zstd, "abcdefgh"),
	}
	return reads, refuses
}

func TestOddCompressedBatchesAreReadOrRefusedAsByKafka(t *testing.T) {
	t.Parallel()
	reads, refuses := oddBatches()
	for folder, batches := range map[string]map[string][]byte{"kafka-reads": reads, "kafka-refuses": refuses} {
		paths, _ := filepath.Glob("../testdata/cases/codecs/" + folder + "/*.log")
		for _, path := range paths {
			batches[path] = readFile(t, path)
		}
		for name, data := range batches {
			if err := recordsError(data); (err == nil) != (folder == "kafka-reads") || len(paths) == 0 {
				t.Errorf("%s, %s: got %v", folder, name, err)
			}
		}
	}
}
